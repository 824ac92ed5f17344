//! Every way in which the law lets an agent reach a folder.

use crate::kinds::Kind;
use crate::kinds::files::{Cover, Rules};
use crate::{Agent, Direct, Domain, Root, Sealed};
use std::path::Path;

/// One way to some files.
#[derive(Clone, Copy, Debug)]
pub struct Way<'a> {
    /// Who has it.
    pub agent: &'a Agent,
    /// The domain that it leads through. With none, it is open inside `pawl run`.
    pub domain: Option<&'a Domain>,
    /// Where it leads.
    pub root: &'a Root,
    /// Whether it can change what is there.
    pub writes: bool,
    /// The line of `law.toml` that names the folder.
    pub line: usize,
}

impl Way<'_> {
    /// What it leads through, for a message.
    pub fn through(&self) -> String {
        self.domain.map_or("`pawl run`".into(), |domain| format!("the domain {}", domain.name))
    }
}

impl Kind {
    /// The folders that it names for every agent, each with its key and whether it can change.
    pub(crate) fn own_roots(&self) -> Vec<(&'static str, &Root, bool)> {
        match (self, self.program()) {
            (Self::Files(files), _) => files.root.iter().map(|root| ("root", root, files.write)).collect(),
            (_, None) => Vec::new(),
            (_, Some(command)) => {
                let read = command.jail.read.iter().chain(&command.shared_root).map(|root| ("read", root, false));
                read.chain(command.write.iter().map(|root| ("write", root, true))).collect()
            }
        }
    }

    /// Whether it can change an agent's workspace, if it reaches that at all.
    fn changes_workspace(&self) -> Option<bool> {
        match self {
            Self::Files(files) => files.root.is_none().then_some(files.write),
            _ => self
                .program()
                .filter(|command| !command.lacks_workspace)
                .map(|command| !command.workspace_changes.is_empty()),
        }
    }
}

impl Sealed {
    /// Whether `way` leads to `path` with no `cover` on it: to see it or, for [`Cover::Protected`], to change it.
    pub fn opens(&self, way: &Way<'_>, cover: Cover, path: &Path, is_folder: bool) -> Result<bool, String> {
        let changes = cover == Cover::Protected;
        let Some(within) = path.strip_prefix(&way.root.path).ok().filter(|_| way.writes || !changes) else {
            return Ok(false);
        };
        if let Some(Kind::Files(files)) = way.domain.map(|domain| &domain.kind) {
            return Ok(!files.rules().map_err(String::clone)?.covers(cover, within, is_folder));
        }
        let Some(view) = self.view_of(way) else { return Ok(false) };
        // The innermost folder decides.
        let mut folders = view.folders.iter().rev();
        let Some((folder, within)) =
            folders.find_map(|folder| Some((folder, path.strip_prefix(&folder.root.path).ok()?)))
        else {
            return Ok(false);
        };
        Ok((!changes || folder.changes.iter().any(|change| within.starts_with(change)))
            && !Rules::layered(&folder.layers)?.covers(cover, within, is_folder))
    }

    /// Every way of every agent.
    pub fn ways(&self) -> impl Iterator<Item = Way<'_>> {
        self.agents.iter().flat_map(|agent| self.ways_of(agent))
    }

    /// Every way of `agent`.
    pub(crate) fn ways_of<'a>(&'a self, agent: &'a Agent) -> impl Iterator<Item = Way<'a>> {
        let to_workspace = move |domain, writes: Option<bool>| {
            let (root, writes) = agent.workspace.as_ref().zip(writes)?;
            Some(Way { agent, domain, root, writes, line: agent.lines.of("workspace") })
        };
        let granted = self.reached(agent).flat_map(move |domain| {
            let own = domain.kind.own_roots().into_iter().map(move |(key, root, writes)| Way {
                agent,
                domain: Some(domain),
                root,
                writes,
                line: domain.lines.of(key),
            });
            own.chain(to_workspace(Some(domain), domain.kind.changes_workspace()))
        });
        let direct = (agent.direct != Direct::None).then_some(agent.direct == Direct::Write);
        let line = agent.lines.of("run");
        let read = agent.run.read.iter().map(move |root| Way { agent, domain: None, root, writes: false, line });
        granted.chain(to_workspace(None, direct)).chain(read)
    }
}
