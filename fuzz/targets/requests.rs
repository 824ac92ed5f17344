//! An agent's bytes, as one request and as a batch. What the law accepts is checked against a plain reading of the JSON.

use crate::laws::FIRST;
use pawl_abi::bounds::{BATCH_REQUESTS_MAX, MAGNITUDE_MAX, PAYLOAD_BYTES_MAX};
use pawl_law::kinds::Effect;
use pawl_law::kinds::files::{Cursor, MATCHES_MAX, Op, PATH_BYTES_MAX, PATH_DEPTH_MAX, SCRATCH_PREFIX};
use pawl_law::{Action, Agent, Root, split_batch};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

/// Names that the law covers at any depth and in any case, stated here without its matcher.
const HIDDEN_NAMES: [&str; 3] = [".env", ".ssh", "id_rsa"];
const HIDDEN_FOLDER: &str = "secrets";
const PROTECTED_NAMES: [&str; 3] = [".git", ".bashrc", "makefile"];

pub fn seeds() -> Vec<Vec<u8>> {
    let after = Cursor { path: "a".into(), line: 3 }.encode();
    let files = |op, args| json!({"domain": "files", "op": op, "args": args});
    let requests = [
        json!({"domain": "pay", "magnitude": 500, "payload": "aGk="}),
        json!({"domain": "bank", "magnitude": MAGNITUDE_MAX}),
        json!({"domain": "docs", "op": "read", "args": {"path": "/srv/docs/../docs/a"}}),
        json!({"domain": "docs", "op": "mkdir", "args": {"path": "~/a"}}),
        json!({"domain": "log", "args": {"rev": "a -b", "count": 9, "path": "/srv/work/coder/x/../y", "stdin": "in"}}),
        files("read", json!({"path": "a/../.env", "offset": 1, "length": 2, "start_line": 3, "line_count": 4})),
        files("read", json!({"path": "/link/work/coder/secrets/../b"})),
        files("write", json!({"path": "/srv/work/coder/./a//b", "content": "hi\n\u{e9}"})),
        files("write", json!({"path": "x/.GIT/config", "base64": "aGk="})),
        files("edit", json!({"path": "Makefile.", "old": "a", "new": "b", "all": true})),
        files("list", json!({"path": ".ssh/..", "after": after})),
        files("search", json!({"pattern": "(a|b)+[c-d]", "glob": "!*.{a,b}", "ignore_case": true, "limit": 9})),
        files("stat", json!({"path": "id_r\u{17f}a"})),
        files("mkdir", json!({"path": ".pawl-scratch/[[{"})),
        files("move", json!({"from": "a", "to": "b/.bashrc2/"})),
        files("delete", json!({"path": "a/..", "recursive": true})),
    ];
    let batch = json!(requests[..5]);
    requests.iter().chain([&batch]).map(|request| request.to_string().into_bytes()).collect()
}

pub fn check(body: &[u8]) {
    check_request(body);
    if let Ok(requests) = split_batch(body) {
        assert!(requests.len() <= BATCH_REQUESTS_MAX);
        // A batch may hold JSON that `Value` cannot, such as 1e999.
        if let Some(whole) = parse(body) {
            assert_eq!(Some(whole), requests.iter().map(|request| parse(request)).collect());
        }
        requests.into_iter().for_each(check_request);
    }
}

pub fn parse(json: &[u8]) -> Option<Value> {
    serde_json::from_str(str::from_utf8(json).ok()?.trim_start_matches('\u{feff}')).ok()
}

fn check_request(request: &[u8]) {
    for agent in &FIRST.agents {
        if let Ok(action) = FIRST.interpret(agent, request) {
            check_action(agent, request, &action);
        }
    }
}

fn check_action(agent: &Agent, request: &[u8], action: &Action) {
    let stated = parse(request).expect("an accepted request is JSON");
    let domain = FIRST.grants(agent).find(|domain| stated["domain"] == domain.name).expect("its domain is granted");
    assert_eq!(action.domain_id, domain.id);
    assert!(!action.effect.summary().contains(char::is_control));
    match &action.effect {
        Effect::Frame(payload) => {
            assert_eq!(stated["magnitude"], action.magnitude);
            assert!((1..=if domain.name == "pay" { 500 } else { MAGNITUDE_MAX }).contains(&action.magnitude));
            assert!(payload.len() <= PAYLOAD_BYTES_MAX);
        }
        Effect::Command(invocation) => {
            let words: Vec<_> = invocation.argv.iter().map(String::as_str).collect();
            let ["git", "log", count, rev, "--", ref path @ ..] = words[..] else { panic!("{words:?}") };
            assert!(action.magnitude == 7 && count.len() == 3 && path.len() <= 1 && stated["args"]["rev"] == rev);
            assert!(rev.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b' ' | b'-')));
            assert!(path.iter().chain([&rev]).all(|word| !word.starts_with(['-', '/']) && !word.contains('\0')));
            assert!(path.iter().all(|path| path.split('/').all(|name| name != "..")));
        }
        Effect::Https(_) | Effect::Tunnel | Effect::Mcp(_) | Effect::Plugin(_) => {
            panic!("this law has no such domain; see `https` and `mcp`")
        }
        Effect::Files(op) => {
            let is_workspace = domain.name == "files";
            assert_eq!(action.magnitude, if is_workspace { 2 + 3 * request.len().div_ceil(1024) as u64 } else { 1 });
            let (paths, changes) = check_op(op, &stated);
            assert!(is_workspace || !changes, "a read-only domain is changed");
            for (key, path) in paths {
                let written = stated["args"][key].as_str().unwrap_or_default();
                check_place(domain.kind.root(agent).unwrap(), written, path);
                check_cover(path, is_workspace, changes);
            }
        }
    }
}

/// Returns its paths, each with the argument that it came from, and whether it changes them.
fn check_op<'a>(op: &'a Op, stated: &Value) -> (Vec<(&'static str, &'a PathBuf)>, bool) {
    assert_eq!(op.summary().split(' ').next(), stated["op"].as_str());
    match op {
        Op::Read { path, .. } | Op::List { path, .. } | Op::Stat { path } => (vec![("path", path)], false),
        Op::Search { path, query } => {
            assert!((1..=MATCHES_MAX).contains(&query.limit));
            (vec![("path", path)], false)
        }
        Op::Write { path, .. } | Op::Edit { path, .. } | Op::Mkdir { path } => (vec![("path", path)], true),
        Op::Within { .. } => panic!("only a plugin's host call is narrowed"),
        Op::Delete { path, .. } => {
            assert_ne!(path, Path::new(""), "the root is deleted");
            (vec![("path", path)], true)
        }
        Op::Move { from, to, .. } => {
            assert!(from != Path::new("") && to != Path::new(""), "the root is moved or replaced");
            (vec![("from", from), ("to", to)], true)
        }
    }
}

/// `path` is beneath the root, and is where `written` leads from there.
fn check_place(root: &Root, written: &str, path: &Path) {
    let text = path.to_str().unwrap();
    assert!(text.len() <= PATH_BYTES_MAX && !text.contains('\0') && path.iter().count() <= PATH_DEPTH_MAX);
    assert!(text.is_empty() || text.split('/').all(|name| !["", ".", ".."].contains(&name)));
    let mut reached = if written.starts_with('/') { PathBuf::from("/") } else { root.path.clone() };
    for name in written.split('/') {
        match name {
            "" | "." => {}
            ".." => assert!(reached.pop()),
            name => reached.push(name),
        }
    }
    assert!(reached == root.path.join(path) || reached == root.written.join(path));
}

fn check_cover(path: &Path, is_workspace: bool, changes: bool) {
    let text = path.to_str().unwrap().to_ascii_lowercase();
    for name in text.split('/') {
        assert!(!HIDDEN_NAMES.contains(&name) && !name.starts_with(SCRATCH_PREFIX), "{name} is hidden");
        assert!(!(changes && PROTECTED_NAMES.contains(&name)), "{name} is protected");
    }
    assert!(!(is_workspace && text.split('/').rev().skip(1).any(|folder| folder == HIDDEN_FOLDER)));
}
