//! The drop-ins that a law needs, by unit. No I/O.

use pawl_law::{Law, LawError, Worker};
use std::collections::BTreeMap;
use std::path::Path;

pub const TARGET: &str = "pawl.target";
pub const GATE: &str = "pawl-gate.service";
pub const GATE_SOCKET: &str = "pawl-gate.socket";
pub const OUTBOUND: &str = "pawl-outbound.service";
pub const PLUGINS: &str = "pawl-plugins.service";
const ACTUATOR: &str = "pawl-actuator.service";
const HEADING: &str = "# `pawl seal` writes this from the law. Changes to it are lost.\n";
/// What the units keep from the actuator and the notifier.
const UNSEEN: [&str; 5] = ["/home", "/root", "/run/user", "/tmp", "/var/tmp"];
/// For a worker whose servers reach hosts. Of Pawl's sockets it sees this one alone.
const WAY_TO_THE_GATE: &str = "SupplementaryGroups=pawl-agents
InaccessiblePaths=
InaccessiblePaths=/etc/pawl /var/log/pawl
TemporaryFileSystem=/run/pawl:ro
BindPaths=/run/pawl/gate.sock

[Unit]
Requires=pawl-gate.socket
After=pawl-gate.socket
";

pub fn drop_ins(law: &Law) -> Result<BTreeMap<String, String>, LawError> {
    for domain in &law.domains {
        if let Some(socket) =
            domain.kind.socket().filter(|socket| UNSEEN.iter().any(|folder| socket.starts_with(folder)))
        {
            let message = format!(
                "the actuator's unit cannot see {socket:?}; listen under /run, and let the user pawl-actuator in"
            );
            return Err(LawError { line: domain.lines.of("forward"), message });
        }
    }
    if let Some(word) =
        law.approval.notify.iter().find(|word| UNSEEN.iter().any(|folder| Path::new(word).starts_with(folder)))
    {
        let message = format!("the notifier's unit cannot see {word:?}; keep it under /usr/local or /etc");
        return Err(LawError { line: law.approval.line, message });
    }
    // By owner, then folder: whether it can change.
    let mut folders = BTreeMap::<u32, BTreeMap<&Path, bool>>::new();
    law.workers().into_iter().for_each(|worker| {
        if let Worker::Owner(uid) = worker {
            folders.entry(uid).or_default();
        }
    });
    for way in law.ways() {
        let Some(uid) = way.domain.and(law.user_of(&way)) else { continue };
        if way.root.path.to_string_lossy().contains(char::is_control) {
            return Err(LawError {
                line: way.line,
                message: format!("a unit cannot name {:?}; rename it", way.root.path),
            });
        }
        *folders.entry(uid).or_default().entry(&way.root.path).or_default() |= way.writes;
    }

    let mut units = BTreeMap::new();
    let helpers = folders.keys().map(|uid| format!("pawl-worker@{uid}.socket"));
    let helpers = helpers.chain(law.outward().next().map(|_| OUTBOUND.to_owned()));
    let helpers = helpers.chain(law.workers().contains(&Worker::Plugins).then(|| PLUGINS.to_owned()));
    let needs: String = helpers.map(|unit| format!("Requires={unit}\nAfter={unit}\n")).collect();
    let vault = if law.secrets().is_empty() { "" } else { "\n[Service]\nLoadCredential=vault:/var/lib/pawl/vault\n" };
    units.extend((!needs.is_empty()).then(|| (ACTUATOR.to_owned(), format!("[Unit]\n{needs}{vault}"))));
    for (&uid, folders) in &folders {
        let relays = law.grants_of(Some(Worker::Owner(uid))).any(|(_, domain)| domain.reaches().next().is_some());
        units.insert(format!("pawl-worker@{uid}.service"), worker(folders) + if relays { WAY_TO_THE_GATE } else { "" });
    }
    let addresses: String = law.listen.addresses().map(|address| format!("ListenStream={address}\n")).collect();
    units.extend(
        (!addresses.is_empty()).then(|| (GATE_SOCKET.to_owned(), format!("[Socket]\nNoDelay=yes\n{addresses}"))),
    );
    let notifier = law.approval.notify.first().map(|_| "[Unit]\nWants=pawl-notify.service\n");
    let credential = law.listen.tls.map(|_| "[Service]\nLoadCredential=gate.tls:/etc/pawl/keys/gate.tls\n");
    let gate: String = notifier.into_iter().chain(credential).collect();
    units.extend((!gate.is_empty()).then(|| (GATE.to_owned(), gate)));
    Ok(units.into_iter().map(|(unit, text)| (unit, format!("{HEADING}{text}"))).collect())
}

fn worker(folders: &BTreeMap<&Path, bool>) -> String {
    // A mount inside a folder would keep an overlay off it, so one that an outer folder covers gets none.
    let is_covered = |path: &Path, writes: bool| {
        path.ancestors().skip(1).any(|outer| folders.get(outer).is_some_and(|&outer| outer >= writes))
    };
    let (mut mounts, mut binds) = (String::new(), String::new());
    for (path, &writes) in folders.iter().filter(|(path, writes)| !is_covered(path, **writes)) {
        let path = path.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%");
        mounts += &format!("RequiresMountsFor=\"{path}\"\n");
        // With the dash, a folder that is missing is left for the worker to report.
        binds += &format!("Bind{}Paths=\"-{path}\"\n", if writes { "" } else { "ReadOnly" });
    }
    format!("[Unit]\n{mounts}\n[Service]\n{binds}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use pawl_law::testing;

    fn lines(law: &str, unit: &str) -> Vec<String> {
        let units = drop_ins(&testing::system_law(law)).unwrap();
        units[unit]
            .lines()
            .filter(|line| line.starts_with("Bind") || line.starts_with("Requires="))
            .map(str::to_owned)
            .collect()
    }

    #[test]
    fn each_owner_gets_a_worker_with_only_its_own_folders() {
        let law = r#"
            agent.a = { capacity = 1, workspace = '/home/alice/50% "off"', domains = ['files', 'inner', 'shelf', 'c'] }
            agent.b = { capacity = 1, domains = ['date'] }
            domain.files = { kind = 'files', write = true }
            domain.inner = { kind = 'files', root = '/home/alice/50% "off"/sub' }
            domain.shelf = { kind = 'files', root = '/srv/shelf' }
            domain.unused = { kind = 'files', root = '/srv/unused' }
            domain.c = { kind = 'command', argv = ['ls'], read = ['/opt'] }
            domain.date = { kind = 'command', argv = ['date'] }"#;
        assert_eq!(
            lines(law, "pawl-worker@1000.service"),
            [r#"BindPaths="-/home/alice/50%% \"off\"""#, r#"BindReadOnlyPaths="-/opt""#]
        );
        assert_eq!(lines(law, "pawl-worker@0.service"), [r#"BindReadOnlyPaths="-/srv/shelf""#]);
        assert_eq!(lines(law, ACTUATOR), [0, 999, 1000].map(|uid| format!("Requires=pawl-worker@{uid}.socket")));
    }

    #[test]
    fn only_a_worker_whose_server_reaches_a_host_sees_the_gate() {
        let law = "agent.a = { capacity = 1, workspace = '/home/alice/a', domains = ['server', 'web'] }
            agent.b = { capacity = 1, domains = ['offline', 'web'] }
            domain.web = { kind = 'https', host = 'web.test' }
            domain.server = { kind = 'mcp', argv = ['server'], reaches = ['web'], tools.t = {} }
            domain.offline = { kind = 'mcp', argv = ['server'], tools.t = {} }";
        let way = ["BindPaths=/run/pawl/gate.sock", "Requires=pawl-gate.socket"];
        assert_eq!(lines(law, "pawl-worker@1000.service"), way);
        assert_eq!(lines(law, "pawl-worker@999.service"), [""; 0]);
    }

    #[test]
    fn a_plugin_needs_its_process_and_those_of_the_domains_that_it_uses() {
        let law = "agent.a = { capacity = 1, workspace = '/home/alice/a', domains = ['notes'] }
            domain.notes = { kind = 'plugin', plugin = 'notes', uses = ['files', 'api'] }
            domain.files = { kind = 'files' }
            domain.api = { kind = 'https', host = 'api.test' }";
        assert_eq!(
            lines(law, ACTUATOR),
            ["pawl-worker@1000.socket", OUTBOUND, PLUGINS].map(|unit| format!("Requires={unit}"))
        );
        assert_eq!(lines(law, "pawl-worker@1000.service"), [r#"BindReadOnlyPaths="-/home/alice/a""#]);
    }

    #[test]
    fn what_a_unit_could_not_reach_is_refused() {
        let refusal = |law| drop_ins(&testing::system_law(law)).unwrap_err().message;
        assert!(refusal("domain.d = { kind = 'frame', forward = '/tmp/s' }").contains("under /run"));
        assert!(
            refusal(
                "agent.a = { capacity = 1, domains = ['d'] }\ndomain.d = { kind = 'files', root = \"/a\\nUser=0\" }"
            )
            .contains("rename")
        );
    }
}
