//! A call of a small plugin, beside a `frame` action.

use crate::https::{median, times};
use crate::load::post_as;
use crate::pawl::{Pawl, action, pawl};
use crate::report::{Comparison, Target, print_table};
use crate::server::output_of;
use crate::tls::Wire;
use anyhow::{Context, Result};
use pawl_stage::{Home, Socket};
use serde_json::Value;
use std::fs;
use std::io::BufReader;
use std::path::Path;
use std::time::Duration;

const CODE: &str = include_str!("../integration-tests/plugins/echo.wat");
const MANIFEST: &str = "id = 'echo'\nname = 'Echo'\nversion = '1.0.0'\napi_version = 1\n\
    min_core_version = '0.0.1'\nmax_core_version = '99.0.0'\n\
    tool.echo = { description = 'Returns its arguments.', schema.type = 'object' }\n";
const LAW: &str = "[agent.caller]\ncapacity = 1_000_000_000\ndomains = ['pay', 'echo']\n\
    [domain.echo]\nkind = 'plugin'\nplugin = 'echo'\n";
const CALL: &str = r#"{"domain":"echo","op":"echo","args":{"question":"How is the tide?"}}"#;
const ANSWER: &str = r#""result":{"question":"How is the tide?"}"#;
const WARM_UP: Duration = Duration::from_millis(500);
/// How long a reply may take before the run fails.
const PATIENCE: Duration = Duration::from_secs(30);

fn install(folder: &Path) -> Result<()> {
    let home = Home::new(folder.join("home"));
    fs::create_dir_all(home.path())?;
    fs::write(home.law_source(), LAW)?;
    fs::write(folder.join("plugin.toml"), MANIFEST)?;
    fs::write(folder.join("echo.wasm"), wat::parse_str(CODE)?)?;
    let plugin = |words: &[&str]| output_of(pawl(&home).current_dir(folder).arg("plugin").args(words));
    let signed: Value = serde_json::from_str(&plugin(&["sign", "echo.wasm", "--key", "publisher.key", "--json"])?)?;
    plugin(&["trust", signed.get("publisher").and_then(Value::as_str).context("no key was printed")?, "echo"])?;
    plugin(&["install", "package"]).map(drop)
}

/// The medians of a `frame` action and of a call.
fn round(pawl: &mut Pawl, length: Duration) -> Result<(f64, f64)> {
    let token = fs::read_to_string(pawl.home.tokens().join("caller"))?;
    let socket = pawl_stage::socket::connect(&pawl.home.socket(Socket::Gate))?;
    socket.set_read_timeout(Some(PATIENCE))?;
    let mut gate: Wire = BufReader::new(Box::new(socket));
    let mut through = |action: &str, wanted| {
        let times = times(&mut gate, &post_as(token.trim(), "/action", action), wanted, length)?;
        pawl.authorized += times.len() as u64;
        median(times)
    };
    Ok((through(&action(1), "AUTHORIZED")?, through(CALL, ANSWER)?))
}

pub fn measure_and_print(folder: &Path, rounds: u32, length: Duration) -> Result<()> {
    let folder = folder.join("plugins");
    install(&folder)?;
    let mut pawl = Pawl::start_with(&folder, LAW)?;
    round(&mut pawl, WARM_UP)?;
    let (frames, calls) = (0..rounds).map(|_| round(&mut pawl, length)).collect::<Result<(Vec<_>, Vec<_>)>>()?;
    let medians = (median(calls)?, median(frames)?);
    let call = Comparison::new("POST /action, median".into(), medians, "frame", Target::TimeAtMost(2.0));
    print_table("A call of a small plugin", [call]);
    pawl.stop_and_verify().map(drop)
}
