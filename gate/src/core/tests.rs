use super::*;
use pawl_abi::Signal;
use pawl_abi::item::{Fixed, items};
use pawl_abi::stamp::Key;

const GOOD: &str = r#"{"domain":"d","magnitude":3}"#;
const CALM: Signal = Signal { observed_cadence: 0, quantified_flow: 0, quantified_entropy: 0, r_local: 1.0 };

static LAW: std::sync::LazyLock<pawl_law::Law> = std::sync::LazyLock::new(|| {
    pawl_law::testing::law("[agent.a]\ncapacity = 9\ndomains = ['d']\n[domain.d]\nkind = 'frame'")
});

struct Bench {
    core: Core<'static, ()>,
    shield: Vec<u8>,
    actuator: Vec<u8>,
    replies: Vec<String>,
}

/// The `T`s that have been sent since the last look.
fn sent<T: Fixed>(link: &mut Vec<u8>) -> Vec<T> {
    items(&std::mem::take(link)).filter_map(|item| item.get()).collect()
}

fn requests(link: &mut Vec<u8>) -> Vec<wire::Request> {
    let mut requests = wire::Requests::default();
    items(&std::mem::take(link)).filter_map(|item| requests.read(item)).collect()
}

impl Bench {
    fn new() -> Self {
        let mut gauge = Gauge::default();
        gauge.report(CALM, false, 0);
        let stamper = Key::new([1; 32]).stamper(&[0; 32], &[0; 32]);
        let core = Core::new(stamper, HashMap::from_iter([(0, gauge)]), Desk::new(&LAW, [0; 32]));
        Self { core, shield: Vec::new(), actuator: Vec::new(), replies: Vec::new() }
    }

    fn with<T>(&mut self, act: impl FnOnce(&mut Core<'static, ()>, &mut Outputs<'_, ()>) -> T) -> T {
        let reply = &mut |(), answer: Answer| self.replies.push(String::from_utf8(answer.body()).unwrap());
        act(&mut self.core, &mut Outputs { shield: &mut self.shield, actuator: &mut self.actuator, reply, now_us: 0 })
    }

    fn submit(&mut self, batch: String, key: Option<&[u8]>) {
        let submission = Submission::read(&LAW, &Ok(&LAW.agents[0]), batch.into(), true, "turn".into(), key);
        self.with(|core, out| core.submit(submission, (), out));
    }

    fn verdict(&mut self, ticket: u64, engagement: u64, signal: Signal) -> Result<(), Fault> {
        self.with(|core, out| core.verdict(Verdict { ticket, engagement, signal }, out))
    }

    fn outcome(&mut self, ticket: u64) -> Result<(), Fault> {
        self.with(|core, out| core.outcome(Outcome { ticket, effect_id: [0; 16] }, "{}".into(), out))
    }

    fn looked_up(&mut self, first_ticket: u64, is_reused: bool) -> Result<(), Fault> {
        self.with(|core, out| core.looked_up(LookedUp { first_ticket, is_reused: is_reused.into() }, out))
    }

    fn in_flight(&self) -> (u64, u64) {
        (self.core.gauges[&0].actions_in_flight, self.core.gauges[&0].units_in_flight)
    }
}

#[test]
fn only_admitted_requests_are_stamped_and_replies_keep_their_order() {
    let mut bench = Bench::new();
    bench.submit(format!("[{GOOD}, 7, {GOOD}]"), None);
    let stamped: Vec<_> = requests(&mut bench.shield).iter().map(|request| request.stamp != BLANK).collect();
    assert_eq!((stamped, bench.in_flight()), (vec![true, false, true], (2, 6)));
    assert!(bench.core.disk_bytes() > 0 && !bench.core.is_idle());
    for (ticket, engagement) in [(1, 0), (0, 5), (2, 0)] {
        bench.verdict(ticket, engagement, CALM).unwrap();
        assert!(bench.verdict(ticket, engagement, CALM).is_err(), "a second verdict");
    }
    let parcels = items(&bench.actuator).filter_map(|item| item.with_tail::<Parcel>());
    assert!(parcels.map(|(parcel, tail)| (parcel.engagement, tail)).eq([(5, format!("turn{GOOD}").as_bytes())]));
    assert!(bench.outcome(1).is_err(), "an outcome of a refusal");
    bench.outcome(0).unwrap();
    assert!(bench.replies[0].ends_with(r#""result":{}},{"status":"IMPOSSIBLE"},{"status":"IMPOSSIBLE"}]"#));
    assert_eq!((bench.core.is_idle(), bench.core.disk_bytes(), bench.in_flight()), (true, 0, (0, 0)));
}

#[test]
fn an_invalid_signal_from_the_membrane_denies_the_next_request() {
    let mut bench = Bench::new();
    bench.submit(format!("[{GOOD}]"), None);
    bench.verdict(0, 0, Signal { r_local: 2.0, ..CALM }).unwrap();
    bench.submit(format!("[{GOOD}]"), None);
    assert_eq!(requests(&mut bench.shield)[1].record.claim.denied(), Some(Reason::InvalidSignal));
}

#[test]
fn requests_with_one_key_take_turns_and_only_what_has_no_frame_goes_on() {
    let mut bench = Bench::new();
    (0..3).for_each(|_| bench.submit(format!("[{GOOD},{GOOD}]"), Some(b"k")));
    assert_eq!((sent::<Lookup>(&mut bench.actuator).len(), bench.shield.len()), (1, 0));
    assert!(
        bench.outcome(1024).is_err() && bench.looked_up(1024, false).is_err(),
        "the second has not been asked about"
    );

    bench.outcome(0).unwrap();
    bench.looked_up(0, false).unwrap();
    assert!(requests(&mut bench.shield).iter().map(|request| request.record.ticket).eq([1]));
    bench.verdict(1, 0, CALM).unwrap();
    assert!(sent::<Lookup>(&mut bench.actuator).iter().map(|lookup| lookup.first_ticket).eq([1024]));

    (1024..1026).for_each(|ticket| bench.outcome(ticket).unwrap());
    bench.looked_up(1024, false).unwrap();
    assert_eq!((bench.replies.len(), bench.shield.len()), (2, 0));

    bench.looked_up(2048, true).unwrap();
    let denials = requests(&mut bench.shield).into_iter().map(|request| request.record.claim.denied());
    assert!(denials.eq([Some(Reason::KeyReused); 2]));
}

#[test]
fn each_series_has_its_own_tickets_and_is_counted_until_it_is_logged() {
    let mut bench = Bench::new();
    (0..3).for_each(|_| bench.submit(format!("[{GOOD}]"), None));
    assert!(requests(&mut bench.shield).iter().map(|request| request.record.ticket).eq([0, 1024, 2048]));
    bench.verdict(1024, 0, CALM).unwrap();
    assert_eq!((bench.core.unlogged(), bench.in_flight()), (2, (2, 6)));
    bench.verdict(0, 1, CALM).unwrap();
    assert_eq!(bench.core.unlogged(), 2);
    bench.outcome(0).unwrap();
    assert_eq!(bench.core.unlogged(), 1);
}

#[test]
fn a_stored_result_is_withheld_only_from_a_request_that_the_law_no_longer_allows() {
    let mut bench = Bench::new();
    bench.submit(format!("[{GOOD}, 7, 7]"), Some(b"k"));
    for (ticket, result) in [(0, r#"{"a":1}"#), (1, r#"{"b":1}"#), (2, "{}")] {
        bench.with(|core, out| core.outcome(Outcome { ticket, effect_id: [0; 16] }, result.into(), out)).unwrap();
    }
    bench.looked_up(0, false).unwrap();
    let replies: serde_json::Value = serde_json::from_str(&bench.replies[0]).unwrap();
    let results = [0, 1, 2].map(|place| replies[place]["result"].to_string().into_bytes());
    assert_eq!(results, [br#"{"a":1}"#, wire::RESULT_EXPIRED, b"{}"]);
}

#[test]
fn a_revocation_stops_admission_at_once_and_is_logged_after_the_last_frame() {
    use pawl_abi::oversight::Ruling;
    let mut bench = Bench::new();
    let ruling = pawl_law::testing::sign(pawl_law::testing::terms(&LAW, [0; 32], pawl_abi::Act::Revoke, 0));
    bench.submit(format!("[{GOOD}]"), None);
    bench.with(|core, out| (core.desk.rule(ruling, out).unwrap(), core.enforce_rulings(out)));
    bench.submit(format!("[{GOOD}]"), None);
    let denials = requests(&mut bench.shield).into_iter().map(|request| request.record.claim.denied());
    assert!(denials.eq([None, Some(Reason::Revoked)]) && bench.actuator.is_empty());

    bench.verdict(0, 1, CALM).unwrap();
    bench.with(Core::enforce_rulings);
    assert!(items(&bench.actuator).map(|item| item.kind).eq([Parcel::SHAPE.kind, Ruling::SHAPE.kind]));
    assert_eq!(bench.core.desk.logged(&ruling.terms.nonce), Some(0));
}

#[test]
fn a_brake_counts_what_was_admitted_during_a_lookup() {
    let mut bench = Bench::new();
    bench.core.gauges.get_mut(&0).unwrap().brakes.rate = Some(3);
    [b"a", b"b"].iter().for_each(|key| bench.submit(format!("[{GOOD},{GOOD}]"), Some(*key)));
    [0, 1024].into_iter().for_each(|ticket| bench.looked_up(ticket, false).unwrap());
    assert!(requests(&mut bench.shield).iter().map(|request| request.record.ticket).eq([0, 1, 1024]));
    bench.verdict(1024, 0, CALM).unwrap();
    assert!(bench.core.stalled.iter().map(|((), stalled)| stalled.place).eq([1]) && bench.replies.is_empty());
}

#[test]
fn each_request_of_a_batch_reaches_the_shield_with_its_own_label_though_a_repeat_is_not_sent() {
    let (mut bench, other) = (Bench::new(), r#"{"domain":"e"}"#);
    bench.submit(format!("[{GOOD},{GOOD},{other},{other},{GOOD}]"), None);
    assert_eq!(items(&bench.shield).filter_map(|item| item.get::<NextRequest>()).count(), 2);
    let labels = requests(&mut bench.shield).into_iter().map(|request| request.record.label);
    assert!(labels.eq(["frame", "frame", "e", "e", "frame"].map(|text| wire::Label::new(text).in_turn(b"turn"))));
}

#[test]
fn a_large_batch_sets_out_in_slices_between_which_others_pass() {
    let (mut bench, slice) = (Bench::new(), UNDECIDED_MAX as u64);
    let sent = |bench: &mut Bench| {
        bench.with(|core, out| core.resume(out));
        Vec::from_iter(requests(&mut bench.shield).iter().map(|request| request.record.ticket))
    };
    bench.submit(format!("[{}]", [GOOD; UNDECIDED_MAX + 2].join(",")), None);
    bench.submit(format!("[{GOOD}]"), None);
    assert_eq!(sent(&mut bench), Vec::from_iter((0..slice).chain([TICKETS_PER_SERIES])));
    (0..slice).for_each(|ticket| bench.verdict(ticket, 0, CALM).unwrap());
    assert_eq!((sent(&mut bench), bench.replies.len()), (vec![slice, slice + 1], 0));
    (slice..slice + 2).for_each(|ticket| bench.verdict(ticket, 0, CALM).unwrap());
    assert_eq!(bench.replies[0].matches("IMPOSSIBLE").count(), UNDECIDED_MAX + 2);
}

#[test]
fn a_large_batch_sets_out_whole_under_the_unattended_brake() {
    let mut bench = Bench::new();
    bench.core.gauges.get_mut(&0).unwrap().brakes.unattended = Some(3000);
    bench.submit(format!("[{}]", [GOOD; 1000].join(",")), None);
    bench.submit(format!("[{GOOD}]"), None);
    assert!(requests(&mut bench.shield).iter().map(|request| request.record.ticket).eq(0..1000));
}
