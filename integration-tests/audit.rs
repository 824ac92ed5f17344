//! `pawl status`, `explain`, `log` and `verify`, on what the real processes write.

use crate::harness::{Deployment, LAW, Running, ample_law, copy_folder, eventually, files, pay, text};
use base64::prelude::*;
use nix::sys::signal::Signal;
use pawl_stage::Stage;
use pawl_stage::journal::{FRAME_LOG, SegmentReader, is_being_written, segments};
use serde_json::{Value, json};
use std::fs;
use std::process::Stdio;

const WALLED: &str = r#"[agent.me]
uid = {uid}
capacity = 10
actions = 8
domains = ["pay", "customers", "web"]

[domain.pay]
kind = "frame"
id = "0xffffffff00000001"
capacity = 6

[domain.customers]
kind = "frame"
closes = ["web"]

[domain.web]
kind = "frame"
"#;

fn spend(domain: &str, magnitude: u64) -> Value {
    json!({ "domain": domain, "magnitude": magnitude })
}

#[track_caller]
fn objects(deployment: &Deployment, arguments: &[&str]) -> Vec<Value> {
    let lines = deployment.succeeds(&[arguments, &["--json"]].concat());
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn assert_holds(said: &str, words: &str) {
    assert!(said.contains(words), "{words:?} is not in: {said}");
}

#[test]
fn a_kept_checkpoint_exposes_a_cut_a_changed_byte_and_an_empty_log() {
    let deployment = Deployment::new(&ample_law());
    let (running, mut client) = (deployment.up(), deployment.client());
    let segment = &segments(&deployment.home.frames(), &FRAME_LOG).unwrap()[0].path;
    (0..17).for_each(|_| assert!(client.may(&pay(1))));
    let mut reader = SegmentReader::open(segment, &FRAME_LOG).unwrap();
    while reader.next_batch().unwrap().is_some() {}
    (0..3).for_each(|_| assert!(client.may(&pay(1))));
    assert_holds(&deployment.succeeds(&["verify", "--save-checkpoint", "kept.json"]), "Verified 20 frames");
    running.stop();

    let (whole, copied) = (fs::read(segment).unwrap(), "copy/frames/0000000001.log");
    let against_kept = ["verify", "../copy", "--checkpoint", "kept.json"];
    deployment.write(copied, &whole);
    assert_holds(&deployment.succeeds(&against_kept), "The kept checkpoint agrees");

    deployment.write(copied, &whole[..reader.offset() as usize]);
    assert_holds(&deployment.fails(&against_kept), "cut short");
    assert_holds(&deployment.exits(3, &["verify", "../copy/frames"]), "cannot vouch for the end");
    assert_holds(&deployment.exits(3, &["--home", "../copy", "verify"]), "cannot vouch for the end");

    let mut changed = whole.clone();
    changed[reader.offset() as usize + 100] ^= 1;
    deployment.write(copied, changed);
    assert_holds(&deployment.fails(&against_kept), &format!("0000000001.log, byte {})", reader.offset()));
    let failure: Value = serde_json::from_str(&deployment.fails(&["verify", "../copy", "--json"])).unwrap();
    assert_eq!((&failure["ok"], &failure["offset"]), (&json!(false), &json!(reader.offset())));

    fs::remove_file(deployment.path(copied)).unwrap();
    assert_holds(&deployment.fails(&against_kept), "there is no frame log");
    assert_holds(&deployment.fails(&["verify", "../copy"]), "there is no frame log");
}

#[test]
fn verify_exits_with_3_until_something_vouches_for_the_end_and_says_what_to_run() {
    let deployment = Deployment::new(LAW);
    let running = deployment.up();
    assert!(deployment.client().may(&pay(1)));
    deployment.succeeds(&["verify", "--save-checkpoint", "../kept.json"]);
    running.stop();
    deployment.succeeds(&["verify"]);

    copy_folder(&deployment.home.frames(), &deployment.path("copy/frames"));
    assert_holds(&deployment.exits(3, &["verify", "../copy"]), "`pawl verify ../copy --checkpoint FILE`");
    let verdict: Value = serde_json::from_str(&deployment.exits(3, &["verify", "../copy", "--json"])).unwrap();
    assert_eq!((&verdict["ok"], &verdict["valid"]), (&json!(false), &json!(true)));
    deployment.succeeds(&["verify", "../copy", "--checkpoint", "../kept.json"]);
    copy_folder(&deployment.home.ledger(), &deployment.path("copy/ledger"));
    deployment.succeeds(&["verify", "../copy"]);

    fs::remove_dir_all(deployment.home.ledger()).unwrap();
    assert_holds(&deployment.exits(3, &["verify"]), "repair --dry-run");
}

#[test]
fn an_older_ledger_or_log_fails_verify_and_status() {
    let deployment = Deployment::new(LAW);
    let folders = [deployment.home.ledger(), deployment.home.frames()];
    let (older, newer) = (deployment.path("older"), deployment.path("newer"));
    for (folder, words) in folders.iter().zip(["the ledger is behind", "the frame log lacks 1 action"]) {
        copy_folder(folder, &older);
        let running = deployment.up();
        assert!(deployment.client().may(&pay(1)));
        running.stop();
        copy_folder(folder, &newer);
        copy_folder(&older, folder);
        assert_holds(&deployment.fails(&["verify"]), words);
        assert_holds(&deployment.fails(&["status"]), words);
        copy_folder(&newer, folder);
        assert_holds(&deployment.succeeds(&["verify"]), "The ledger agrees");
    }
}

#[test]
fn a_crashs_forfeit_counts_in_status_at_once_and_verifies_after_a_start() {
    let deployment = Deployment::new(LAW);
    let (running, mut client) = (deployment.up(), deployment.client());
    running.signal(Stage::Actuator, Signal::SIGSTOP);
    client.send(&pay(7));
    eventually("the debit is in the ledger", || deployment.debits() == 1);
    assert_eq!(objects(&deployment, &["verify"])[0]["in_flight"], 1);
    running.kill();
    let folders = [deployment.home.ledger(), deployment.home.frames()];
    eventually("the stages have gone", || !folders.iter().any(|folder| is_being_written(folder)));

    assert_holds(&deployment.succeeds(&["status"]), "3 of 10 units left, 7 units forfeited");
    assert_holds(&deployment.fails(&["verify"]), "start the pipeline");
    deployment.up().stop();
    assert_holds(&deployment.succeeds(&["verify"]), "Forfeits: 1 (7 units");
    let log = objects(&deployment, &["log"]);
    assert!(log.iter().any(|event| event["forfeited_units"] == 7));
    assert!(log.iter().all(|event| event.get("magnitude").is_none() && event.get("frame").is_none()));
}

#[test]
fn verify_and_status_raise_no_false_alarm_under_load_or_across_new_laws() {
    let deployment = Deployment::new(&ample_law());
    let running = deployment.up();
    let heavy = json!({ "domain": "pay", "magnitude": 1, "payload": BASE64_STANDARD.encode([7; 48 << 10]) });
    std::thread::scope(|scope| {
        let load = scope.spawn(|| {
            for round in 0..4 {
                let mut client = deployment.client();
                for _ in 0..25 {
                    client.verdicts(&vec![pay(1); 256]);
                    client.verdicts(&vec![heavy.clone(); if round == 0 { 16 } else { 1 }]);
                }
                deployment.seal(&format!("{}# {round}\n", ample_law()));
            }
        });
        while !load.is_finished() {
            assert_eq!(objects(&deployment, &["verify"])[0]["ledger_agrees"], true);
            assert_eq!(objects(&deployment, &["status"])[0]["exact"], true);
        }
    });
    running.stop();
    let report = &objects(&deployment, &["verify"])[0];
    assert_eq!([&report["frames"], &report["laws"], &report["segments"]], [100 * 256 + 25 * 16 + 75, 5, 6]);
}

#[test]
fn status_shows_what_is_left_closed_and_sealed_and_follows_a_renewal() {
    let deployment = Deployment::new(WALLED);
    let (running, mut client) = (deployment.up(), deployment.client());
    assert_eq!(client.verdicts(&[pay(4), spend("customers", 6)]), [true, true]);
    let said = deployment.succeeds(&["status", "me"]);
    for words in ["is running", "0 of 10 units left, 6 of 8 actions left, sealed", "2 of 6 left", "closed by customers"]
    {
        assert_holds(&said, words);
    }
    running.stop();

    deployment.succeeds(&["renew", "me"]);
    let status = &objects(&deployment, &["status"])[0];
    let me = &status["agents"][0];
    assert_eq!(
        json!([status["running"], status["law_serial"], me["term"], me["units_left"]]),
        json!([false, 2, 2, 10])
    );
    assert!(me["domains"].as_array().unwrap().iter().any(|domain| domain["closed_by"] == "customers"));
    assert!(!deployment.succeeds(&["status"]).contains("differs"));
    deployment.write_law(LAW);
    assert_holds(&deployment.succeeds(&["status"]), "law.toml differs");
    assert_holds(&deployment.fails(&["status", "you"]), "no law has had an agent");
}

#[test]
fn up_and_explain_give_the_reason_and_the_line_of_the_law_in_force_then() {
    let deployment = Deployment::new(WALLED);
    assert_holds(&deployment.succeeds(&["explain"]), "No refusals");
    let (mut running, mut client) = (deployment.up(), deployment.client());
    let mut following = Running::spawn(deployment.command(&["explain", "--follow"]));
    assert_eq!(client.verdicts(&[spend("customers", 7), pay(5)]), [true, false]);
    assert_holds(
        &running.wait_for("refused me in pay"),
        "it costs 5 and 3 units are left [capacity] law.toml:3: capacity = 10",
    );
    following.wait_for("law.toml:3: capacity = 10");

    deployment.seal(&format!("# One line down.\n{WALLED}"));
    assert!(!deployment.client().may(&spend("web", 1)));
    following.wait_for("closed because the agent used `customers`");
    running.stop();
    let cited: Vec<_> =
        objects(&deployment, &["explain", "--agent", "me"]).iter().map(|why| why["law"].clone()).collect();
    assert_eq!(
        cited,
        [json!({ "line": 3, "text": "capacity = 10" }), json!({ "line": 15, "text": "closes = [\"web\"]" })]
    );
    assert_eq!(objects(&deployment, &["explain", "-n", "1"])[0]["reason"], "closed");
}

#[test]
fn up_counts_a_flood_of_refusals_instead_of_printing_it() {
    let deployment = Deployment::new(LAW);
    let mut running = deployment.up();
    deployment.client().verdicts(&vec![pay(11); 1000]);
    let (mut shown, mut counted) = (0, 0);
    while shown + counted < 1000 {
        let line = running.wait_for("pawl: refused ");
        match line.split(' ').nth(2).unwrap().parse::<u32>() {
            Ok(more) => counted += more,
            Err(_) => shown += 1,
        }
    }
    assert!(shown + counted == 1000 && shown < counted, "{shown} shown, {counted} counted");
}

#[test]
fn log_gives_each_frame_as_the_agent_saw_it_and_filters() {
    let deployment = Deployment::new(WALLED);
    let (running, mut client) = (deployment.up(), deployment.client());
    client.headers = "Pawl-Turn: turn-1\r\n".into();
    let reply = client.ask(&json!({ "domain": "pay", "magnitude": 2, "payload": "aGk=" }));
    assert!(deployment.client().may(&spend("web", 3)));
    running.stop();

    let log = objects(&deployment, &["log"]);
    assert_eq!(log.iter().map(|event| &event["type"]).collect::<Vec<_>>(), ["law", "start", "frame", "frame", "stop"]);
    let frame = &log[2];
    let fields = ["effect_id", "agent", "domain_id", "magnitude", "turn", "payload"].map(|key| &frame[key]);
    assert_eq!(json!(fields), json!([reply["effect_id"], "me", "0xffffffff00000001", 2, "turn-1", "aGk="]));
    assert_eq!(hex::decode(frame["frame"].as_str().unwrap()).unwrap()[..9], [1, 0, 0, 0, 255, 255, 255, 255, 2]);
    assert_eq!(frame["outcome"]["status"], "done");
    let id = reply["effect_id"].as_str().unwrap();
    for filter in [["--turn", "turn-1"], ["--effect", id], ["--domain", "pay"], ["--domain", "0xffffffff00000001"]] {
        assert_eq!(objects(&deployment, &["log", filter[0], filter[1]]), log[2..3]);
    }
    assert_eq!(objects(&deployment, &["log", "--agent", "me", "-n", "1"]), log[3..4]);
    assert_eq!(objects(&deployment, &["log", "--until", log[2]["time"].as_str().unwrap()]), log[..2]);
    assert_eq!(deployment.succeeds(&["log", "--law", "1"]), fs::read_to_string(deployment.home.law_source()).unwrap());
    assert_holds(&deployment.fails(&["log", "--law", "2"]), "holds no law 2");
}

#[test]
fn log_follows_across_segments_and_restarts() {
    let deployment = Deployment::new(LAW);
    let mut following = Running::spawn(deployment.command(&["log", "--follow"]));
    following.wait_for("law 1 is in force");
    for serial in 2..4 {
        deployment.seal(&format!("{LAW}# {serial}\n"));
        let running = deployment.up();
        let reply = deployment.client().ask(&pay(1));
        following.wait_for(&format!("law {serial} is in force"));
        following.wait_for(reply["effect_id"].as_str().unwrap());
        running.kill();
    }
}

#[test]
fn a_closed_pipe_ends_a_follow_quietly() {
    let deployment = Deployment::new(LAW);
    for command in ["log", "explain"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = deployment.command(&[command, "--follow"]).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((output.status.success(), text(&output).as_str()), (true, ""));
    }
}

#[test]
fn an_agents_words_cannot_drive_the_terminal() {
    let deployment = Deployment::new(LAW);
    let (mut running, mut client) = (deployment.up(), deployment.client());
    let sly = "sly\u{1b}[2J\u{9b}\u{202e}\u{7f}";
    assert_eq!(client.verdicts(&[files("stat", json!({ "path": sly })), spend(sly, 1)]), [true, false]);
    let mut outputs = vec![running.wait_for("pawl: refused")];
    for arguments in [&["log"][..], &["log", "--json"], &["explain"], &["explain", "--json"]] {
        outputs.push(deployment.succeeds(arguments));
    }
    for output in outputs {
        assert!(output.contains("sly") && !output.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\u{7f}']), "{output:?}");
    }
}
