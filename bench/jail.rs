//! A jailed `true`: as a command beside bubblewrap, and under `pawl run` beside a sandbox for agents.

use crate::load::post_as;
use crate::pawl::Pawl;
use crate::row::{Row, Target, count};
use crate::server::timed_output;
use crate::timing::median;
use crate::{Options, tree};
use anyhow::Result;
use std::fs;
use std::path::Path;
use std::process::Command;

const REPLY: &str = r#"{"status":"AUTHORIZED","effect_id":"????????-????-????-????-????????????","result":{"exit_code":0,"stdout":"","stderr":""}}"#;
/// The files of the small project.
const FEW_FILES: usize = 500;

pub fn measure(options: &Options, folder: &Path) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for files in [FEW_FILES, tree::FILES] {
        let folder = folder.join(files.to_string());
        let (mut pawl, work) = (Pawl::start_with(&folder, COMMAND)?, folder.join("work"));
        tree::generate(&work, files)?;
        let load = pawl.load(vec![post_as(&pawl.token("jailed")?, "/action", r#"{"domain":"true"}"#)], 1, REPLY);

        let mut run = pawl.command();
        run.args(["run", "--agent", "jailed", "--", "true"]);
        let mut bubblewrap = Command::new("bwrap");
        bubblewrap
            .args("--unshare-all --die-with-parent --ro-bind / / --proc /proc --dev /dev --tmpfs /tmp true".split(' '));
        let settings = folder.join("sandbox.json");
        fs::write(&settings, SANDBOX_SETTINGS)?;
        let mut sandbox = Command::new("srt");
        sandbox.arg("--settings").arg(settings).arg("true").current_dir(&work);

        let [command, bubblewrap, run, sandbox] = options.rounds.medians(|length| {
            let time = |command: &mut Command| median(length, || Ok(timed_output(command)?.1));
            let command = pawl.count(load.run(1, length))?.median_us;
            Ok([command, time(&mut bubblewrap)?, time(&mut run)?, time(&mut sandbox)?])
        })?;
        pawl.stop_and_verify()?;
        let row = |work, micros| Row::time(format!("{work}, among {} files", count(files)), micros);
        rows.push(row("`true` as a command", command).against("`bwrap`", bubblewrap, Target::AtMost(1.0)));
        rows.push(row("`pawl run -- true`", run).against("`srt`", sandbox, Target::AtMost(0.05)));
    }
    Ok(rows)
}

/// Both of Pawl's jails can read the workspace, in which a secret is masked.
const COMMAND: &str = "[agent.jailed]\nworkspace = '../work'\ncapacity = 1_000_000_000\ndomains = ['true']\ndirect = 'read'\n\
    [domain.true]\nkind = 'command'\nargv = ['true']\n";
/// The same for the peer: no network, nothing to write, and one file hidden.
const SANDBOX_SETTINGS: &str = r#"{"network":{"allowedDomains":[],"deniedDomains":[]},"filesystem":{"denyRead":[".env"],"allowWrite":[],"denyWrite":[]}}"#;
