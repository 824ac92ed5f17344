//! A renewal may be unattended, so by itself it must not put a half-made edit in force, nor undo a revocation.

use anyhow::{Context, Result, anyhow, bail, ensure};
use pawl_audit::status::status;
use pawl_audit::text::Escaped;
use pawl_law::{Identity, Law, Renewal, Sealed, agent_names, changes};
use pawl_stage::Home;

/// What `pawl renew` is asked to do.
#[derive(clap::Args)]
pub struct Renewing {
    /// The agents to renew
    #[arg(required_unless_present = "all", value_name = "AGENT")]
    agents: Vec<String>,
    /// Renew every agent that is not revoked
    #[arg(long, conflicts_with_all = ["agents", "reinstate"])]
    all: bool,
    /// Also lift its closings, and give it an empty home and caches. First make sure that its workspace holds
    /// nothing that they guarded
    #[arg(long)]
    reopen: bool,
    /// Renew it though it is revoked. If it has a token, it gets a new one
    #[arg(long)]
    reinstate: bool,
    /// Also put the other changes in law.toml in force
    #[arg(long)]
    pub seal: bool,
}

/// What comes of a [`Renewing`].
#[derive(Default)]
pub struct Chosen {
    pub renewals: Vec<Renewal>,
    /// Those of them that get a new token, and may have been revoked.
    pub reinstated: Vec<String>,
    /// The revoked agents that `--all` leaves out.
    pub passed_over: Vec<String>,
    /// Whether nothing else of the law may change.
    pub only_renews: bool,
}

impl Renewing {
    /// `source` is the text of `law.toml`.
    pub fn choose(&self, home: &Home, source: &[u8], previous: Option<&Law>) -> Result<Chosen> {
        let path = home.law_source();
        let accounts = previous.map(|_| status(home, &[])).transpose().context("cannot tell who is revoked")?;
        let accounts = accounts.map(|status| status.agents).unwrap_or_default();
        let names = match self.all {
            true => agent_names(source).map_err(|error| anyhow!("{}:{error}", path.display()))?,
            false => self.agents.clone(),
        };
        let is_revoked =
            |name: &String| self.reinstate || accounts.iter().any(|account| account.revoked && account.agent == *name);
        let (revoked, others): (Vec<_>, Vec<_>) = names.into_iter().partition(is_revoked);
        ensure!(
            revoked.is_empty() || self.all || self.reinstate,
            "an operator has revoked {0}, so nothing was renewed. `pawl renew --all` leaves the revoked out, and \
             `pawl renew --reinstate {0}` lets them act again",
            revoked.join(" ")
        );
        let (reinstated, passed_over) = if self.all { (Vec::new(), revoked) } else { (revoked, Vec::new()) };
        let renewal = |agent: &String| Renewal { agent: agent.clone(), reopen: self.reopen };
        let renewals: Vec<_> = others.iter().chain(&reinstated).map(renewal).collect();
        ensure!(
            !renewals.is_empty(),
            "{}:1: every agent is revoked, or there is none; name one with --reinstate",
            path.display()
        );
        Ok(Chosen { renewals, reinstated, passed_over, only_renews: !self.seal })
    }
}

/// Fails if `law` renews an agent that has been revoked while it was being checked, which can take minutes.
pub fn require_no_new_revocation(home: &Home, previous: &Law, law: &Law, reinstated: &[String]) -> Result<()> {
    let renewed = previous.accounts.iter().zip(&law.accounts).filter(|(old, new)| old.term != new.term);
    let names = Vec::from_iter(renewed.map(|(old, _)| old.name.clone()).filter(|name| !reinstated.contains(name)));
    let accounts = if names.is_empty() { Vec::new() } else { status(home, &names)?.agents };
    match accounts.iter().find(|account| account.revoked) {
        Some(account) => bail!("an operator has just revoked {}, so nothing was renewed; try again", account.agent),
        None => Ok(()),
    }
}

/// Fails if `law` differs from `previous` by more than the terms that it opens and the tokens of the `reinstated`. A
/// narrowing counts as well, since a lower capacity or a new closing cannot be taken back.
pub fn require_no_other_change(home: &Home, previous: Option<&Law>, law: &Law, reinstated: &[String]) -> Result<()> {
    let path = home.law_source();
    let previous = previous.with_context(|| format!("{}:1: no law is sealed yet; run `pawl seal`", path.display()))?;
    let mut renewed = Sealed::clone(previous);
    for (old, new) in renewed.accounts.iter_mut().zip(&law.accounts).filter(|(old, new)| old.term != new.term) {
        old.clone_from(new);
    }
    for old in renewed.agents.iter_mut().filter(|old| reinstated.iter().any(|name| name == law.agent_name(old.number)))
    {
        if let (Identity::Token(_), Some(new @ Identity::Token(_))) =
            (old.identity, law.agent(old.number).map(|new| new.identity))
        {
            old.identity = new;
        }
    }
    let others = changes(Some(&Law::decode(renewed.encode()?)?), law);
    let Some(first) = others.iter().find(|change| change.widens).or(others.first()) else { return Ok(()) };
    let more = if others.len() > 1 { format!(", and {} more", others.len() - 1) } else { String::new() };
    bail!(
        "{}:{}: a renewal changes only its accounts, and this law changes more ({}{more}); run `pawl seal` first, or \
         add --seal to put it all in force",
        path.display(),
        first_edit(&previous.source, &law.source),
        Escaped(&first.text),
    )
}

/// The first line of `new` that is not as in `old`. One that states a budget counts only if no other has changed.
fn first_edit(old: &str, new: &str) -> usize {
    let past = |starts: &[&str]| {
        let counts = |line: &&str| !line.is_empty() && !starts.iter().any(|start| line.starts_with(start));
        let mut old = old.lines().map(str::trim).filter(counts);
        let edited = new.lines().map(str::trim).zip(1..).find(|(line, _)| counts(line) && old.next() != Some(*line));
        edited.map(|(_, number)| number).or_else(|| old.next().map(|_| new.lines().count()))
    };
    past(&["#", "capacity", "actions"]).or_else(|| past(&["#"])).unwrap_or(1)
}
