//! One domain's host: its connections, and what the law adds to each request.

use crate::failure::{Extent, Failure};
use crate::redact::{Redactor, in_a_path};
use crate::reply::{self, Rest};
use crate::resolve::{Place, Resolver};
use crate::streams::{Parked, Streams};
use base64::prelude::*;
use foldhash::HashMap;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{ACCEPT_ENCODING, CONTENT_LENGTH, HeaderValue, USER_AGENT};
use hyper::{HeaderMap, Method, Request, Response, Uri};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use pawl_actuator::Performed;
use pawl_law::kinds::https::{Call, NOT_SENT, Route};
use pawl_law::template::fill_secrets;
use pawl_law::{Domain, Law};
use pawl_stage::{Fault, OrFault};
use rustls::{ClientConfig, RootCertStore};
use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;
use tower_service::Service as _;

/// Shared among a name's addresses.
const CONNECT_TIME_MAX: Duration = Duration::from_secs(20);
/// Below what most servers allow, so that a request is seldom sent on a connection that is closing.
const IDLE_TIME_MAX: Duration = Duration::from_secs(30);
const IDLE_CONNECTIONS_MAX: usize = 32;

pub(crate) struct Service {
    pub domain: &'static Domain,
    route: Route<'static>,
    connector: HttpConnector<Place>,
    client: Client<HttpsConnector<HttpConnector<Place>>, Full<Bytes>>,
    /// The origin and the path that the law gives. It may hold a secret.
    url_start: String,
    headers: HeaderMap,
    /// For every secret that goes to this host, by whichever domain.
    pub redactor: Redactor,
}

/// That of each granted domain that is `wanted`, by its id. It reads the system's authorities and name servers if they
/// are needed.
pub(crate) async fn open(
    law: &'static Law,
    secrets: &BTreeMap<String, String>,
    wanted: impl Fn(&Domain) -> bool,
) -> Result<HashMap<u64, Service>, Fault> {
    if let Some(name) = law.secrets().into_iter().find(|name| !secrets.contains_key(*name)) {
        return Err(Fault::Lasting(format!("the vault has no secret {name}; run `pawl secret set {name}`")));
    }
    let (mut resolver, mut system_roots, mut services) = (None::<Resolver>, None, HashMap::default());
    for (domain, route) in law.outward().filter(|(domain, _)| wanted(domain)) {
        let place = match (route.origin.address, &resolver) {
            (Some(address), _) => Place::Named(address),
            (None, Some(resolver)) => Place::Resolved(resolver.clone()),
            (None, None) => Place::Resolved(resolver.insert(Resolver::start(law.resolver).await?).clone()),
        };
        let roots = match &system_roots {
            _ if route.is_tunnel || !route.origin.tls || !route.origin.authorities.is_empty() => {
                roots(route.origin.authorities.iter().flat_map(|text| BASE64_STANDARD.decode(text)).map(Into::into))
            }
            Some(roots) => Arc::clone(roots),
            None => system_roots.insert(roots(rustls_native_certs::load_native_certs().certs.into_iter())).clone(),
        };
        if roots.is_empty() && route.origin.tls && !route.is_tunnel {
            let fix = "install the package ca-certificates, or give the domain a `ca`";
            return Err(Fault::Lasting(format!("no authority could vouch for {}; {fix}", route.origin)));
        }
        let neighbours = law.outward().filter(|(_, other)| other.origin.host == route.origin.host);
        let sent = neighbours.flat_map(|(_, other)| other.secrets()).filter_map(|name| secrets.get(name));
        let redactor = Redactor::new(sent.map(String::as_str));
        let service = Service::new(domain, route, place, roots, secrets, redactor);
        services.insert(domain.id, service.or_lasting(format!("cannot set up the domain {}", domain.name))?);
    }
    Ok(services)
}

fn roots(certificates: impl Iterator<Item = rustls::pki_types::CertificateDer<'static>>) -> Arc<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    roots.into()
}

impl Service {
    fn new(
        domain: &'static Domain,
        route: Route<'static>,
        place: Place,
        roots: Arc<RootCertStore>,
        secrets: &BTreeMap<String, String>,
        redactor: Redactor,
    ) -> Result<Self, Box<dyn Error>> {
        let mut connector = HttpConnector::new_with_resolver(place);
        connector.enforce_http(false);
        connector.set_nodelay(true);
        connector.set_connect_timeout(Some(CONNECT_TIME_MAX));
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, but the provider that has one needs cmake"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let tls = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let secure = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1();
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIME_MAX)
            .pool_max_idle_per_host(IDLE_CONNECTIONS_MAX)
            .build(secure.wrap_connector(connector.clone()));
        // A compressed reply could carry a secret past the redactor.
        let mut headers = HeaderMap::from_iter([(ACCEPT_ENCODING, HeaderValue::from_static("identity"))]);
        for (name, value) in route.headers {
            let mut value = HeaderValue::try_from(fill_secrets(value, |name| secrets.get(name)).unwrap_or_default())?;
            value.set_sensitive(true);
            headers.insert(hyper::header::HeaderName::try_from(name)?, value);
        }
        let escaped = |name: &str| Some(in_a_path(secrets.get(name)?));
        let url_start = format!("{}{}", route.origin, fill_secrets(route.path, escaped).unwrap_or_default());
        Ok(Self { domain, route, connector, client, url_start, headers, redactor })
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.route.timeout_seconds)
    }

    /// Sends `call`, and reads its reply or leaves that to the gate.
    pub async fn request(&'static self, call: Call, room_bytes: usize, streams: &'static Streams) -> Performed {
        let is_streamed = call.is_streamed;
        let (head, body) = match self.send(call).await {
            Ok(response) => response.into_parts(),
            Err(failure) => return self.report(&failure),
        };
        let rest = match is_streamed {
            _ if head.status.is_informational() => Rest::Error("the request was made, but its reply is not HTTP"),
            _ if !self.can_check(&head.headers) => {
                Rest::Error("the request was made, but its reply is so encoded that it cannot be checked for secrets")
            }
            true => Rest::Stream(streams.park(Parked::Reply(self, body))),
            false => self.read(body, room_bytes).await,
        };
        reply::result(&head, rest, &self.redactor, room_bytes)
    }

    /// Whether a secret would be found in a body with these headers.
    pub fn can_check(&self, headers: &HeaderMap) -> bool {
        self.redactor.is_idle() || reply::is_plain(headers)
    }

    async fn read(&self, mut body: Incoming, room_bytes: usize) -> Rest {
        let mut whole = Vec::new();
        while let Some(frame) = body.frame().await {
            let Ok(frame) = frame else { return Rest::Error("the request was made, but its reply broke off") };
            whole.extend_from_slice(&frame.into_data().unwrap_or_default());
            if whole.len() > room_bytes {
                return reply::TOO_LARGE;
            }
        }
        Rest::of(self.redactor.whole(whole))
    }

    /// The pool tries another connection only if one has closed before any of the request was written.
    pub async fn send(
        &self,
        Call { method, path, query, headers, body, .. }: Call,
    ) -> Result<Response<Incoming>, Failure> {
        let request = Request::builder().method(&*method).uri(format!("{}{path}{query}", self.url_start));
        let request = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
        let length = HeaderValue::from(body.len());
        let mut request =
            request.body(Full::from(body)).map_err(|_| Failure::unsent("the request is not valid HTTP"))?;
        let is_a_read = matches!(*request.method(), Method::GET | Method::HEAD);
        let headers = request.headers_mut();
        headers.extend(self.headers.clone());
        headers.entry(USER_AGENT).or_insert(HeaderValue::from_static("pawl"));
        // Some servers insist on it even for no body.
        headers.extend((!is_a_read).then_some((CONTENT_LENGTH, length)));
        let sent = self.client.request(request).await;
        sent.map_err(|error| Failure::of(&error, error.is_connect()))
    }

    /// Connects, and leaves the connection to the gate.
    pub async fn tunnel(&self, streams: &'static Streams) -> Performed {
        let Ok(uri) = Uri::try_from(&self.url_start) else { return Performed::withheld() };
        match self.connector.clone().call(uri).await {
            Ok(connection) => {
                let stream = streams.park(Parked::Tunnel(connection.into_inner()));
                Performed::done(&serde_json::json!({ "status": 200, "stream": stream }))
            }
            Err(error) => self.report(&Failure::of(&error, true)),
        }
    }

    /// What the operator may hear of `failure`.
    pub fn cause(&self, failure: &Failure) -> String {
        String::from_utf8_lossy(&self.redactor.whole(failure.cause.clone().into())).into_owned()
    }

    /// The operator hears the cause. The agent hears only whether its request may have arrived.
    pub fn report(&self, failure: &Failure) -> Performed {
        tracing::warn!("the domain {} failed: {:?}", self.domain.name, self.cause(failure));
        match failure.extent {
            Extent::NotPublic => Performed::withheld(),
            Extent::Unsent => Performed::failed(&format!("{NOT_SENT}: the service cannot be reached")),
            Extent::Unknown => Performed::failed("the connection broke; the request may or may not have arrived"),
        }
    }
}
