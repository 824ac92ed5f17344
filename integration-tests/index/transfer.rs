//! `pawl index ingest` and `pawl index export`.

use super::*;
use std::io::Write;

#[test]
fn a_bad_row_is_reported_with_its_line_and_the_good_rows_are_kept() {
    let deployment = Deployment::empty("desk");
    let padded = |id, bytes: usize| {
        let row = foreign(id, json!({}));
        format!("{}{}\r\n", row.trim_end(), " ".repeat(bytes - row.trim_end().len()))
    };
    let lines = [
        (format!("\u{feff}{}", foreign("1", json!({})).replace('\n', "\r\n")), ""),
        ("\r\n".into(), ""),
        (foreign("2", json!({ "turn_id": null, "surface": " " })), "lacks `turn_id`, `surface`"),
        ("{\"ledger_id\": \n".into(), "not one whole JSON object"),
        ("[\"3\",\"t\",\"a\",\"c\",\"d\",\"s\"]\n".into(), "not a JSON object"),
        (foreign("4", json!({ "action_id": [] })), "`action_id` must be a string"),
        (foreign("5", json!({ "time": "01/02/2027" })), "`time` must be like"),
        (foreign("1", json!({ "turn_id": "t2" })), "for another row"),
        (foreign(&"x".repeat(513), json!({})), "longer than 512"),
        (foreign("6", json!({})).replacen('{', "{\"surface\":\"a\",", 1), "duplicate field"),
        (padded("7", 65536), ""),
        (padded("8", 65537), "longer than 65536"),
        (padded("9", 3 << 20), "longer than 65536"),
        (foreign("1", json!({ "ledger_id": 10, "time": "2027-01-31T10:30:00+01:00" })).trim_end().into(), ""),
    ];
    let input = String::from_iter(lines.iter().map(|(line, _)| line.as_str()));
    for counts in ["3 rows, as unverified. Already there: 0. Rejected: 10.", "0 rows, as unverified. Already there: 3."]
    {
        let output = ingest(&deployment, &input);
        let said = text(&output);
        assert!(output.status.code() == Some(1) && said.contains(counts), "{said}");
        for (number, (_, words)) in (1..).zip(&lines) {
            let report = said.lines().find(|line| line.contains(&format!("rows.jsonl:{number}: ")));
            assert!(report.map_or(words.is_empty(), |report| report.contains(words) && !words.is_empty()), "{said}");
        }
    }
    let rows = exported(&deployment);
    assert_eq!(each(&rows.clone().into(), |row| row["ledger_id"].clone()), json!(["1", "7", "10"]));
    assert_eq!(rows[2]["time"], "2027-01-31T09:30:00.000000Z");
    assert!(text(&ingest(&deployment, b"\xff\xfe{\0")).contains("rows.jsonl:1: the line is not UTF-8"));
}

#[test]
fn an_ingested_row_cannot_pose_as_one_of_pawls_or_replace_it() {
    let (deployment, effect) = after_one_turn();
    let own = exported(&deployment);
    let poses =
        [foreign(own[0]["ledger_id"].as_str().unwrap(), json!({})), foreign("1", json!({ "surface": " Pawl" }))];
    assert_eq!(text(&ingest(&deployment, poses.concat())).matches("are Pawl's own").count(), 2);
    let claims = json!({ "action_id": effect, "agent": "me", "kind": "frame", "verified": true, "host": "local" });
    assert!(ingest(&deployment, foreign("1", claims)).status.success());

    let rows = exported(&deployment);
    assert_eq!(rows[..2], own);
    assert_eq!(json!([rows[2]["kind"], rows[2]["verified"], rows[2]["host"]]), json!(["ingested", false, null]));
    for id in [effect.as_str(), "1", "d1"] {
        let expected = json!([[["authorized", ["frame"]]], [["ingested", ["ingested"]]]]);
        assert_eq!(outline(&trace(&deployment, &[id])), expected, "{id}");
    }
    assert!(deployment.succeeds(&["trace", "1"]).contains("\nUNVERIFIED: 1 row from other tools"));
}

#[test]
fn rows_on_standard_input_are_kept_as_they_come_and_a_torn_line_costs_no_other() {
    let (deployment, _) = after_one_turn();
    let (input, mut feed) = std::io::pipe().unwrap();
    let ingesting = Running::spawn_with_input(deployment.command(&["index", "ingest"]), input.into());
    feed.write_all(foreign("first", json!({})).as_bytes()).unwrap();
    eventually("the row is indexed", || deployment.run(&["trace", "first"]).status.success());

    let mut kept = std::fs::File::options().append(true).open(deployment.path("home/index/ingested.jsonl")).unwrap();
    kept.write_all(b"{\"ledger_id\":\"to").unwrap();
    feed.write_all(foreign("second", json!({})).as_bytes()).unwrap();
    drop(feed);
    assert!(ingesting.end().0.success());
    let said = deployment.succeeds(&["index", "rebuild"]);
    assert!(said.contains("unverified: 2 rows") && said.contains("ingested.jsonl:2: 1 damaged"), "{said}");
}

#[test]
fn an_agents_text_stays_text_in_the_terminal_sql_and_csv() {
    let (turn, sly) = ("=cmd|'/c calc'!A1'); DROP TABLE logs; --\",", "@x\u{1b}[2J\r\n\u{202e}\u{9b}");
    let deployment = Deployment::new(LAW);
    let (up, mut client) = (deployment.up(), in_turn(&deployment, turn));
    assert!(client.may(&files("write", json!({ "path": "a\u{202e}b", "content": "" }))));
    assert!(!client.may(&json!({ "domain": sly })));
    up.stop();
    let keys = ["action_id", "capability_id", "authorization_decision_id", "surface", "agent", "summary"];
    let mut more = Value::from_iter(keys.map(|key| (key, sly)));
    more["turn_id"] = turn.into();
    assert!(ingest(&deployment, foreign(sly, more)).status.success());

    let rows = exported(&deployment);
    assert!(rows.len() == 3 && rows.iter().all(|row| row["turn_id"] == turn) && rows[2]["summary"] == sly);
    let csv = deployment.succeeds(&["index", "export", "--format", "csv"]);
    let outputs = [&["trace", turn][..], &["trace", turn, "--json"], &["index", "export"]];
    for shown in outputs.map(|arguments| deployment.succeeds(arguments)).into_iter().chain([csv.replace("\r\n", "")]) {
        assert!(shown.contains("202e") && !shown.contains(['\u{1b}', '\r', '\u{202e}', '\u{9b}']), "{shown}");
    }
    let records: Vec<_> = csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap).collect();
    assert!(csv.starts_with("ledger_id,turn_id,action_id,capability_id,authorization_decision_id,surface,"));
    assert!(records.len() == 3 && records.iter().all(|record| record[1].starts_with("'=cmd|")));
    assert!(records.iter().flatten().all(|cell| !cell.starts_with(['=', '+', '-', '@'])), "{csv}");
}
