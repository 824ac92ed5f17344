//! What `seal` does besides, in the system deployment: it tells systemd what the law needs, and restarts the set.

pub mod owners;
pub mod units;

use crate::seal::layout::Part;
use anyhow::{Context, Result, bail, ensure};
use pawl_law::{Brief, Identity, Law, Worker};
use pawl_stage::Home;
use pawl_stage::disk::{Disk, RealDisk};
use pawl_stage::system::{self, Login};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

const UNITS: &str = "/etc/systemd/system";
/// The name of every drop-in that `seal` writes.
const DROP_IN: &str = "seal.conf";

pub fn require_root(home: &Home) -> Result<()> {
    ensure!(
        !home.is_system() || nix::unistd::geteuid().is_root(),
        "in the system deployment this needs root; use sudo"
    );
    Ok(())
}

/// The drop-ins that `seal` has written, by unit.
pub fn installed_drop_ins() -> BTreeMap<String, String> {
    let names =
        fs::read_dir(UNITS).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let units =
        names.filter(|name| name.starts_with("pawl-")).filter_map(|name| Some(name.strip_suffix(".d")?.to_owned()));
    units
        .filter_map(|unit| Some((fs::read_to_string(drop_in(&unit)).ok()?, unit)))
        .map(|(text, unit)| (unit, text))
        .collect()
}

fn drop_in(unit: &str) -> PathBuf {
    Path::new(UNITS).join(format!("{unit}.d")).join(DROP_IN)
}

/// For each agent, the folders of the users that run its jails. Then its brief, with what that is to hold.
pub fn parts_for_jails(home: &Home, law: &Law) -> (Vec<Part>, Vec<(Part, Brief)>) {
    let of_user = |uid: u32, path, mode| Part { owner: uid.into(), ..Part::of_root(path, mode) };
    let briefs: Vec<_> = law.agents.iter().map(|agent| law.brief(agent)).collect();
    let owners =
        law.workers().into_iter().filter_map(|worker| if let Worker::Owner(uid) = worker { Some(uid) } else { None });
    let users: BTreeSet<_> = owners.chain(briefs.iter().filter_map(|brief| brief.user)).collect();
    let briefs = briefs
        .into_iter()
        .map(|brief| (of_user(brief.user.unwrap_or(0), home.briefs().join(&brief.agent), 0o400), brief));
    (users.into_iter().map(|uid| of_user(uid, home.jails_of(uid), 0o700)).collect(), briefs.collect())
}

/// Writes what follows from `law` for systemd and for the users of jails.
pub fn provide_for(home: &Home, law: &Law) -> Result<()> {
    let drop_ins = units::drop_ins(law)?;
    for (unit, text) in &drop_ins {
        let path = drop_in(unit);
        path.parent().map(|folder| Part::of_root(folder.to_owned(), 0o755).create()).transpose()?;
        Part::of_root(path, 0o644).update(text.as_bytes())?;
    }
    for unit in installed_drop_ins().keys().filter(|unit| !drop_ins.contains_key(*unit)) {
        let path = drop_in(unit);
        fs::remove_file(&path).with_context(|| format!("cannot remove {path:?}"))?;
        // It stays if the operator has a drop-in of their own there.
        let _ = path.parent().map(fs::remove_dir);
    }

    let (folders, briefs) = parts_for_jails(home, law);
    folders.iter().try_for_each(Part::create)?;
    briefs.iter().try_for_each(|(file, brief)| file.update(&serde_json::to_vec(brief)?))?;
    let current: BTreeSet<_> = briefs.into_iter().map(|(file, _)| file.path).collect();
    Ok(RealDisk
        .list(&home.briefs())?
        .iter()
        .filter(|file| !current.contains(*file))
        .try_for_each(|file| RealDisk.remove(file))?)
}

/// Refuses an address that systemd could not listen at, since the gate's own socket would fail with it.
pub fn require_addresses(law: &Law, previous: Option<&Law>) -> Result<()> {
    for address in law.listen.addresses() {
        let is_own =
            previous.is_some_and(|previous| previous.listen.addresses().any(|old| old.port() == address.port()));
        match TcpListener::bind(address) {
            Err(error) if !(is_own && error.kind() == ErrorKind::AddrInUse) => {
                bail!("cannot listen at {address}: {error}; change `listen` in the law")
            }
            _ => {}
        }
    }
    Ok(())
}

/// Agents whose users are in the wrong groups, each with its line and the fix.
#[derive(Default)]
pub struct Misplaced {
    /// They could read the law and the reasons for refusals, or rule on themselves. No such law is sealed.
    pub privileged: Vec<(usize, String)>,
    /// They cannot connect to the gate.
    pub shut_out: Vec<(usize, String)>,
}

pub fn misplaced_agents(law: &Law) -> Misplaced {
    misplaced_among(law, user_name, |uid, group| {
        Login::of(uid).is_ok_and(|login| system::group(group).is_ok_and(|gid| login.groups.contains(&gid)))
    })
}

/// The name of the account with this uid.
pub fn user_name(uid: u32) -> Option<String> {
    Some(nix::unistd::User::from_uid(uid.into()).ok()??.name)
}

fn misplaced_among(
    law: &Law,
    user_name: fn(u32) -> Option<String>,
    is_member: impl Fn(u32, &str) -> bool,
) -> Misplaced {
    let mut found = Misplaced::default();
    for agent in &law.agents {
        let Identity::Uid(uid @ 1..) = agent.identity else { continue };
        let (name, line) = (law.agent_name(agent.number), agent.lines.of("uid").max(agent.lines.of("user")));
        let Some(user) = user_name(uid).map(|user| crate::doctor::quoted(user.as_ref())) else {
            let fix = "the next user to get that uid would be this agent; create its user, or take it out of the law";
            found.shut_out.push((line, format!("the agent {name} is uid {uid}, which has no account, so {fix}")));
            continue;
        };
        if !is_member(uid, system::AGENTS) {
            let fix = format!("usermod -aG {} {user}", system::AGENTS);
            found.shut_out.push((line, format!("the agent {name} cannot reach the gate until you run `{fix}`")));
        }
        let powers =
            [(system::OPERATORS, "approve its own requests"), (system::AUDITORS, "the reasons for its refusals")];
        for (group, power) in powers.into_iter().filter(|(group, _)| is_member(uid, group)) {
            let fix = format!("give it a user of its own, or run `gpasswd -d {user} {group}`");
            found.privileged.push((line, format!("the agent {name} can read the law and {power}; {fix}")));
        }
    }
    found
}

fn systemctl(arguments: &[&str]) -> Result<String> {
    let output = Command::new("systemctl").args(arguments).output().context("cannot run systemctl")?;
    ensure!(
        output.status.success(),
        "systemctl {} failed: {}",
        arguments.join(" "),
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// What systemd says of one of `unit`'s properties, or nothing if this machine was not started by it.
pub fn property(unit: &str, name: &str) -> Result<String> {
    if Path::new("/run/systemd/system").exists() {
        systemctl(&["show", "--value", "--property", name, unit])
    } else {
        Ok(String::new())
    }
}

/// Has systemd take in the drop-ins and, unless the set is stopped, restarts it in order. That is done whatever has
/// changed, so that sealing again completes a sealing that was cut off.
pub fn activate(home: &Home) -> Result<bool> {
    let not_in_force = "the law is sealed, but may not be in force; run `pawl seal` again";
    let state = property(units::TARGET, "ActiveState").context(not_in_force)?;
    (!state.is_empty()).then(|| systemctl(&["daemon-reload"])).transpose().context(not_in_force)?;
    if !["active", "activating"].contains(&state.as_str()) {
        return Ok(false);
    }
    // Restarting the socket drops the connections that queue on it, so that is done only for new addresses.
    let (law, last_run) = (home.load_law()?, pawl_actuator::logged_law(home));
    let is_moved = last_run.as_ref().is_none_or(|last| !last.listen.addresses().eq(law.listen.addresses()));
    let restarted =
        systemctl(&[&["restart", units::GATE][..], if is_moved { &[units::GATE_SOCKET] } else { &[] }].concat());
    restarted.ok().context(
        "the law is sealed, but the pipeline did not start under it; `journalctl -e -p err -u 'pawl-*'` says why",
    )?;
    for gone in last_run.map(|last| last.workers()).unwrap_or_default().difference(&law.workers()) {
        let unit = match gone {
            Worker::Owner(uid) => format!("pawl-worker@{uid}.socket"),
            Worker::Outbound => units::OUTBOUND.to_owned(),
            Worker::Plugins => units::PLUGINS.to_owned(),
            Worker::Own => continue,
        };
        systemctl(&["stop", &unit])?;
    }
    // A worker that is no longer needed would stay listed if it had failed.
    systemctl(&["reset-failed", "pawl-worker@*"]).map(|_| true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_among_operators_or_auditors_is_privileged_and_one_outside_the_agents_only_shut_out() {
        let law = pawl_law::testing::law("[agent.a]\ncapacity = 1\nuid = 7\n[agent.b]\ncapacity = 1");
        let among = |groups: &[&str]| misplaced_among(&law, |_| Some("bot".into()), |_, group| groups.contains(&group));
        for group in [system::OPERATORS, system::AUDITORS] {
            let Misplaced { privileged, shut_out } = among(&[system::AGENTS, group]);
            let fix = format!("gpasswd -d bot {group}");
            assert!(matches!(&privileged[..], [(3, text)] if text.contains(&fix)), "{privileged:?}");
            assert_eq!(shut_out, []);
        }
        let outside = among(&[]);
        assert_eq!((outside.privileged.len(), outside.shut_out.len()), (0, 1));
        let deleted = misplaced_among(&law, |_| None, |_, _| false).shut_out;
        assert!(matches!(&deleted[..], [(3, text)] if text.contains("has no account")), "{deleted:?}");
    }
}
