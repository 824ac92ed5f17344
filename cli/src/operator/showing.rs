//! A waiting request as its operator sees it. Nothing is left out, and no line of the agent's can pass for Pawl's.

use super::session::Question;
use crate::text::abridged;
use pawl_audit::Time;
use pawl_audit::text::Escaped;
use pawl_law::Law;
use pawl_law::kinds::Effect;
use pawl_law::kinds::files::Op;
use serde_json::{Value, json};
use similar::TextDiff;
use std::io::{self, Write};
use std::time::Duration;
use uuid::Uuid;

/// After this, the rest of a diff is shown as wholly replaced.
const DIFF_TIME_MAX: Duration = Duration::from_secs(1);

impl Question {
    pub fn id(&self) -> Uuid {
        Uuid::from_bytes(self.ask.id)
    }

    fn names<'a>(&self, law: &'a Law) -> (&'a str, &'a str) {
        (law.agent_name(self.ask.claim.agent), law.domain_name(self.action.domain_id).unwrap_or_default())
    }

    pub fn json(&self, law: &Law) -> Value {
        let (agent, domain) = self.names(law);
        json!({
            "type": "question",
            "question": self.id(),
            "agent": agent,
            "domain": domain,
            "cost": self.action.magnitude,
            "summary": self.action.effect.summary(),
            "turn": Some(&self.turn).filter(|turn| !turn.is_empty()),
            "expires": Time(self.ask.expires_us),
            "digest": hex::encode(self.ask.claim.digest),
            "request": self.request,
        })
    }

    /// For a list. The agent's words come last.
    pub fn line(&self, law: &Law, now_us: u64, out: &mut impl Write) -> io::Result<()> {
        let ((agent, domain), left) = (self.names(law), self.ask.expires_us.saturating_sub(now_us) / 1_000_000);
        let (cost, summary) = (self.action.magnitude, self.action.effect.summary());
        let summary = abridged(&summary);
        writeln!(out, "{}  {agent}  {domain}  costs {cost}  {left} s left  {summary}", self.id())
    }

    /// The bytes, then what they mean, and last the facts, so that no long text can push those out of sight.
    pub fn show(&self, law: &Law, columns: usize, out: &mut impl Write) -> io::Result<()> {
        let mut block = |heading: &str, text: &str| {
            writeln!(out, "{heading}:")?;
            for line in text.split_terminator('\n') {
                let margins = ["  | "].into_iter().chain(std::iter::repeat("  : "));
                let rows = rows(line, columns.saturating_sub("  | ".len()));
                margins.zip(rows).try_for_each(|(margin, row)| writeln!(out, "{margin}{row}"))?;
            }
            io::Result::Ok(())
        };
        block("The request, as it will be signed", &self.request)?;
        if !self.turn.is_empty() {
            block("Its turn", &self.turn)?;
        }
        block("What it does", &self.action.effect.summary())?;
        let parts = parts(&self.action.effect);
        parts.iter().filter(|(_, text)| !text.is_empty()).try_for_each(|(heading, text)| block(heading, text))?;
        let ((agent, domain), claim) = (self.names(law), self.ask.claim);
        let term = law.account(claim.agent).map_or(0, |account| account.term);
        writeln!(out, "Question  {}, open until {:.0}", self.id(), Time(self.ask.expires_us))?;
        writeln!(out, "Agent     {agent}, term {term}, under law {}", law.serial)?;
        writeln!(out, "Domain    {domain}, at a cost of {}", claim.magnitude)?;
        let summary = rows(&self.action.effect.summary(), columns.saturating_sub("Does      ...".len()));
        let (first, more) = (summary.first().map_or("", String::as_str), if summary.len() > 1 { "..." } else { "" });
        writeln!(out, "Does      {first}{more}")?;
        writeln!(out, "Request   {} bytes, BLAKE3 {}", self.request.len(), hex::encode(claim.digest))
    }
}

/// `line` escaped, in rows that a terminal need not wrap. Any letter beyond ASCII is taken to be a wide one.
fn rows(line: &str, columns: usize) -> Vec<String> {
    let (mut rows, mut row, mut used) = (Vec::new(), String::new(), 0);
    for letter in Escaped(line).to_string().chars() {
        let width = if letter.is_ascii() { 1 } else { 2 };
        if used + width > columns && used > 0 {
            rows.push(std::mem::take(&mut row));
            used = 0;
        }
        row.push(letter);
        used += width;
    }
    rows.push(row);
    rows
}

/// What a summary leaves out, decoded.
fn parts(effect: &Effect) -> Vec<(&'static str, String)> {
    match effect {
        Effect::Frame(payload) => vec![("Its payload", text(payload))],
        Effect::Files(Op::Write { bytes, .. }) => vec![("The file's new content", text(bytes))],
        Effect::Files(Op::Edit { old, new, all, .. }) => {
            vec![(if *all { "The change, at every match" } else { "The change" }, diff(old, new))]
        }
        Effect::Command(run) => {
            let scripts = run.argv.iter().filter(|word| word.contains('\n'));
            scripts.map(|word| ("An argument", word.clone())).chain([("Its input", run.stdin.clone())]).collect()
        }
        Effect::Https(call) => vec![
            ("Its query", call.query.clone()),
            ("Its headers", call.headers.iter().map(|(name, value)| format!("{name}: {value}\n")).collect()),
            ("Its body", text(&call.body)),
        ],
        Effect::Mcp(call) | Effect::Plugin(call) => vec![("Its arguments", call.arguments.clone())],
        Effect::Files(_) | Effect::Tunnel => Vec::new(),
    }
}

fn text(bytes: &[u8]) -> String {
    bytes.utf8_chunks().map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}

fn diff(old: &str, new: &str) -> String {
    let (old, new) = (Vec::from_iter(old.split('\n')), Vec::from_iter(new.split('\n')));
    let diff = TextDiff::configure().timeout(DIFF_TIME_MAX).diff_slices(&old, &new);
    diff.iter_all_changes().map(|change| format!("{}{}\n", change.tag(), change.value())).collect()
}
