//! What Pawl adds to a small call, beside a `frame` action in the same rounds.

use crate::client::expect;
use crate::load::post_as;
use crate::pawl::{Pawl, action};
use crate::row::{Row, Target};
use crate::timing::{Rounds, median};
use anyhow::Result;
use std::time::Duration;

/// The agent that makes the calls. It must be granted `pay` too.
pub const CALLER: &str = "caller";
pub const QUESTION: &str = r#"{"question":"How is the tide?"}"#;
pub const ANSWER: &str = "The tide is low.";
pub const TARGET: Target = Target::AtMost(1.5);

/// A call through the gate.
pub struct Call<'a> {
    pub work: &'a str,
    pub path: &'a str,
    pub body: &'a str,
    /// What each reply must hold.
    pub answer: &'a str,
    pub target: Target,
}

impl Call<'_> {
    /// Its row, less the median that `direct` gives for the same call without Pawl. And that median.
    pub fn measure(
        &self,
        pawl: &mut Pawl,
        rounds: Rounds,
        mut direct: impl FnMut(Duration) -> Result<f64>,
    ) -> Result<(Row, f64)> {
        let (token, mut gate) = (pawl.token(CALLER)?, pawl.connect()?);
        let mut through = |path, body: &str, answer, length| {
            let request = post_as(&token, path, body);
            median(length, || expect(&mut gate, &request, answer).inspect(|_| pawl.authorized += 1))
        };
        let [direct, frame, call] = rounds.medians(|length| {
            Ok([
                direct(length)?,
                through("/action", &action(1), "AUTHORIZED", length)?,
                through(self.path, self.body, self.answer, length)?,
            ])
        })?;
        Ok((Row::time(self.work, call - direct).against("`frame`", frame, self.target), direct))
    }
}
