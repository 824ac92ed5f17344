//! The rate under the largest law, beside that with one agent and one domain. Every agent is known by its token.

use crate::load::post_as;
use crate::pawl::{AUTHORIZED, CONNECTIONS, Pawl};
use crate::row::{Row, Target, Unit, count};
use crate::server::output_of;
use crate::{MAGNITUDE_MAX, Options};
use anyhow::{Context, Result, ensure};
use pawl_abi::bounds::{self, AGENTS_MAX, DOMAINS_MAX};
use serde_json::Value;
use std::collections::BTreeSet;
use std::path::Path;

/// The domains of each agent, if the law has that many.
const GRANTS: usize = 16;

/// The size of a law.
#[derive(Clone, Copy)]
pub struct Crowd {
    pub agents: usize,
    pub domains: usize,
}

impl Crowd {
    fn grant(self, agent: usize, nth: usize) -> String {
        format!("domain-{:04}", (agent + nth * self.domains.div_ceil(GRANTS)) % self.domains)
    }

    pub fn law(self) -> String {
        let agents = (0..self.agents).map(|agent| {
            let grants = BTreeSet::from_iter((0..GRANTS).map(|nth| self.grant(agent, nth)));
            let (capacity, grants) = (bounds::MAGNITUDE_MAX, Vec::from_iter(grants));
            format!("[agent.agent-{agent:04}]\ncapacity = {capacity}\ndomains = {grants:?}\n")
        });
        let domain = |nth| format!("[domain.domain-{nth:04}]\nkind = 'frame'\nmax_magnitude = {MAGNITUDE_MAX}\n");
        agents.chain((0..self.domains).map(domain)).collect()
    }

    /// Starts it, and uses every grant. Its single requests go through them all, in a shuffled order.
    pub fn start(self, folder: &Path) -> Result<Pawl> {
        let mut pawl = Pawl::start_under(folder, &self.law())?;
        let tokens = (0..self.agents).map(|agent| pawl.token(&format!("agent-{agent:04}")));
        let tokens = tokens.collect::<Result<Vec<_>>>()?;
        let senders = tokens.iter().enumerate().flat_map(|sender| (0..GRANTS).map(move |nth| (sender, nth)));
        // As many for any size of law, so that the load generator has the same work.
        let senders = senders.cycle().take(AGENTS_MAX * GRANTS).zip((1..=MAGNITUDE_MAX).cycle());
        let mut requests = Vec::from_iter(senders.map(|(((agent, token), nth), magnitude)| {
            post_as(token, "/action", &format!(r#"{{"domain":"{}","magnitude":{magnitude}}}"#, self.grant(agent, nth)))
        }));
        fastrand::Rng::with_seed(1).shuffle(&mut requests);
        let load = pawl.load(requests, 1, AUTHORIZED);
        pawl.send(&load, CONNECTIONS, load.requests.len())?;
        pawl.single = load;
        self.check_spread(&pawl).map(|()| pawl)
    }

    fn check_spread(self, pawl: &Pawl) -> Result<()> {
        let status: Value = serde_json::from_str(&output_of(pawl.command().args(["status", "--json"]))?)?;
        let agents = status.get("agents").and_then(Value::as_array).context("`pawl status` lists no agents")?;
        let mut used = BTreeSet::new();
        for grant in agents.iter().filter_map(|agent| agent.get("domains")?.as_array()).flatten() {
            ensure!(grant.get("units_spent").and_then(Value::as_u64) > Some(0), "the load left out {grant}");
            used.extend(grant.get("domain").and_then(Value::as_str));
        }
        let spread = (agents.len(), used.len());
        ensure!(spread == (self.agents, self.domains), "the load reached {spread:?} agents and domains");
        Ok(())
    }
}

pub fn measure(options: &Options, folder: &Path) -> Result<Vec<Row>> {
    let mut many = Crowd { agents: AGENTS_MAX, domains: DOMAINS_MAX }.start(&folder.join("many"))?;
    let mut one = Crowd { agents: 1, domains: 1 }.start(&folder.join("one"))?;
    let [rate, alone] = options.rounds.medians(|length| {
        Ok([many.run_single(CONNECTIONS, length)?.per_second, one.run_single(CONNECTIONS, length)?.per_second])
    })?;
    many.stop_and_verify()?;
    one.stop_and_verify()?;
    let work = format!("`POST /action` with {} agents and {} domains", count(AGENTS_MAX), count(DOMAINS_MAX));
    Ok(vec![Row::new(work, Unit::PerSecond, rate).against("one of each", alone, Target::AtLeast(0.8))])
}
