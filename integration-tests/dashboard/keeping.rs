//! How the dashboard keeps up with the logs and the index.

use super::{Dashboard, column};
use crate::harness::{Deployment, LAW, copy_folder, eventually, pay};
use pawl_stage::journal::{FRAME_LOG, Segment};
use serde_json::json;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::time::Duration;

/// Stopped, after frames of 2 and 3 units and a refusal.
fn used() -> Deployment {
    let deployment = Deployment::new(LAW);
    let running = deployment.up();
    assert_eq!([2, 3, 9].map(|units| deployment.client().may(&pay(units))), [true, true, false]);
    running.stop();
    deployment
}

#[test]
fn a_pass_is_never_shown_as_current_once_the_log_is_changed() {
    let deployment = used();
    let dashboard = Dashboard::start(&deployment, &[]);
    let first = dashboard.settled("passed")["verification"].clone();
    let running = deployment.up();
    assert!(deployment.client().may(&pay(1)));
    dashboard.when("summary", |summary| summary["verification"]["report"]["frames"] == 3);
    running.stop();
    assert_eq!(dashboard.settled("passed")["verification"]["read_in_full"], first["read_in_full"]);

    // The request comes before the watch could have woken any check.
    let path = Segment::numbered(&deployment.home.frames(), &FRAME_LOG, 1).path;
    let (file, whole) = (File::options().write(true).open(&path).unwrap(), fs::read(&path).unwrap());
    file.write_all_at(b"changed", 400).unwrap();
    let at_once = &dashboard.view("summary")["verification"];
    assert!(at_once["state"] != "passed" || at_once["current"] == false, "{at_once}");
    let failed = dashboard.settled("failed");
    assert!(deployment.fails(&["verify"]).contains(failed["verification"]["error"].as_str().unwrap()));
    assert!(dashboard.body("/metrics").contains("\npawl_log_verified 0\n"));

    file.write_all_at(&whole, 0).unwrap();
    assert_ne!(dashboard.settled("passed")["verification"]["read_in_full"], first["read_in_full"]);
}

#[test]
fn an_auditor_needs_only_the_logs_and_changes_nothing() {
    let (deployment, copy) = (used(), Deployment::empty("copy"));
    copy_folder(&deployment.home.frames(), &copy.home.frames());
    copy_folder(&deployment.home.refusals(), &copy.home.refusals());
    let contents = || {
        let entries = walkdir::WalkDir::new(copy.home.path()).sort_by_file_name().into_iter().map(Result::unwrap);
        entries.map(|entry| (fs::read(entry.path()).ok(), entry.into_path())).collect::<Vec<_>>()
    };
    let before = contents();
    let dashboard = Dashboard::start(&copy, &["--index", copy.path("index").to_str().unwrap()]);
    let summary = dashboard.settled("passed");
    assert_eq!((&summary["verification"]["report"]["end_vouched"], &summary["troubles"]), (&json!(false), &json!([])));
    assert!(summary["notes"].to_string().contains("a copy of the logs"), "{summary}");
    assert!(dashboard.send("GET /api/status", &dashboard.headers()).1.contains("pawl index export"));
    assert!(dashboard.body("/metrics").contains("\npawl_log_end_vouched 0\n"));
    assert_eq!(column(&dashboard.view("agents")["rows"], "units_left"), json!([5]));
    assert_eq!(column(&dashboard.view("frames")["rows"], "magnitude"), json!([3, 2]));
    dashboard.when("refusals", |view| column(&view["rows"], "reason") == json!(["capacity"]));
    assert!(contents() == before);
}

#[test]
fn no_view_waits_for_the_index_and_a_lost_one_is_made_again() {
    let deployment = used();
    deployment.succeeds(&["index", "update"]);
    let folder = deployment.home.path().join("index");
    let lock = File::open(folder.join("lock")).unwrap();
    lock.lock().and_then(|()| fs::remove_file(folder.join("index.sqlite"))).unwrap();
    let dashboard = Dashboard::start(&deployment, &[]);
    let summary = dashboard.when("summary", |summary| summary["verification"]["state"] == "passed");
    assert_eq!((&summary["index"]["state"], &dashboard.view("frames")["rows"]), (&json!("building"), &json!([])));
    assert_eq!(column(&dashboard.view("agents")["rows"], "units_left"), json!([5]));

    let has_frames = || dashboard.when("frames", |view| column(&view["rows"], "magnitude") == json!([3, 2]));
    drop(lock);
    has_frames();
    dashboard.settled("passed");
    fs::write(folder.join("index.sqlite"), "damaged").unwrap();
    has_frames();
    dashboard.settled("passed");
    fs::remove_file(folder.join("index.sqlite")).unwrap();
    has_frames();
}

#[test]
fn the_dashboard_says_when_another_process_holds_up_the_index() {
    let deployment = used();
    let dashboard = Dashboard::start(&deployment, &[]);
    dashboard.settled("passed");
    let lock = File::open(deployment.home.path().join("index/lock")).unwrap();
    lock.lock().unwrap();
    deployment.up().stop();
    dashboard.when("summary", |summary| summary["index"]["state"] == "waiting");
    drop(lock);
    dashboard.settled("passed");
}

#[test]
fn every_thread_sleeps_until_something_happens() {
    let deployment = Deployment::new(LAW);
    let (dashboard, _running) = (Dashboard::start(&deployment, &[]), deployment.up());
    let activity = || {
        let threads = fs::read_dir(format!("/proc/{}/task", dashboard.process.pid())).unwrap();
        let statuses = threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("status")).ok());
        let telling = |line: &&str| line.starts_with("State:") || line.contains("ctxt_switches");
        statuses.map(|status| status.lines().filter(telling).collect()).collect::<Vec<String>>()
    };
    eventually("no thread runs or wakes", || {
        let before = activity();
        std::thread::sleep(Duration::from_millis(1500));
        before == activity() && before.iter().all(|status| status.contains("(sleeping)"))
    });

    let (mut waiting, version) = (dashboard.connect(), dashboard.view("summary")["version"].as_u64().unwrap());
    waiting.send_bytes(format!("GET /api/summary?after={version} HTTP/1.1\r\n{}\r\n", dashboard.headers()).as_bytes());
    assert_eq!(dashboard.view("summary")["version"], version);
    assert!(deployment.client().may(&pay(1)));
    assert!(waiting.receive().unwrap()["version"].as_u64().unwrap() > version);
}
