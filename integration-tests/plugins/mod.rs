//! `plugin` domains and `pawl plugin`, with components written in WAT.

mod capabilities;
mod installing;
mod limits;
mod packages;
mod process;
mod subverted;

use crate::harness::*;
use serde_json::{Value, json};

const ECHO: &str = include_str!("echo.wat");
const PROBE: &str = include_str!("probe.wat");
const PROBE_TOOLS: &str =
    "ambient count decline every flood get hoard invalid list memory nap overflow print read spin trap unbounded write";
const FILES: &str = "{ kind = 'read', path = 'in' }, { kind = 'write', path = 'out' }";
const UNAVAILABLE: &str = "not available";

fn manifest(id: &str, tools: &str, capabilities: &str) -> String {
    let tools =
        tools.split(' ').map(|name| format!("tool.{name} = {{ description = 'Does it.', schema.type = 'object' }}\n"));
    format!(
        "id = '{id}'\nname = 'A plugin'\nversion = '1.0.0'\napi_version = 1\nmin_core_version = '0.0.1'\n\
         max_core_version = '99.0.0'\ncapability = [{capabilities}]\n{}",
        tools.collect::<String>()
    )
}

fn echo_manifest() -> String {
    manifest("echo", "echo", "")
}

/// The agent `me` with ample units, for `pay` and these domains.
fn law(domains: &str, tables: &str) -> String {
    ample_law().replace(r#""files"]"#, &format!("{domains}]")) + tables
}

fn call(domain: &str, op: &str, text: &str) -> Value {
    json!({ "domain": domain, "op": op, "args": { "p": text } })
}

fn probe(op: &str, text: &str) -> Value {
    call("probe", op, text)
}

#[track_caller]
fn error(client: &mut Client, request: &Value) -> String {
    let result = client.result(request);
    result["error"].as_str().unwrap_or_else(|| panic!("{request} gave {result}")).to_owned()
}

impl Deployment {
    /// With a law that is yet to be sealed.
    fn unsealed() -> Self {
        let deployment = Self::empty("home");
        deployment.write_law(LAW);
        deployment
    }

    /// Makes `ws/package`, and gives the publisher's key.
    #[track_caller]
    fn publish(&self, wat: &str, manifest: &str, publisher: &str) -> String {
        self.write("ws/code.wasm", wat::parse_str(wat).unwrap());
        self.write("ws/plugin.toml", manifest);
        let output = self.run(&["plugin", "sign", "code.wasm", "--json", "--key", &format!("../{publisher}.key")]);
        assert!(output.status.success(), "{}", text(&output));
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["publisher"].as_str().unwrap().to_owned()
    }

    /// Signs, trusts and installs, and gives the publisher's key.
    #[track_caller]
    fn install(&self, id: &str, wat: &str, manifest: &str) -> String {
        let key = self.publish(wat, manifest, id);
        self.succeeds(&["plugin", "trust", &key, id]);
        self.succeeds(&["plugin", "install", "package"]);
        key
    }

    /// With the domain `echo` sealed. Also its publisher's key.
    fn with_echo() -> (Self, String) {
        let deployment = Self::unsealed();
        let key = deployment.install("echo", ECHO, &echo_manifest());
        deployment.seal(&echo_law());
        (deployment, key)
    }

    /// With `probe` installed.
    fn with_probe(capabilities: &str) -> Self {
        let deployment = Self::unsealed();
        deployment.install("probe", PROBE, &manifest("probe", PROBE_TOOLS, capabilities));
        deployment
    }
}

fn echo_law() -> String {
    law("'echo'", "[domain.echo]\nkind = 'plugin'\nplugin = 'echo'\ncost = 3\n")
}

#[track_caller]
fn echoes(deployment: &Deployment) {
    assert_eq!(deployment.client().result(&call("echo", "echo", "hi")), json!({ "p": "hi" }));
}
