//! The patterns that this project needs besides the defaults, and the operator's choice about git's copies of secrets.

use crate::repository::Repository;
use crate::seal::tracked::credentials::{Credential, Tool};
use crate::seal::tracked::{Gaps, Leaks, Seen, Sight, Survey, literal};
use anyhow::{Result, bail};
use pawl_law::kinds::files::{Anchor, Cover, DEFAULT_HIDE, DEFAULT_PROTECT, Layer, Rules};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Choice {
    /// Let the agent see those files
    Show,
    /// Hide git's own files too, and grant no git commands
    HideGit,
}

pub struct Patterns {
    /// A comment for the law.
    pub why: &'static str,
    pub patterns: Vec<String>,
}

#[derive(Default)]
pub struct Settlement {
    /// For the `files` domain.
    pub hide: Vec<Patterns>,
    pub protect: Vec<Patterns>,
    /// Whether the git commands would leak, or could not work.
    pub withholds_git: bool,
    pub notes: Vec<String>,
}

/// `granted` is the repository that the git commands would read, whose files may lie outside `workspace`.
pub fn settle(workspace: &Path, granted: Option<&Repository>, choice: Option<Choice>) -> Result<Settlement> {
    let survey = &Survey::of(workspace);
    let mut settler = Settler { workspace, granted, survey, settled: Settlement::default() };
    let credentials = survey.credentials(&settler.sight()?);
    settler.hide_credentials(&credentials);
    settler.settle_copies(choice)?;
    // The operator may have chosen to show one that git tracks.
    let sight = settler.sight()?;
    let hidden = credentials.iter().filter(|found| sight.covers(Cover::Hidden, &found.file, false) != Some(false));
    let note = |found: &&Credential| {
        format!("{found}, so the agent cannot see {:?}. You can {}.", found.holder, found.removal())
    };
    settler.settled.notes.splice(..0, hidden.map(note));
    settler.close_gaps()?;
    Ok(settler.settled)
}

struct Settler<'a> {
    workspace: &'a Path,
    granted: Option<&'a Repository>,
    survey: &'a Survey,
    settled: Settlement,
}

impl Settler<'_> {
    /// What the agent would see, as things are settled so far.
    fn sight(&self) -> Result<Sight> {
        let list = |defaults: &[&str], own: &[Patterns]| {
            let own = own.iter().flat_map(|group| group.patterns.iter().cloned());
            defaults.iter().map(|&pattern| pattern.to_owned()).chain(own).collect()
        };
        let (hide, protect) = (list(DEFAULT_HIDE, &self.settled.hide), list(DEFAULT_PROTECT, &self.settled.protect));
        let layers = vec![Layer { anchor: Anchor::Here, hide, protect }];
        let rules = Rules::layered(&layers).map_err(anyhow::Error::msg)?;
        let own = Seen { folder: self.workspace.into(), changes: vec![PathBuf::new()], layers, rules };
        let outside = (self.granted.map(|repository| &repository.common_folder))
            .filter(|folder| !self.settled.withholds_git && !folder.starts_with(self.workspace))
            .map(|folder| Seen { folder: folder.clone(), changes: Vec::new(), ..own.clone() });
        Ok(Sight(outside.into_iter().chain([own]).collect()))
    }

    fn hide_credentials(&mut self, credentials: &[&Credential]) {
        let mut patterns = Vec::new();
        for credential in credentials {
            let within = credential.holder.strip_prefix(self.workspace).ok();
            // In a workspace that is the tool's own folder, only the file can be hidden.
            let within = within.filter(|within| !within.as_os_str().is_empty());
            let within = within.or(credential.file.strip_prefix(self.workspace).ok());
            patterns.extend(within.map(literal).filter(|pattern| !patterns.contains(pattern)));
            let is_needed = |own: &Repository| {
                own.common_folder.starts_with(&credential.holder) || credential.holder == credential.file
            };
            self.settled.withholds_git |= credential.tool == Tool::Git && self.granted.is_some_and(is_needed);
        }
        add(&mut self.settled.hide, "Settings that hold a credential.", patterns);
    }

    fn settle_copies(&mut self, choice: Option<Choice>) -> Result<()> {
        let leaks = match self.survey.leaks(&self.sight()?) {
            Ok(leaks) if leaks.is_empty() => return Ok(()),
            Ok(leaks) => leaks,
            Err(error) => {
                let why = error.root_cause();
                return self.hide_git(format!("Git cannot say whether it has copies of hidden files ({why})"));
            }
        };
        match choice.map_or_else(|| ask(&leaks), Ok)? {
            Choice::HideGit => return self.hide_git(format!("Here {leaks}")),
            Choice::Show => {
                let why =
                    "Git has copies of these. You chose to show them. With @, that is one old copy, not the file.";
                add(&mut self.settled.hide, why, leaks.lifts());
            }
        }
        Ok(())
    }

    fn hide_git(&mut self, why: String) -> Result<()> {
        self.settled.withholds_git = true;
        // If git cannot say what is tracked, the usual name is all there is to go by.
        let patterns = self.survey.leaks(&self.sight()?).ok().and_then(|leaks| leaks.git_patterns().ok());
        let patterns = patterns.filter(|patterns| !patterns.is_empty()).unwrap_or_else(|| vec![".git".into()]);
        add(&mut self.settled.hide, "Git's own files, which may hold copies of hidden ones.", patterns);
        self.settled.notes.push(format!("{why}. Git's own files are hidden."));
        Ok(())
    }

    /// What is newly covered may hold links in turn.
    fn close_gaps(&mut self) -> Result<()> {
        let obeyed = self.survey.obeyed_gaps(&self.sight()?);
        self.cover(Cover::Protected, "Git runs or obeys these.", obeyed);
        for (cover, why) in
            [(Cover::Hidden, "Hidden links lead to these."), (Cover::Protected, "Protected links lead to these.")]
        {
            while self.cover(cover, why, self.survey.link_gaps(&self.sight()?, cover)) {}
        }
        Ok(())
    }

    /// Whether that added anything.
    fn cover(&mut self, cover: Cover, why: &'static str, mut gaps: Gaps) -> bool {
        let Settlement { hide, protect, notes, .. } = &mut self.settled;
        let (list, verb) = if cover == Cover::Hidden { (hide, "read") } else { (protect, "change") };
        gaps.retain(|pattern, _| !list.iter().any(|group| group.patterns.contains(pattern)));
        notes.extend(gaps.values().map(|why| format!("Since {why}, the agent cannot {verb} that.")));
        add(list, why, gaps.keys().cloned().collect());
        !gaps.is_empty()
    }
}

fn add(list: &mut Vec<Patterns>, why: &'static str, patterns: Vec<String>) {
    list.extend((!patterns.is_empty()).then_some(Patterns { why, patterns }));
}

fn ask(leaks: &Leaks) -> Result<Choice> {
    let problem = format!("{leaks}. The agent could read git's copy. Choose one:");
    let removal = format!("{}\n  Then run `pawl init` again.", leaks.removal());
    let (input, mut out) = (io::stdin(), io::stderr());
    if !input.is_terminal() || !out.is_terminal() {
        // The project cannot need what is only in its history, so the safe choice costs no more than the git commands.
        if !leaks.has_tracked() {
            return Ok(Choice::HideGit);
        }
        bail!(
            "{problem}\n  --tracked-secrets show      lets the agent see such a file\n  \
             --tracked-secrets hide-git  hides git's own files too, and grants no git commands\n  Or {removal}"
        );
    }
    writeln!(
        out,
        "pawl: {problem}\n  1  Let the agent see {}\n  2  Hide git's own files too, and grant no git commands\n  \
         3  Stop, to take it out of git",
        leaks.shown()
    )?;
    let mut lines = input.lines();
    loop {
        write!(out, "1, 2 or 3? ")?;
        match lines.next().transpose()?.as_deref().map(str::trim) {
            Some("1") => return Ok(Choice::Show),
            Some("2") => return Ok(Choice::HideGit),
            Some("3") | None => bail!("nothing was written. Now {removal}"),
            Some(_) => {}
        }
    }
}
