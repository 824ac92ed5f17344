//! Finding a deployment's laws: the sealed one, and those that open the frame log's segments.

use crate::Error;
use crate::reader::segments;
use pawl_abi::DomainId;
use pawl_abi::disk::LoggedLaw;
use pawl_law::Law;
use pawl_stage::Home;
use pawl_stage::journal::{FRAME_LOG, Segment, SegmentReader};
use std::cmp::Ordering;

/// The laws of one deployment.
pub struct Laws {
    home: Home,
    /// The answer to the last question, since the next is nearly always the same.
    latest_asked: Option<(u32, Option<Law>)>,
}

impl Laws {
    /// The laws in `home`.
    pub fn new(home: &Home) -> Self {
        Self { home: home.clone(), latest_asked: None }
    }

    /// The law of the frame log's last segment.
    pub fn last_logged(&self) -> Result<Law, Error> {
        let folder = self.home.frames();
        segments(&folder, &FRAME_LOG)?.last().map_or(Err(Error::unreadable(&folder, "it is empty")), law_of)
    }

    /// The law with this serial number, if the frame log holds it.
    pub fn logged(&self, serial: u32) -> Result<Option<Law>, Error> {
        let listed = segments(&self.home.frames(), &FRAME_LOG)?;
        let mut candidates = listed.as_slice();
        while let (earlier, [middle, later @ ..]) = candidates.split_at(candidates.len() / 2) {
            let law = law_of(middle)?;
            candidates = match serial.cmp(&law.serial) {
                Ordering::Equal => return Ok(Some(law)),
                Ordering::Less => earlier,
                Ordering::Greater => later,
            };
        }
        Ok(None)
    }

    /// The law with this serial number, sealed or logged, if it can still be read.
    pub(crate) fn numbered(&mut self, serial: u32) -> Option<&Law> {
        if self.latest_asked.as_ref().is_none_or(|(asked, _)| *asked != serial) {
            let sealed = self.home.load_law().ok().filter(|law| law.serial == serial);
            self.latest_asked = Some((serial, sealed.or_else(|| self.logged(serial).ok().flatten())));
        }
        self.latest_asked.as_ref()?.1.as_ref()
    }

    /// The sealed law, or else the last logged one. It knows every name that any law before it gave.
    pub fn newest(&self) -> Result<Law, Error> {
        self.home.load_law().or_else(|_| self.last_logged())
    }

    /// The number of the agent with this name.
    pub fn agent_number(&self, name: &str) -> Result<u32, Error> {
        agent_number(&self.newest()?, name)
    }

    /// The id of a domain, given its name or its id in hex.
    pub fn domain_id(&self, name: &str) -> Result<u64, Error> {
        let id = self.newest()?.domain_ids.get(name).copied().or_else(|| name.parse().ok().map(|DomainId(id)| id));
        id.ok_or_else(|| Error::new(format!("no law has had a domain {name:?}; `pawl log --law` shows the last one")))
    }
}

/// The number of the agent with this name.
pub fn agent_number(law: &Law, name: &str) -> Result<u32, Error> {
    let number = (0..).zip(&law.accounts).find_map(|(number, account)| (account.name == name).then_some(number));
    number.ok_or_else(|| Error::new(format!("no law has had an agent {name:?}; `pawl status` lists the agents")))
}

/// A domain's name, or its id where no law names it.
pub(crate) fn domain_name(law: &Law, id: u64) -> String {
    law.domain_name(id).map_or_else(|| DomainId(id).to_string(), str::to_owned)
}

pub(crate) fn law_of(segment: &Segment) -> Result<Law, Error> {
    let read = || -> Result<Law, Box<dyn std::error::Error>> {
        let mut reader = SegmentReader::open(&segment.path, &FRAME_LOG)?;
        let file = reader.next_batch()?.and_then(|batch| batch.items().find_map(|item| item.with_tail::<LoggedLaw>()));
        Ok(Law::decode(file.ok_or("the batch that opens the segment is damaged")?.1.to_vec())?)
    };
    read().map_err(|why| Error::unreadable(&segment.path, why))
}
