//! The peer: Open Policy Agent deciding a one-line limit, with no log, on a Unix socket.

use crate::MAGNITUDE_MAX;
use crate::load::{Load, post};
use crate::server::{Server, output_of};
use anyhow::{Context, Result, ensure};
use std::path::Path;
use std::process::Command;

/// The release that the targets are stated against.
const VERSION: &str = "1.17";

pub struct Opa {
    pub server: Server,
    pub allowed: Load,
}

impl Opa {
    pub fn start(program: &Path, folder: &Path) -> Result<Self> {
        let advice =
            || format!("Open Policy Agent {VERSION} is needed; `make bench` installs it, or name it with --opa");
        let version = output_of(Command::new(program).arg("version")).with_context(advice)?;
        ensure!(version.starts_with(&format!("Version: {VERSION}.")), advice());

        let policy = format!("package limit\n\nallow := input.magnitude <= {MAGNITUDE_MAX}\n");
        std::fs::write(folder.join("limit.rego"), policy)?;
        let mut command = Command::new(program);
        command.current_dir(folder).args(["run", "--server", "--addr", "unix://opa.sock"]);
        command.args(["--log-level", "error", "--skip-version-check", "limit.rego"]);
        let socket = folder.join("opa.sock");
        let server = Server::start(&mut command, &socket, folder.join("opa.log"))?;

        let request = |magnitude| {
            post("/v1/data/limit/allow", &format!(r#"{{"input":{{"domain":"pay","magnitude":{magnitude}}}}}"#))
        };
        let load = |requests, decision| Load {
            socket: socket.clone(),
            requests,
            actions_per_request: 1,
            reply: format!("{{\"result\":{decision}}}\n"),
        };
        load(vec![request(MAGNITUDE_MAX + 1)], false).run_once().context("the peer must enforce its limit")?;
        Ok(Self { server, allowed: load((1..=MAGNITUDE_MAX).map(request).collect(), true) })
    }
}
