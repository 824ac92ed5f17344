//! Tracing and searching.

use super::super::story::tell;
use super::super::trace::{ASKED, KEYS, SAME_REQUEST, exactly, least};
use super::*;
use crate::Time;
use pawl_abi::disk::LoggedFrame;

#[test]
fn no_query_of_a_trace_reads_or_sorts_the_whole_table() {
    let forge = Forge::new(LAW);
    let connection = caught_up(&forge).read().unwrap();
    let selects = KEYS.map(exactly).into_iter().chain([SAME_REQUEST.into()]);
    let selects = selects.map(|condition| format!("{} WHERE {condition}", Row::SELECT));
    for sql in selects.chain(KEYS.map(|key| least(key, ">"))).chain([ASKED.into()]) {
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
        let found = trace(&caught_up(forge).read().unwrap(), "t", &Scope::default(), 9).unwrap();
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
