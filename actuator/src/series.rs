//! Effects run side by side, except that those of one HTTP request, a series, run in its order.

use foldhash::HashMap;
use pawl_abi::bounds::BATCH_TIME_MAX;
use std::collections::VecDeque;
use std::collections::hash_map::Entry;

/// For each series with a job running: when it began, and the jobs behind that one.
pub(crate) struct Queues<J>(HashMap<u64, (u64, VecDeque<J>)>);

/// What follows a job that has ended.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Next<J> {
    Run(J),
    /// The series is over. These are the jobs that it had no time left for.
    Over(VecDeque<J>),
}

impl<J> Queues<J> {
    pub fn new() -> Self {
        Self(HashMap::default())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Gives `job` back if it may run now.
    pub fn add(&mut self, series: u64, job: J, now_us: u64) -> Option<J> {
        match self.0.entry(series) {
            Entry::Occupied(running) => {
                running.into_mut().1.push_back(job);
                None
            }
            Entry::Vacant(place) => {
                place.insert((now_us, VecDeque::new()));
                Some(job)
            }
        }
    }

    pub fn after_a_job_of(&mut self, series: u64, now_us: u64) -> Next<J> {
        let in_time = self
            .0
            .get_mut(&series)
            .filter(|(began_us, _)| u128::from(now_us.saturating_sub(*began_us)) <= BATCH_TIME_MAX.as_micros());
        match in_time.and_then(|(_, behind)| behind.pop_front()) {
            Some(job) => Next::Run(job),
            None => Next::Over(self.0.remove(&series).unwrap_or_default().1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_series_runs_in_order_until_its_time_is_up() {
        let (mut queues, bound_us) = (Queues::new(), BATCH_TIME_MAX.as_micros() as u64);
        assert_eq!(['a', 'b', 'c', 'd'].map(|job| queues.add(1, job, 5)), [Some('a'), None, None, None]);
        assert_eq!((queues.add(2, 'x', 5), queues.after_a_job_of(2, 6)), (Some('x'), Next::Over([].into())));
        assert_eq!((queues.after_a_job_of(1, 5 + bound_us), queues.is_empty()), (Next::Run('b'), false));
        assert_eq!(queues.after_a_job_of(1, 6 + bound_us), Next::Over(['c', 'd'].into()));
        assert!(queues.is_empty());
    }
}
