//! Patterns go by names, but git keeps copies of files, settings hold credentials and name programs, and links give
//! second names. `seal` looks for all of these, and refuses a law whose patterns they would defeat.

pub mod credentials;
mod gaps;
mod leaks;
mod sight;
mod survey;

pub use gaps::Gaps;
pub use leaks::{Leaks, literal};
pub use sight::{Seen, Sight};
pub use survey::Survey;

use credentials::{Credential, Tool};
use pawl_law::kinds::Kind;
use pawl_law::kinds::files::{Anchor, Cover, Layer, Rules};
use pawl_law::{Domain, Folder, Law, LawError, Way};
use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::path::PathBuf;

/// Looks through every `files` root and workspace, and at the top of every other folder that a jail is given.
pub fn check(law: &Law) -> Result<(), LawError> {
    let (mut surveys, mut checked, mut compiled) = (HashMap::new(), HashSet::new(), HashMap::new());
    // The `files` domains come first, since the jails take their patterns from them.
    let (mut ways, jailed): (Vec<_>, Vec<_>) = law.ways().partition(is_files);
    ways.extend(jailed);
    for way in ways {
        let (root, is_whole) = (way.root.path.as_path(), is_own_folder(&way));
        let survey = surveys.entry((root, is_whole)).or_insert_with(|| match is_whole {
            true => Survey::of(root),
            false => Survey::of_top(root),
        });
        if survey.is_empty() {
            continue;
        }
        let folders = match way.domain.map(|domain| &domain.kind) {
            Some(Kind::Files(files)) => {
                let layer = Layer { anchor: Anchor::Here, hide: files.hide.clone(), protect: files.protect.clone() };
                let changes = Vec::from_iter(files.write.then(PathBuf::new));
                vec![Folder { root: way.root.clone(), changes, layers: vec![layer] }]
            }
            _ => law.view_of(&way).map(|view| view.folders).unwrap_or_default(),
        };
        let refusal = Refusal { law, way };
        let seen = folders.into_iter().map(|Folder { root, changes, layers }| {
            let rules = compiled.entry(layers.clone()).or_insert_with_key(|layers| Rules::layered(layers)).clone()?;
            Ok(Seen { folder: root.path, changes, layers, rules })
        });
        let sight = Sight(seen.collect::<Result<_, String>>().map_err(|why| refusal.at(Cover::Hidden, why))?);
        let marks = sight.0.iter().map(|seen| (seen.folder.clone(), seen.changes.clone(), seen.rules.digest()));
        if checked.insert((root, is_whole, Vec::from_iter(marks))) {
            refusal.check(survey, &sight)?;
        }
    }
    Ok(())
}

fn is_files(way: &Way<'_>) -> bool {
    way.domain.is_some_and(|domain| matches!(domain.kind, Kind::Files(_)))
}

/// Whether it leads to a `files` root or a workspace.
fn is_own_folder(way: &Way<'_>) -> bool {
    is_files(way) || way.agent.workspace.as_ref() == Some(way.root)
}

fn key(cover: Cover) -> &'static str {
    if cover == Cover::Hidden { "hide" } else { "protect" }
}

/// Says what is wrong with one way, and which lines would mend it.
struct Refusal<'a> {
    law: &'a Law,
    way: Way<'a>,
}

impl Refusal<'_> {
    fn check(&self, survey: &Survey, sight: &Sight) -> Result<(), LawError> {
        if let Some(credential) = survey.credentials(sight).first() {
            return Err(self.of_credential(credential));
        }
        let leaks = survey.leaks(sight).map_err(|why| self.at(Cover::Hidden, format!("{why:#}")))?;
        if !leaks.is_empty() {
            return Err(self.of_leaks(&leaks));
        }
        // A jail follows links by itself.
        let of_links = |cover| if is_files(&self.way) { survey.link_gaps(sight, cover) } else { Gaps::new() };
        self.of_gaps(Cover::Hidden, of_links(Cover::Hidden))?;
        self.of_gaps(
            Cover::Protected,
            survey.obeyed_gaps(sight).into_iter().chain(of_links(Cover::Protected)).collect(),
        )
    }

    fn of_credential(&self, credential: &Credential) -> LawError {
        let within = credential.holder.strip_prefix(&self.way.root.path).ok();
        let within = within.filter(|within| is_own_folder(&self.way) && !within.as_os_str().is_empty());
        let other = match (within, credential.tool) {
            (Some(within), _) => {
                format!("hide it, and the tool's settings with it: {}", self.put(Cover::Hidden, [literal(within)]))
            }
            (None, Tool::Cargo) => format!("let it read only bin, registry and git in {:?}", credential.holder),
            (None, Tool::Git) => format!("let it read no folder that holds {:?}", credential.holder),
        };
        let (could, removal) = (self.could("read it"), credential.removal());
        self.at(Cover::Hidden, format!("{credential}. {could}.\n  Either {removal}\n  Or {other}"))
    }

    fn of_leaks(&self, leaks: &Leaks) -> LawError {
        let (could, lifts) = (self.could("read git's copy"), self.put(Cover::Hidden, leaks.lifts()));
        let mut text = format!("{leaks}. {could}. Choose one:\n  To let the agent see {}, {lifts}", leaks.shown());
        let _ = match leaks.git_patterns() {
            Ok(patterns) => {
                let put = self.put(Cover::Hidden, patterns);
                write!(text, "\n  To hide git's own files, so that git stops working, {put}")
            }
            Err(outside) => {
                write!(text, "\n  To keep git's own files from it, let it read no folder that holds {outside:?}")
            }
        };
        self.at(Cover::Hidden, format!("{text}\n  Or {}", leaks.removal()))
    }

    fn of_gaps(&self, cover: Cover, gaps: Gaps) -> Result<(), LawError> {
        let Some(why) = gaps.values().next().cloned() else { return Ok(()) };
        let could = self.could(if cover == Cover::Hidden { "read that" } else { "change that" });
        let (root, more) = (&self.way.root.path, if gaps.len() > 1 { " and others like it" } else { "" });
        let put = self.put(cover, gaps.into_keys());
        Err(self.at(cover, format!("in {root:?}, {why}. {could}.\n  To {} it{more}, {put}", key(cover))))
    }

    fn could(&self, what: &str) -> String {
        format!("The agent {} could {what}, through {}", self.law.agent_name(self.way.agent.number), self.way.through())
    }

    fn at(&self, cover: Cover, message: String) -> LawError {
        let Way { agent, domain, line, .. } = self.way;
        let of_patterns = domain.map_or(agent.lines.of("direct"), |domain| domain.lines.of(key(cover)));
        LawError { line: if is_own_folder(&self.way) { of_patterns } else { line }, message }
    }

    /// Where to put a line that has the domain's own patterns, and then these.
    fn put(&self, cover: Cover, added: impl IntoIterator<Item = String>) -> String {
        let Way { agent, domain, root, .. } = self.way;
        let holds_workspace = |domain: &&Domain| {
            matches!(domain.kind, Kind::Files(_)) && domain.kind.root(agent).is_some_and(|own| own.path == root.path)
        };
        let domain = domain.or_else(|| self.law.grants(agent).find(holds_workspace));
        let own = domain.map(|domain| domain.kind.own_patterns(cover));
        let patterns = Vec::from_iter(own.unwrap_or_default().iter().cloned().chain(added));
        let place =
            domain.map_or("grant it a `files` domain with".into(), |own| format!("in [domain.{}] put", own.name));
        format!("{place}\n    {} = {}", key(cover), toml::Value::from(patterns))
    }
}
