//! What an auditor meets: copies of the logs that are whole, partial or changed, and questions that have no answer.

use crate::harness::*;
use serde_json::{Value, json};
use std::fs;

#[track_caller]
fn assert_holds(said: &str, words: &str) {
    assert!(said.contains(words), "{words:?} is not in: {said}");
}

/// A stopped deployment with two segments, each with a frame and a refusal in the turn `t1`, and a copy of its logs.
fn handed_over() -> (Deployment, Deployment) {
    let (deployment, copy) = (Deployment::new(LAW), Deployment::empty("copy"));
    for is_renewed in [false, true] {
        is_renewed.then(|| deployment.succeeds(&["renew", "me"]));
        let up = deployment.up();
        assert_eq!(deployment.client().with("Pawl-Turn: t1\r\n").verdicts(&[pay(3), pay(8)]), [true, false]);
        up.stop();
    }
    deployment.succeeds(&["verify", "--save-checkpoint", copy.path("ws/kept.json").to_str().unwrap()]);
    copy_folder(&deployment.home.frames(), &copy.home.frames());
    copy_folder(&deployment.home.refusals(), &copy.home.refusals());
    (deployment, copy)
}

#[test]
fn a_log_without_its_start_passes_only_as_archived_and_log_says_what_it_lacks() {
    let (deployment, copy) = handed_over();
    assert!(!copy.succeeds(&["log"]).contains("archived"));
    for (home, verify) in [(&deployment, &["verify"][..]), (&copy, &["verify", "--checkpoint", "kept.json"])] {
        home.succeeds(verify);
        fs::remove_file(home.home.frames().join("0000000001.log")).unwrap();
        let first: Value = serde_json::from_slice(&home.run(&["log", "--type", "law", "--json"]).stdout).unwrap();
        // A segment's second record is its law.
        let absent = first["record"].as_u64().unwrap() - 2;
        let said = home.exits(3, verify);
        assert_holds(&said, &format!("Records 1 to {absent} are absent"));
        assert_holds(&said, "add `--archived`");
        home.succeeds(&[verify, &["--archived"]].concat());
        for log in [&["log", "--agent", "me"][..], &["log", "-n", "99"], &["log", "--until", "2020-01-01"]] {
            assert_holds(&home.succeeds(log), &format!("records 1 to {absent} are archived or missing"));
        }
        for log in [["log", "-n", "1"], ["log", "--since", "2100-01-01"]] {
            assert!(!home.succeeds(&log).contains("archived"));
        }
    }
    assert_holds(&copy.exits(3, &["verify", "--archived"]), "verify --archived --checkpoint FILE");
}

#[test]
fn trace_and_export_fail_on_a_log_that_was_changed_or_cut() {
    let (_deployment, copy) = handed_over();
    let commands = [&["trace", "t1"][..], &["trace", "t1", "--json"], &["index", "export", "--format", "csv"]];
    commands.iter().for_each(|command| drop(copy.succeeds(command)));
    fs::remove_file(copy.home.frames().join("0000000002.log")).unwrap();
    commands.iter().for_each(|command| assert_holds(&copy.exits(1, command), "cannot be relied on"));
    copy.succeeds(&["index", "rebuild"]);
    commands.iter().for_each(|command| drop(copy.succeeds(command)));

    let segment = copy.home.frames().join("0000000001.log");
    let mut bytes = fs::read(&segment).unwrap();
    let turn = memchr::memmem::find(&bytes, b"framet1").unwrap();
    bytes[turn] ^= 1;
    fs::write(&segment, bytes).unwrap();
    commands.iter().for_each(|command| assert_holds(&copy.exits(1, command), "any rows from record"));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(copy.command(&["index", "export"]).stdout(writer).output().unwrap().status.code(), Some(1));
}

#[test]
fn a_question_that_can_have_no_answer_is_refused() {
    let (_deployment, copy) = handed_over();
    for command in [&["log"][..], &["explain"], &["trace", "t1"], &["index", "export"]] {
        let with = |more: &[&'static str]| [command, more].concat();
        let one_day = with(&["--since", "2027-01-31", "--until", "2027-01-31"]);
        assert_holds(&copy.exits(2, &one_day), "for that day write --until 2027-02-01\n");
        assert_holds(&copy.exits(2, &with(&["--since", "1h", "--until", "1d"])), "the greater age");
        assert_holds(&copy.exits(1, &with(&["--agent", "Me"])), "no law has had an agent \"Me\"");
        assert_holds(&copy.succeeds(&with(&["--agent", "me", "--since", "1d"])), "pay");
    }
    assert_holds(&copy.exits(1, &["index", "export", "--host", "web"]), "no host \"web\"");
}

#[test]
fn explain_shows_all_the_refusals_of_a_period() {
    let deployment = Deployment::new(LAW);
    let up = deployment.up();
    deployment.client().verdicts(&vec![pay(11); 21]);
    up.stop();
    let shown = |more: &[&str]| deployment.succeeds(&[&["explain"], more].concat()).matches("[capacity]").count();
    let counts = [&[][..], &["--since", "1d"], &["--since", "1d", "-n", "2"], &["--until", "1d"], &["--since", "0s"]];
    assert_eq!(counts.map(shown), [20, 21, 2, 0, 0]);
}

#[test]
fn a_copy_is_called_one_and_so_is_what_it_lacks() {
    let (_deployment, copy) = handed_over();
    let status = copy.succeeds(&["status"]);
    assert!(status.starts_with("Law 2.\n") && status.matches("Note:").count() == 1, "{status}");
    assert_holds(&status, "a copy of the logs");
    let assert_noticed = || {
        assert_holds(&copy.exits(1, &["explain"]), "there is no refusal log in");
        assert_holds(&copy.succeeds(&["trace", "t1"]), "there is no refusal log in");
    };
    fs::remove_file(copy.home.refusal_log()).unwrap();
    assert_noticed();
    fs::remove_dir(copy.home.refusals()).unwrap();
    assert_noticed();
}

#[test]
fn a_wrong_place_is_not_taken_for_a_lost_or_bad_log() {
    let (_deployment, copy) = handed_over();
    let (nowhere, unsealed) = (Deployment::empty("home"), Deployment::empty("home"));
    unsealed.write_law(LAW);
    let segment = "../copy/frames/0000000001.log";
    for command in [&["status"][..], &["log"], &["explain"], &["verify"], &["trace", "t1"]] {
        assert_holds(&nowhere.exits(1, command), "run `pawl init`");
        assert_holds(&unsealed.exits(1, command), "run `pawl seal`");
        assert_holds(&copy.exits(1, &[&["--home", "../copy/frames"], command].concat()), "the folder above it");
        assert_holds(&copy.exits(1, &[&["--home", segment], command].concat()), "unpack an archive");
    }
    assert!(!copy.exits(2, &["verify", segment]).contains("failed"));
}

#[test]
fn a_running_pipelines_copy_says_why_it_has_no_stop_and_no_last_signature() {
    let (deployment, copy) = (Deployment::new(LAW), Deployment::empty("copy"));
    let up = deployment.up();
    assert!(deployment.client().with("Pawl-Turn: t1\r\n").may(&pay(1)));
    up.stop();
    let path = deployment.home.frames().join("0000000001.log");
    let mut reader = pawl_stage::journal::SegmentReader::open(&path, &pawl_stage::journal::FRAME_LOG).unwrap();
    while reader
        .next_batch()
        .unwrap()
        .unwrap()
        .items()
        .all(|item| item.with_tail::<pawl_abi::disk::LoggedFrame>().is_none())
    {}
    copy.write("copy/frames/0000000001.log", &fs::read(&path).unwrap()[..reader.offset() as usize]);
    assert_holds(&copy.exits(3, &["verify"]), "in any copy of a running pipeline");
    let traced = copy.succeeds(&["trace", "t1"]);
    assert!(traced.contains(", not signed yet]") && !traced.contains("UNVERIFIED"), "{traced}");
}

#[test]
fn an_agents_log_shows_each_renewal_before_the_actions_that_it_allows() {
    let deployment = Deployment::new(&format!("{LAW}[agent.other]\ncapacity = 1\n"));
    deployment.up().stop();
    deployment.succeeds(&["renew", "me"]);
    let up = deployment.up();
    assert!(deployment.client().may(&pay(1)));
    up.stop();
    let said = deployment.succeeds(&["log", "--agent", "me"]);
    let [term, frame] = Vec::from_iter(said.lines())[..] else { panic!("{said}") };
    assert!(term.ends_with("me  term 2 opens with 10 units, under law 2") && frame.contains("frame"), "{said}");
    assert_eq!(deployment.succeeds(&["log", "--agent", "other"]), "");
}

#[test]
fn status_gives_a_fleet_a_line_each_and_names_workspaces() {
    let fleet = |count| {
        let others = String::from_iter((1..count).map(|number| format!("[agent.a{number}]\ncapacity = 1\n")));
        format!("{LAW}{others}")
    };
    let deployment = Deployment::new(&fleet(10));
    assert_holds(&deployment.succeeds(&["status"]), &format!("works in {}\n  ", deployment.path("ws").display()));
    deployment.seal(&fleet(11));
    let _up = deployment.up();
    assert!(deployment.client().may(&pay(9)));
    deployment.succeeds(&["pause", "a1"]);
    let said = deployment.succeeds(&["status"]);
    assert_eq!(said.lines().count(), 11 + 4, "{said}");
    assert_holds(&said, "11 agents: 1 low, 0 spent, 1 paused, 0 revoked.");
    let named = deployment.succeeds(&["status", "me", "a2"]);
    assert!(named.contains("9 spent") && named.contains("a2, term 1") && !named.contains("a1, term"), "{named}");
}

#[test]
fn status_counts_the_requests_that_wait_for_an_answer() {
    let law = LAW.replace("kind = \"frame\"", "kind = \"frame\"\napproval = true") + "[agent.other]\ncapacity = 1\n";
    let deployment = Deployment::new(&law);
    let (_up, mut client) = (deployment.up(), deployment.asking(&pay(1)));
    eventually("status shows it", || deployment.succeeds(&["status"]).contains("1 request waits"));
    assert!(!deployment.succeeds(&["status", "other"]).contains("waits"));
    let question: Value = serde_json::from_str(&deployment.succeeds(&["approve", "--json"])).unwrap();
    deployment.succeeds(&["approve", question["question"].as_str().unwrap(), "--yes"]);
    assert!(is_authorized(&client.receive().unwrap()));
    assert!(!deployment.succeeds(&["status"]).contains("waits"));
}

#[test]
fn explain_quotes_the_slots_own_line_and_the_entry_that_lifts_a_default() {
    let command = "[domain.say]\nkind = 'command'\nargv = ['/bin/echo', '{{a}}', '{{b}}']\nargs.a = {}\nargs.b = {}\n";
    let law = |list: &str| format!("{}{list}\n{command}", LAW.replace("\"files\"]", "\"files\", \"say\"]"));
    let deployment = Deployment::new(&law(""));
    assert_holds(&deployment.succeeds(&["explain", "say", "a=x", "b=--all"]), ": args.b = {}");
    for (key, request) in [("hide", &["read", "path=.env"][..]), ("protect", &["write", "path=.mcp.json", "content="])]
    {
        let said = deployment.succeeds(&[&["explain", "files"], request].concat());
        let (entry, _) =
            said.split_once("by default; ").unwrap().1.split_once(&format!(" in the domain's `{key}`")).unwrap();
        deployment.write_law(&law(&format!("{key} = [{entry}]")));
        let lifted = deployment.succeeds(&[&["explain", "--draft", "files"], request].concat());
        assert!(lifted.starts_with("AUTHORIZED"), "{said}{lifted}");
    }
}

#[test]
fn ingest_says_what_it_made_of_an_empty_file_an_array_a_fraction_and_no_time() {
    let desk = Deployment::empty("desk");
    let ingest = |status, rows: String| {
        desk.write("ws/rows.jsonl", rows);
        desk.exits(status, &["index", "ingest", "rows.jsonl"])
    };
    let row = |id: Value, key: &str| {
        json!({
            "ledger_id": id, "turn_id": "t", "action_id": "a", "capability_id": "c", "authorization_decision_id": "d",
            "surface": "s", key: "2027-01-03T09:30:00Z",
        })
    };
    ingest(0, String::new());
    assert_holds(&desk.succeeds(&["index", "export"]), "the index has no rows");
    let array = json!([row(json!(1), "time"), row(json!(2), "time")]);
    for text in [format!("{array:#}"), format!("\u{feff}\r\n{array}")] {
        let said = ingest(1, text);
        assert!(said.lines().count() == 1 && said.contains("jq -c '.[]'"), "{said}");
    }
    assert_holds(&ingest(1, row(json!(7.0), "time").to_string()), "a whole number, not 7.0");
    assert!(!ingest(0, row(json!(1), "time").to_string()).contains("Dated now"));
    assert_holds(&ingest(0, row(json!(2), "timestamp").to_string()), "Dated now, for want of a `time`: 1.");
}
