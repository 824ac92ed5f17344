use super::*;
use crate::files::describe::PAGE_ENTRIES;
use pawl_abi::bounds::RESULT_BYTES_MIN;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;

#[test]
fn entries_are_sorted_and_described() {
    let world = World::new();
    world.put("b", "123").put("a/x", "").link("c", "../ws-old").put(OsStr::from_bytes(b"d\xff"), "1");
    let entries = json!([
        { "name": "a", "type": "dir", "size": 0 },
        { "name": "b", "type": "file", "size": 3 },
        { "name": "c", "type": "symlink", "size": 0 },
        { "name": "d\u{fffd}", "type": "file", "size": 1, "lossy": true },
    ]);
    assert_eq!(world.done("list", json!({})), json!({ "entries": entries, "truncated": false }));
    world.fails("list", json!({ "path": "b" }), "not a folder");
}

#[test]
fn a_long_listing_is_paged_by_count_and_by_room() {
    let world = World::new();
    let names: Vec<String> = (0..=PAGE_ENTRIES).map(|number| format!("{number:05}\u{1}\"")).collect();
    names.iter().for_each(|name| fs::write(world.path(name), "").unwrap());
    assert_eq!(world.pages("list", json!({})).len(), 2);
    assert_eq!(World { room_bytes: RESULT_BYTES_MIN, ..world }.names("."), names);
}

#[test]
fn stat_describes_a_file() {
    let world = World::new();
    let file = fs::File::open(world.put("a", "123").path("a")).unwrap();
    file.set_permissions(fs::Permissions::from_mode(0o640)).unwrap();
    file.set_modified(std::time::UNIX_EPOCH + Duration::from_secs(86_400)).unwrap();
    let described = json!({ "type": "file", "size": 3, "mode": "0640", "modified": 86_400 });
    assert_eq!(world.done("stat", json!({ "path": "a" })), described);
    assert_eq!(world.done("stat", json!({ "path": "." }))["type"], "dir");
    world.fails("stat", json!({ "path": "missing" }), "no such file");
}

#[test]
fn an_answer_that_cannot_be_cut_still_keeps_to_its_room() {
    let world = World { room_bytes: RESULT_BYTES_MIN, ..World::new() };
    let path = vec!["\u{1}".repeat(250); 8].join("/");
    world.put(&path, "x").link("link", &path);
    world.fails("stat", json!({ "path": "link" }), "by itself");
    world.fails("search", json!({ "pattern": "x" }), "by itself");
}
