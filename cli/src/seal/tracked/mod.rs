//! A file that git tracks cannot be hidden from whoever reads git's own files, so `seal` makes the operator choose.

mod leaks;
mod survey;

pub use leaks::Leaks;
pub use survey::Survey;

use pawl_law::kinds::Kind;
use pawl_law::kinds::files::{DEFAULT_HIDE, Rules};
use pawl_law::{Agent, Domain, Law, LawError, View};
use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};

/// What one domain, or `pawl run`, shows an agent: each folder, with what is hidden in it.
pub type Sight = [(PathBuf, Rules)];

/// Refuses a law that hides a tracked file, in a `files` root or a workspace, from an agent who can read git's copy.
pub fn check(law: &Law) -> Result<(), LawError> {
    let (mut surveys, mut checked, mut compiled) = (HashMap::new(), HashSet::new(), HashMap::new());
    // The `files` domains come first, since the jails take their patterns from them.
    let (mut ways, jailed): (Vec<_>, _) =
        law.ways().partition(|way| way.domain.is_some_and(|domain| matches!(domain.kind, Kind::Files(_))));
    ways.extend(jailed.into_iter().filter(|way| way.agent.workspace.as_ref() == Some(way.root)));
    for way in ways {
        let root = way.root.path.as_path();
        let survey = surveys.entry(root).or_insert_with(|| Survey::of(root));
        if survey.is_empty() {
            continue;
        }
        let line = way.domain.map_or(way.agent.lines.of("direct"), |domain| domain.lines.of("hide"));
        let error = |message| LawError { line, message };
        let mut of_view = |view: View| {
            let folders = view.folders.into_iter().map(|folder| {
                let rules = compiled.entry(folder.layers).or_insert_with_key(|layers| Rules::layered(layers));
                Ok((folder.root.path, rules.clone()?))
            });
            folders.collect::<Result<Vec<_>, String>>()
        };
        let sight = match way.domain.map(|domain| &domain.kind) {
            Some(Kind::Files(files)) => {
                files.rules().map(|rules| vec![(root.into(), rules.clone())]).map_err(Clone::clone)
            }
            _ if let Some(view) = law.view_of(&way) => of_view(view),
            _ => continue,
        };
        let sight = sight.map_err(error)?;
        if checked.insert((root, Vec::from_iter(sight.iter().map(|(path, rules)| (path.clone(), rules.digest()))))) {
            let leaks = survey.leaks(&sight).map_err(|why| error(format!("{why:#}")))?;
            if !leaks.is_empty() {
                let (through, agent) = (way.through(), law.agent_name(way.agent.number));
                let choices = choices(&leaks, root, law, way.agent, way.domain);
                return Err(error(format!(
                    "{leaks}. The agent {agent} could read git's copy, through {through}. Choose one:{choices}"
                )));
            }
        }
    }
    Ok(())
}

fn choices(leaks: &Leaks, root: &Path, law: &Law, agent: &Agent, domain: Option<&Domain>) -> String {
    let holds_workspace = |domain: &&Domain| {
        matches!(domain.kind, Kind::Files(_)) && domain.kind.root(agent).is_some_and(|own| own.path == root)
    };
    let domain = domain.or_else(|| law.grants(agent).find(holds_workspace));
    let own = match domain.map(|domain| &domain.kind) {
        Some(Kind::Files(files)) => files.hide.get(DEFAULT_HIDE.len()..).unwrap_or_default(),
        Some(kind) if let Some(command) = kind.program() => &command.hide,
        _ => &[],
    };
    let place = domain.map_or("grant it a `files` domain with".into(), |own| format!("in [domain.{}] put", own.name));
    let line = |added: Vec<String>| format!("hide = {}", toml::Value::from([own, &added].concat()));
    let mut text = format!("\n  To let the agent see such a file, {place}\n    {}", line(leaks.lifts()));
    let _ = match leaks.git_patterns() {
        Ok(patterns) => {
            write!(text, "\n  To hide git's own files, so that git stops working, {place}\n    {}", line(patterns))
        }
        Err(outside) => {
            write!(text, "\n  To keep git's own files from it, let it read no folder that holds {outside:?}")
        }
    };
    format!("{text}\n  Or {}", leaks.removal())
}
