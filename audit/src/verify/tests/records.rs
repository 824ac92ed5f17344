//! Logs whose chain and signatures are good, and whose records are not.

use super::*;
use pawl_abi::bounds::IN_FLIGHT_MAX;
use pawl_abi::disk::{Checkpoint, Clean, LoggedAccount, LoggedFrame, Mismatch, Retry, SetAside};
use pawl_abi::item::encode;
use pawl_abi::oversight::{Approval, Ruling, Terms};
use pawl_abi::wire::{Begin, Claim};
use pawl_abi::{Act, Reason};
use pawl_law::testing::{sign, terms};
use zerocopy::FromZeros;

/// The last record is the first bad one, however well the log goes on.
#[track_caller]
fn last_is_bad(forge: &mut Forge, words: &str) {
    let record = forge.records();
    assert_eq!(fails(forge.stop(), words).place.unwrap().record, record);
}

#[test]
fn an_eventful_lawful_log_passes_and_is_summed_up() {
    let mut forge = Forge::new(LAW);
    forge.act(WEB, 1).frame(SECRETS, 1).frame(PAY, 5).roll().outcome(3);
    forge.record(Mismatch { frame: [0; 32], engagement: 4, claim: claim(PAY, 1) });
    forge.record(SetAside { bytes: 1, digest: [0; 32] }).forfeit(claim(FILES, 2));
    forge.amend(|law| (law.accounts[0].term, law.accounts[0].reopened) = (2, 2)).start().sign().act(WEB, 10).crash();
    let report = passes(&forge);
    let counts = Findings {
        absent_records: 0,
        rulings: 0,
        first_segment: 1,
        segments: 3,
        laws: 2,
        signatures: 3,
        frames: 4,
        units: 17,
        forfeits: 1,
        forfeited_units: 2,
        set_asides: 1,
        mismatches: 1,
        ledgers_rebuilt: 0,
        gap: None,
    };
    assert_eq!(report.findings, counts);
    assert_eq!((report.frames_without_outcome, report.unsigned_records), (1, 2));
    assert!(!report.clean && !report.running && !report.end_vouched);
}

#[test]
fn no_frame_or_forfeit_may_pass_a_limit() {
    let cases: [(&[(u64, u64)], _, _); 9] = [
        (&[(WEB, 9), (WEB, 1)], (WEB, 1), "0 of its capacity"),
        (&[(WEB, 1); 4], (WEB, 1), "no actions left"),
        (&[(PAY, 5), (PAY, 1)], (PAY, 1), "0 of the domain's capacity"),
        (&[(WEB, 1), (SECRETS, 1)], (WEB, 1), "use of secrets had closed"),
        (&[], (UNGRANTED, 1), "not granted"),
        (&[], (99, 1), "not granted"),
        (&[], (PAY, 6), "from 1 to 5"),
        (&[], (PAY, 0), "from 1 to 5"),
        (&[(FILES, 2)], (FILES, 1), "from 2 to 2"),
    ];
    for (lawful, (domain_id, magnitude), words) in cases {
        let [mut framed, mut forfeited] = [(); 2].map(|()| Forge::new(LAW));
        for &(domain_id, magnitude) in lawful {
            framed.act(domain_id, magnitude);
            forfeited.forfeit(claim(domain_id, magnitude));
        }
        last_is_bad(framed.roll().frame(domain_id, magnitude), words);
        last_is_bad(forfeited.forfeit(claim(domain_id, magnitude)), words);
    }
}

#[test]
fn a_closing_outlives_a_term_and_its_own_line() {
    let mut forge = Forge::new(LAW);
    forge.act(SECRETS, 1).amend(|law| (law.accounts[0].term, law.closings[0].until) = (2, Some(1)));
    last_is_bad(forge.start().frame(WEB, 1), "had closed");
}

#[test]
fn a_frame_has_the_right_agent_term_and_number() {
    let frame = Forge::new(LAW).next_frame(PAY, 1);
    last_is_bad(Forge::new(LAW).record(LoggedFrame { agent: 1, ..frame }), "no agent numbered 1");
    last_is_bad(Forge::new(LAW).record(LoggedFrame { term: 2, ..frame }), "not of term 1");
    last_is_bad(Forge::new(LAW).record(LoggedFrame { engagement: 2, ..frame }), "engagement 2 follows engagement 0");
    last_is_bad(Forge::new(LAW).record(frame).record(frame), "engagement 1 follows engagement 1");
}

#[test]
fn an_outcome_ends_one_frame_of_its_own_start() {
    last_is_bad(Forge::new(LAW).outcome(1), "awaits none");
    last_is_bad(Forge::new(LAW).act(PAY, 1).outcome(1), "awaits none");
    last_is_bad(Forge::new(LAW).frame(PAY, 1).start().outcome(1), "awaits none");
    let mut forge = Forge::new(&LAW.replace("capacity = 10\nactions = 4", "capacity = 99999"));
    for _ in 0..=IN_FLIGHT_MAX {
        forge.frame(WEB, 1);
    }
    last_is_bad(&mut forge, "than can be in flight");
}

#[test]
fn each_record_stands_where_it_may() {
    let account = LoggedAccount { agent: 0, term: 1, reopened: 1, units: 0, actions: 0, forfeited_units: 0 };
    let mismatch = Mismatch { frame: [0; 32], engagement: 1, claim: claim(PAY, 1) };
    last_is_bad(Forge::new(LAW).act(PAY, 1).record(account), "part of a snapshot");
    last_is_bad(Forge::new(LAW).record(Begin {}), "no record of the frame log");
    last_is_bad(Forge::new(LAW).record(Clean {}).frame(PAY, 1), "no start was logged");
    last_is_bad(Forge::new(LAW).record(mismatch).frame(PAY, 1), "no start was logged");
    last_is_bad(Forge::new(LAW).forfeit(claim(PAY, 1)).frame(PAY, 1), "no start was logged");
    last_is_bad(Forge::new(LAW).amend(|_| {}).frame(PAY, 1), "no start was logged");
    last_is_bad(Forge::new(LAW).record(Clean {}).forfeit(claim(PAY, 1)), "follows an orderly stop");
    last_is_bad(Forge::new(LAW).forfeit(Claim { denial: Reason::Hidden.code(), ..claim(PAY, 1) }), "denied");
}

#[test]
fn a_checkpoint_signs_this_chain_and_stands_alone() {
    let elsewhere: Checkpoint = Forge::new(LAW).act(PAY, 2).next_checkpoint();
    last_is_bad(Forge::new(LAW).act(PAY, 1).record(elsewhere), "signature is not the deployment's");

    let mut forge = Forge::new(LAW);
    let shared = [encode(&forge.next_frame(PAY, 1)), encode(&forge.next_checkpoint())].concat();
    last_is_bad(forge.batch(&shared), "shares its batch");

    let mut forge = Forge::new(LAW);
    let opening = forge.history.opening(forge.law());
    fails(forge.open_segment(&opening).stop(), "does not end with a signature");
}

#[test]
fn a_law_gives_nothing_back() {
    // A RetryCount follows the law.
    let law_is_bad = |forge: &mut Forge, words| {
        let record = forge.records() - 1;
        assert_eq!(fails(forge.stop(), words).place.unwrap().record, record);
    };
    law_is_bad(Forge::new(LAW).amend(|law| law.accounts[0].capacity += 1), "raises the capacity");
    law_is_bad(Forge::new(LAW).amend(|law| law.closings.clear()), "forgets that");
    law_is_bad(Forge::new(LAW).amend(|law| law.deployment = [1; 32]), "another deployment than its segment");
}

#[test]
fn a_snapshot_forgets_nothing() {
    let opening_after = |magnitude| {
        let mut forge = Forge::new(LAW);
        forge.act(PAY, magnitude).history.opening(Forge::new(LAW).law())
    };
    let mut forge = Forge::new(LAW);
    let account = forge.act(PAY, 5).sign().records() + 4;
    assert_eq!(fails(forge.open_segment(&opening_after(1)).stop(), "snapshot is not").place.unwrap().record, account);

    let without_use = opening_after(5).len() - 32;
    fails(Forge::new(LAW).act(PAY, 5).sign().open_segment(&opening_after(5)[..without_use]).stop(), "snapshot is not");
}

#[test]
fn a_snapshot_that_is_taken_on_trust_must_still_be_of_its_law() {
    for (agent, reopened) in [(0, 2), (1, 1), (1 << 32, 1)] {
        let mut forge = Forge::new(LAW);
        let account = LoggedAccount { agent, term: 1, reopened, units: 1, actions: 1, forfeited_units: 0 };
        let opening = [forge.history.opening(forge.law()), encode(&account)].concat();
        std::fs::remove_file(forge.sign().open_segment(&opening).stop().segment(1)).unwrap();
        fails(&forge, "not the law's, or not in its term");
    }
}

#[test]
fn a_retry_stands_only_within_a_run() {
    let mut forge = Forge::new(LAW);
    last_is_bad(forge.record(Clean {}).record(Retry::new_zeroed()), "only a running pipeline");
}

#[test]
fn a_frame_needs_its_own_good_approval_and_no_revocation() {
    let forge = || Forge::new(&LAW.replace("max_magnitude = 5", "approval_above = 1"));
    let good = Terms { expires_us: 99, ..terms(forge().law(), [0; 32], Act::Approve, 0) };
    let approve = |forge: &mut Forge, ruling: Ruling| {
        let frame = forge.next_frame(PAY, 2);
        forge.batch(&[encode(&Approval { engagement: frame.engagement, ruling }), encode(&frame)].concat());
    };
    let mut twice = forge();
    approve(twice.frame(PAY, 1).record(sign(good)), sign(good));
    assert_eq!(passes(&twice).findings.rulings, 1);
    approve(&mut twice, sign(good));
    last_is_bad(&mut twice, "used already");
    for (ruling, words) in [
        (Ruling { terms: Terms { expires_us: 98, ..good }, ..sign(good) }, "not signed"),
        (sign(Terms { request: [1; 32], ..good }), "no such request"),
        (sign(Terms { start: [1; 32], ..good }), "another law, start"),
        (sign(Terms { expires_us: 0, ..good }), "out of date"),
    ] {
        let mut forge = forge();
        approve(&mut forge, ruling);
        last_is_bad(&mut forge, words);
    }
    last_is_bad(forge().frame(PAY, 2), "with no approval");
    last_is_bad(forge().record(Approval { engagement: 1, ruling: sign(good) }), "not followed by its frame");
    let revocation = Terms { act: Act::Revoke.code(), ..good };
    last_is_bad(forge().record(Ruling { terms: revocation, ..sign(good) }), "not signed");
    last_is_bad(forge().record(sign(revocation)).roll().frame(PAY, 1), "after its account was revoked");
}
