use super::*;
use crate::files::read::PAGE_BYTES;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use nix::sys::stat::{Mode, SFlag, mknod};
use pawl_abi::bounds::RESULT_BYTES_MIN;
use proptest::prelude::*;
use std::os::unix::fs::FileExt;

fn bytes(page: &Value) -> Vec<u8> {
    page["content"].as_str().map_or_else(|| STANDARD.decode(page["base64"].as_str().unwrap()).unwrap(), Vec::from)
}

#[test]
fn ranges_of_lines_and_of_bytes() {
    let world = World::new();
    world.put("a", "one\r\ntwo\nthree");
    let cases = [
        (json!({}), "one\r\ntwo\nthree"),
        (json!({ "line_count": 1 }), "one\r\n"),
        (json!({ "start_line": 2, "line_count": 1 }), "two\n"),
        (json!({ "start_line": 3, "line_count": u64::MAX }), "three"),
        (json!({ "start_line": u64::MAX }), ""),
        (json!({ "offset": 5, "length": 2 }), "tw"),
        (json!({ "offset": u64::MAX, "length": u64::MAX }), ""),
    ];
    for (mut args, content) in cases {
        args["path"] = json!("a");
        let page = world.done("read", args);
        assert_eq!((&page["content"], &page["size"], &page["truncated"]), (&json!(content), &json!(14), &json!(false)));
    }
    world.fails("read", json!({ "path": "missing" }), "no such file");
    world.fails("read", json!({ "path": "a/b" }), "is a file");
    world.fails("read", json!({ "path": "." }), "is a folder");
}

#[test]
fn a_page_ends_between_characters() {
    let world = World::new();
    world.put("whole", "a".repeat(PAGE_BYTES)).put("long", "€".repeat(PAGE_BYTES / 3 + 1));
    assert_eq!(world.pages("read", json!({ "path": "whole" })).len(), 1);
    let pages = world.pages("read", json!({ "path": "long" }));
    let lengths: Vec<usize> = pages.iter().map(|page| page["content"].as_str().unwrap().len()).collect();
    assert_eq!(lengths, [PAGE_BYTES / 3 * 3, 3]);
}

#[test]
fn special_files_are_answered_without_being_opened() {
    let world = World::new();
    nix::unistd::mkfifo(&world.path("fifo"), Mode::S_IRWXU).unwrap();
    mknod(&world.path("socket"), SFlag::S_IFSOCK, Mode::S_IRWXU, 0).unwrap();
    // No driver has this number, so opening it would give another error. Only root may make it.
    let device = mknod(&world.path("device"), SFlag::S_IFCHR, Mode::S_IRWXU, 1).ok().map(|()| "device");
    for path in ["fifo", "socket"].into_iter().chain(device) {
        world.fails("read", json!({ "path": path }), "not a regular file");
        world.fails("write", json!({ "path": path, "content": "x" }), "not a regular file");
        world.fails("edit", json!({ "path": path, "old": "a", "new": "b" }), "not a regular file");
        world.fails("search", json!({ "path": path, "pattern": "a" }), "not a regular file");
        assert_eq!(world.done("stat", json!({ "path": path }))["type"], "other");
    }
    fs::rename(world.path("fifo"), world.path(".gitignore")).unwrap();
    assert!(world.found(json!({ "pattern": "a" })).is_empty());
}

#[test]
fn a_huge_sparse_file_is_answered_a_page_at_a_time() {
    const SIZE: u64 = 1 << 40;
    let world = World::new();
    fs::File::create(world.path("huge")).unwrap().write_all_at(b"\nend", SIZE - 4).unwrap();
    let page = world.done("read", json!({ "path": "huge" }));
    assert_eq!((&page["size"], &page["next"]), (&json!(SIZE), &json!({ "offset": PAGE_BYTES })));
    assert_eq!(world.done("read", json!({ "path": "huge", "start_line": 2 }))["content"], "end");
    world.ended(Status::Failed, "edit", &json!({ "path": "huge", "old": "end", "new": "" }));
    assert!(world.found(json!({ "pattern": "end" })).is_empty());
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn pages_join_up_to_exactly_what_was_asked(
        unit in "[a\n\"\u{1}é€😀]{1,9}",
        is_text: bool,
        skip in 0..40_usize,
        line_count in prop::option::of(1..6000_usize),
        length in prop::option::of(1..40_000_usize),
    ) {
        let world = World { room_bytes: RESULT_BYTES_MIN, ..World::new() };
        let file = [unit.repeat(1500).as_bytes(), if is_text { b"" } else { b"\xe9" }].concat().repeat(2);
        world.put("a", &file);
        let lines = file.split_inclusive(|&byte| byte == b'\n').skip(skip).take(line_count.unwrap_or(usize::MAX));
        let asked: Vec<u8> = lines.flatten().copied().take(length.unwrap_or(usize::MAX)).collect();

        let args = json!({ "path": "a", "start_line": skip + 1, "line_count": line_count, "length": length });
        let pages = world.pages("read", args);
        prop_assert!(pages.iter().flat_map(bytes).eq(asked.iter().copied()));
        prop_assert!(str::from_utf8(&asked).is_err() || pages.iter().all(|page| page["content"].is_string()));
    }
}
