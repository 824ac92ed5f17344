//! Several hosts' logs in one index.

use super::*;
use crate::recovery::change;
use std::fs;

#[test]
fn several_hosts_share_one_index_and_each_is_judged_by_itself() {
    let ((web, _), (db, _), auditor) = (after_one_turn(), after_one_turn(), Deployment::empty("desk"));
    copy_folder(&web.home.frames(), &auditor.path("ws/web-1.example/frames"));
    copy_folder(&web.home.refusals(), &auditor.path("ws/web-1.example/refusals"));
    copy_folder(&db.home.frames(), &auditor.path("ws/segments"));
    auditor.succeeds(&["index", "add", "web-1.example"]);
    auditor.succeeds(&["index", "add", "segments", "--host", "db"]);
    let rows = || each(&exported(&auditor).into(), |row| json!([row["host"], row["kind"], row["verified"]]));
    let [frame, refusal] = [json!(["web-1.example", "frame", true]), json!(["web-1.example", "refusal", false])];
    assert_eq!(rows(), json!([frame, refusal, ["db", "frame", true]]));
    let hosts = |arguments| each(&trace(&auditor, arguments)["stories"], |story| story["host"].clone());
    assert_eq!([hosts(&["t1"]), hosts(&["t1", "--host", "db"])], [json!(["web-1.example", "db"]), json!(["db"])]);

    // A newer copy of a deployment takes the older one's place, and its name.
    let up = db.up();
    assert!(db.client().may(&pay(1)));
    up.stop();
    copy_folder(&db.home.frames(), &auditor.path("ws/newer"));
    auditor.succeeds(&["index", "add", "newer"]);
    auditor.succeeds(&["index", "rebuild"]);
    assert_eq!(rows(), json!([frame, refusal, ["db", "frame", true], ["db", "frame", true]]));

    let second = db
        .logged(|entry| if let pawl_abi::disk::LogEntry::Frame(logged, _) = entry { Some(logged.frame) } else { None })
        [1];
    change(&auditor.path("ws/newer/0000000001.log"), |bytes, _| {
        let at = memchr::memmem::find(bytes, &second).unwrap();
        bytes[at + 8] ^= 2;
    });
    assert_eq!(rows(), json!([frame, refusal, ["db", "frame", false]]));
    let shown = auditor.exits(1, &["trace", "t1"]);
    auditor.succeeds(&["trace", "t1", "--host", "web-1.example"]);
    assert!(shown.contains("UNVERIFIED]") && shown.contains("db: the log does not verify: record"), "{shown}");

    auditor.succeeds(&["index", "remove", "db"]);
    fs::remove_dir_all(auditor.path("ws/web-1.example")).unwrap();
    assert_eq!(rows(), json!([frame, refusal]));
    assert!(auditor.fails(&["index", "update"]).contains("may lack later records"));
}

#[test]
fn a_deployment_has_one_name_and_a_name_one_deployment() {
    let ((own, _), (first, _), (second, _)) = (after_one_turn(), after_one_turn(), after_one_turn());
    let [own_home, first, second] = [&own, &first, &second].map(|deployment| deployment.home.path().to_str().unwrap());
    own.succeeds(&["index", "add", first]);
    for (arguments, words) in [
        (&["add", own_home][..], "own deployment"),
        (&["add", second], "give another --host"),
        (&["add", second, "--host", "local"], "cannot name a host"),
        (&["add", "."], "there is no frame log"),
        (&["remove", "local"], "was added"),
    ] {
        assert!(own.fails(&[&["index"], arguments].concat()).contains(words), "{arguments:?}");
    }
    assert_eq!(exported(&own).len(), 4);
}
