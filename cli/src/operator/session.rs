//! A connection to the operators' socket. The gate is not trusted: a lie of its own can only spoil a signature.

use super::key::Signer;
use crate::client::RESTART_WAIT;
use anyhow::{Context, Result, anyhow, bail, ensure};
use ed25519_dalek::Signer as _;
use pawl_abi::bounds::RULING_TIME_MAX;
use pawl_abi::item::{Fixed, Item, encode};
use pawl_abi::oversight::{self, Ask, Ruled, Ruling, Terms, Watch};
use pawl_abi::wire::{GATE_TO_OPERATOR, VERSION};
use pawl_abi::{Act, Rejection, digest};
use pawl_law::{Action, Law};
use pawl_stage::{Home, Inbox, Socket, now_us, socket, system};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;

const RULING_TIME_US: u64 = RULING_TIME_MAX.as_micros() as u64 / 2;

struct Line {
    socket: UnixStream,
    inbox: Inbox,
}

impl Line {
    fn send(&mut self, record: &impl Fixed) -> Result<()> {
        self.socket.write_all(&encode(record)).map_err(|_| Gone.into())
    }

    fn receive<T>(&mut self, read: impl FnOnce(Item<'_>) -> Result<T>) -> Result<T> {
        loop {
            if let Some(item) = self.inbox.take()? {
                return read(item);
            }
            match self.socket.read(self.inbox.space()) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => bail!("the gate does not answer"),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                read => self.inbox.filled(read).or(Err(Gone))?,
            }
        }
    }
}

/// The gate closed the connection.
#[derive(Debug, thiserror::Error)]
#[error("the pipeline stopped or restarted meanwhile; see `pawl log -n 5` for what was logged, and try again")]
pub struct Gone;

/// A request that waits, as this program reads its bytes under the law.
pub struct Question {
    pub ask: Ask,
    pub turn: String,
    pub request: String,
    pub action: Action,
}

pub struct Session {
    line: Line,
    pub law: Law,
    start: [u8; 32],
}

impl Session {
    pub fn open(home: &Home) -> Result<Self> {
        let path = home.socket(Socket::Operator);
        let socket = socket::connect(&path).map_err(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::ConnectionRefused => {
                anyhow!("no pipeline runs for {:?}, so nothing waits and no agent can act", home.path())
            }
            ErrorKind::PermissionDenied if home.is_system() => {
                anyhow!("only root and the group {} may use {path:?}", system::OPERATORS)
            }
            _ => anyhow!("cannot connect to {path:?}: {error}"),
        })?;
        socket.set_read_timeout(Some(RESTART_WAIT))?;
        let mut line = Line { socket, inbox: Inbox::new(GATE_TO_OPERATOR) };
        let (law, start) = line.receive(|item| {
            let (oversight::Session { version, start }, law) = item.with_tail().context("the gate sent no law")?;
            ensure!(version == VERSION, "the gate is from another release; restart the pipeline");
            Ok((Law::decode(law.to_vec())?, start))
        })?;
        Ok(Self { line, law, start })
    }

    /// The terms of `act` on this agent, from now on.
    pub fn terms(&self, act: Act, agent: u32, signer: &Signer) -> Result<Terms> {
        Ok(Terms {
            law: *self.law.digest(),
            start: self.start,
            request: [0; 32],
            nonce: crate::seal::keys::random_bytes()?,
            expires_us: now_us() + RULING_TIME_US,
            agent,
            term: self.law.account(agent).map_or(0, |account| account.term),
            act: act.code(),
            operator: signer.position,
        })
    }

    /// Signs `terms`, and returns once the ruling is in force and on disk.
    pub fn rule(&mut self, terms: Terms, signer: &Signer) -> Result<()> {
        self.line.send(&Ruling { terms, signature: signer.key.sign(&terms.message()).to_bytes() })?;
        match self.line.receive(|item| item.get::<Ruled>().context("the gate did not answer the ruling"))?.rejection {
            0 => Ok(()),
            code => {
                bail!("the ruling was not taken: {}", Rejection::from_code(code as u32).map_or("", Rejection::name))
            }
        }
    }

    /// Asks for the questions. After that, this session can rule no more.
    pub fn watch(mut self) -> Result<Self> {
        self.line.send(&Watch {}).map(|()| self)
    }

    /// The next question, or `None` after the last of those that waited at first. A later call waits for a new one.
    pub fn next_question(&mut self) -> Result<Option<Question>> {
        let (law, start) = (&self.law, &self.start);
        let question = self.line.receive(|item| {
            let question = item.with_tail().map(|(ask, tail)| read(law, start, ask, tail));
            question.map(|read| read.context("the gate sent a false question: it is faulty or subverted")).transpose()
        })?;
        question.is_none().then(|| self.line.socket.set_read_timeout(None)).transpose()?;
        Ok(question)
    }
}

fn read(law: &Law, start: &[u8; 32], ask: Ask, tail: &[u8]) -> Option<Question> {
    let (turn, request) = str::from_utf8(tail).ok()?.split_at_checked(ask.turn_bytes as usize)?;
    let (claim, action) = (ask.claim, law.interpret(law.agent(ask.claim.agent)?, request.as_bytes()).ok()?);
    let is_true = ask == Ask::new(law.digest(), start, claim, ask.expires_us, turn.as_bytes())
        && (claim.digest, claim.domain_id, claim.magnitude)
            == (digest(request.as_bytes()), action.domain_id, action.magnitude);
    is_true.then(|| Question { ask, turn: turn.into(), request: request.into(), action })
}

#[cfg(test)]
mod tests {
    use super::*;
    use pawl_abi::wire::Claim;

    #[test]
    fn a_gate_cannot_show_one_request_and_have_another_signed() {
        let law = pawl_law::testing::law("agent.a = { capacity = 9, domains = ['d'] }\ndomain.d.kind = 'frame'");
        let [small, large] = [1, 9].map(|magnitude| format!(r#"{{"domain":"d","magnitude":{magnitude}}}"#));
        let claim = |request: &str, magnitude| Claim {
            domain_id: law.domains[0].id,
            magnitude,
            digest: digest(request.as_bytes()),
            agent: 0,
            denial: 0,
        };
        let ask = |claim| Ask::new(law.digest(), &[1; 32], claim, 5, b"");
        let is_read = |ask| read(&law, &[1; 32], ask, small.as_bytes()).is_some();
        assert!(is_read(ask(claim(&small, 1))));
        assert!(!is_read(ask(claim(&large, 1))) && !is_read(ask(claim(&small, 9))));
        assert!(!is_read(Ask::new(&[0; 32], &[1; 32], claim(&small, 1), 5, b"")), "under another law");
        assert!(!is_read(Ask { id: ask(claim(&large, 9)).id, ..ask(claim(&small, 1)) }));
    }
}
