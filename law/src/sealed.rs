//! The sealed law: what `pawl seal` writes, the stages read and the frame log keeps.

use crate::{Asking, Brakes, Direct, JailSettings, Listen, Operator, Root, kinds::Kind};
use foldhash::HashSet;
use pawl_abi::bounds::{AGENTS_MAX, DOMAINS_MAX};
use pawl_abi::{Digest, digest, wire::NO_DOMAIN};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::hash::Hash;
use std::net::SocketAddr;
use std::path::PathBuf;

const FORMAT_NAME: &str = "pawl-law";
const FORMAT_VERSION: &str = "1";

/// A checked law, with all that earlier laws of its deployment leave behind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sealed {
    /// The public key that signs this deployment's checkpoints.
    #[serde(with = "hex")]
    pub deployment: [u8; 32],
    /// 1 for the first law, and one more for each after it.
    pub serial: u32,
    /// Every account ever opened. An agent's number is its position here, for ever.
    pub accounts: Vec<Account>,
    /// The agents that may act now.
    pub agents: Vec<Agent>,
    /// The domains that exist now.
    pub domains: Vec<Domain>,
    /// The id of every domain ever named.
    #[serde(with = "ids_by_name")]
    pub domain_ids: BTreeMap<String, u64>,
    /// Every `closes` ever sealed.
    pub closings: Vec<Closing>,
    /// Who may approve, pause and revoke.
    pub operators: Vec<Operator>,
    /// How they are asked.
    pub approval: Asking,
    /// The gate's listeners, besides its Unix socket.
    #[serde(default, skip_serializing_if = "Listen::is_empty")]
    pub listen: Listen,
    /// The name server to ask, if not the system's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resolver: Option<SocketAddr>,
    /// The folder that `~` meant.
    pub user_home: Option<PathBuf>,
    /// In the system deployment, the user that stands in for the owner of a workspace where an agent has none.
    pub spare_owner: Option<u32>,
    /// The text of `law.toml`.
    pub source: String,
}

/// An agent's allowance. It outlives the agent's place in the law.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Account {
    /// The agent's name.
    pub name: String,
    /// From 1. `pawl renew` opens the next.
    pub term: u32,
    /// The term that last lifted its closings, or 1.
    pub reopened: u32,
    /// Units, for the term.
    pub capacity: u64,
    /// Actions, for the term.
    pub actions: Option<u64>,
}

impl Account {
    /// What its home and its caches are called. They may hold what its closings guarded, so a reopening changes it.
    pub fn folder_name(&self) -> String {
        format!("{}.{}", self.name, self.reopened)
    }
}

/// An agent that may act.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    /// Its position in [`Sealed::accounts`].
    pub number: u32,
    /// How the gate knows it.
    pub identity: Identity,
    /// Its own folder.
    pub workspace: Option<Root>,
    /// Its grants, as positions in [`Sealed::domains`].
    pub domains: Vec<usize>,
    /// What it may do to its workspace inside `pawl run`.
    pub direct: Direct,
    /// The rest of that jail.
    pub run: JailSettings,
    /// What slows it down.
    pub brakes: Brakes,
    /// Where the law says so.
    pub lines: Lines,
}

/// How the gate knows an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Identity {
    /// By the user at the other end of the socket.
    Uid(u32),
    /// By a bearer token with this digest.
    Token(#[serde(with = "hex")] Digest),
    /// By the TLS client certificate whose DER has this SHA-256.
    Certificate(#[serde(with = "hex")] [u8; 32]),
}

impl Identity {
    /// The identity of whoever presents `token`.
    pub fn of_token(token: &[u8]) -> Self {
        Self::Token(digest(token))
    }
}

/// Something that agents can act in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Domain {
    /// What requests call it.
    pub name: String,
    /// What frames call it.
    #[serde(with = "id")]
    pub id: u64,
    /// Of each agent's units in a term, the most that may be spent here.
    pub capacity: Option<u64>,
    /// A request of a greater magnitude waits for an operator. With 0, every request does.
    pub approval_above: Option<u64>,
    /// What an action in it does.
    pub kind: Kind,
    /// Where the law says so.
    pub lines: Lines,
}

impl Domain {
    /// Whether a request of this magnitude must wait for an operator.
    pub fn needs_approval(&self, magnitude: u64) -> bool {
        self.approval_above.is_some_and(|above| magnitude > above)
    }
}

/// Using one domain closes another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Closing {
    /// The domain whose use closes.
    #[serde(with = "id")]
    pub by: u64,
    /// The domain that it closes.
    #[serde(with = "id")]
    pub closes: u64,
    /// The last law that said so, if the law in force no longer does.
    pub until: Option<u32>,
}

impl Closing {
    /// Whether it binds an agent that first used `by` under the law numbered `first_law`.
    pub fn binds(&self, first_law: u32) -> bool {
        self.until.is_none_or(|until| first_law <= until)
    }
}

/// Where a table and its keys stand in `law.toml`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lines {
    pub(crate) table: usize,
    pub(crate) keys: BTreeMap<String, usize>,
}

impl Lines {
    /// The line of `key`, or of the table where the key is left out.
    pub fn of(&self, key: &str) -> usize {
        self.keys.get(key).copied().unwrap_or(self.table)
    }
}

/// Why some bytes are not a sealed law.
#[derive(Debug, thiserror::Error)]
pub enum UnreadableLaw {
    /// Written by a later release.
    #[error("the sealed law has format version {0:?}, which this release does not know: upgrade Pawl")]
    Version(String),
    /// Changed since it was sealed.
    #[error("the sealed law is damaged: {0}")]
    Damaged(String),
}

impl Sealed {
    /// The sealed file: a line with the format and a checksum, then JSON. It fails only on a path that is not UTF-8.
    pub fn encode(&self) -> serde_json::Result<Vec<u8>> {
        let json = serde_json::to_vec(self)?;
        Ok([format!("{FORMAT_NAME} {FORMAT_VERSION} {}\n", hex::encode(digest(&json))).into_bytes(), json].concat())
    }

    pub(crate) fn decode(file: &[u8]) -> Result<Self, UnreadableLaw> {
        let damaged = |why: &dyn ToString| UnreadableLaw::Damaged(why.to_string());
        let (first_line, json) = str::from_utf8(file).map_err(|e| damaged(&e))?.split_once('\n').unwrap_or_default();
        match *first_line.split(' ').collect::<Vec<_>>() {
            [FORMAT_NAME, FORMAT_VERSION, sum] if sum == hex::encode(digest(json.as_bytes())) => {
                serde_json::from_str(json).map_err(|error| damaged(&error))
            }
            [FORMAT_NAME, FORMAT_VERSION, ..] => Err(damaged(&"its checksum does not match")),
            [FORMAT_NAME, version, ..] => Err(UnreadableLaw::Version(version.to_owned())),
            _ => Err(damaged(&"its first line is not that of a sealed law")),
        }
    }

    /// Whether it is within the bounds, and every look-up in it has one answer.
    pub(crate) fn is_well_formed(&self) -> bool {
        let is_whole =
            |agent: &Agent| self.account(agent.number).is_some() && self.grants(agent).count() == agent.domains.len();
        self.agents.len() <= AGENTS_MAX
            && self.domains.len() <= DOMAINS_MAX
            && self.listen.is_well_formed()
            && self.agents.iter().all(is_whole)
            && self.domains.iter().all(|domain| domain.id != NO_DOMAIN)
            && are_distinct(self.accounts.iter().map(|account| &account.name))
            && are_distinct(self.agents.iter().map(|agent| agent.number))
            && are_distinct(self.agents.iter().map(|agent| agent.identity))
            && are_distinct(self.domains.iter().map(|domain| &domain.name))
            && are_distinct(self.domains.iter().map(|domain| domain.id))
            && are_distinct(self.operators.iter().map(|operator| operator.key))
            && self.closings.is_sorted_by(|first, second| (first.by, first.closes) < (second.by, second.closes))
    }

    /// The account of the agent with this number, whether or not the agent is still in the law.
    pub fn account(&self, agent: u32) -> Option<&Account> {
        self.accounts.get(agent as usize)
    }

    /// The name of the agent with this number. A number that no law gave out has an empty one.
    pub fn agent_name(&self, agent: u32) -> &str {
        self.account(agent).map_or("", |account| &account.name)
    }

    /// The domains granted to `agent`.
    pub fn grants<'a>(&'a self, agent: &'a Agent) -> impl Iterator<Item = &'a Domain> {
        agent.domains.iter().filter_map(|&position| self.domains.get(position))
    }
}

fn are_distinct(mut keys: impl Iterator<Item = impl Eq + Hash>) -> bool {
    let mut seen = HashSet::default();
    keys.all(|key| seen.insert(key))
}

/// A domain id in JSON is a hex string (R-7).
mod id {
    use pawl_abi::DomainId;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(id: &u64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&DomainId(*id))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
        String::deserialize(deserializer)?.parse().map(|DomainId(id)| id).map_err(Error::custom)
    }
}

mod ids_by_name {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use std::collections::BTreeMap;

    #[derive(Serialize, Deserialize)]
    struct Id(#[serde(with = "super::id")] u64);

    pub fn serialize<S: Serializer>(ids: &BTreeMap<String, u64>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(ids.iter().map(|(name, &id)| (name, Id(id))))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, u64>, D::Error> {
        Ok(BTreeMap::<String, Id>::deserialize(deserializer)?.into_iter().map(|(name, Id(id))| (name, id)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    const SOURCE: &str = "[domain.pay]\nkind = 'frame'\nid = '0xffffffff00000001'\n";

    #[test]
    fn a_sealed_law_round_trips_with_its_ids_as_hex_strings() {
        let sealed = Sealed::clone(&testing::law(SOURCE));
        let file = sealed.encode().unwrap();
        assert!(str::from_utf8(&file).unwrap().contains(r#""id":"0xffffffff00000001""#));
        assert_eq!(Sealed::decode(&file).unwrap(), sealed);
    }

    #[test]
    fn any_changed_byte_is_noticed() {
        let file = testing::law(SOURCE).file().to_vec();
        for at in 0..file.len() {
            let mut changed = file.clone();
            changed[at] ^= 1;
            assert!(Sealed::decode(&changed).is_err(), "byte {at}");
        }
    }

    #[test]
    fn a_law_that_could_be_read_two_ways_is_refused() {
        let law = testing::law(
            "agent.a.capacity = 1\nagent.b.capacity = 1\n\
            [domain.x]\nkind = 'frame'\ncloses = ['x', 'y']\n[domain.y]\nkind = 'frame'\n",
        );
        let forgeries: [fn(&mut Sealed); 8] = [
            |law| law.accounts[1].name = "a".into(),
            |law| law.agents[1].number = 0,
            |law| law.agents[1].identity = law.agents[0].identity,
            |law| law.domains[1].name = "x".into(),
            |law| law.domains[1].id = law.domains[0].id,
            |law| law.domains[1].id = NO_DOMAIN,
            |law| law.closings[1] = law.closings[0],
            |law| law.closings.reverse(),
        ];
        for (number, forge) in forgeries.iter().enumerate() {
            let mut forged = Sealed::clone(&law);
            forge(&mut forged);
            assert!(crate::Law::decode(forged.encode().unwrap()).is_err(), "forgery {number}");
        }
    }

    #[test]
    fn a_later_format_asks_for_an_upgrade() {
        assert!(Sealed::decode(b"pawl-law 2 x\n{}").unwrap_err().to_string().contains("upgrade"));
    }
}
