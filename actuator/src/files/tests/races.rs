//! Operations against each other, and against another program.

use super::*;
use crate::files::fault::Fault;
use crate::files::turns::Turn;
use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};
use std::thread;

/// Runs `work` while two names keep changing places.
fn while_swapping(one: &Path, other: &Path, work: impl FnOnce() + Send) {
    thread::scope(|scope| {
        let worker = scope.spawn(work);
        while !worker.is_finished() {
            renameat2(AT_FDCWD, one, AT_FDCWD, other, RenameFlags::RENAME_EXCHANGE).unwrap();
        }
    });
}

#[test]
fn a_folder_that_flips_to_a_link_lets_nothing_out() {
    for target in ["../ws-old", ".ssh"] {
        let world = World::new();
        world.put("d/secret", "plain").put(".ssh/secret", "SECRET").link("other", target);
        while_swapping(&world.path("d"), &world.path("other"), || {
            for _ in 0..500 {
                world.ask("write", &json!({ "path": "d/a", "content": "x" })).unwrap();
                for (op, args) in [("read", json!({ "path": "d/secret" })), ("search", json!({ "pattern": "." }))] {
                    assert!(!String::from_utf8(world.ask(op, &args).unwrap().json).unwrap().contains("SECRET"));
                }
            }
        });
        assert_eq!(fs::read_dir(world.path(target)).unwrap().count(), 1);
    }
}

#[test]
fn concurrent_edits_lose_no_update_however_the_file_is_named() {
    let world = World::new();
    world.put("d/a", "$").link("link", "d/a");
    let inner = world.within("d");
    thread::scope(|scope| {
        for (world, path) in [(&world, "d/a"), (&world, "link"), (&inner, "a")] {
            scope.spawn(move || {
                for _ in 0..40 {
                    world.done("edit", json!({ "path": path, "old": "$", "new": "x$" }));
                }
            });
        }
    });
    assert_eq!(world.text("d/a"), format!("{}$", "x".repeat(120)));
}

#[test]
fn a_reader_sees_a_whole_version_or_none() {
    let world = World::new();
    let versions = ["a", "b"].map(|letter| letter.repeat(20_000));
    world.put("a", &versions[0]);
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for version in versions.iter().cycle().take(60) {
                world.done("write", json!({ "path": "a", "content": version }));
            }
        });
        while !writer.is_finished() {
            assert!(versions.contains(&world.text("a")));
        }
    });
}

#[test]
fn a_move_cannot_carry_a_write_to_a_protected_place() {
    let world = World { rules: rules(&[], &["/deploy/*/run.sh"]), ..World::new() };
    for round in 0..100 {
        let (from, to) = (format!("d{round}"), format!("deploy/{round}"));
        fs::create_dir(world.path(&from)).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| world.done("write", json!({ "path": format!("{from}/run.sh"), "content": "x" })));
            scope.spawn(|| world.ask("move", &json!({ "from": from, "to": to })));
        });
        assert!(!world.path(&to).join("run.sh").exists());
    }
}

#[test]
fn a_turn_holds_back_only_what_it_overlaps() {
    let world = World::new();
    let take = |path: &str| Turn::take([world.path(path)].into(), Instant::now()).map(drop);
    let held = Turn::take([world.path("d/e")].into(), Instant::now()).unwrap();
    for (path, outcome) in [("d", Err(Fault::TimedOut)), ("d/e/f", Err(Fault::TimedOut)), ("d/ee", Ok(()))] {
        assert_eq!(take(path), outcome, "{path}");
    }
    drop(held);
    assert_eq!(take("d"), Ok(()));
}
