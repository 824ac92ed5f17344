//! A call of a small plugin, beside a `frame` action.

use crate::Options;
use crate::added::{Call, QUESTION};
use crate::pawl::{Pawl, draft, pawl};
use crate::row::{Row, Target};
use crate::server::output_of;
use anyhow::{Context, Result};
use serde_json::Value;
use std::fs;
use std::path::Path;

const CODE: &str = include_str!("../integration-tests/plugins/echo.wat");
const MANIFEST: &str = "id = 'echo'\nname = 'Echo'\nversion = '1.0.0'\napi_version = 1\n\
    min_core_version = '0.0.1'\nmax_core_version = '99.0.0'\n\
    tool.echo = { description = 'Returns its arguments.', schema.type = 'object' }\n";
const LAW: &str = "[agent.caller]\ncapacity = 1_000_000_000\ndomains = ['pay', 'echo']\n\
    [domain.echo]\nkind = 'plugin'\nplugin = 'echo'\n";

fn install(folder: &Path) -> Result<()> {
    let home = draft(folder, LAW)?;
    fs::write(folder.join("plugin.toml"), MANIFEST)?;
    fs::write(folder.join("echo.wasm"), wat::parse_str(CODE)?)?;
    let plugin = |words: &[&str]| output_of(pawl(&home).current_dir(folder).arg("plugin").args(words));
    let signed: Value = serde_json::from_str(&plugin(&["sign", "echo.wasm", "--key", "publisher.key", "--json"])?)?;
    plugin(&["trust", signed.get("publisher").and_then(Value::as_str).context("no key was printed")?, "echo"])?;
    plugin(&["install", "package"]).map(drop)
}

pub fn measure(options: &Options, folder: &Path) -> Result<Vec<Row>> {
    install(folder)?;
    let mut pawl = Pawl::start_with(folder, LAW)?;
    let call = Call {
        work: "A call of a small plugin",
        path: "/action",
        body: &format!(r#"{{"domain":"echo","op":"echo","args":{QUESTION}}}"#),
        answer: &format!(r#""result":{QUESTION}"#),
        target: Target::AtMost(2.0),
    };
    // It cannot be called without Pawl, so all of its time counts.
    let (row, _) = call.measure(&mut pawl, options.rounds, |_| Ok(0.0))?;
    pawl.stop_and_verify().map(|()| vec![row])
}
