//! A copy of the refusal log, explained.

use crate::Error;
use crate::dashboard::board::Board;
use crate::refusals::{Refusal, Refusals, Selection};
use crate::require_refusal_log;
use pawl_abi::disk::RefusalHeader;
use pawl_stage::Home;
use std::collections::{BTreeMap, VecDeque};

const KEPT_MAX: usize = RefusalHeader::SLOTS as usize;

/// No I/O.
#[derive(Default)]
pub struct Kept {
    /// Oldest first.
    pub refusals: VecDeque<Refusal>,
    /// Never written, because the disk failed or could not keep up.
    dropped: u64,
    /// By reason, those that came after the first reading. It is absent until that.
    pub counted: Option<BTreeMap<&'static str, u64>>,
    pub trouble: Option<Error>,
}

impl Kept {
    fn take(&mut self, fresh: Vec<Refusal>, dropped: u64) {
        let is_begun_anew =
            fresh.first().zip(self.refusals.back()).is_some_and(|(new, old)| new.sequence <= old.sequence);
        if is_begun_anew {
            (self.refusals, self.dropped) = Default::default();
        }
        match &mut self.counted {
            Some(counted) => fresh.iter().for_each(|refusal| *counted.entry(refusal.reason).or_default() += 1),
            None => self.counted = Some(BTreeMap::new()),
        }
        self.dropped = self.dropped.saturating_add(dropped);
        self.refusals.drain(..(self.refusals.len() + fresh.len()).saturating_sub(KEPT_MAX));
        self.refusals.extend(fresh);
    }

    /// Refusals that were overwritten, or never written.
    pub fn lost(&self) -> u64 {
        let written = self.refusals.back().map_or(0, |last| last.sequence.saturating_add(1));
        written.saturating_sub(self.refusals.len() as u64).saturating_add(self.dropped)
    }
}

pub fn keeper(home: &Home) -> impl FnMut(&Board) -> bool + use<> {
    let mut position = Refusals::new(home);
    move |board| {
        let read = require_refusal_log(&board.home).and_then(|()| position.last(KEPT_MAX, Selection::default()));
        let mut kept = board.refusals.lock();
        kept.trouble = read.map(|(fresh, lost)| kept.take(fresh, lost.dropped)).err();
        kept.trouble.is_none()
    }
}
