//! `https` domains, their secrets, their streams and their tunnels, and `mcp` domains.

mod names;
mod reaches;
mod remote_server;
mod remotes;
mod requests;
mod secrets;
mod servers;
mod stand_in;
mod streams;

use crate::harness::*;
use serde_json::{Value, json};
use stand_in::Service;
use std::io::Write;
use std::process::{Output, Stdio};
use std::sync::atomic::Ordering::SeqCst;

const SECRET: &str = "sk-live-0123456789";
const BEARER: &str = "headers.Authorization = 'Bearer {{secret.key}}'";

fn set_secret(deployment: &Deployment, name: &str, value: &[u8]) -> Output {
    let mut command = deployment.command(&["secret", "set", name]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(value);
    child.wait_with_output().unwrap()
}

/// The agent `me` has 1,000 units for `pay`, `files`, the service as `web`, and a `tunnel` to it.
struct World {
    deployment: Deployment,
    service: Service,
    law: String,
}

impl World {
    fn new(settings: &str) -> Self {
        Self::with(settings, |law| law)
    }

    fn with(settings: &str, change: impl FnOnce(String) -> String) -> Self {
        Self::at(Service::start(), settings, change)
    }

    /// `{port}` in the changed law is the service's.
    fn at(service: Service, settings: &str, change: impl FnOnce(String) -> String) -> Self {
        let deployment = Deployment::empty("home");
        let place = format!("kind = 'https'\nhost = 'api.test:{}'\naddress = '127.0.0.1'", service.port);
        let law = LAW.replace("= 10", "= 1000").replace(r#"["pay","#, r#"["web", "tunnel", "pay","#);
        let law = change(format!(
            "{law}[domain.tunnel]\n{place}\ntunnel = true\n[domain.web]\n{place}\nca = 'ca.pem'\n{settings}\n"
        ));
        let law = law.replace("{port}", &service.port.to_string());
        deployment.write_law(&law);
        deployment.write("home/ca.pem", &service.certificate);
        assert!(set_secret(&deployment, "key", SECRET.as_bytes()).status.success());
        deployment.succeeds(&["seal"]);
        Self { deployment, service, law }
    }
}

fn web(method: &str, path: &str) -> Value {
    json!({ "domain": "web", "args": { "method": method, "path": path } })
}
