//! A deployment with both network listeners, and clients that reach it over real TCP and TLS on loopback.

use crate::harness::{Client, Deployment, PATIENCE, eventually};
use rcgen::{CertificateParams, KeyPair, date_time_ymd};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::Value;
use std::fs;
use std::io::BufReader;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::SystemTime;

pub type Tls = StreamOwned<ClientConnection, TcpStream>;

/// A loopback address of its own, so that no other test can take the port before the gate does.
pub fn free_address() -> SocketAddr {
    let ip = Ipv4Addr::new(127, fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255));
    TcpListener::bind((ip, 0)).unwrap().local_addr().unwrap()
}

pub fn connect(address: SocketAddr) -> TcpStream {
    let stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

/// A certificate and a key, in PEM.
#[derive(Clone)]
pub struct Holder {
    pub certificate: String,
    pub key: String,
}

impl Holder {
    /// Valid between these two numbers of seconds from now.
    pub fn valid(from: i64, until: i64) -> Self {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
        let at = |seconds| date_time_ymd(1970, 1, 1) + std::time::Duration::from_secs(now.strict_add_signed(seconds));
        let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
        (params.not_before, params.not_after) = (at(from), at(until));
        Self { certificate: params.self_signed(&key).unwrap().pem(), key: key.serialize_pem() }
    }

    fn der(&self) -> CertificateDer<'static> {
        CertificateDer::from_pem_slice(self.certificate.as_bytes()).unwrap()
    }

    pub fn sha256(&self) -> String {
        hex::encode(<sha2::Sha256 as sha2::Digest>::digest(self.der()))
    }

    /// The agent `name`, known by this certificate.
    pub fn agent(&self, name: &str) -> String {
        format!(
            "agent.{name} = {{ certificate_sha256 = '{}', capacity = 10, domains = ['pay', 'files'], workspace = '{{dir}}/ws' }}\n",
            self.sha256()
        )
    }
}

/// `local` is known by this user, `bearer` by a token, and `far` by the certificate in the folder `far`.
pub struct Site {
    pub deployment: Deployment,
    pub tls: SocketAddr,
    pub tcp: SocketAddr,
    pub far: Holder,
}

impl Site {
    pub fn new() -> Self {
        let (tls, tcp) = (free_address(), free_address());
        let tcp = if tcp.port() == tls.port() { free_address() } else { tcp };
        let deployment = Deployment::new(&format!("listen.tls = '{tls}'"));
        deployment.succeeds(&["certificate", "far", "--out", "../far"]);
        let read = |name| fs::read_to_string(deployment.path(name)).unwrap();
        let far = Holder { certificate: read("far/agent.crt"), key: read("far/agent.key") };
        let site = Self { deployment, tls, tcp, far };
        site.seal("");
        site
    }

    /// Seals its law, with `more` lines.
    pub fn seal(&self, more: &str) -> String {
        self.deployment.seal(&format!(
            "listen.tls = '{}'\nlisten.tcp = '{}'\n{}{more}\n\
             agent.local = {{ uid = {{uid}}, capacity = 1000, domains = ['pay'] }}\n\
             agent.bearer = {{ capacity = 1000, domains = ['pay'] }}\n\
             domain.pay.kind = 'frame'\ndomain.files = {{ kind = 'files', write = true }}",
            self.tls,
            self.tcp,
            self.far.agent("far")
        ))
    }

    /// The header with the token of `bearer`.
    pub fn token(&self) -> String {
        let token = fs::read_to_string(self.deployment.home.tokens().join("bearer")).unwrap();
        format!("Authorization: Bearer {}\r\n", token.trim())
    }

    pub fn over_tcp(&self) -> Client<TcpStream> {
        Client { stream: BufReader::new(connect(self.tcp)), headers: String::new() }
    }

    /// It trusts `far/gate.crt`, and signs with the holder's key whether or not that is the certificate's.
    pub fn config(&self, holder: Option<&Holder>) -> Arc<ClientConfig> {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(self.deployment.path("far/gate.crt")).unwrap()).unwrap();
        #[expect(deprecated, reason = "ring is the one provider in the build")]
        let builder = ClientConfig::builder().with_root_certificates(roots);
        let Some(holder) = holder else { return builder.with_no_client_auth().into() };
        let key = PrivateKeyDer::from_pem_slice(holder.key.as_bytes()).unwrap();
        let key = rustls::crypto::ring::sign::any_supported_type(&key).unwrap();
        builder
            .with_client_cert_resolver(Arc::new(SingleCertAndKey::from(CertifiedKey::new(vec![holder.der()], key))))
            .into()
    }

    pub fn over_tls(&self, holder: Option<&Holder>) -> Client<Tls> {
        self.over_tls_with(self.config(holder))
    }

    pub fn over_tls_with(&self, config: Arc<ClientConfig>) -> Client<Tls> {
        let session = ClientConnection::new(config, self.tls.ip().into()).unwrap();
        Client { stream: BufReader::new(StreamOwned::new(session, connect(self.tls))), headers: String::new() }
    }

    /// The `reason` and `request` of each refusal, oldest first, once there are `count`.
    pub fn refusals(&self, count: usize) -> Vec<String> {
        let mut all = Vec::new();
        eventually("the refusals are logged", || {
            let printed = self.deployment.succeeds(&["explain", "--json"]);
            all = printed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
            all.len() >= count
        });
        all.sort_by_key(|refusal| refusal["sequence"].as_u64());
        all.iter().map(|refusal| ["reason", "request"].map(|key| refusal[key].as_str().unwrap()).join(": ")).collect()
    }
}
