//! A sealed law, indexed so that no look-up depends on its size.

use crate::{Agent, Closing, Domain, Identity, Sealed, UnreadableLaw};
use foldhash::{HashMap, HashSet};
use pawl_abi::{Digest, DomainSet, digest};
use std::ops::Deref;

/// The law in force. It has no way to change.
#[derive(Debug)]
pub struct Law {
    sealed: Sealed,
    file: Vec<u8>,
    digest: Digest,
    agent_by_identity: HashMap<Identity, usize>,
    agent_by_number: HashMap<u32, (usize, DomainSet)>,
    domain_by_name: HashMap<String, usize>,
    domain_by_id: HashMap<u64, usize>,
    closings_of: HashMap<u64, Vec<Closing>>,
    closers: HashSet<u64>,
}

impl Law {
    /// The law in a sealed file.
    pub fn decode(file: Vec<u8>) -> Result<Self, UnreadableLaw> {
        let mut sealed = Sealed::decode(&file)?;
        if !sealed.is_well_formed() {
            return Err(UnreadableLaw::Damaged("it is not a law that `pawl seal` would write".into()));
        }
        crate::kinds::share_compiled_parts(sealed.domains.iter_mut().map(|domain| &mut domain.kind));
        let mut closings_of = HashMap::<_, Vec<_>>::default();
        sealed.closings.iter().for_each(|closing| closings_of.entry(closing.closes).or_default().push(*closing));
        let (agents, domains) = (sealed.agents.iter().zip(0..), sealed.domains.iter().zip(0..));
        Ok(Self {
            agent_by_identity: agents.clone().map(|(agent, at)| (agent.identity, at)).collect(),
            agent_by_number: agents.map(|(a, at)| (a.number, (at, a.domains.iter().copied().collect()))).collect(),
            domain_by_name: domains.clone().map(|(domain, at)| (domain.name.clone(), at)).collect(),
            domain_by_id: domains.map(|(domain, at)| (domain.id, at)).collect(),
            closers: sealed.closings.iter().filter(|c| c.until.is_none()).map(|closing| closing.by).collect(),
            closings_of,
            digest: digest(&file),
            file,
            sealed,
        })
    }

    /// The sealed file.
    pub fn file(&self) -> &[u8] {
        &self.file
    }

    /// The digest of the sealed file.
    pub fn digest(&self) -> &Digest {
        &self.digest
    }

    /// The agent that is known this way.
    pub fn identify(&self, identity: Identity) -> Option<&Agent> {
        self.agents.get(*self.agent_by_identity.get(&identity)?)
    }

    /// The agent with this number, if it may still act.
    pub fn agent(&self, number: u32) -> Option<&Agent> {
        self.agents.get(self.agent_by_number.get(&number)?.0)
    }

    /// The domain with this id, and its position.
    pub fn domain(&self, id: u64) -> Option<(usize, &Domain)> {
        self.domain_at(*self.domain_by_id.get(&id)?)
    }

    /// The domain with this name, and its position.
    pub fn domain_named(&self, name: &str) -> Option<(usize, &Domain)> {
        self.domain_at(*self.domain_by_name.get(name)?)
    }

    fn domain_at(&self, position: usize) -> Option<(usize, &Domain)> {
        Some((position, self.domains.get(position)?))
    }

    /// The name of the domain with this id, or a name that it had under an earlier law.
    pub fn domain_name(&self, id: u64) -> Option<&str> {
        let former = || self.domain_ids.iter().find(|(_, former)| **former == id).map(|(name, _)| name.as_str());
        self.domain(id).map(|(_, domain)| domain.name.as_str()).or_else(former)
    }

    /// Whether the agent with this number is granted the domain at this position.
    pub fn is_granted(&self, agent: u32, position: usize) -> bool {
        self.agent_by_number.get(&agent).is_some_and(|(_, grants)| grants.contains(position))
    }

    /// What closes the domain with this id, under this law or an earlier one.
    pub fn closings_of(&self, id: u64) -> &[Closing] {
        self.closings_of.get(&id).map_or(&[], Vec::as_slice)
    }

    /// The domains whose use closes the domain with this id.
    pub fn closers_of(&self, id: u64) -> impl Iterator<Item = u64> {
        self.closings_of(id).iter().filter(|closing| closing.until.is_none()).map(|closing| closing.by)
    }

    /// Whether a first use of the domain with this id closes any domain.
    pub fn closes_any(&self, id: u64) -> bool {
        self.closers.contains(&id)
    }
}

impl Deref for Law {
    type Target = Sealed;

    fn deref(&self) -> &Sealed {
        &self.sealed
    }
}
