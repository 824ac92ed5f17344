//! What one jail sees of the machine, by the law.

use crate::kinds::Kind;
use crate::kinds::command::CommandDomain;
use crate::kinds::files::{Anchor, DEFAULT_HIDE, DEFAULT_PROTECT, FilesDomain, Layer, TOOL_CREDENTIALS};
use crate::template::Folders;
use crate::{Agent, Direct, Domain, JailSettings, Root, Sealed, Way};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Where the gate answers on the loopback of `pawl run`, and of a server that reaches hosts.
pub const GATE_ADDRESS: &str = "127.0.0.1:7420";
/// What every jail can read and run. Those that a machine lacks are left out.
pub const SYSTEM_FOLDERS: &[&str] = &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"];
/// Where a jail looks for programs, after the `bin` of each folder that it reads.
pub const SYSTEM_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];
/// The jail's home, where the user's own cannot lend its path.
const SPARE_HOME: &str = "/.pawl/home";

/// A jail's folders, variables and limits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    /// Each at its own path, and before any that it holds.
    pub folders: Vec<Folder>,
    /// Folders of the law that lie among the system's and are not this jail's, so must be covered.
    pub barred: Vec<PathBuf>,
    /// Where its private home appears. That is the user's own path, so that tools find what `read` lists beneath it.
    pub home: PathBuf,
    /// Where its program starts.
    pub working_folder: PathBuf,
    /// All its variables.
    pub env: BTreeMap<String, String>,
    /// For all its processes and its private files together.
    pub memory_bytes: u64,
    /// Processes and threads at one time.
    pub processes: u64,
}

/// One folder of a [`View`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Folder {
    /// Where it is.
    pub root: Root,
    /// What may change in it, relative to it. The empty path is all of it, and with none it is read-only.
    pub changes: Vec<PathBuf>,
    /// What is hidden and protected in it.
    pub layers: Vec<Layer>,
}

impl View {
    /// With the gate as its proxy, unless the law sets those variables itself.
    fn with_proxy(mut self) -> Self {
        let (url, own) = (format!("http://{GATE_ADDRESS}"), "127.0.0.1,localhost,::1");
        for (name, value) in [("HTTPS_PROXY", &*url), ("https_proxy", &url), ("NO_PROXY", own), ("no_proxy", own)] {
            self.env.entry(name.to_owned()).or_insert_with(|| value.to_owned());
        }
        self
    }
}

impl JailSettings {
    /// Where programs are looked for: `env.PATH`, or else the `bin` of each folder in `read` and then the system's.
    pub(crate) fn search_path(&self) -> String {
        let own = self.read.iter().map(|root| format!("{}:", root.written.join("bin").display()));
        self.env.get("PATH").cloned().unwrap_or_else(|| own.collect::<String>() + &SYSTEM_PATH.join(":"))
    }
}

impl Sealed {
    /// Every workspace, and the root of every `files` domain.
    fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        let roots = self.domains.iter().filter_map(|domain| domain.kind.fixed_root());
        roots.chain(self.agents.iter().filter_map(|agent| agent.workspace.as_ref())).map(|root| &root.path)
    }

    /// The jail in which `command` runs for `agent`.
    pub fn command_view(&self, agent: &Agent, command: &CommandDomain) -> View {
        let whole = |may_change: bool| Vec::from_iter(may_change.then(PathBuf::new));
        let workspace = agent.workspace.iter().filter(|_| !command.lacks_workspace);
        let workspace = workspace.map(|root| (root, command.workspace_changes.clone()));
        let shared = command.shared_root.iter().map(|root| (root, Vec::new()));
        let folders = workspace.chain(shared).chain(command.write.iter().map(|root| (root, whole(true))));
        self.view(agent, &command.jail, Some(command), folders.collect())
    }

    /// The jail in which `pawl run` starts `agent`.
    pub fn run_view(&self, agent: &Agent) -> View {
        let workspace = agent.workspace.iter().filter(|_| agent.direct != Direct::None);
        let changes = Vec::from_iter((agent.direct == Direct::Write).then(PathBuf::new));
        let view = self.view(agent, &agent.run, None, workspace.map(|root| (root, changes.clone())).collect());
        if self.tunnels(agent).next().is_some() { view.with_proxy() } else { view }
    }

    /// The jail that `way` leads through, unless it is a `files` domain.
    pub fn view_of(&self, way: &Way<'_>) -> Option<View> {
        match way.domain {
            Some(domain) => Some(self.command_view(way.agent, domain.kind.program()?)),
            None => Some(self.run_view(way.agent)),
        }
    }

    /// The jail in which `program`, the server of `domain`, runs for `agent`.
    pub fn server_view(&self, agent: &Agent, domain: &Domain, program: &CommandDomain) -> View {
        let view = self.command_view(agent, program);
        let has_tunnel = self.tunnels(agent).any(|(tunnel, _)| domain.reaches().any(|name| name == tunnel.name));
        if has_tunnel { view.with_proxy() } else { view }
    }

    fn view<'a>(
        &self,
        agent: &Agent,
        jail: &'a JailSettings,
        command: Option<&CommandDomain>,
        mut wanted: Vec<(&'a Root, Vec<PathBuf>)>,
    ) -> View {
        wanted.extend(jail.read.iter().map(|root| (root, Vec::new())));
        wanted.sort_by_key(|(root, _)| &root.path);
        let mut folders: Vec<Folder> = Vec::new();
        for (root, mut changes) in wanted {
            let is_workspace =
                |folder: &Folder| agent.workspace.as_ref().is_some_and(|own| own.path == folder.root.path);
            // What lies in the workspace, or in a folder that may change, is part of that folder.
            let takes_in = |folder: &Folder| is_workspace(folder) || !folder.changes.is_empty();
            let holder = folders.iter_mut().find_map(|folder| {
                let within = root.path.strip_prefix(&folder.root.path).ok()?;
                (takes_in(folder) || within.as_os_str().is_empty()).then_some((folder, within))
            });
            match holder {
                Some((holder, within)) => {
                    holder.changes.extend(changes.drain(..).map(|change| within.iter().chain(&change).collect()));
                }
                None => folders.push(Folder { root: root.clone(), changes, layers: self.layers(agent, command, root) }),
            }
        }

        let is_seen = |path: &Path| folders.iter().any(|folder| folder.root.overlaps(path));
        let is_system = |path: &Path| SYSTEM_FOLDERS.iter().any(|system| path.starts_with(system));
        let barred = self.folders().filter(|path| is_system(path) && !is_seen(path)).cloned().collect();
        let is_taken = |home: &Path| folders.iter().any(|folder| home.starts_with(&folder.root.path));
        let home = self.user_home.clone().filter(|home| home.parent().is_some() && !is_system(home) && !is_taken(home));
        let home = home.unwrap_or_else(|| SPARE_HOME.into());

        let names =
            Folders { workspace: agent.workspace.as_ref(), shared_root: command.and_then(|c| c.shared_root.as_ref()) };
        let mut env = BTreeMap::from(
            [
                ("PATH", &*jail.search_path()),
                ("HOME", &home.to_string_lossy()),
                ("USER", self.agent_name(agent.number)),
                ("LANG", "C.UTF-8"),
                ("TMPDIR", "/tmp"),
            ]
            .map(|(name, value)| (name.to_owned(), value.to_owned())),
        );
        env.extend(jail.env.iter().filter_map(|(name, value)| Some((name.clone(), names.fill(value, |_| None)?))));
        let is_inside = |root: &&Root| folders.iter().any(|folder| root.path.starts_with(&folder.root.path));
        let working_folder = agent.workspace.as_ref().filter(is_inside).map_or(&home, |root| &root.path).clone();
        View {
            folders,
            barred,
            home,
            working_folder,
            env,
            memory_bytes: jail.memory_mib << 20,
            processes: jail.processes,
        }
    }

    /// What any of the agent's `files` domains covers stays covered. A folder that none of them holds gets the lists
    /// of the workspace. The command's own patterns come last in every list.
    fn layers(&self, agent: &Agent, command: Option<&CommandDomain>, folder: &Root) -> Vec<Layer> {
        let granted: Vec<(&Root, &FilesDomain)> = (self.grants(agent))
            .filter_map(|domain| match &domain.kind {
                Kind::Files(files) => Some((domain.kind.root(agent)?, files)),
                _ => None,
            })
            .collect();
        let layer = |anchor, hide: &[String], protect: &[String]| Layer {
            anchor,
            hide: [hide, command.map_or(&[], |command| &command.hide)].concat(),
            protect: [protect, command.map_or(&[], |command| &command.protect)].concat(),
        };
        let mut layers: Vec<_> = (granted.iter())
            .filter_map(|(root, files)| Some(layer(Anchor::of(&root.path, &folder.path)?, &files.hide, &files.protect)))
            .collect();
        let is_workspace = |root: &Root| agent.workspace.as_ref().is_some_and(|own| own.path == root.path);
        if !granted.iter().any(|(root, _)| folder.path.starts_with(&root.path)) {
            let owned = |patterns: &[&str]| Vec::from_iter(patterns.iter().map(|&pattern| pattern.to_owned()));
            let defaults = (owned(DEFAULT_HIDE), owned(DEFAULT_PROTECT));
            let own = granted.iter().filter(|(root, _)| is_workspace(root));
            let mut lists: Vec<_> = own.map(|(_, files)| (&files.hide, &files.protect)).collect();
            lists.extend(lists.is_empty().then_some((&defaults.0, &defaults.1)));
            let anchors = if is_workspace(folder) {
                vec![Anchor::Here]
            } else if command.is_some_and(|command| command.shared_root.as_ref() == Some(folder)) {
                vec![Anchor::EachChild]
            } else {
                layers.push(layer(Anchor::Here, &owned(TOOL_CREDENTIALS), &[]));
                // From the top of the machine, so that `**/.cargo/credentials` holds in `~/.cargo`.
                [&folder.path, &folder.written].iter().filter_map(|path| Anchor::of(Path::new("/"), path)).collect()
            };
            for anchor in anchors {
                layers.extend(lists.iter().map(|(hide, protect)| layer(anchor.clone(), hide, protect)));
            }
        }
        layers.sort();
        layers.dedup();
        layers
    }
}

#[cfg(test)]
mod tests;
