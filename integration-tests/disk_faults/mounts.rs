//! A full disk and a read-only one: a small tmpfs beneath one journal, in a mount namespace of the test's own.

use super::*;
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

const NONE: Option<&str> = None;

/// Runs `test` for the ledger and for the frame log, with that journal's folder on a disk of its own.
fn with_each_journal_on_a_small_disk(test: fn(&Deployment, &Path, &str)) {
    for noun in ["ledger", "frame log"] {
        let deployment = Deployment::new(&law());
        let journal = if noun == "ledger" { deployment.home.ledger() } else { deployment.home.frames() };
        // The namespace holds only this thread and the processes that it starts, and goes with them.
        let in_namespace = || {
            unshare(CloneFlags::CLONE_NEWNS).unwrap();
            mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE).unwrap();
            let segments = fs::read_dir(&journal).unwrap().map(|entry| entry.unwrap().path());
            let segments: Vec<_> = segments.map(|path| (fs::read(&path).unwrap(), path)).collect();
            mount(Some("tmpfs"), &journal, Some("tmpfs"), MsFlags::empty(), Some("size=32m,mode=700")).unwrap();
            segments.iter().for_each(|(bytes, path)| fs::write(path, bytes).unwrap());
            test(&deployment, &journal, noun);
        };
        std::thread::scope(|scope| scope.spawn(in_namespace).join().unwrap());
    }
}

fn fill(ballast: &Path) {
    let filled = io::copy(&mut io::repeat(1), &mut File::create(ballast).unwrap());
    assert_eq!(filled.unwrap_err().kind(), ErrorKind::StorageFull);
}

#[test]
#[ignore = "needs root: make test-full"]
fn a_full_disk_pauses_admission_and_the_request_completes_when_there_is_room() {
    with_each_journal_on_a_small_disk(|deployment, journal, _| {
        let (mut up, mut client) = (deployment.up(), deployment.client());
        assert!(client.may(&pay(1)));
        fill(&journal.join("ballast"));
        client.send(&write());
        up.wait_for("requests wait until there is room");
        assert_eq!((deployment.debits(), deployment.frames_logged(), was_written(deployment)), (1, 1, false));

        fs::remove_file(journal.join("ballast")).unwrap();
        assert!(is_authorized(&client.receive().unwrap()) && was_written(deployment));
        assert_eq!(client.spend_all(), 5);
        assert!(!up.stop().contains("restarting"));
        deployment.succeeds(&["verify"]);
    });
}

#[test]
#[ignore = "needs root: make test-full"]
fn a_stop_on_a_full_disk_is_orderly_and_debits_nothing_that_waited() {
    with_each_journal_on_a_small_disk(|deployment, journal, _| {
        let (mut up, mut client) = (deployment.up(), deployment.client());
        assert!(client.may(&pay(1)));
        fill(&journal.join("ballast"));
        client.send(&write());
        up.wait_for("requests wait until there is room");
        up.stop();
        assert_eq!((client.receive(), deployment.debits(), was_written(deployment)), (None, 1, false));
        deployment.succeeds(&["verify"]);
    });
}

#[test]
#[ignore = "needs root: make test-full"]
fn a_read_only_disk_stops_the_start_and_says_why() {
    with_each_journal_on_a_small_disk(|deployment, journal, noun| {
        let remount = |flags| mount(NONE, journal, NONE, MsFlags::MS_REMOUNT | flags, NONE).unwrap();
        remount(MsFlags::MS_RDONLY);
        let said = deployment.refuses_to_start();
        for words in [&format!("cannot use the {noun}"), "mend the disk", "Read-only file system"] {
            assert!(said.contains(words), "{said}");
        }

        remount(MsFlags::empty());
        let _up = deployment.up();
        assert_eq!(deployment.client().spend_all(), 10);
    });
}
