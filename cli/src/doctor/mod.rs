//! `pawl doctor`: checks a deployment and its machine, changes nothing, and gives each fault with its fix.

mod machine;
mod plugins;
mod programs;
mod state;

use anyhow::Result;
use pawl_audit::text::{Escaped, write_json_line};
use pawl_stage::Home;
use serde::Serialize;
use std::io::{self, Write};
use std::process::ExitCode;

/// The faults of one check that are shown. A wrong owner can be that of thousands of segments.
const FAULTS_SHOWN_MAX: usize = 10;

/// What one check has found. Each fault and each warning names its fix.
#[derive(Default, Serialize)]
struct Findings {
    /// What holds, if there is no fault.
    #[serde(skip)]
    summary: String,
    faults: Vec<String>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Check {
    check: &'static str,
    ok: bool,
    #[serde(flatten)]
    findings: Findings,
}

impl Findings {
    fn new(summary: impl ToString, faults: impl IntoIterator<Item = String>) -> Self {
        Self { summary: summary.to_string(), faults: faults.into_iter().collect(), warnings: Vec::new() }
    }

    fn warning(self, warnings: impl IntoIterator<Item = String>) -> Self {
        Self { warnings: warnings.into_iter().collect(), ..self }
    }
}

/// `path` as one word of a shell's command.
pub fn quoted(path: &std::path::Path) -> String {
    let path = path.to_string_lossy();
    shlex::try_quote(&path).map_or_else(|_| format!("{path:?}"), Into::into)
}

pub fn run(home: &Home, json: bool) -> Result<ExitCode> {
    crate::system::require_root(home)?;
    let is_new = [home.sealed_law(), home.ledger(), home.frames()].iter().all(|part| !part.exists());
    let law = home.load_law();
    let known = law.as_ref().ok();
    let mut checks = vec![
        ("kernel", machine::kernel(home, known)),
        ("programs", programs::check(home)),
        ("owners and modes", state::owners_and_modes(home, known)),
        ("disk space", Ok(machine::disk_space(home))),
        ("law", law.as_ref().map_err(|fault| fault.clone().into()).and_then(|law| state::law(home, law))),
        ("ledger and log", state::journals(home)),
    ];
    if is_new {
        checks.truncate(2);
        checks.push((
            "law",
            Err(anyhow::anyhow!("none is sealed yet; run `pawl init`, or write law.toml and run `pawl seal`")),
        ));
    }
    checks.extend(
        known.filter(|law| law.plugins().next().is_some()).map(|law| ("plugins", Ok(plugins::check(home, law)))),
    );
    checks.extend(known.filter(|_| home.is_system()).map(|law| ("units", machine::units(home, law))));
    let checks = checks.into_iter().map(|(check, findings)| {
        let findings = findings.unwrap_or_else(|error| Findings::new("", [format!("{error:#}")]));
        Check { check, ok: findings.faults.is_empty(), findings }
    });
    let checks: Vec<_> = checks.collect();
    let ok = checks.iter().all(|check| check.ok);
    match json {
        true => write_json_line(&mut io::stdout(), &serde_json::json!({ "ok": ok, "checks": checks }))?,
        false => show(&checks)?,
    }
    Ok(if ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn show(checks: &[Check]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    for Check { check, ok, findings: Findings { summary, faults, warnings } } in checks {
        let lines = ok.then_some(("ok", summary)).into_iter();
        let lines = lines.chain(faults.iter().take(FAULTS_SHOWN_MAX).map(|fault| ("FAILED", fault)));
        for (mark, text) in lines.chain(warnings.iter().map(|warning| ("warning", warning))) {
            let text: Vec<_> = text.lines().map(|line| Escaped(line).to_string()).collect();
            writeln!(out, "{mark:8} {check}: {}", text.join("\n"))?;
        }
        if let more @ 1.. = faults.len().saturating_sub(FAULTS_SHOWN_MAX) {
            writeln!(out, "FAILED   {check}: and {more} more, which --json lists")?;
        }
    }
    Ok(())
}
