//! The manual is true: its examples work, and what it names exists. `docs/testing.md` has the rules.

mod laws;
mod names;
mod reader;

use crate::layout::{files_in, read, repository};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use std::path::Path;

/// What the tests need of one Markdown file.
#[derive(Default)]
struct Page {
    /// From the top of the repository.
    path: String,
    anchors: Vec<String>,
    blocks: Vec<Block>,
    links: Vec<String>,
    /// The code within its sentences and tables.
    spans: Vec<String>,
    /// The rows of its tables, each with the name of its table's last column.
    rows: Vec<(String, Vec<String>)>,
}

struct Block {
    heading: String,
    language: String,
    text: String,
}

/// As GitHub makes it.
fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
}

impl Page {
    fn read(path: impl AsRef<Path>) -> Self {
        let (source, name) = (read(&path), path.as_ref().strip_prefix(repository()).unwrap_or(path.as_ref()));
        let mut page = Self { path: name.display().to_string(), ..Self::default() };
        let [mut text, mut heading, mut language, mut column] = [const { String::new() }; 4];
        let mut cells = Vec::new();
        for event in Parser::new_ext(&source, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Heading { .. } | Tag::TableCell) => text.clear(),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    language = if let CodeBlockKind::Fenced(name) = kind { name.to_string() } else { String::new() };
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                }
                Event::Text(words) => text += &words,
                Event::Code(words) => {
                    text += &format!("`{words}`");
                    page.spans.push(words.to_string());
                }
                Event::End(TagEnd::Heading(_)) => {
                    heading.clone_from(&text);
                    page.anchors.push(anchor(&heading));
                }
                Event::End(TagEnd::CodeBlock) => {
                    page.blocks.push(Block { heading: heading.clone(), language: language.clone(), text: text.clone() })
                }
                Event::End(TagEnd::TableCell) => cells.push(text.clone()),
                Event::End(TagEnd::TableHead) => column = std::mem::take(&mut cells).pop().unwrap(),
                Event::End(TagEnd::TableRow) => page.rows.push((column.clone(), std::mem::take(&mut cells))),
                _ => {}
            }
        }
        page
    }

    fn all() -> Vec<Self> {
        files_in(repository(), "md").iter().map(Self::read).collect()
    }

    /// Those whose examples are run.
    fn of_the_manual() -> Vec<Self> {
        let is_in = |path: &str| path.starts_with("docs/") || ["README.md", "ARCHITECTURE.md"].contains(&path);
        Self::all().into_iter().filter(|page| is_in(&page.path)).collect()
    }
}

impl Block {
    /// Each command or request, with the lines that are shown as its answer. Any other block is one example.
    fn examples(&self) -> Vec<(String, String)> {
        let mut examples: Vec<(String, String)> = Vec::new();
        for line in self.text.lines() {
            let start = match &*self.language {
                "sh" => Some(line).filter(|_| !line.starts_with([' ', '}']) && !["", "do", "done"].contains(&line)),
                "console" => line.strip_prefix("$ "),
                "http" => Some(line).filter(|_| !line.starts_with(['{', '['])),
                _ => return vec![(self.text.clone(), String::new())],
            };
            match (start, examples.last_mut()) {
                // A reply may stand in a comment.
                (Some(start), _) => {
                    examples.push((start.into(), start.find("# {").map_or("", |at| &start[at + 2..]).into()))
                }
                (None, Some((command, _))) if self.language == "sh" => *command += &format!("\n{line}"),
                (None, Some((_, shown))) => *shown += &format!("{line}\n"),
                (None, None) => panic!("under {:?}, {line:?} follows no command", self.heading),
            }
        }
        examples
    }
}
