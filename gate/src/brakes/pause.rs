//! `pawl pause`: nothing goes until `pawl resume`.

use super::{Hold, Situation};

pub(super) fn check(situation: &Situation) -> Option<Hold> {
    situation.is_paused.then_some(Hold::Ruling { notice: "is paused; `pawl resume` lets it go on" })
}

#[test]
fn only_a_paused_agent_is_held() {
    use super::CALM;
    assert_eq!([CALM, Situation { is_paused: true, ..CALM }].map(|case| super::check(&case).is_some()), [false, true]);
}
