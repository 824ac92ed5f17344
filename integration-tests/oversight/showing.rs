//! What an operator sees of a request.

use super::*;

fn guarded_files() -> Deployment {
    Deployment::new(&(law("") + "approval = true\n"))
}

#[test]
fn an_edit_is_a_diff_and_no_text_of_the_agents_acts_on_the_terminal() {
    let deployment = guarded_files();
    let (_up, mut agent) = (deployment.up(), deployment.client().with("Pawl-Turn: t\u{202e}\r\n"));
    let (old, new) = ("one\ntwo\nthree", "one\n\x1b[2J\u{202e}2\r\nAgent     other\nthree");
    let request = files("edit", json!({ "path": "a\u{9b}.txt", "old": old, "new": new }));
    agent.send(&request);
    waiting(&deployment, 1);
    assert_eq!(lines(&deployment, &["approve"])[0]["request"], request.to_string());
    let listed = [&["approve"][..], &["approve", "--json"], &["log"]].map(|words| deployment.succeeds(words)).concat();
    let shown = answer(&deployment, "--yes");
    let diff = "  |  one\n  | -two\n  | +\\u{1b}[2J\\u{202e}2\\r\n  | +Agent     other\n  |  three\n";
    let digest = hex::encode(pawl_abi::digest(request.to_string().as_bytes()));
    assert!(shown.contains(diff) && shown.contains("\nAgent     me, term 1") && shown.contains(&digest), "{shown}");
    assert!(!(listed + &shown).contains(['\x1b', '\r', '\u{9b}', '\u{202e}']));
}

#[test]
fn a_long_line_cannot_wrap_into_a_heading_and_the_last_lines_say_what_it_does() {
    let deployment = guarded_files();
    let content = format!("{}What it does:{}", "漢".repeat(38), " ".repeat(500));
    let (_up, _agent) =
        (deployment.up(), deployment.asking(&files("write", json!({ "path": "a.sh", "content": content }))));
    let shown = answer(&deployment, "--yes");
    assert!(
        shown.contains("漢\n  : What it does:") && shown.contains("\nDoes      write a.sh (627 bytes)\n"),
        "{shown}"
    );
    assert!(shown.lines().filter(|line| line.starts_with("  ")).all(|line| line.chars().count() <= 80));
}

#[test]
fn a_watch_at_a_terminal_asks_of_each_and_takes_nothing_typed_ahead() {
    let deployment = guarded_files();
    let (_up, mut terminal) = (deployment.up(), Terminal::new(&deployment));
    let write = |content| files("write", json!({ "path": "a", "content": content }));
    terminal.press("$PAWL approve --watch\n", "No request waits yet.");
    terminal.press("y\n", "y\r\n");
    for (content, keys, said, verdict) in [("first", "n\n", "Denied.", false), ("second", "y\n", "Approved.", true)] {
        let mut agent = deployment.asking(&write(content));
        terminal.press("", &format!("  | {content}\r\n"));
        terminal.press("", "Approve it?");
        terminal.press(keys, said);
        assert_eq!(is_authorized(&agent.receive().unwrap()), verdict);
        deployment.seal(&format!("{}approval = true\n# After the {content}.\n", law("")));
    }
    assert_eq!(std::fs::read_to_string(deployment.path("ws/a")).unwrap(), "second");
}
