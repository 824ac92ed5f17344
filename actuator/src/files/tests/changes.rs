//! A change does what it names, and leaves all else as it was.

use super::*;
use crate::files::fault::Fault;
use crate::files::guard::Guard;
use crate::files::{parents, replace};
use nix::unistd::{Uid, getgroups};
use std::fs::{File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

fn chmod(world: &World, path: &str, mode: u32) {
    fs::set_permissions(world.path(path), Permissions::from_mode(mode)).unwrap();
}

fn mode(world: &World, path: &str) -> u32 {
    fs::metadata(world.path(path)).unwrap().mode() & 0o7777
}

/// The kernel's form of `user::rwx, user:<reader>:r, group::rx, mask::rx, other::-`.
fn acl(reader: u32) -> Vec<u8> {
    let entries = [(1_u16, 7_u16, u32::MAX), (2, 4, reader), (4, 5, u32::MAX), (16, 5, u32::MAX), (32, 0, u32::MAX)];
    let encode =
        |(tag, bits, id): (u16, u16, u32)| [&tag.to_le_bytes()[..], &bits.to_le_bytes(), &id.to_le_bytes()].concat();
    2_u32.to_le_bytes().into_iter().chain(entries.into_iter().flat_map(encode)).collect()
}

fn guard(world: &World) -> Guard<'_> {
    Guard { workspace: &world.workspace, rules: &world.rules, deadline: Instant::now() + world.patience, within: None }
}

#[test]
fn a_write_makes_parents_with_the_usual_modes() {
    let world = World::new();
    world.put("usual/file", "");
    assert_eq!(
        world.done("write", json!({ "path": "a/b/c", "base64": "aGk=" })),
        json!({ "created": true, "size": 2 })
    );
    assert_eq!((mode(&world, "a/b"), mode(&world, "a/b/c")), (mode(&world, "usual"), mode(&world, "usual/file")));
    assert_eq!(world.done("write", json!({ "path": "a/b/c", "content": "ho" }))["created"], false);
    assert_eq!((world.text("a/b/c").as_str(), fs::read_dir(world.path("a/b")).unwrap().count()), ("ho", 1));
    world.fails("write", json!({ "path": "a/b", "content": "" }), "is a folder");
    world.fails("write", json!({ "path": "a/b/c/d/e", "content": "" }), "is a file");
}

#[test]
fn a_change_keeps_mode_owner_group_and_attributes() {
    let world = World::new();
    world.put("d/plain", "a").put("d/rich", "a");
    let (plain, rich) = (world.path("d/plain"), world.path("d/rich"));
    chmod(&world, "d/plain", 0o751);
    if Uid::effective().is_root() {
        chown(&rich, Some(1234), Some(5678)).unwrap();
    } else {
        chown(&rich, None, getgroups().unwrap().last().map(|group| group.as_raw())).unwrap();
    }
    xattr::set(&rich, "system.posix_acl_access", &acl(4321)).unwrap();
    // Not every file system for temporary files has these.
    xattr::set(&rich, "user.note", b"kept").ok();
    xattr::set(world.path("d"), "system.posix_acl_default", &acl(9999)).unwrap();
    let describe = |path: &PathBuf| {
        let attributes = xattr::list(path).unwrap().map(|name| (name.clone(), xattr::get(path, name).unwrap()));
        let metadata = fs::metadata(path).unwrap();
        (metadata.mode(), metadata.uid(), metadata.gid(), attributes.collect::<BTreeMap<_, _>>())
    };
    for path in [plain, rich] {
        let before = describe(&path);
        world.done("write", json!({ "path": path, "content": "b" }));
        world.done("edit", json!({ "path": path, "old": "b", "new": "c" }));
        assert_eq!((describe(&path), fs::read(&path).unwrap()), (before, b"c".to_vec()));
    }
}

#[test]
fn a_change_keeps_links_and_leaves_hard_links_as_they_were() {
    let world = World::new();
    world.put("a", "old").link("link", "a").link("dangling", "d/new");
    fs::hard_link(world.path("a"), world.path("twin")).unwrap();
    world.done("edit", json!({ "path": "link", "old": "old", "new": "new" }));
    world.done("write", json!({ "path": "dangling", "content": "made" }));
    assert_eq!(["a", "twin", "d/new"].map(|path| world.text(path)), ["new", "old", "made"]);
    assert!(world.path("link").is_symlink() && world.path("dangling").is_symlink());
}

#[test]
fn read_only_and_set_id_files_are_not_replaced() {
    let world = World::new();
    world.put("a", "old");
    for (mode, words) in [(0o444, "read-only"), (0o4755, "set-user-ID")] {
        chmod(&world, "a", mode);
        world.fails("write", json!({ "path": "a", "content": "new" }), words);
        world.fails("edit", json!({ "path": "a", "old": "old", "new": "new" }), words);
    }
}

#[test]
fn a_file_whose_owner_cannot_be_kept_is_not_changed() {
    let world = World::new();
    let before = world.put("a", "old").snapshot();
    let (folder, file) = (File::open(world.path("")).unwrap(), File::open(world.path("a")).unwrap());
    // An ordinary user cannot make a file that is another's, so the top folder lends its owner.
    let original = (file, fs::metadata("/").unwrap());
    as_ordinary_user(&world.path(""), || {
        let fault = replace::put(&guard(&world), &folder, "a".as_ref(), b"new", Some(&original)).unwrap_err();
        assert!(matches!(fault, Fault::Failed(message) if message.contains("owner")));
    });
    assert_eq!(world.snapshot(), before);
}

#[test]
fn a_change_by_another_program_is_not_overwritten() {
    let world = World::new();
    let file = File::open(world.put("a", "old").path("a")).unwrap();
    let original = (file, fs::metadata(world.path("a")).unwrap());
    let before = world.put("a", "theirs").snapshot();
    let folder = File::open(world.path("")).unwrap();
    for original in [Some(&original), None] {
        assert!(replace::put(&guard(&world), &folder, "a".as_ref(), b"mine", original).is_err());
        assert_eq!(world.snapshot(), before);
    }
}

#[test]
fn a_change_that_fails_late_leaves_no_scratch_file_and_no_parents() {
    let world = World { patience: Duration::ZERO, ..World::new() };
    let before = world.put("a/kept", "").snapshot();
    let put = |folder: &File| replace::put(&guard(&world), folder, "d".as_ref(), b"x", None);
    assert_eq!(parents::in_folder(&world.workspace, "a/b/c".as_ref(), put), Err(Fault::TimedOut));
    assert_eq!(world.ask("mkdir", &json!({ "path": "b" })), Some(Performed::timed_out()));
    assert_eq!(world.snapshot(), before);
}

#[test]
fn mkdir_accepts_a_folder_that_exists() {
    let world = World::new();
    assert_eq!(world.done("mkdir", json!({ "path": "a/b" }))["created"], true);
    assert_eq!(world.done("mkdir", json!({ "path": "a/b" }))["created"], false);
    world.put("file", "").fails("mkdir", json!({ "path": "file" }), "is a file");
}

#[test]
fn a_move_never_overwrites() {
    let world = World::new();
    world.put("a", "a").put("b", "b").put("d/c", "c").link("dangling", "missing");
    for to in ["a", "b", "d", "dangling"] {
        world.fails("move", json!({ "from": "a", "to": to }), "already exists");
    }
    world.fails("move", json!({ "from": "a", "to": "new/" }), "whole new path");
    world.fails("move", json!({ "from": "d", "to": "d/e/f" }), "inside");
    world.fails("move", json!({ "from": "missing", "to": "new/a" }), "`from`: no such file");
    world.done("move", json!({ "from": "d/", "to": "x/y/" }));
    world.done("move", json!({ "from": "dangling", "to": "x/link" }));
    assert!(world.text("x/y/c") == "c" && world.path("x/link").is_symlink() && !world.path("d").exists());
}

#[test]
fn delete_takes_a_full_folder_only_when_told_to_and_follows_no_link() {
    let world = World::new();
    world.put("kept/a", "a").put("d/e/a", "").put("d/.pawl-scratch-0", "").link("d/link", "../kept");
    world.fails("delete", json!({ "path": "d" }), "recursive");
    world.fails("delete", json!({ "path": "missing" }), "no such file");
    assert_eq!(world.done("delete", json!({ "path": "d/e/a" }))["deleted"], 1);
    assert_eq!(world.done("delete", json!({ "path": "d", "recursive": true }))["deleted"], 4);
    assert_eq!((world.names("."), world.text("kept/a")), (vec!["kept".to_owned()], "a".to_owned()));
}
