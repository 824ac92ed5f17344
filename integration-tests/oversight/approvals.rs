//! Requests that wait for an operator.

use super::*;
use std::fs;
use std::os::unix::fs::PermissionsExt;

#[test]
fn a_request_waits_uncharged_and_one_approval_is_one_action() {
    let deployment = Deployment::new(&law(""));
    let mut up = deployment.up();
    assert!(deployment.client().may(&pay(100)));
    let mut agent = deployment.client().with("Pawl-Turn: t-1\r\n");
    agent.send(&pay(101));
    let id = waiting(&deployment, 1).remove(0);
    up.wait_for(&format!("me waits for an approval in pay: pawl approve {id}"));
    assert_eq!((deployment.debits(), &status(&deployment)["units_left"]), (1, &json!(900)));

    assert!(deployment.fails(&["approve", &id[..8], "--yes"]).contains("whole id"));
    assert!(deployment.fails(&["approve", &id]).contains("no terminal"));
    assert!(deployment.succeeds(&["approve", &id, "--yes"]).contains(&pay(101).to_string()));
    assert!(is_authorized(&agent.receive().unwrap()));
    assert!(deployment.fails(&["approve", &id, "--yes"]).contains("no such request"));

    agent.send(&pay(101));
    deployment.succeeds(&["approve", &waiting(&deployment, 1)[0][..8], "--deny"]);
    let denied = agent.receive_bytes();
    agent.send(&json!({}));
    assert_eq!(denied, agent.receive_bytes());
    up.stop();
    assert_eq!(logged(&deployment, "frame", "approval"), json!([null, { "question": id, "operator": "operator" }]));
    assert_eq!(logged(&deployment, "ruling", "act"), json!(["approve", "deny"]));
    assert_eq!(logged(&deployment, "question", "turn"), json!(["t-1", "t-1"]));
    let refusal = &lines(&deployment, &["explain"])[0];
    assert_eq!(
        [&refusal["reason"], &refusal["turn"], &refusal["law"]["text"]],
        ["denied", "t-1", "approval_above = 100"]
    );
    deployment.succeeds(&["verify"]);
}

#[test]
fn with_no_answer_it_is_impossible_and_a_batch_asks_only_once() {
    let deployment = Deployment::new(&format!("approval.timeout = 1\n{}", law("")));
    let _up = deployment.up();
    assert_eq!(deployment.client().verdicts(&[pay(1), pay(101), pay(2), pay(102)]), [true, false, true, false]);
    assert_eq!((logged(&deployment, "lapse", "cause"), deployment.debits()), (json!(["timed_out"]), 2));
    last_refusal(&deployment, "unapproved");
}

#[test]
fn a_batch_keeps_its_order_and_each_request_needs_its_own_approval() {
    let deployment = Deployment::new(&law(""));
    let _up = deployment.up();
    for headers in ["", "Idempotency-Key: k\r\n"] {
        let (mut agent, before) = (deployment.client().with(headers), deployment.frames_logged());
        agent.send(&json!([pay(1), pay(101), pay(0), pay(101), pay(2)]));
        waiting(&deployment, 1);
        assert_eq!(deployment.frames_logged(), before + 1);
        answer(&deployment, "--yes");
        answer(&deployment, "--deny");
        let replies = agent.receive().unwrap();
        assert!(replies.as_array().unwrap().iter().map(is_authorized).eq([true, true, false, false, true]));
    }
    assert_eq!(logged(&deployment, "frame", "magnitude"), json!([1, 101, 2, 1, 101, 2]));
}

#[test]
fn a_retry_of_an_approved_action_asks_nobody() {
    let deployment = Deployment::new(&law(""));
    let (up, keyed) = (deployment.up(), || deployment.client().with("Idempotency-Key: k\r\n"));
    let mut agent = keyed();
    agent.send(&pay(101));
    answer(&deployment, "--yes");
    let reply = agent.receive().unwrap();
    up.stop();
    let _up = deployment.up();
    assert_eq!((keyed().ask(&pay(101)), deployment.frames_logged()), (reply, 1));
}

/// Each of these would use up one of the agent's shares of the gate, if it kept that while it waits.
#[test]
fn held_requests_delay_no_other() {
    let guarded = "[domain.guarded]\nkind = 'files'\nroot = '{dir}/guarded'\nwrite = true\napproval = true\n";
    let deployment = Deployment::empty("home");
    deployment.write("guarded/.keep", "");
    deployment.seal(&(law("").replace(r#"["pay","#, r#"["guarded", "pay","#) + guarded));
    let _up = deployment.up();
    let write = |domain, bytes| json!({ "domain": domain, "op": "write", "args": { "path": "a", "content": "x".repeat(bytes) } });
    let batch = Value::from_iter([write("guarded", 1)].into_iter().chain(vec![pay(1); 1023]));
    let mut held = vec![deployment.asking(&batch)];
    held.extend([15 << 20; 2].into_iter().chain([1; 13]).map(|bytes| deployment.asking(&write("guarded", bytes))));
    eventually("16 questions are logged", || logged(&deployment, "question", "cost").as_array().unwrap().len() == 16);
    held.push(deployment.asking(&write("guarded", 1)));
    assert_eq!(deployment.asking(&write("guarded", 15 << 20)).receive(), None, "there is no room for a third to wait");
    assert!(deployment.client().may(&write("files", 3 << 20)));
    assert_eq!(deployment.client().verdicts(&[pay(1), pay(1)]), [true; 2]);
    assert_eq!((deployment.debits(), logged(&deployment, "question", "cost").as_array().unwrap().len()), (3, 16));
}

#[test]
fn the_results_of_a_batch_that_waits_count_against_its_agent() {
    let deployment = Deployment::new(&law(""));
    deployment.write("ws/big", "x".repeat(7 << 20));
    let (mut up, read) = (deployment.up(), files("read", json!({ "path": "big", "length": 7 << 20 })));
    let ask = |count| {
        let agent = deployment.asking(&json!([read, pay(101)]));
        waiting(&deployment, count);
        agent
    };
    let _held = [1, 2, 3, 4].map(ask);
    assert_eq!(ask(4).receive(), None);
    up.wait_for("has more waiting at the gate than there is room for");
}

#[test]
fn a_revoked_agent_opens_no_more_questions() {
    let deployment = Deployment::new(&law(""));
    let _up = deployment.up();
    let mut agents: Vec<_> = (0..18).map(|_| deployment.asking(&pay(101))).collect();
    waiting(&deployment, 16);
    deployment.succeeds(&["revoke", "me"]);
    assert!(agents.iter_mut().all(|agent| !is_authorized(&agent.receive().unwrap())));
    assert_eq!(logged(&deployment, "question", "cost"), json!(vec![101; 16]));
}

#[test]
fn a_hang_up_a_revocation_or_a_stop_ends_a_question_with_no_debit() {
    let deployment = Deployment::new(&law(""));
    let up = deployment.up();
    let mut agent = deployment.asking(&pay(101));
    waiting(&deployment, 1);
    agent.send_bytes(b"\r\n");
    drop(agent);
    waiting(&deployment, 0);
    let mut agent = deployment.asking(&pay(102));
    waiting(&deployment, 1);
    up.stop();
    assert_eq!(agent.receive(), None);

    let (up, mut agent) = (deployment.up(), deployment.asking(&pay(103)));
    waiting(&deployment, 1);
    deployment.succeeds(&["revoke", "me"]);
    assert!(!is_authorized(&agent.receive().unwrap()));
    up.stop();
    assert_eq!(logged(&deployment, "lapse", "cause"), json!(["withdrawn", "stopped", "withdrawn"]));
    assert_eq!(deployment.debits(), 0);
    deployment.succeeds(&["verify"]);
}

#[test]
fn an_approval_passes_no_budget_and_a_spent_account_asks_nobody() {
    let deployment = Deployment::new(&law("actions = 1"));
    let (_up, mut agent) = (deployment.up(), deployment.asking(&pay(1001)));
    answer(&deployment, "--yes");
    assert!(!is_authorized(&agent.receive().unwrap()) && agent.may(&pay(1)) && !agent.may(&pay(101)));
    assert_eq!(logged(&deployment, "question", "cost"), json!([1001]));
}

#[test]
fn only_the_key_of_one_of_the_laws_operators_answers() {
    let deployment = Deployment::new(&law(""));
    let [own, other] = ["own.key", "k/other.key"].map(|name| deployment.path(name).to_str().unwrap().to_owned());
    let enrol = |file| deployment.run(&["operator", "night-shift", "--key", file]).stdout;
    let table = String::from_utf8(enrol(&own)).unwrap();
    assert!(enrol(&own) == table.as_bytes() && enrol(&other) != table.as_bytes());
    assert_eq!(fs::metadata(&own).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(deployment.seal(&(law("") + &table)).contains("widens  may now approve, pause and revoke: night-shift"));

    let (_up, mut agent) = (deployment.up(), deployment.asking(&pay(101)));
    let id = waiting(&deployment, 1).remove(0);
    for wrong in [&other, deployment.home.operator_key().to_str().unwrap()] {
        assert!(deployment.fails(&["approve", &id, "--yes", "--key", wrong]).contains("does not name the key"));
    }
    assert!(deployment.fails(&["operator", "x", "--key", "mine.txt"]).contains("ends in .key"));
    fs::set_permissions(&own, fs::Permissions::from_mode(0o644)).unwrap();
    assert!(deployment.fails(&["approve", &id, "--yes", "--key", &own]).contains("every user can read"));
    fs::set_permissions(&own, fs::Permissions::from_mode(0o600)).unwrap();
    fs::write(&own, format!("\u{feff}{}\r\n", fs::read_to_string(&own).unwrap().trim())).unwrap();
    deployment.succeeds(&["approve", &id, "--yes", "--key", &own]);
    assert!(is_authorized(&agent.receive().unwrap()));
    assert_eq!(logged(&deployment, "ruling", "operator"), json!(["night-shift"]));
}

#[test]
fn a_shell_runs_only_when_approved() {
    let shell = "[domain.shell]\nkind = 'command'\nargv = ['sh', '-c', '{{script}}']\nargs.script = {}\n";
    let deployment = Deployment::new(&(law("").replace(r#"["pay","#, r#"["shell", "pay","#) + shell));
    let _up = deployment.up();
    for (how, output) in [("--deny", Value::Null), ("--yes", json!("B\n"))] {
        let mut agent = deployment.asking(&json!({ "domain": "shell", "args": { "script": "echo b | tr b B" } }));
        answer(&deployment, how);
        assert_eq!(agent.receive().unwrap()["result"]["stdout"], output);
    }
}

#[test]
fn the_notifier_is_told_of_each_question_and_its_failure_changes_nothing() {
    let notify = r#"approval.notify = ["/bin/sh", "-c", "cat >>$0; echo \"$PAWL_TEXT\" >>$0; exit 3", "{dir}/told"]"#;
    let deployment = Deployment::new(&format!("{notify}\n{}", law("")));
    let mut up = deployment.up();
    for count in 1..=2 {
        let mut agent = deployment.client().with("Pawl-Turn: @everyone $(id)\r\n");
        agent.send(&pay(101));
        up.wait_for("`approval.notify` failed");
        let (told, id) = (fs::read_to_string(deployment.path("told")).unwrap(), waiting(&deployment, 1).remove(0));
        let told: Vec<_> = told.lines().collect();
        let (notice, text): (Value, _) = (serde_json::from_str(told[2 * count - 2]).unwrap(), told[2 * count - 1]);
        assert_eq!(text, format!("me waits for an approval in pay, at a cost of 101: pawl approve {id}"));
        assert_eq!([&notice["text"], &notice["question"], &notice["turn"]], [text, &id, "@everyone $(id)"]);
        answer(&deployment, "--yes");
        assert!(is_authorized(&agent.receive().unwrap()));
        deployment.seal(&format!("{notify}\n{}# Law {count}.\n", law("")));
    }
    up.stop();
}
