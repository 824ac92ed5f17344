use super::*;
use crate::files::splice::{EDIT_BYTES_MAX, splice};
use proptest::prelude::*;

#[track_caller]
fn edited(before: impl AsRef<[u8]>, old: &str, new: &str) -> Vec<u8> {
    let world = World::new();
    world.put("a", before).done("edit", json!({ "path": "a", "old": old, "new": new }));
    fs::read(world.path("a")).unwrap()
}

#[test]
fn the_new_text_arrives_literally() {
    assert_eq!(edited("pid=X", "X", r"$$ $& $1 \1"), br"pid=$$ $& $1 \1");
    assert_eq!(edited("a.c abc", "a.c", ""), b" abc");
}

#[test]
fn line_endings_are_kept() {
    let cases = [
        ("red\r\ngreen\r\n", "red\ngreen", "red\nlime\ngreen", "red\r\nlime\r\ngreen\r\n"),
        ("red\r\ngreen", "green", "lime\ngreen\n", "red\r\nlime\r\ngreen\r\n"),
        ("red\r\ngreen\r\n", "red", "a\r\nb", "a\r\nb\r\ngreen\r\n"),
        ("red\r\ngreen\r\n", "\ngreen", "", "red\r\n"),
        ("a\nb\r\nc\nd\r\n", "a\nb\nc\nd", "A\nb\nc\nD", "A\nb\r\nc\nD\r\n"),
        ("a\nb\r\nc\n", "c", "c\nd", "a\nb\r\nc\nd\n"),
        ("a\r\nb\r\n", "a\r\n", "a\n", "a\nb\r\n"),
        ("\u{feff}a\nb", "b", "c", "\u{feff}a\nc"),
    ];
    for (before, old, new, after) in cases {
        assert_eq!(String::from_utf8(edited(before, old, new)).unwrap(), after);
    }
}

#[test]
fn bytes_that_are_not_utf8_survive() {
    let world = World::new();
    world.put("a", b"caf\xe9\nold\n");
    assert_eq!(world.done("read", json!({ "path": "a" }))["base64"], "Y2Fm6QpvbGQK");
    assert_eq!(edited(b"caf\xe9\nold\n", "old", "new"), b"caf\xe9\nnew\n");
}

#[test]
fn old_must_match_once_unless_all_is_set() {
    let world = World::new();
    world.put("a", "x\nooo\nx\n");
    world.fails("edit", json!({ "path": "a", "old": "y", "new": "" }), "not found");
    world.fails("edit", json!({ "path": "a", "old": "x", "new": "" }), "2 times (first at line 1, 3)");
    world.fails("edit", json!({ "path": "a", "old": "oo", "new": "" }), "2 times");
    world.fails("edit", json!({ "path": "d/missing", "old": "x", "new": "" }), "no such file");
    assert_eq!(world.done("edit", json!({ "path": "a", "old": "x", "new": "xx", "all": true }))["replacements"], 2);
    assert_eq!(world.text("a"), "xx\nooo\nxx\n");
}

#[test]
fn an_edit_cannot_grow_a_file_past_the_limit() {
    let half = "b".repeat(EDIT_BYTES_MAX / 2);
    assert_eq!(splice(b"aa", "a", &half, true).map(|(after, _)| after.len()), Ok(EDIT_BYTES_MAX));
    assert!(splice(b"aa.", "a", &half, true).is_err());
    assert!(splice(&[b'a'; 100_000], "a", &half, true).is_err());
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn edits_agree_with_plain_replacement(file in "[ab\n]{0,16}\n[ab]?", old in "[ab\n]{1,3}", new in "[ab\n]{0,4}") {
        let expected = file.contains(&old).then(|| file.replace(&old, &new));
        for ending in ["\n", "\r\n"] {
            let after = splice(file.replace('\n', ending).as_bytes(), &old, &new, true).ok().map(|(after, _)| after);
            prop_assert_eq!(after, expected.as_ref().map(|text| text.replace('\n', ending).into_bytes()));
        }
    }

    #[test]
    fn a_mixed_file_changes_only_within_the_match(before in "(a|\n|\r\n){0,8}", after in "(a|\n|\r\n){0,8}", new in "[b\n]{0,4}") {
        let (edited, _) = splice(format!("{before}X\r\nY{after}").as_bytes(), "X\nY", &new, false).unwrap();
        let middle = edited.strip_prefix(before.as_bytes()).and_then(|rest| rest.strip_suffix(after.as_bytes()));
        prop_assert_eq!(str::from_utf8(middle.unwrap()).unwrap().replace("\r\n", "\n"), new);
    }
}
