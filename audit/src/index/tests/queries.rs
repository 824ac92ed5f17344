//! Tracing and searching.

use super::super::story::tell;
use super::super::trace::{ASKED, KEYS, OWN_KEYS, exactly, least, next_reason, verdicts};
use super::super::writer::Writer;
use super::*;
use crate::Time;
use pawl_abi::disk::LoggedFrame;

#[test]
fn no_query_of_a_trace_reads_or_sorts_the_whole_table() {
    let forge = Forge::new(LAW);
    let connection = caught_up(&forge).read().unwrap();
    let selects = KEYS.map(exactly).into_iter().chain([ASKED.into()]);
    let selects = selects.map(|condition| format!("{} WHERE {condition}", Row::SELECT));
    let starts = KEYS.into_iter().chain(OWN_KEYS).map(|key| least(key, ">"));
    for sql in selects.chain(starts).chain([next_reason(), verdicts("ASC"), verdicts("DESC")]) {
        let mut explain = connection.prepare(&format!("EXPLAIN QUERY PLAN {sql}")).unwrap();
        let plan: Vec<String> = explain.raw_query().mapped(|row| row.get(3)).map(Result::unwrap).collect();
        assert!(plan.iter().all(|step| step.starts_with("SEARCH")) && plan[0].contains("INDEX by_"), "{sql}: {plan:?}");
    }
}

#[test]
fn search_finds_any_piece_of_a_summary_and_forgets_it_with_its_log() {
    let mut forge = Forge::new(LAW);
    let (earlier, summary, mut record) =
        (std::fs::read(forge.segment(1)).unwrap(), r#"write "src/Main.rs" OR"#, Vec::new());
    let frame = LoggedFrame { summary_bytes: summary.len() as u32, ..forge.next_frame(PAY, 1) };
    put(&mut record, &frame, &[summary.as_bytes()]);
    let mut index = caught_up(forge.batch(&record));
    let found = |index: &Index, text| {
        let sql = "SELECT count(*) FROM search WHERE search MATCH ?";
        index.read().unwrap().query_row(sql, [search_pattern(text)], |row| row.get::<_, u64>(0)).unwrap()
    };
    assert_eq!(["c/main", "s\" OR", "mainly", "*(^"].map(|text| found(&index, text)), [1, 1, 0, 0]);
    std::fs::write(forge.segment(1), earlier).unwrap();
    update(&mut index);
    assert_eq!(found(&index, "c/main"), 0);
}

#[test]
fn a_question_waits_until_it_expires_or_the_pipeline_restarts() {
    let mut forge = overseen();
    ask(ask(&mut forge, 1, 5), 2, u64::MAX);
    let states = |forge: &Forge| {
        let found = trace(&caught_up(forge).read().unwrap(), "t", &Scope::default(), 9, true).unwrap();
        Vec::from_iter(found.stories[0].requests.iter().map(|request| request.state))
    };
    assert_eq!(states(&forge), [State::Unanswered, State::Waiting]);
    assert_eq!(states(forge.start()), [State::Unanswered; 2]);
}

#[test]
fn each_of_several_like_questions_gets_its_own_refusal() {
    use Kind::*;
    let script = [
        (Refusal, None, "capacity"),
        (Question, Some("1"), ""),
        (Question, Some("2"), ""),
        (Question, Some("3"), ""),
        (Question, Some("4"), ""),
        (Lapse, Some("4"), "withdrawn"),
        (Ruling, Some("2"), "deny"),
        (Ruling, Some("3"), "approve"),
        (Refusal, None, "denied"),
        (Lapse, Some("1"), "timed_out"),
        (Refusal, None, "unapproved"),
        (Refusal, None, "capacity"),
        (Refusal, None, "unapproved"),
    ];
    let rows = script.into_iter().zip(0..).map(|((kind, question, outcome), id)| {
        let (question, outcome) = (question.map(Into::into), Some(outcome.into()));
        let entry = Entry { kind, question, outcome, time_us: Time(id), ..Entry::default() };
        Row { id: id as i64, log: Some(1), entry, verified: false, host: None, deployment: None }
    });
    let stories = tell(rows.collect(), &(0..13).collect(), &Default::default());
    let ids = stories[0].requests.iter().map(|request| Vec::from_iter(request.rows.iter().map(|row| row.id)));
    assert_eq!(Vec::from_iter(ids), [&[0][..], &[1, 9, 10], &[2, 6, 8], &[3, 7, 11], &[4, 5], &[12]]);
}

/// Puts rows of the turn `t` straight into the index, under the log of `host`.
fn plant(connection: &Connection, host: &str, entries: impl IntoIterator<Item = Entry>) {
    connection.execute("INSERT OR IGNORE INTO logs (host) VALUES (?)", [host]).unwrap();
    let log = connection.query_row("SELECT id FROM logs WHERE host = ?", [host], |row| row.get(0)).unwrap();
    let last = connection.query_row("SELECT coalesce(max(id), 0) FROM tool_call_ledger", [], |row| row.get(0));
    let mut writer = Writer::new(connection, Some(log), 0, last.unwrap());
    for entry in entries {
        let time = entry.time_us;
        writer.insert(Entry { turn_id: entry.turn_id.or(Some("t".into())), ..entry }, time).unwrap();
    }
    writer.finish().unwrap();
}

fn in_memory() -> Connection {
    let connection = Connection::open_in_memory().unwrap();
    connection.execute_batch(concat!(include_str!("../schema.sql"), include_str!("../lookups.sql"))).unwrap();
    connection
}

fn frame(action: &str, turn: &str) -> Entry {
    Entry { kind: Kind::Frame, action_id: Some(action.into()), turn_id: Some(turn.into()), ..Entry::default() }
}

fn actions(stories: &[Story]) -> Vec<&str> {
    let rows = stories.iter().flat_map(|story| &story.requests).flat_map(|request| &request.rows);
    rows.filter_map(|row| row.entry.action_id.as_deref()).collect()
}

#[test]
fn like_questions_each_find_a_refusal_and_the_rest_of_a_flood_is_not_read() {
    let connection = in_memory();
    let entry = |kind, question: Option<u64>, outcome: Option<&str>, time| {
        let (question, outcome) = (question.map(|number| format!("q{number}")), outcome.map(Into::into));
        Entry { kind, question, outcome, digest: Some(Hash([1; 32])), time_us: Time(time), ..Entry::default() }
    };
    plant(&connection, LOCAL, (0..20).map(|number| entry(Kind::Question, Some(number), None, 1)));
    plant(&connection, LOCAL, (0..20).map(|number| entry(Kind::Lapse, Some(number), Some("timed_out"), 2)));
    plant(&connection, LOCAL, (3..500).map(|time| entry(Kind::Refusal, None, Some("unapproved"), time)));
    // To read any of these is an error.
    connection.execute("UPDATE tool_call_ledger SET checksum = checksum + 1 WHERE time_us > 100", []).unwrap();
    for number in 0..20 {
        let found = trace(&connection, &format!("q{number}"), &Scope::default(), 1, false).unwrap();
        assert_eq!(found.stories[0].requests[0].state, State::Refused, "{number}");
    }
}

#[test]
fn no_turn_hides_an_effect_by_taking_the_start_of_its_id() {
    let connection = in_memory();
    plant(&connection, LOCAL, [frame("f033dd11-1", "t"), frame("a", "f033dd11"), frame("b", "F033DD11")]);
    let traced = |id| trace(&connection, id, &Scope::default(), 9, false).unwrap();
    assert_eq!(actions(&traced("f033dd11").stories), ["f033dd11-1", "a"]);
    assert_eq!(actions(&traced("F033DD11").stories), ["f033dd11-1", "b"]);
    plant(&connection, LOCAL, (0..12).map(|number| frame("c", &format!("f033d!{number}"))));
    assert_eq!(traced("f033d").candidates[0], "f033dd11-1");
}

#[test]
fn another_hosts_rows_do_not_count_against_the_dashboards_limit() {
    let connection = in_memory();
    plant(&connection, LOCAL, [frame("here", "t")]);
    plant(&connection, "web", vec![frame("there", "t"); 3]);
    let (stories, complete) = trace_here(&connection, "t", &Scope::default(), 2, false).unwrap();
    assert_eq!((actions(&stories), complete), (vec!["here"], true));
}

#[test]
fn a_trace_says_when_it_leaves_out_what_other_tools_say() {
    let mut forge = Forge::new(LAW);
    let mut index = caught_up(forge.act(PAY, 1));
    let Entry { ledger_id, action_id, .. } = rows(&index).remove(0).entry;
    ingest(&mut index, 0..17, &action_id.unwrap());
    for (count, shown, complete) in [(1, 17, false), (17, 18, true)] {
        let found = index.trace(&ledger_id, &Scope::default(), count, &mut |_| {}).unwrap();
        assert_eq!((actions(&found.stories).len(), found.complete), (shown, complete));
    }
}

#[test]
fn the_query_of_a_trace_runs_without_the_lock() {
    let forge = Forge::new(LAW);
    let mut index = caught_up(&forge);
    let lock = std::fs::File::open(index.path().with_file_name("lock")).unwrap();
    assert!(index.query_unlocked(&mut |_| {}, |_| Ok(lock.try_lock().is_ok())).unwrap());
}

#[test]
fn no_question_waits_after_a_crash() {
    let mut forge = overseen();
    let mut index = caught_up(ask(&mut forge, 1, u64::MAX));
    let mut state = || index.trace("t", &Scope::default(), 9, &mut |_| {}).unwrap().stories[0].requests[0].state;
    assert_eq!(state(), State::Waiting);
    forge.crash();
    assert_eq!(state(), State::Unanswered);
}
