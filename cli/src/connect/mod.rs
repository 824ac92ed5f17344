//! `pawl connect`: a client's configuration for `pawl mcp`, printed or merged into its files.

mod clients;
mod document;
mod file;
mod json;
mod reach;
mod server;
mod toml;

use anyhow::{Context, Result, ensure};
use clients::{Client, Configuration, Places};
use document::{Document, Merged};
use file::Original;
use pawl_audit::text::{Escaped, write_json_line};
use pawl_stage::Home;
use serde::Serialize;
use server::{Identity, Server};
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};

const ANOTHER_PROJECT: &str =
    "Another project needs a home of its own: `pawl --home DIR init`, then `pawl --home DIR connect`.";

/// Configure a coding agent to work through Pawl
///
/// It prints the client's configuration for `pawl mcp`, with the client's own tools switched off where that is possible,
/// and says what stays on and how to start the client. A token's value is never printed or written.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pawl connect claude                 Print the configuration
  pawl connect codex --write          Merge it into the client's file
  pawl connect vscode --agent writer --write")]
pub struct Arguments {
    /// The client
    client: Client,
    #[command(flatten)]
    identity: Identity,
    /// Merge it into the client's files, keeping all else that is in them
    #[arg(long)]
    write: bool,
    /// The file in which the client lists its MCP servers, if not the usual one
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
}

#[derive(Serialize)]
struct Report {
    client: Client,
    agent: Option<String>,
    files: Vec<FileReport>,
    start: String,
    switched_off: &'static str,
    still_on: &'static str,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct FileReport {
    path: PathBuf,
    /// Pawl's part alone, since the rest of the file may hold secrets.
    content: String,
    action: Action,
    /// The keys that had another value.
    replaced: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Printed,
    Created,
    Changed,
    Unchanged,
}

pub fn run(
    Arguments { client, identity, write, file }: Arguments,
    home: Result<Home>,
    is_home_named: bool,
    json: bool,
) -> Result<()> {
    let server = Server::find(&identity, home)?;
    let places = Places {
        project: server.workspace.clone().map_or_else(std::env::current_dir, Ok)?,
        user: std::env::home_dir(),
        codex: std::env::var_os("CODEX_HOME").filter(|name| !name.is_empty()).map(path::absolute).transpose()?,
        file: file.map(path::absolute).transpose()?,
    };
    let Configuration { documents, start, switched_off, still_on } = client.configure(&server, &places)?;
    if let Some(law) = &server.law {
        reach::require_beyond(law, Path::new(&server.program), "run a `pawl` that is installed elsewhere")?;
        let elsewhere = "keep the file, and any link to it, out of the agent's folders";
        documents.iter().try_for_each(|document| reach::require_beyond(law, &document.path, elsewhere))?;
    }
    let mut files = documents.iter().map(printed).collect::<Result<Vec<_>>>()?;
    let project = &places.project;
    let is_elsewhere = !std::env::current_dir().is_ok_and(|here| here.starts_with(project));
    if write {
        let is_implied =
            |path: &PathBuf| places.file.as_ref().is_none_or(|file| file != path && path.starts_with(project));
        ensure!(
            !is_elsewhere || is_home_named || !documents.iter().any(|document| is_implied(&document.path)),
            "the law's `workspace` is {project:?}, and the current folder is outside it. For that project, run this \
             there or name its home with --home. {ANOTHER_PROJECT} Nothing was written"
        );
        // Every merge comes before the first write, so that one bad file leaves them all alone.
        let merges = documents.iter().map(merge).collect::<Result<Vec<_>>>()?;
        for (report, (original, merged)) in files.iter_mut().zip(merges) {
            report.action = match original.text() {
                None => Action::Created,
                Some(text) if text == merged.text => Action::Unchanged,
                Some(_) => Action::Changed,
            };
            if report.action != Action::Unchanged {
                original.replace(&merged.text).with_context(|| format!("cannot write {:?}", report.path))?;
            }
            report.replaced = merged.replaced;
        }
    }
    let notes = notes(&server, project, is_elsewhere, files.first());
    let report = Report { client, agent: server.agent, files, start, switched_off, still_on, notes };
    let out = &mut io::stdout().lock();
    Ok(if json { write_json_line(out, &report) } else { report.print(out) }?)
}

/// `listing` is the file that lists the server.
fn notes(server: &Server, project: &Path, is_elsewhere: bool, listing: Option<&FileReport>) -> Vec<String> {
    let elsewhere = is_elsewhere
        .then(|| format!("This is for the project in {project:?}, not for the current folder. {ANOTHER_PROJECT}"));
    let unchecked = server.law.is_none().then(|| {
        "The law was not read, so make sure yourself that the agent cannot change the client's files or `pawl`.".into()
    });
    let written = listing.filter(|file| file.action != Action::Printed);
    let local = (written.and_then(|file| file.path.strip_prefix(project).ok()))
        .map(|file| format!("{} holds this machine's paths, so add it to .gitignore.", file.display()));
    server.notes.iter().cloned().chain([elsewhere, unchecked, local].into_iter().flatten()).collect()
}

fn printed(document: &Document) -> Result<FileReport> {
    let content = document.merge_into("")?.text;
    Ok(FileReport { path: document.path.clone(), content, action: Action::Printed, replaced: Vec::new() })
}

fn merge(document: &Document) -> Result<(Original, Merged)> {
    let original = Original::read(&document.path).with_context(|| format!("cannot use {:?}", document.path))?;
    let merged = document.merge_into(original.text().unwrap_or_default())?;
    Ok((original, merged))
}

impl Report {
    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        for FileReport { path, content, action, replaced } in &self.files {
            let path = Escaped(path.display());
            match action {
                Action::Printed => writeln!(out, "Put this in {path}, or add --write:\n\n{content}")?,
                Action::Created => writeln!(out, "Created {path}")?,
                Action::Changed => writeln!(out, "Changed {path}")?,
                Action::Unchanged => writeln!(out, "Nothing to change in {path}")?,
            }
            replaced.iter().try_for_each(|key| writeln!(out, "  replaced the value of {key}"))?;
        }
        self.notes.iter().try_for_each(|note| writeln!(out, "{}", Escaped(note)))?;
        writeln!(out, "\nWhile Pawl runs, start the agent with:\n  {}", Escaped(&self.start))?;
        writeln!(
            out,
            "\nWhen it is started that way:\n  Switched off: {}\n  Still on: {}",
            self.switched_off, self.still_on
        )
    }
}
