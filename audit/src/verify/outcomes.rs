//! Pairing outcomes with frames, in bounded memory.

use pawl_abi::bounds::IN_FLIGHT_MAX;
use std::collections::{BTreeSet, VecDeque};

#[derive(Default, serde::Serialize, serde::Deserialize)]
pub(super) struct Outcomes {
    /// The engagement numbers of this start's frames that have no outcome yet, in order.
    awaited: VecDeque<u64>,
    /// Frames of earlier starts that never got one.
    abandoned: u64,
    /// The last engagement of the archived segments, while frames in them may still be running.
    archived: u64,
    archived_ended: BTreeSet<u64>,
}

impl Outcomes {
    /// For a log whose segments up to `engagement` are archived.
    pub fn after(engagement: u64) -> Self {
        Self { archived: engagement, ..Self::default() }
    }

    pub fn frame(&mut self, engagement: u64) -> Result<(), String> {
        if self.awaited.len() == IN_FLIGHT_MAX {
            return Err("more frames await an outcome than can be in flight".into());
        }
        self.awaited.push_back(engagement);
        Ok(())
    }

    pub fn outcome(&mut self, engagement: u64) -> Result<(), String> {
        let was_awaited = match self.awaited.binary_search(&engagement) {
            Ok(position) => self.awaited.remove(position).is_some(),
            Err(_) => {
                (1..=self.archived).contains(&engagement)
                    && self.archived_ended.len() < IN_FLIGHT_MAX
                    && self.archived_ended.insert(engagement)
            }
        };
        if was_awaited { Ok(()) } else { Err(format!("an outcome for engagement {engagement}, which awaits none")) }
    }

    /// No effect outlives its start.
    pub fn restart(&mut self) {
        *self = Self { abandoned: self.missing(), ..Self::default() };
    }

    pub fn missing(&self) -> u64 {
        self.abandoned + self.awaited.len() as u64
    }
}
