use super::*;
use pawl_abi::bounds::RESULT_BYTES_MIN;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;

#[test]
fn matches_have_path_line_and_text() {
    let world = World::new();
    world.put("a", "no\r\nfn Main\r\n").put(OsStr::from_bytes(b"b\xff"), b"\xe9 main").put("c", "\u{feff}main\n");
    let matches = json!([
        { "path": "a", "line": 2, "text": "fn Main" },
        { "path": "b\u{fffd}", "line": 1, "text": "\u{fffd} main", "lossy": true },
        { "path": "c", "line": 1, "text": "main" },
    ]);
    let result = world.done("search", json!({ "pattern": "main$", "ignore_case": true }));
    assert_eq!(result, json!({ "matches": matches, "truncated": false }));
    assert_eq!(world.found(json!({ "pattern": "^main", "path": "c" })), ["c:1"]);
    assert_eq!(world.found(json!({ "pattern": "main", "limit": 1 })), ["b\u{fffd}:1", "c:1"]);
}

#[test]
fn ignore_files_are_honoured_from_the_root_down() {
    let world = World::new();
    world.put("../.gitignore", "*").put(".gitignore", "*.log\n/top\nbuild/\n[\n").put(".git/info/exclude", "local");
    world.put("d/.gitignore", "!keep.log\n/e/anchored\nboth").put("d/.ignore", "!both");
    let ignored = ["a.log", "top", "build/a", "local", "d/e/a.log", "d/e/anchored", ".git/config"];
    for path in ignored.into_iter().chain([".dotted", "d/both", "d/e/keep.log", "d/top"]) {
        world.put(path, "needle");
    }
    assert_eq!(world.found(json!({ "pattern": "needle" })), [".dotted:1", "d/both:1", "d/e/keep.log:1", "d/top:1"]);
    assert_eq!(world.found(json!({ "pattern": "needle", "path": "d/e" })), ["d/e/keep.log:1"]);
    assert_eq!(world.found(json!({ "pattern": "needle", "path": "build" })), ["build/a:1"]);
}

#[test]
fn a_secret_cannot_serve_as_an_ignore_file() {
    let world = World::new();
    world.put(".env", "guess").link(".ignore", ".env").put("guess", "needle");
    assert_eq!(world.found(json!({ "pattern": "needle" })), ["guess:1"]);
}

#[test]
fn globs_choose_files() {
    let world = World::new();
    world.put("a.rs", "x").put("src/b.rs", "x").put("src/c.md", "x").put("src/d/e.rs", "x");
    let cases: [(&str, &str, &[&str]); 6] = [
        (".", "*.rs", &["a.rs:1", "src/b.rs:1", "src/d/e.rs:1"]),
        (".", "!*.rs", &["src/c.md:1"]),
        (".", "./src/*.{rs,md}", &["src/b.rs:1", "src/c.md:1"]),
        (".", "d/", &["src/d/e.rs:1"]),
        ("src", "d/*.rs", &["src/d/e.rs:1"]),
        ("src", "src/*.rs", &["src/b.rs:1"]),
    ];
    for (path, glob, expected) in cases {
        assert_eq!(world.found(json!({ "pattern": "x", "path": path, "glob": glob })), expected, "{glob}");
    }
}

#[test]
fn binary_files_are_left_out_and_long_lines_are_cut() {
    let world = World::new();
    world.put("binary", "needle\n\0").put("late", format!("needle\n{}\0", "a\n".repeat(100_000)));
    world.put("long", format!("{0}needle{0}\n", "€".repeat(10_000)));
    let matches = world.items("search", json!({ "pattern": "needle" }), "matches");
    let [found] = &matches[..] else { panic!("{matches:?}") };
    let text = found["text"].as_str().unwrap();
    assert!(text.len() < 600 && text.trim_matches('€') == "needle" && found["cut"] == true, "{found}");
}

#[test]
fn what_cannot_be_searched_is_counted() {
    let world = World::new();
    world.put("a", "needle").put("endless", "a".repeat(5 << 20)).put("locked", "needle");
    fs::set_permissions(world.path("locked"), fs::Permissions::from_mode(0o000)).unwrap();
    for name in ["a", "endless"] {
        fs::set_permissions(world.path(name), fs::Permissions::from_mode(0o644)).unwrap();
    }
    as_ordinary_user(&world.path(""), || {
        let result = world.done("search", json!({ "pattern": "needle" }));
        assert_eq!((result["matches"].as_array().unwrap().len(), &result["skipped"]), (1, &json!(2)));
    });
}

#[test]
fn a_pattern_that_cannot_be_compiled_says_why() {
    let world = World::new();
    world.fails("search", json!({ "pattern": r"a\nb" }), "one line");
    world.fails("search", json!({ "pattern": r"\p{Nope}" }), "not found");
    world.fails("search", json!({ "pattern": r"\w{1000}{1000}" }), "size limit");
    world.fails("search", json!({ "pattern": "a", "path": "missing" }), "no such file");
}

#[test]
fn pages_give_every_match_once_and_in_order() {
    let world = World::new();
    let mut expected = Vec::new();
    // By bytes alone, `d-x` would come before `d/0`.
    for folder in ["d", "d/deep", "d-x", "e"] {
        for number in 0..100 {
            let path = format!("{folder}/{number:02}");
            world.put(&path, "needle\nhay\nneedle\n");
            expected.extend([1, 3].map(|line| format!("{path}:{line}")));
        }
    }
    for limit in [37, 799, 800, 10_000] {
        assert_eq!(world.found(json!({ "pattern": "needle", "limit": limit })), expected, "{limit}");
    }
    assert_eq!(world.pages("search", json!({ "pattern": "needle", "limit": 800 })).len(), 1);
    assert_eq!(World { room_bytes: RESULT_BYTES_MIN, ..world }.found(json!({ "pattern": "needle" })), expected);
}
