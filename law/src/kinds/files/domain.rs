//! The settings of a `files` domain, and the price of its requests.

use super::{DEFAULT_HIDE, DEFAULT_PROTECT, Rules, Scope, interpret};
use crate::draft::{folder, table::Table};
use crate::kinds::{Effect, Fields};
use crate::{Agent, Change, Denial, Host, LawError, Price, Root};
use foldhash::HashMap;
use pawl_abi::Reason;
use serde::{Deserialize, Serialize};
use std::sync::{Arc, OnceLock};

/// The settings of a `files` domain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FilesDomain {
    /// Where it works, if not in each agent's workspace.
    pub root: Option<Root>,
    /// Whether it may change anything.
    pub write: bool,
    /// What an action costs.
    pub price: Price,
    /// The defaults as they were at sealing, then the law's own patterns.
    pub hide: Vec<String>,
    /// Likewise.
    pub protect: Vec<String>,
    #[serde(skip)]
    rules: LazyRules,
}

/// Compiled at first use, so that the stages that never match a path never pay for it.
#[derive(Clone, Debug, Default)]
struct LazyRules(Arc<OnceLock<Result<Rules, String>>>);

impl PartialEq for LazyRules {
    fn eq(&self, _: &Self) -> bool {
        true // They follow from `hide` and `protect`.
    }
}

impl FilesDomain {
    pub(crate) const KEYS: &[&str] = &["root", "write", "cost", "cost_per_kib", "hide", "protect"];

    pub(crate) fn parse(table: &Table<'_>, host: &dyn Host) -> Result<Self, LawError> {
        let domain = Self {
            root: folder(table, "root", host)?,
            write: table.flag("write")?.unwrap_or(false),
            price: Price::parse(table)?,
            hide: patterns(table, "hide", DEFAULT_HIDE)?,
            protect: patterns(table, "protect", DEFAULT_PROTECT)?,
            rules: LazyRules::default(),
        };
        if domain.hide.len() + domain.protect.len() > DEFAULT_HIDE.len() + DEFAULT_PROTECT.len() {
            domain.rules().map_err(|why| table.error("hide", format!("{why}; use fewer or simpler patterns")))?;
        }
        Ok(domain)
    }

    /// What is hidden and protected.
    pub fn rules(&self) -> Result<&Rules, &String> {
        self.rules.0.get_or_init(|| Rules::new(&self.hide, &self.protect)).as_ref()
    }

    pub(crate) fn share_rules<'a>(domains: impl Iterator<Item = &'a mut Self>) {
        let mut shared = HashMap::<_, LazyRules>::default();
        for Self { hide, protect, rules, .. } in domains {
            *rules = shared.entry((&*hide, &*protect)).or_default().clone();
        }
    }

    pub(crate) fn interpret(
        &self,
        fields: &Fields<'_>,
        request_bytes: usize,
        agent: &Agent,
    ) -> Result<(u64, Effect), Denial> {
        let (Some(op), None, None) = (&fields.op, fields.magnitude, &fields.payload) else {
            return Err(Denial::malformed("a files domain takes `op` and `args`"));
        };
        let root = self.root.as_ref().or(agent.workspace.as_ref());
        let root = root.ok_or_else(|| Denial::new(Reason::OutsideRoot, "the agent has no workspace"))?;
        let rules = self.rules().map_err(|why| Denial::new(Reason::Hidden, why))?;
        let op = interpret(op, fields.args.map_or("{}", |args| args.get()), &Scope { root, rules, write: self.write })?;
        Ok((self.price.of(request_bytes), Effect::Files(op)))
    }

    pub(crate) fn changes_from(&self, old: &Self) -> Vec<Change> {
        let settings = [
            Change::of_root("root", old.root.as_ref(), self.root.as_ref()),
            Change::of("write", old.write, self.write, self.write),
        ];
        let lists =
            [pattern_changes("hide", &old.hide, &self.hide), pattern_changes("protect", &old.protect, &self.protect)];
        settings
            .into_iter()
            .flatten()
            .chain(self.price.changes_from(old.price))
            .chain(lists.into_iter().flatten())
            .collect()
    }
}

fn patterns(table: &Table<'_>, key: &str, defaults: &[&str]) -> Result<Vec<String>, LawError> {
    Ok(defaults.iter().map(|&pattern| pattern.to_owned()).chain(own_patterns(table, key)?).collect())
}

/// The patterns that the law lists at `key`.
pub(crate) fn own_patterns(table: &Table<'_>, key: &str) -> Result<Vec<String>, LawError> {
    let own = table.texts(key)?;
    for &(line, pattern) in &own {
        Rules::check_pattern(pattern).map_err(|why| LawError::new(line, format!("{pattern:?} in `{key}`: {why}")))?;
    }
    Ok(own.into_iter().map(|(_, pattern)| pattern.to_owned()).collect())
}

/// A pattern that starts with `!` lifts earlier ones, so adding it widens, and so may a new order.
pub(crate) fn pattern_changes(key: &str, old: &[String], new: &[String]) -> Vec<Change> {
    let only_in = |these: &[String], those: &[String], verb: &str, lifts_widen: bool| {
        let change = |pattern: &String| Change {
            widens: pattern.starts_with('!') == lifts_widen,
            text: format!("{key} {verb} {pattern:?}"),
        };
        these.iter().filter(|pattern| !those.contains(pattern)).map(change).collect::<Vec<_>>()
    };
    let mut changes = [only_in(new, old, "adds", true), only_in(old, new, "drops", false)].concat();
    if !old.iter().filter(|pattern| new.contains(pattern)).eq(new.iter().filter(|pattern| old.contains(pattern))) {
        changes.push(Change::widening(format!("{key} has its patterns in another order")));
    }
    changes
}
