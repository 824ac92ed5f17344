//! How a jailed server reaches hosts: through the gate, as actions of its agent in the `https` domains that it lists.
//! So it holds no secret, and can do nothing that its agent's grants, budget and closings do not allow.

use crate::draft::table::suggestion;
use crate::{Agent, Domain, Identity, Law, LawError, Sealed, Worker};
use pawl_abi::stamp::Key;

/// By this header of `POST /pin`, a worker makes a connection a server's.
pub const SERVER_HEADER: &str = "pawl-server";

impl Domain {
    /// The names of the `https` domains that its server can act in.
    pub fn reaches(&self) -> impl Iterator<Item = &str> + Clone {
        self.mcp().into_iter().flat_map(|mcp| &mcp.reaches).map(String::as_str)
    }
}

impl Law {
    /// What `worker` shows the gate. It is good only under this law, and only for the servers that this worker runs.
    pub fn pass_of(&self, worker: Worker, gate_key: &Key) -> [u8; 32] {
        *gate_key.derive(&format!("pass {worker:?} {}", hex::encode(self.digest()))).expose()
    }

    /// The value of [`SERVER_HEADER`] for the server of `domain` that runs for `agent`.
    pub fn server_credential(&self, agent: &Agent, domain: &Domain, pass: &[u8; 32]) -> String {
        format!("{} {} {}", agent.number, domain.name, hex::encode(pass))
    }

    /// The agent and the domain whose server has this `credential`.
    pub fn identify_server(&self, credential: &str, gate_key: &Key) -> Option<(&Agent, &Domain)> {
        let mut words = credential.split(' ');
        let (agent, (at, domain)) = (self.agent(words.next()?.parse().ok()?)?, self.domain_named(words.next()?)?);
        let pass = self.pass_of(self.worker_for(agent, &domain.kind)?, gate_key);
        // Hashes are compared in constant time.
        let is_right = blake3::hash(credential.as_bytes())
            == blake3::hash(self.server_credential(agent, domain, &pass).as_bytes());
        (is_right && self.is_granted(agent.number, at) && domain.reaches().next().is_some()).then_some((agent, domain))
    }
}

/// Refuses a law under which a server could not use a host that it lists, or could use it when it should not.
pub(crate) fn check_reaches(law: &Sealed) -> Result<(), LawError> {
    for server in &law.domains {
        for name in server.reaches() {
            let error = |why| LawError::new(server.lines.of("reaches"), why);
            let hosts = || law.domains.iter().filter(|domain| domain.https().is_some());
            let host = hosts().find(|host| host.name == name).ok_or_else(|| {
                let fix = suggestion(name, hosts().map(|host| host.name.as_str()));
                let fix = fix.unwrap_or("; give the host a domain with kind = \"https\", and list its name".into());
                error(format!("there is no https domain {name:?}{fix}"))
            })?;
            check_closings(law, server, host)?;
            let is_granted = |agent, wanted: &Domain| law.grants(agent).any(|domain| domain.id == wanted.id);
            for agent in law.agents.iter().filter(|agent| is_granted(agent, server)) {
                if !is_granted(agent, host) {
                    let why = format!("the server of {} acts in {name} as this agent", server.name);
                    return Err(LawError::new(agent.lines.of("domains"), format!("{why}; add {name:?} to `domains`")));
                }
                check_owner(law, agent).map_err(error)?;
            }
        }
    }
    Ok(())
}

/// A server runs on between calls, so only the closing of its hosts ends its traffic.
fn check_closings(law: &Sealed, server: &Domain, host: &Domain) -> Result<(), LawError> {
    let closers = |closed: u64| {
        law.closings.iter().filter(move |closing| closing.until.is_none() && closing.closes == closed).map(|c| c.by)
    };
    let (own, name) = (&server.name, &host.name);
    if closers(host.id).any(|by| by == server.id) {
        let fix = "take it out of `closes`, and keep the server from the files that need that closing";
        let why = format!("this closes {name}, which its own server reaches; {fix}");
        return Err(LawError::new(server.lines.of("closes"), why));
    }
    let lax = closers(server.id).find(|by| closers(host.id).all(|other| other != *by));
    match law.domains.iter().find(|domain| Some(domain.id) == lax) {
        Some(closer) => Err(LawError::new(
            closer.lines.of("closes"),
            format!(
                "this closes {own}, whose running server could still send through {name}; add {name:?} to `closes`"
            ),
        )),
        None => Ok(()),
    }
}

/// The user who runs a jail can enter it, and there would act as the agent whose server it holds.
fn check_owner(law: &Sealed, agent: &Agent) -> Result<(), String> {
    let is_owner = |other: &&Agent| Some(other.identity) == law.host_of(agent).map(Identity::Uid);
    match law.agents.iter().filter(|other| other.number != agent.number).find(is_owner) {
        Some(other) => {
            let [own, other] = [agent, other].map(|agent| law.agent_name(agent.number));
            Err(format!(
                "this server would run for {own} as the user of the agent {other}, who could then spend its budget; \
                 give the workspace of {own} to another user"
            ))
        }
        None => Ok(()),
    }
}
