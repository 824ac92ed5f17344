//! The kernel, the disks and systemd.

use super::{Findings, quoted};
use crate::programs::{self, WORKER};
use crate::system::{self, units};
use anyhow::{Context, Result};
use indicatif::HumanBytes;
use pawl_abi::bounds::DISK_RESERVE_BYTES;
use pawl_law::{Law, Worker};
use pawl_stage::Home;
use pawl_stage::disk::DiskFile;
use pawl_stage::system::{SPARE_OWNER, user};
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// Enough for some six million actions.
const AMPLE_BYTES: u64 = 1 << 30;

pub(super) fn kernel(home: &Home, law: Option<&Law>) -> Result<Findings> {
    pawl_stage::confine::check_kernel()?;
    let worker = programs::path(WORKER)?;
    let mut trial = Command::new(&worker);
    // Root may make namespaces where the workers may not.
    if home.is_system() {
        trial.uid(user(SPARE_OWNER)?.as_raw());
    }
    let tried = trial.arg("try").env(Home::VARIABLE, home.path()).output();
    let tried = tried.with_context(|| programs::cannot_start(&worker))?;
    if tried.status.success() {
        return Ok(Findings::new("Landlock, seccomp and the jail work", []));
    }
    let why = String::from_utf8_lossy(&tried.stderr).trim().to_owned();
    let is_needed = law.is_some_and(|law| {
        law.agents.iter().flat_map(|agent| law.grants(agent)).any(|domain| domain.kind.program().is_some())
    });
    Ok(match is_needed {
        true => Findings::new("", [why]),
        false => Findings::new("Landlock and seccomp work", [])
            .warning([format!("commands and `pawl run` would fail: {why}")]),
    })
}

pub(super) fn disk_space(home: &Home) -> Findings {
    let disks = [home.ledger(), home.frames()]
        .into_iter()
        .filter_map(|path| Some((File::open(&path).ok()?.free_bytes(), path)));
    let Some((free, path)) = disks.min() else {
        return Findings::new("there is no ledger or log to make room for", []);
    };
    let low = format!(
        "only {} is free for {}; free some, or archive old segments of the frame log",
        HumanBytes(free),
        quoted(&path)
    );
    let summary = format!("{} is free", HumanBytes(free));
    match free {
        ..DISK_RESERVE_BYTES => Findings::new("", [format!("requests wait, as {low}")]),
        DISK_RESERVE_BYTES..AMPLE_BYTES => Findings::new(summary, []).warning([low]),
        _ => Findings::new(summary, []),
    }
}

pub(super) fn units(home: &Home, law: &Law) -> Result<Findings> {
    let is_running = system::property(units::GATE, "ActiveState")? == "active";
    let is_behind =
        is_running && pawl_actuator::logged_law(home).is_none_or(|running| running.digest() != law.digest());
    let is_outdated = system::installed_drop_ins() != units::drop_ins(law)?
        || system::property(units::GATE_SOCKET, "NeedDaemonReload")? == "yes";
    let faults = [
        (is_outdated, "systemd's units are not those of the law; run `pawl seal`"),
        (is_behind, "the pipeline runs an earlier law than the sealed one; run `pawl seal`"),
        (
            !is_running,
            "the pipeline is not running; see `journalctl -e -p err -u 'pawl-*'`, then run `systemctl start pawl.target`",
        ),
        (
            system::property(units::TARGET, "UnitFileState")? != "enabled",
            "it would not start at boot; run `systemctl enable pawl.target`",
        ),
    ];
    let faults = faults.into_iter().filter(|(is_so, _)| *is_so).map(|(_, fault)| fault.to_owned());
    let is_roots = law.workers().contains(&Worker::Owner(0));
    let warning = is_roots.then(|| {
        "a folder of the law is root's, so its worker runs as root; give it to another user and run `pawl seal`"
            .to_owned()
    });
    let system::Misplaced { privileged, shut_out } = system::misplaced_agents(law);
    let faults = faults.chain(privileged.into_iter().chain(shut_out).map(|(_, fault)| fault));
    Ok(Findings::new("the pipeline runs, with the law's workers", faults).warning(warning))
}
