//! What the views say of a real pipeline.

use super::{Dashboard, column};
use crate::harness::{Deployment, LAW, ample_law, eventually, files, pay};
use serde_json::{Value, json};

const OVERSEEN: &str = r#"[agent.me]
uid = {uid}
capacity = 100
unattended = 95
domains = ["pay", "secrets", "web"]
[agent.other]
capacity = 10
domains = ["pay"]
[domain.pay]
kind = "frame"
approval_above = 95
[domain.secrets]
kind = "frame"
closes = ["web"]
[domain.web]
kind = "frame"
"#;

fn one_in(domain: &str) -> Value {
    json!({ "domain": domain, "magnitude": 1 })
}

#[test]
fn budgets_and_burn_downs_follow_spending_rulings_and_terms() {
    let deployment = Deployment::new(OVERSEEN);
    let (dashboard, mut running) = (Dashboard::start(&deployment, &[]), deployment.up());
    let curve_is = |wanted: Value| {
        dashboard.when("agent?name=me", |view| column(&view["agent"]["burn_down"], "units_left") == wanted)
    };
    assert!(deployment.client().may(&pay(90)) && deployment.client().may(&pay(5)));
    deployment.succeeds(&["pause", "other"]);
    curve_is(json!([10, 5]));
    let states = |wanted: Value| dashboard.when("agents", |view| column(&view["rows"], "states") == wanted);
    let listed = states(json!([["unattended", "low"], ["paused"]]));
    let status: Value = serde_json::from_str(&deployment.succeeds(&["status", "--json"])).unwrap();
    for field in ["agent", "units_left", "unattended_units", "paused"] {
        assert_eq!(column(&listed["rows"], field), column(&status["agents"], field), "{field}");
    }
    assert_eq!(dashboard.view("agent?name=me")["grants"], status["agents"][0]["domains"]);

    deployment.succeeds(&["revoke", "me"]);
    states(json!([["paused"], ["revoked"]]));
    assert_eq!(column(&dashboard.view("agents?order=spent")["rows"], "agent"), json!(["me", "other"]));
    deployment.succeeds(&["renew", "me", "--reinstate"]);
    running.wait_for("pawl: ready");
    curve_is(json!([]));
    assert!(deployment.client().may(&pay(7)) && deployment.client().may(&pay(3)));
    curve_is(json!([93, 90]));
}

#[test]
fn refusals_closings_and_metrics_tell_of_the_same_requests() {
    let deployment = Deployment::new(OVERSEEN);
    let (dashboard, _running) = (Dashboard::start(&deployment, &[]), deployment.up());
    eventually("refusals are counted", || dashboard.body("/metrics").contains("pawl_refusals_total"));
    assert!(deployment.client().may(&one_in("secrets")));
    assert_eq!(deployment.client().verdicts(&vec![one_in("web"); 60]), [false; 60]);
    assert!(!deployment.client_as("other").may(&one_in("web")));

    let all = dashboard.when("refusals", |view| view["matching"] == 61);
    assert_eq!(all["reasons"], json!([{ "reason": "closed", "count": 60 }, { "reason": "not_granted", "count": 1 }]));
    let rest = dashboard.view(&format!("refusals?before={}", all["older"]));
    assert_eq!((column(&rest["rows"], "sequence"), &rest["older"]), ((0..11).rev().collect(), &Value::Null));
    for narrowed in ["refusals?reason=not_granted", "refusals?agent=other", "refusals?q=OTH+web"] {
        assert_eq!(column(&dashboard.view(narrowed)["rows"], "sequence"), json!([60]), "{narrowed}");
    }
    let closed = json!([{ "agent": "me", "domain": "web", "closed_by": "secrets", "law_serial": 1 }]);
    dashboard.when("closings", |view| view["rows"] == closed);
    assert_eq!(dashboard.view("closings?q=other")["total"], 0);

    for line in [
        "pawl_pipeline_running 1",
        "pawl_actions_total 1",
        "pawl_closings 1",
        "pawl_agent_left_units{agent=\"me\"} 99",
        "pawl_refusals_total{reason=\"closed\"} 60",
        "pawl_refusals_total{reason=\"capacity\"} 0",
        "pawl_log_verified 1",
    ] {
        eventually(line, || dashboard.body("/metrics").lines().any(|found| found == line));
    }
    for bad in ["refusals?before=x", "frames?before=-1", "agents?order=x", "agent"] {
        assert_eq!(dashboard.send(&format!("GET /api/{bad}"), &dashboard.headers()).0, 400, "{bad}");
    }
}

#[test]
fn a_question_is_shown_for_as_long_as_it_can_be_answered() {
    let deployment = Deployment::new(&OVERSEEN.replace("unattended = 95", "").replace("= 100", "= 1000"));
    let running = deployment.up();
    let mut client = deployment.client().with("Pawl-Turn: t1\r\n");
    client.send(&pay(96));
    let dashboard = Dashboard::start(&deployment, &[]);
    let waiting = |count: usize| dashboard.when("approvals", |view| view["total"] == count);
    let asked = &waiting(1)["rows"][0];
    assert_eq!((&asked["agent"], &asked["cost"]), (&json!("me"), &json!(96)));
    deployment.succeeds(&["approve", asked["question"].as_str().unwrap(), "--yes"]);
    let effect_id = client.receive().unwrap()["effect_id"].as_str().unwrap().to_owned();
    waiting(0);

    // Neither another agent's turn of the same name, nor a turn named after the frame, is part of its story.
    assert!(!client.may(&one_in("nowhere")));
    for turn in ["t1", &effect_id] {
        assert!(deployment.client_as("other").with(&format!("Pawl-Turn: {turn}\r\n")).may(&pay(1)));
    }
    dashboard.when("frames", |view| view["rows"][2].is_object());
    let story = json!(["question", "ruling", "frame", "refusal"]);
    let frame =
        dashboard.when(&format!("frame?id={effect_id}"), |view| column(&view["steps"]["rows"], "kind") == story);
    assert_eq!(frame["frame"]["operator"], "operator");
    assert_eq!(column(&dashboard.view("turn?id=t1&agent=me")["rows"], "kind"), story);

    client.send(&pay(97));
    waiting(1);
    running.kill();
    waiting(0);
    let _running = deployment.up();
    let _client = deployment.asking(&pay(98));
    dashboard.when("approvals", |view| column(&view["rows"], "cost") == json!([98]));
}

#[test]
fn a_search_finds_what_reading_every_frame_finds() {
    let other = "[agent.other]\nworkspace = '{dir}/ws'\ncapacity = 9999\ndomains = ['pay', 'files']\n";
    let deployment = Deployment::new(&(ample_law() + other));
    let running = deployment.up();
    let names = ["Pay-Roll.txt", "it's 100%_\"x\".sql", "a OR b*", "plain"];
    for round in 0..4 {
        let client = if round == 2 { deployment.client_as("other") } else { deployment.client() };
        let reads = names.map(|name| files("read", json!({ "path": name })));
        let batch: Vec<_> = (0..700).map(|n| if n % 7 == 0 { reads[n % 4].clone() } else { pay(1) }).collect();
        assert!(client.with(&format!("Pawl-Turn: turn-{round}\r\n")).verdicts(&batch).iter().all(|&may| may));
    }
    running.stop();
    let dashboard = Dashboard::start(&deployment, &[]);
    dashboard.settled("passed");

    let logged = deployment.succeeds(&["log", "--type", "frame", "--json"]);
    let logged: Vec<Value> = logged.lines().rev().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(logged.len(), 2800);
    let id = logged[1500]["effect_id"].as_str().unwrap();
    let searches = ["", "pay", "ROLL", "oth failed", "%_", "'s", "\"x", "OR b*", "turn-0 plain", "zzz", id, &id[..8]];
    let filtered =
        [("agent", "other", ""), ("domain", "files", "turn-1"), ("outcome", "failed", "pay"), ("agent", "' OR 1", "")];
    for (filter, value, words) in searches.map(|words| ("", "", words)).into_iter().chain(filtered) {
        let is_wanted = |frame: &&Value| {
            let (agent, domain, outcome) = (&frame["agent"], &frame["domain"], &frame["outcome"]["status"]);
            let texts = [agent, domain, outcome, &frame["summary"], &frame["turn"]].map(|text| text.as_str().unwrap());
            let has = |word: &str| {
                texts.iter().any(|text| text.to_lowercase().contains(word))
                    || (word.len() >= 8 && frame["effect_id"].as_str().unwrap().starts_with(word))
            };
            let passes =
                ["agent", "domain", "outcome"].iter().zip(texts).all(|(&name, text)| name != filter || text == value);
            passes && words.to_lowercase().split_whitespace().all(has)
        };
        let wanted: Vec<_> = logged.iter().filter(is_wanted).map(|frame| frame["effect_id"].clone()).collect();
        assert_eq!(wanted.is_empty(), words == "zzz" || value.contains('\''), "{filter} {words}");

        let encoded = |text: &str| text.bytes().map(|byte| format!("%{byte:02x}")).collect::<String>();
        let (mut found, mut before) = (Vec::new(), Some(String::new()));
        while let Some(older) = before {
            let page =
                dashboard.view(&format!("frames?q={}&{filter}={}&before={older}", encoded(words), encoded(value)));
            found.extend(page["rows"].as_array().unwrap().iter().map(|row| row["action_id"].clone()));
            before = page["older"].as_str().map(String::from);
        }
        assert!(found == wanted, "{filter} {words}: {} for {}", found.len(), wanted.len());
    }
}

#[test]
fn deceptive_text_is_escaped_in_json_and_parses_back() {
    let line = "capacity = 10 # <b>\u{202e}";
    let deployment = Deployment::new(&LAW.replace("capacity = 10", line));
    let (dashboard, _running) = (Dashboard::start(&deployment, &[]), deployment.up());
    assert!(!deployment.client().may(&pay(11)));
    dashboard.when("refusals", |view| view["rows"][0]["law"]["text"] == line);
    let (_, response) = dashboard.send("GET /api/refusals", &dashboard.headers());
    assert!(response.contains("content-type: application/json") && !response.contains('\u{202e}'));
}

#[test]
fn the_most_agents_and_no_frames_make_pages() {
    let count = pawl_abi::bounds::AGENTS_MAX;
    let law: String =
        (0..count).map(|n| format!("agent.a{n:04} = {{ uid = {}, capacity = 5 }}\n", 100_000 + n)).collect();
    let deployment = Deployment::new(&law);
    let dashboard = Dashboard::start(&deployment, &[]);
    let summary = dashboard.settled("passed");
    assert_eq!((&summary["running"], &summary["totals"]["units_left"]), (&json!(false), &json!(5 * count)));
    let last = dashboard.view("agents?order=name&offset=99999");
    assert_eq!(
        (&last["total"], &last["offset"], &last["rows"][45]["agent"]),
        (&json!(count), &json!(4050), &json!("a4095"))
    );
    assert_eq!(dashboard.view("agents?q=A409")["total"], 6);
    for name in ["frames", "refusals", "closings", "approvals"] {
        dashboard.when(name, |view| view["rows"] == json!([]));
    }
    assert_eq!(dashboard.body("/metrics").matches("pawl_agent_left_units{").count(), count);
}
