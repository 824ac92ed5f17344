//! `pawl trace`.

use super::*;
use crate::recovery::crash_in_flight;

#[test]
fn a_turn_is_traced_from_each_request_to_its_outcome() {
    let law = LAW.replace("kind = \"frame\"", "kind = \"frame\"\nid = \"0xffffffff00000001\"\napproval_above = 3");
    let deployment = Deployment::new(&law);
    let (up, mut client) = (deployment.up(), in_turn(&deployment, "refund"));
    assert!(client.may(&files("read", json!({ "path": "missing" }))) && deployment.client().may(&pay(1)));
    let mut answer = |magnitude, how| {
        client.send(&pay(magnitude));
        let mut question = Value::Null;
        eventually("a question waits", || {
            question = serde_json::from_str(&deployment.succeeds(&["approve", "--json"])).unwrap_or_default();
            question.is_object()
        });
        let question = question["question"].as_str().unwrap().to_owned();
        assert_eq!(outline(&trace(&deployment, &[&question])), json!([[["waiting", ["question"]]]]));
        deployment.succeeds(&["approve", &question, how]);
        (question, client.receive().unwrap())
    };
    let (denied, _) = answer(5, "--deny");
    let (approved, reply) = answer(5, "--yes");
    assert!(!client.may(&files("read", json!({ "path": "../x" }))));
    up.stop();

    let [was_denied, was_approved] =
        [json!(["refused", ["question", "ruling", "refusal"]]), json!(["authorized", ["question", "ruling", "frame"]])];
    let turn = trace(&deployment, &["refund"]);
    let expected = json!([[["authorized", ["frame"]], was_denied, was_approved, ["refused", ["refusal"]]]]);
    assert_eq!(outline(&turn), expected);
    let requests = &turn["stories"][0]["requests"];
    let (frame, effect) = (&requests[2]["rows"][2], effect_id(&reply));
    for (key, value) in [
        ("action_id", json!(effect)),
        ("turn_id", json!("refund")),
        ("capability_id", json!("me/pay")),
        ("authorization_decision_id", json!(approved)),
        ("surface", json!("pawl")),
        ("domain_id", json!("0xffffffff00000001")),
        ("outcome", json!("done")),
        ("spent", json!(7)),
        ("verified", json!(true)),
    ] {
        assert_eq!(frame[key], value, "{key}");
    }

    let ledger_id = |row: &Value| row["ledger_id"].as_str().unwrap().to_owned();
    for id in [effect[..8].into(), effect.to_uppercase(), effect.replace('-', ""), approved, ledger_id(frame), effect] {
        assert_eq!(outline(&trace(&deployment, &[&id])), json!([[was_approved]]), "{id}");
    }
    for id in [denied, ledger_id(&requests[1]["rows"][1]), ledger_id(&requests[1]["rows"][2])] {
        assert_eq!(outline(&trace(&deployment, &[&id])), json!([[was_denied]]), "{id}");
    }
    let shown = deployment.succeeds(&["trace", "refund"]);
    assert!(shown.starts_with("me on local, in turn \"refund\": 2 authorized, 2 refused; 6 units spent\n"), "{shown}");
    for words in ["AUTHORIZED  files  1 unit", "failed after", "an operator denied it (law.toml:", "approved by "] {
        assert!(shown.contains(words) && !shown.contains("UNVERIFIED"), "{words}: {shown}");
    }
}

#[test]
fn a_turn_that_two_agents_used_is_told_apart_and_cannot_bury_an_effect() {
    let deployment = Deployment::new(&format!("{LAW}[agent.other]\ncapacity = 99\ndomains = ['pay']\n"));
    let up = deployment.up();
    let other = |turn: &str| deployment.client_as("other").with(&format!("Pawl-Turn: {turn}\r\n"));
    let effect = effect_id(&in_turn(&deployment, "turn-1").ask(&pay(1)));
    assert!(other("turn-1").may(&pay(2)) && other("turn-12").may(&pay(2)));
    assert_eq!(other(&effect).verdicts(&vec![pay(1); 5]), [true; 5]);
    up.stop();

    let agents = |arguments| each(&trace(&deployment, arguments)["stories"], |story| story["agent"].clone());
    assert_eq!(agents(&["turn-1"]), json!(["me", "other"]));
    assert_eq!(agents(&["turn-1", "--agent", "other"]), json!(["other"]));
    assert_eq!(agents(&["turn-1", "--until", "2020-01-01"]), json!([]));
    assert_eq!(agents(&["turn-1", "--since", "2020-01-01", "-n", "1"]), json!(["other"]));
    let buried = trace(&deployment, &[&effect, "-n", "2"]);
    let frame = json!(["authorized", ["frame"]]);
    assert_eq!((outline(&buried), &buried["complete"]), (json!([[frame], [frame, frame]]), &json!(false)));

    let several = deployment.fails(&["trace", "turn-"]);
    assert!(several.contains("several ids") && several.contains("\"turn-1\"") && several.contains("\"turn-12\""));
    for nothing in ["turn-2", "' OR 1=1 --", "%", "", &effect[..3]] {
        assert!(deployment.fails(&["trace", nothing]).contains("no turn, effect"), "{nothing}");
    }
}

#[test]
fn a_forfeit_is_in_the_ledger() {
    let deployment = Deployment::new(LAW);
    crash_in_flight(&deployment, &pay(4));
    deployment.up().stop();
    let rows = exported(&deployment);
    let forfeit = rows.iter().find(|row| row["kind"] == "forfeit").unwrap();
    assert_eq!((&forfeit["magnitude"], &forfeit["verified"]), (&json!(4), &json!(true)));
    assert!(deployment.succeeds(&["trace", forfeit["ledger_id"].as_str().unwrap()]).contains("FORFEITED"));
}
