use super::narrator::HELD_EVENTS_MAX;
use super::*;
use crate::testing::*;
use crate::{Laws, Time};
use pawl_abi::disk::{Gap, LedgerRebuilt, Mismatch, SetAside};
use pawl_abi::oversight::{Ask, Lapse, Question};
use pawl_abi::{Act, Cause};
use pawl_law::testing::{sign, terms};
use std::fs;

fn open(forge: &Forge, filter: Filter) -> Events {
    Events::new(&forge.home.frames(), filter).unwrap()
}

fn read(events: &mut Events) -> (Vec<Event>, Result<(), Error>) {
    let mut read = Vec::new();
    let ended = events.read(|event| {
        read.push(event);
        Ok(())
    });
    (read, ended)
}

/// Each event's type, with `+` for a frame that holds its outcome.
fn types<'a>(events: impl IntoIterator<Item = &'a Event>) -> String {
    let name = |event: &Event| match event.what {
        What::Frame { outcome: Some(_), .. } => "frame+",
        _ => event.what.name(),
    };
    events.into_iter().map(name).collect::<Vec<_>>().join(" ")
}

#[test]
fn outcomes_join_their_frames_or_else_come_later() {
    let mut forge = Forge::new(LAW);
    forge.frame(PAY, 1).frame(PAY, 1).frame(PAY, 1).outcome(2).roll().outcome(1);
    let mut events = open(&forge, Filter::default());
    let (first, _) = read(&mut events);
    assert_eq!(types(&first), "law start frame+ frame+ frame");
    forge.outcome(3).stop();
    let (later, _) = read(&mut events);
    assert_eq!(types(&later), "outcome stop");
    let effect_id = |event| serde_json::to_value(event).unwrap()["effect_id"].as_str().unwrap().to_owned();
    assert_eq!(effect_id(&first[4]), effect_id(&later[0]));
}

#[test]
fn a_slow_effect_holds_back_only_so_much() {
    for (others, last) in [(HELD_EVENTS_MAX - 1, "frame"), (HELD_EVENTS_MAX, "outcome")] {
        let mut forge = Forge::new(LAW);
        forge.frame(PAY, 1);
        for _ in 0..others {
            forge.act(WEB, 1);
        }
        assert_eq!(read(&mut open(forge.outcome(1), Filter::default())).0.pop().unwrap().what.name(), last);
    }
}

#[test]
fn every_type_can_be_chosen_and_only_frames_have_a_magnitude() {
    let mut forge = Forge::new(LAW);
    forge.act(PAY, 1).record(Mismatch { frame: [0; 32], engagement: 2, claim: claim(WEB, 1) });
    forge.record(SetAside { bytes: 1, digest: [0; 32] }).forfeit(claim(WEB, 1));
    let (ask, cause) = (Ask::new(&[0; 32], &[0; 32], claim(PAY, 1), 0, b""), Cause::Stopped.code());
    forge.record(Question { ask }).record(Lapse { id: ask.id, agent: 0, cause });
    forge.record(sign(terms(forge.law(), [0; 32], Act::CheckIn, 0)));
    forge.record(Gap { engagement: 0, batches: 0, hash: [0; 32] }).record(LedgerRebuilt {});
    forge.amend(|law| law.accounts[0].term += 1).stop();
    for name in What::TYPES {
        let (events, _) = read(&mut open(&forge, Filter { types: vec![name.into()], ..Filter::default() }));
        assert_eq!(events.len(), if name == "law" { 2 } else { 1 }, "{events:?}");
        let event = &events[0];
        let json = serde_json::to_value(event).unwrap();
        assert_eq!(json["type"], name);
        assert_eq!(["magnitude", "frame"].map(|key| json.get(key).is_some()), [name == "frame"; 2]);
    }
    let shown = |filter| types(&read(&mut open(&forge, filter)).0);
    assert_eq!(shown(Filter { domain_id: Some(WEB), ..Filter::default() }), "mismatch forfeit");
    assert_eq!(shown(Filter { agent: Some(1), ..Filter::default() }), "");
    assert_eq!(shown(Filter { since: Some(Time(1)), until: Some(Time(3)), ..Filter::default() }), "start frame+");
}

#[test]
fn the_last_events_are_those_of_the_whole_log() {
    let mut forge = Forge::new(LAW);
    forge.act(PAY, 1).roll().amend(|_| {}).start().roll().act(WEB, 1).roll().amend(|_| {}).roll().start().stop();
    let (all, _) = read(&mut open(&forge, Filter::default()));
    assert_eq!(types(&all), "law start frame+ law start frame+ law start stop");
    for count in 0..=all.len() + 1 {
        let (_, last) = Events::last(&forge.home.frames(), &Filter::default(), count).unwrap();
        assert_eq!(last, &all[all.len().saturating_sub(count)..]);
    }
    let found = (0..5).map(|serial| Laws::new(&forge.home).logged(serial).unwrap().map(|law| law.serial));
    assert!(found.eq([None, Some(1), Some(2), Some(3), None]));
}

#[test]
fn damage_ends_the_events_and_is_named() {
    let mut forge = Forge::new(LAW);
    forge.frame(PAY, 1).roll().stop();
    let mut bytes = fs::read(forge.segment(2)).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(forge.segment(2), &bytes).unwrap();
    let mut events = open(&forge, Filter::default());
    assert!(read(&mut events).1.is_ok() && events.require_whole().is_err());

    bytes[200] ^= 1;
    fs::write(forge.segment(2), &bytes).unwrap();
    let (before, ended) = read(&mut open(&forge, Filter::default()));
    assert_eq!((types(&before).as_str(), ended.unwrap_err().place.unwrap().record), ("law start frame", 8));
}
