//! From the text of `law.toml` to a sealed law.

mod agents;
mod domains;
mod paths;
mod patterns;
mod reach;
pub(crate) mod table;
#[cfg(test)]
mod tests;

pub(crate) use paths::{existing_folder, folder, place};
pub use table::LawError;

use crate::kinds::plugin::{Pin, Version};
use crate::{Asking, Identity, Law, Listen, Root, Sealed};
use pawl_abi::bounds::{AGENTS_MAX, DOMAINS_MAX, LAW_BYTES_MAX};
use std::path::{Path, PathBuf};
use table::{LineEnds, Table};
use toml::Spanned;
use toml::de::DeTable;

/// What drafting needs to know of the machine.
pub trait Host {
    /// The deployment's home, with every link resolved.
    fn home(&self) -> &Path;
    /// Where the parts of the deployment lie that are not in its home.
    fn linked_parts(&self) -> &[PathBuf];
    /// The folder of Pawl's own programs.
    fn programs(&self) -> &Path;
    /// In the system deployment, the user that will own the workspaces that do not exist yet.
    fn spare_owner(&self) -> Option<u32>;
    /// The folder that `~` means, with every link resolved.
    fn user_home(&self) -> Option<PathBuf>;
    /// The folders in which the operator's own shell looks for programs.
    fn search_path(&self) -> Vec<PathBuf>;
    /// Where `path` leads, if that is a program.
    fn program(&self, path: &Path) -> Option<PathBuf>;
    /// The id of the user with this name.
    fn uid_of(&self, user: &str) -> Option<u32>;
    /// Where `path` leads, though its last parts may not exist yet. A relative path starts at the home.
    fn resolve(&self, path: &Path) -> Result<Root, String>;
    /// Whether a folder is there.
    fn is_folder(&self, path: &Path) -> bool;
    /// Whether anything is there.
    fn exists(&self, path: &Path) -> bool {
        self.is_folder(path)
    }
    /// Whether something is there that could not be used as a folder to read or, if `writes`, to change: by `user` in
    /// the system deployment, and otherwise by the stages.
    fn is_barred(&self, folder: &Path, writes: bool, user: Option<u32>) -> bool;
    /// The names of the secrets in the vault.
    fn secret_names(&self) -> Result<&[String], String>;
    /// The certificates in the PEM file at `path`, as DER in base64. There is at least one.
    fn certificates(&self, path: &Path) -> Result<Vec<String>, String>;
    /// The installed package with this id, if it is whole and trusted. With no `version`, the highest.
    fn plugin(&self, id: &str, version: Option<&Version>) -> Result<Pin, String>;
    /// The identity of an agent known by token: `sealed` if its token is still on file, else a new one.
    fn token_identity(&mut self, agent: &str, sealed: Option<Identity>) -> Result<Identity, String>;
    /// The public half of the operator's key in the home: the one on file, else a new one.
    fn operator_key(&mut self) -> Result<[u8; 32], String>;
}

/// Where a new law stands in its deployment's history.
pub struct Amendment<'a> {
    /// The deployment's public key.
    pub deployment: [u8; 32],
    /// The law that it replaces.
    pub previous: Option<&'a Law>,
    /// The accounts that start their next term.
    pub renewals: &'a [Renewal],
}

/// The operator's order to open an agent's next term.
#[derive(Clone, Debug)]
pub struct Renewal {
    /// The agent's name.
    pub agent: String,
    /// Whether to lift its closings too.
    pub reopen: bool,
}

/// Checks `source`, the bytes of `law.toml`, and gives the law that it states. It changes nothing.
pub fn draft(source: &[u8], amendment: &Amendment<'_>, host: &mut dyn Host) -> Result<Sealed, LawError> {
    if source.len() > LAW_BYTES_MAX {
        return Err(LawError::new(1, format!("the law is larger than {} MiB; shorten it", LAW_BYTES_MAX >> 20)));
    }
    let ends = LineEnds::new(source);
    let (text, document) = document(source, &ends)?;
    let top = Table::top(document.get_ref(), &ends);
    top.allow_only(&["workspace_root", "listen", "resolver", "approval", "operator", "agent", "domain"])?;
    let (agent_tables, domain_tables) =
        (top.named_tables("agent", AGENTS_MAX)?, top.named_tables("domain", DOMAINS_MAX)?);

    let previous = amendment.previous;
    let serial = previous.map_or(0, |previous| previous.serial).checked_add(1);
    let mut law = Sealed {
        deployment: amendment.deployment,
        serial: serial.ok_or_else(|| LawError::new(1, "this deployment has had its last law; start a new one"))?,
        accounts: previous.map(|previous| previous.accounts.clone()).unwrap_or_default(),
        agents: Vec::new(),
        domains: Vec::new(),
        domain_ids: previous.map(|previous| previous.domain_ids.clone()).unwrap_or_default(),
        closings: Vec::new(),
        operators: crate::oversight::operators(&top, host)?,
        approval: Asking::parse(&top, host)?,
        listen: Listen::parse(&top)?,
        resolver: crate::outward::resolver(&top)?,
        spare_owner: host.spare_owner(),
        user_home: host.user_home(),
        source: text.to_owned(),
    };
    let positions = domains::add(&mut law, &top, &domain_tables, previous, host)?;
    agents::add(&mut law, &top, &agent_tables, &positions, amendment, host)?;
    patterns::check(&law, amendment.previous, host)?;
    reach::check(&law, host)?;
    crate::kinds::mcp::check_reaches(&law)?;
    crate::kinds::command::check_programs(&mut law, host)?;
    reach::no_way_around_an_approval(&law)?;
    Ok(law)
}

/// The text of a TOML file, and its top table.
pub(crate) fn document<'a>(source: &'a [u8], ends: &LineEnds) -> Result<(&'a str, Spanned<DeTable<'a>>), LawError> {
    let text = str::from_utf8(source).map_err(|error| {
        LawError::new(
            ends.line_at(error.valid_up_to()),
            "this is not UTF-8 text; save the file with the UTF-8 encoding",
        )
    })?;
    let document = DeTable::parse(text).map_err(|error| syntax_error(&error, text, ends))?;
    Ok((text, document))
}

/// The names of the agents in `source`.
pub fn agent_names(source: &[u8]) -> Result<Vec<String>, LawError> {
    let ends = LineEnds::new(source);
    let (_, document) = document(source, &ends)?;
    let tables = Table::top(document.get_ref(), &ends).named_tables("agent", AGENTS_MAX)?;
    Ok(tables.into_iter().map(|(name, _)| name.to_owned()).collect())
}

/// Whether `source` has an `mcp` domain. What is not TOML has none.
pub fn names_a_server(source: &[u8]) -> bool {
    let Some(document) = str::from_utf8(source).ok().and_then(|text| DeTable::parse(text).ok()) else { return false };
    let ends = LineEnds::new(source);
    let domains = Table::top(document.get_ref(), &ends).named_tables("domain", DOMAINS_MAX).unwrap_or_default();
    domains.iter().any(|(_, table)| table.text("kind") == Ok(Some("mcp")))
}

/// The parser's complaint, with the text that it points at, since word processors put in look-alikes.
fn syntax_error(error: &toml::de::Error, text: &str, ends: &LineEnds) -> LawError {
    let line = ends.line_at(error.span().map_or(0, |span| span.start));
    let whole = text.lines().nth(line - 1).unwrap_or_default().trim_start_matches('\u{feff}').trim_ascii();
    let found: String = whole.chars().take(80).collect();
    // In a string or a comment they do no harm, so they are to blame only if the line reads better without them.
    let plain = |odd: char| look_alike(odd).map_or(odd.to_string(), |(_, plain)| plain.to_owned());
    let is_mended = || {
        let mended = text
            .split('\n')
            .zip(1..)
            .map(|(old, at)| if at == line { old.chars().map(plain).collect() } else { old.to_owned() });
        let mended = Vec::from_iter(mended).join("\n");
        let still = DeTable::parse(&mended).err().and_then(|error| error.span());
        still.is_none_or(|span| LineEnds::new(mended.as_bytes()).line_at(span.start) > line)
    };
    let complaint = match whole.chars().find_map(look_alike).filter(|_| is_mended()) {
        Some((name, "")) => format!("the line has {name}; remove it"),
        Some((name, plain)) => format!("the line has {name}; type a plain `{plain}` in its place"),
        None => error.message().trim_end().to_owned(),
    };
    LawError::new(line, format!("this is not TOML: {complaint}, in {found:?}"))
}

/// What `character` is called and what it stands in for, if it passes for a part of TOML's syntax.
fn look_alike(character: char) -> Option<(&'static str, &'static str)> {
    match character {
        '\u{a0}' | '\u{202f}' => Some(("a no-break space", " ")),
        '\u{2000}'..='\u{200a}' | '\u{3000}' => Some(("a typographic space", " ")),
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => Some(("an invisible character", "")),
        '“' | '”' | '„' => Some(("a curly quote", "\"")),
        '‘' | '’' => Some(("a curly quote", "'")),
        '\u{2010}'..='\u{2014}' | '\u{2212}' => Some(("a typographic dash", "-")),
        _ => None,
    }
}
