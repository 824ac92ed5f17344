//! Whatever happens to the index, answers stay right and verdicts stay the same.

use super::*;
use crate::recovery::log_file;
use pawl_audit::index::rusqlite::Connection;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

fn rewrite(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

/// Each takes the database's path.
const HARMS: [fn(&Path); 7] = [
    |path| fs::remove_file(path).unwrap(),
    |path| rewrite(path, Vec::clear),
    |path| rewrite(path, |bytes| bytes.truncate(bytes.len() / 2)),
    |path| rewrite(path, |bytes| bytes.fill(0x5a)),
    |path| rewrite(path, |bytes| bytes[16384..].fill(0)),
    |path| Connection::open(path).unwrap().execute_batch("DELETE FROM tool_call_ledger WHERE kind = 'frame'").unwrap(),
    |path| fs::remove_file(path.with_extension("seal")).unwrap(),
];

#[test]
fn deleting_or_corrupting_the_index_changes_no_verdict() {
    let verdicts = |is_harmed: bool| {
        let deployment = Deployment::new(LAW);
        let (mut up, mut verdicts) = (deployment.up(), Vec::new());
        for (step, harm) in HARMS.into_iter().enumerate() {
            if is_harmed {
                deployment.succeeds(&["index", "update"]);
                harm(&deployment.path("home/index/index.sqlite"));
            }
            verdicts.extend(deployment.client().verdicts(&[pay(4), pay(1)]));
            if is_harmed && step % 3 == 1 {
                fs::remove_dir_all(deployment.path("home/index")).unwrap();
            }
            if step % 2 == 1 {
                up.stop();
                up = deployment.up();
            }
        }
        up.stop();
        deployment.succeeds(&["verify"]);
        verdicts
    };
    let expected = [[true; 4].as_slice(), &[false; 10]].concat();
    assert_eq!([verdicts(false), verdicts(true)], [expected.clone(), expected]);
}

#[test]
fn a_harmed_index_gives_the_same_answers_and_loses_no_ingested_row() {
    let (deployment, _) = after_one_turn();
    assert!(ingest(&deployment, foreign("1", json!({}))).status.success());
    let answers = || (trace(&deployment, &["t1"]), exported(&deployment));
    let before = answers();
    assert_eq!(before.1.len(), 3);
    for (number, harm) in HARMS.into_iter().enumerate() {
        harm(&deployment.path("home/index/index.sqlite"));
        assert_eq!(answers(), before, "harm {number}");
    }
    let said = deployment.succeeds(&["index", "rebuild"]);
    assert!(said.contains("indexing local: segment 1 of 1") && said.contains("Rows: frame 1, refusal 1."), "{said}");
    assert_eq!(answers(), before);
}

#[test]
fn processes_that_catch_up_at_once_index_each_frame_once() {
    let deployment = Deployment::new(&ample_law());
    let (up, mut client, mut effects) = (deployment.up(), deployment.client(), Vec::new());
    for round in 0..4 {
        let mut act =
            || effects.extend(client.ask(&vec![pay(1); 500].into()).as_array().unwrap().iter().map(effect_id));
        act();
        let start = |verb| deployment.command(&["index", verb]).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let mut others = ["update", "update", "rebuild", "export"].map(|verb| start(verb).unwrap());
        act();
        let [killed, rest @ ..] = &mut others;
        if round % 2 == 1 {
            killed.kill().unwrap();
        }
        killed.wait().unwrap();
        assert!(rest.iter_mut().all(|other| other.wait().unwrap().success()));
    }
    up.stop();
    assert_eq!(each(&exported(&deployment).into(), |row| row["action_id"].clone()), json!(effects));
}

#[test]
fn after_a_repair_the_index_is_of_the_new_log() {
    let (deployment, old) = after_one_turn();
    let old_id = exported(&deployment)[0]["ledger_id"].as_str().unwrap().to_owned();
    rewrite(&log_file(&deployment), |bytes| bytes[200] ^= 1);
    assert!(deployment.fails(&["index", "update"]).contains("local: the log does not verify"));
    deployment.succeeds(&["repair"]);
    let up = deployment.up();
    let new = effect_id(&deployment.client().ask(&pay(1)));
    up.stop();
    let frame = &trace(&deployment, &[&new])["stories"][0]["requests"][0]["rows"][0];
    assert_eq!((&frame["spent"], &frame["verified"]), (&json!(4), &json!(true)));
    for id in [old, old_id] {
        assert!(deployment.fails(&["trace", &id]).contains("`pawl repair` began this log"));
    }
}

#[test]
fn the_index_is_private_whatever_the_umask() {
    let (deployment, _) = after_one_turn();
    deployment.write("ws/rows.jsonl", foreign("1", json!({})));
    let mut shell = Command::new("sh");
    shell.args(["-c", "umask 0 && \"$0\" index ingest rows.jsonl", env!("CARGO_BIN_EXE_pawl")]);
    assert!(
        shell
            .env("PAWL_HOME", deployment.home.path())
            .current_dir(deployment.path("ws"))
            .output()
            .unwrap()
            .status
            .success()
    );
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    let files = Vec::from_iter(fs::read_dir(deployment.path("home/index")).unwrap().map(|entry| entry.unwrap().path()));
    assert!(files.len() >= 4 && files.iter().all(|file| mode(file) == 0o600), "{files:?}");
    assert_eq!(mode(&deployment.path("home/index")), 0o700);

    // It does not take over a folder that is in use.
    deployment.write("used/file", "");
    fs::set_permissions(deployment.path("used"), fs::Permissions::from_mode(0o755)).unwrap();
    assert!(deployment.fails(&["trace", "t1", "--index", "../used"]).contains("holds other files"));
    let rooted = LAW.replace("write = true", "root = \"{dir}/home/index\"");
    deployment.write_law(&rooted);
    assert!(deployment.fails(&["seal"]).contains("law.toml:"));
}

#[test]
#[ignore = "needs root: make test-full"]
fn the_index_leaves_the_last_of_a_disk_to_the_logs() {
    let (deployment, _) = after_one_turn();
    let (folder, disk) = (deployment.path("home/index"), deployment.path("ws"));
    let in_namespace = || {
        crate::disk_faults::mount_small_disk(&disk, "size=200m,mode=700");
        std::os::unix::fs::symlink(&disk, &folder).unwrap();
        assert!(deployment.fails(&["trace", "t1"]).contains("less than 256 MiB free"));
        deployment.succeeds(&["trace", "t1", "--index", "../elsewhere"]);
    };
    std::thread::scope(|scope| scope.spawn(in_namespace).join().unwrap());
}

#[test]
#[ignore = "needs root: make test-full"]
fn a_folder_that_another_auditor_took_is_refused_with_its_owner() {
    let ((deployment, _), shared) = (after_one_turn(), pawl_audit::index::system_folder());
    let in_namespace = || {
        crate::disk_faults::mount_small_disk(shared.ancestors().nth(2).unwrap(), "size=1m");
        let folder = shared.join("0");
        fs::create_dir_all(&folder).and_then(|()| std::os::unix::fs::chown(&folder, Some(65534), None)).unwrap();
        let said = deployment.fails(&["trace", "t1", "--index", folder.to_str().unwrap()]);
        assert!(said.contains("belongs to user 65534") && said.contains("have root remove it"), "{said}");
    };
    std::thread::scope(|scope| scope.spawn(in_namespace).join().unwrap());
}

#[test]
fn a_mistyped_home_gets_no_index() {
    let deployment = Deployment::empty("typo");
    assert!(deployment.fails(&["trace", "t1"]).contains("check the path or `--home`"));
    assert!(!deployment.home.path().exists());
}

#[test]
fn no_index_is_kept_where_an_agent_can_read() {
    let (deployment, _) = after_one_turn();
    std::os::unix::fs::symlink("ws", deployment.path("link")).unwrap();
    for (command, folder) in [(["trace", "t1"], "index"), (["index", "ingest"], "../link/index")] {
        let said = deployment.fails(&[&command[..], &["--index", folder]].concat());
        assert!(said.contains("through the domain files (law.toml:3)") && said.contains("with --index"), "{said}");
    }
    assert!(!deployment.path("ws/index").exists());
    deployment.succeeds(&["trace", "t1", "--index", "../elsewhere"]);
}
