//! A read by each other way to the gate: with a retry key, over mutual TLS, by `pawl call` and by `pawl mcp`.

use super::Sizes;
use super::files::{FILE_SIZES, SMALL_BYTES, Stored};
use crate::client::{ask, loopback};
use crate::load::{post, post_with};
use crate::pawl::Pawl;
use crate::row::Row;
use crate::server::{output_of, timed_output};
use crate::session::Session;
use crate::timing::{median, timed};
use crate::tls::Wire;
use anyhow::Result;
use fastrand::Rng;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde::Deserialize;
use serde_json::json;
use std::fs;
use std::io::BufReader;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// How many `files` domains an agent has. A client fetches the tools of them all at its start.
const DOMAINS: [usize; 3] = [1, 10, 100];

fn agent(name: &str, domains: usize) -> String {
    let grants = Vec::from_iter((1..domains).map(|nth| format!("files-{nth}")).chain(["files".into()]));
    format!("[agent.{name}]\nworkspace = '../work'\ncapacity = 1_000_000_000\ndomains = {grants:?}\n")
}

fn law(port: u16) -> String {
    let domains = (1..DOMAINS[2]).map(|nth| format!("[domain.files-{nth}]\nkind = 'files'\nwrite = true\n"));
    let agents = DOMAINS.map(|domains| agent(&format!("with-{domains}"), domains));
    format!("listen.tls = '127.0.0.1:{port}'\n{}", String::from_iter(domains.chain(agents)))
}

/// Issues a certificate and seals its agent into the law.
fn enrol(pawl: &Pawl, folder: &Path) -> Result<Arc<ClientConfig>> {
    #[derive(Deserialize)]
    struct Issued {
        certificate_sha256: String,
        key: PathBuf,
        certificate: PathBuf,
        gate_certificate: PathBuf,
    }
    let issued = output_of(pawl.command().args(["certificate", "far", "--json", "--out"]).arg(folder.join("far")))?;
    let Issued { certificate_sha256, key, certificate, gate_certificate } = serde_json::from_str(&issued)?;
    let law = fs::read_to_string(pawl.home.law_source())? + &agent("far", 1);
    fs::write(pawl.home.law_source(), format!("{law}certificate_sha256 = '{certificate_sha256}'\n"))?;
    output_of(pawl.command().arg("seal"))?;

    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(gate_certificate)?)?;
    #[expect(deprecated, reason = "ring is the one provider in the build")]
    let config = ClientConfig::builder().with_root_certificates(roots);
    let (own, key) = (CertificateDer::from_pem_file(certificate)?, PrivateKeyDer::from_pem_file(key)?);
    Ok(config.with_client_auth_cert(vec![own], key)?.into())
}

pub fn measure(folder: &Path, length: Duration) -> Result<Vec<Row>> {
    let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
    let mut pawl = Pawl::start_with(folder, &law(port))?;
    let (config, token, mut rng) = (enrol(&pawl, folder)?, pawl.token("rival")?, Rng::with_seed(2));
    let over_tls = || -> Result<Wire> {
        let tls = ClientConnection::new(config.clone(), "localhost".try_into()?)?;
        Ok(BufReader::new(Box::new(StreamOwned::new(tls, loopback(port)?))))
    };
    let call = |agent: &str, file: &Stored| {
        timed_output(pawl.command().args(["call", "--agent", agent, &file.read().to_string()]))
    };
    let mut reads = 0;
    let mut time = |file: &Stored, read: &mut dyn FnMut(u64) -> Result<(String, f64)>| {
        median(length, || {
            reads += 1;
            let (reply, micros) = read(reads)?;
            file.check(&serde_json::from_str(&reply)?).map(|()| micros)
        })
    };

    let works = [
        "`read` with an `Idempotency-Key`",
        "`read` over mutual TLS, on a new connection",
        "`read` over mutual TLS, on a kept connection",
        "`pawl call` of a `read`, from start to exit",
    ];
    let mut rows = FILE_SIZES.rows(works, |bytes| {
        let file = Stored::new(&folder.join("work"), format!("{bytes}.txt"), &mut rng, bytes)?;
        let (action, mut gate, mut kept) = (file.read().to_string(), pawl.connect()?, None);
        let keyed = |nth| format!("Authorization: Bearer {token}\r\nIdempotency-Key: read-{nth}\r\n");
        let request = post("/action", &action);
        Ok([
            time(&file, &mut |nth| ask(&mut gate, &post_with(&keyed(nth), "/action", &action)))?,
            time(&file, &mut |_| timed(|| Ok(ask(&mut over_tls()?, &request)?.0)))?,
            time(&file, &mut |_| {
                let wire = kept.take().map_or_else(over_tls, Ok)?;
                ask(kept.insert(wire), &request)
            })?,
            time(&file, &mut |_| call("rival", &file))?,
        ])
    })?;

    let (file, mut sessions) = (Stored::new(&folder.join("work"), "small.txt".into(), &mut rng, SMALL_BYTES)?, 0);
    let works = ["`pawl call` of a `read` of 1 KiB", "`pawl mcp`, from its start to the first tool's result"];
    rows.extend(Sizes::Counts(DOMAINS, "`files` domains").rows(works, |domains| {
        let agent = format!("with-{domains}");
        let first_result = || {
            let mut session = Session::start(pawl.command().args(["mcp", "--agent", &agent]))?;
            session.ask("tools/list", json!({}))?;
            session.read("files_read", json!(file.path), &file.content).map(|_| session)
        };
        let mcp = median(length, || timed(first_result).map(|(_, micros)| micros).inspect(|_| sessions += 1))?;
        Ok([time(&file, &mut |_| call(&agent, &file))?, mcp])
    })?);
    pawl.authorized += reads + sessions;
    pawl.stop_and_verify().map(|()| rows)
}
