//! `seal --dry-run`, and `explain` with a request.

use super::*;
use std::collections::BTreeMap;
use std::path::PathBuf;

fn contents(deployment: &Deployment) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let entries = walkdir::WalkDir::new(deployment.path("")).into_iter().map(Result::unwrap);
    entries.map(|entry| (entry.path().to_owned(), std::fs::read(entry.path()).ok())).collect()
}

#[test]
fn a_dry_run_lists_what_a_sealing_would_and_writes_nothing() {
    let deployment = Deployment::empty("home");
    let wider =
        format!("workspace_root = '{{dir}}/new'\n{}[agent.new]\ncapacity = 1\n", law("").replace("= 100\n", "= 200\n"));
    for (law, command) in [(law(""), &["seal"][..]), (wider.clone(), &["seal"]), (wider, &["renew", "me"])] {
        deployment.write_law(&law);
        let (before, tried) = (contents(&deployment), deployment.succeeds(&[command, &["--dry-run"]].concat()));
        assert!(contents(&deployment) == before && tried.ends_with("Nothing was sealed.\n"), "{tried}");
        let changes =
            |said: &str| Vec::from_iter(said.lines().filter(|line| line.starts_with("  ")).map(str::to_owned));
        assert!(tried.contains("widens") && changes(&tried) == changes(&deployment.succeeds(command)), "{tried}");
    }
    deployment.write_law("[agent.me]\ncapasity = 1");
    assert!(deployment.fails(&["seal", "--dry-run"]).contains("law.toml:2: unknown key"));
}

#[test]
fn explain_gives_the_verdict_that_the_pipeline_then_gives_and_changes_nothing() {
    let deployment = Deployment::new(&(law("actions = 3") + "closes = ['pay']\n[domain.spare]\nkind = 'frame'\n"));
    let (_up, mut agent) = (deployment.up(), deployment.client());
    let stat = |path| files("stat", json!({ "path": path }));
    for (request, reason) in [
        (pay(5), None),
        (pay(0), Some("magnitude")),
        (json!({ "domain": "spare", "magnitude": 1 }), Some("not_granted")),
        (json!({ "domain": "pay" }), Some("malformed")),
        (stat(".env"), Some("hidden")),
        (stat("a"), None),
        (pay(1), Some("closed")),
        (stat("b"), None),
        (stat("c"), Some("actions")),
    ] {
        let (debits, judged) = (deployment.debits(), lines(&deployment, &["explain", &request.to_string()]).remove(0));
        assert_eq!((judged["reason"].as_str(), deployment.debits()), (reason, debits), "{request}");
        assert_eq!(agent.ask(&request)["status"], judged["verdict"]);
        reason.iter().for_each(|reason| assert_eq!(last_refusal(&deployment, reason)["law"], judged["law"]));
    }
    assert_eq!(lines(&deployment, &["explain"]).len(), 6);
}

#[test]
fn explain_says_what_a_request_would_wait_for_and_close_and_can_try_a_draft() {
    let deployment = Deployment::new(&(law("unattended = 50") + "closes = ['pay']\n"));
    let explain = |words: &[&str]| deployment.succeeds(&[&["explain"], words].concat());
    let said = explain(&["pay", "magnitude=101"]);
    assert!(["AUTHORIZED", "leave 899", "`pawl check-in`", "`pawl approve`"].iter().all(|words| said.contains(words)));
    assert!(explain(&["files", "list"]).contains("It would close pay."));
    assert!(explain(&["--agent", "me", "pay", "magnitude=1001"]).contains("law.toml:4: capacity = 1000"));

    deployment.write_law(&law("").replace("write = true", ""));
    let write = ["files", "write", "path=a", "content=b"];
    assert!(explain(&write).starts_with("AUTHORIZED") && !deployment.path("ws/a").exists());
    assert!(explain(&[&["--draft"], &write[..]].concat()).contains("[read_only]"));
    let unsealed = Deployment::empty("home");
    unsealed.write_law(&law(""));
    assert!(unsealed.succeeds(&["explain", "--draft", "pay", "magnitude=1"]).contains("leave 999"));
}
