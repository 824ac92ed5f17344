use super::*;
use crate::{Denial, Root};
use pawl_abi::Reason::{self, Hidden, Malformed, OutsideRoot, Protected, ReadOnly};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Map, Value, json};
use std::path::{Component, Path};
use std::sync::LazyLock;

static DEFAULTS: LazyLock<Rules> = LazyLock::new(|| rules(&[], &[]));

fn rules(hide: &[&str], protect: &[&str]) -> Rules {
    let list = |defaults: &[&str], more: &[&str]| defaults.iter().chain(more).map(|&p| p.into()).collect::<Vec<_>>();
    Rules::new(&list(DEFAULT_HIDE, hide), &list(DEFAULT_PROTECT, protect)).unwrap()
}

fn ask_under(rules: &Rules, write: bool, op: &str, args: &str) -> Result<Op, Denial> {
    let root = Root { path: "/srv/ws".into(), written: "/home/me/ws".into(), owner: None };
    interpret(op, args, &Scope { root: &root, rules, write })
}

fn ask(op: &str, args: Value) -> Result<Op, Denial> {
    ask_under(&DEFAULTS, true, op, &args.to_string())
}

fn refusal(op: &str, args: Value) -> Option<Reason> {
    ask(op, args).err().map(|denial| denial.reason)
}

#[test]
fn paths_inside_the_root_are_normalised() {
    for path in ["a/b", "./a//b", "a/c/../b", "/srv/ws/a/b", "/home/me/ws/a/b", "//srv/./ws/a/b"] {
        assert_eq!(ask("read", json!({ "path": path })).unwrap().summary(), "read a/b", "{path}");
    }
    for path in ["", ".", "/srv/ws", "a/.."] {
        assert_eq!(ask("list", json!({ "path": path })).unwrap().summary(), "list .", "{path}");
    }
}

#[test]
fn paths_outside_the_root_are_denied() {
    for path in ["..", "../ws-old/a", "/srv/ws-old/a", "/srv/ws/../ws-old/a", "a/../../b", "/", "~/a", "srv/../.."] {
        assert_eq!(refusal("read", json!({ "path": path })), Some(OutsideRoot), "{path}");
        assert_eq!(refusal("move", json!({ "from": "a", "to": path })), Some(OutsideRoot), "{path}");
    }
    assert_eq!(ask("read", json!({ "path": "../x" })).unwrap_err().detail, "read ../x");
}

#[test]
fn secrets_are_hidden_from_every_operation() {
    let secrets = [".env", "a/.env.local", ".ENV", "a/../.env", "tls/a.key", ".ssh/config", ".ssh/.env.example"];
    let respelt = [".\u{17f}\u{17f}h/a", ".\u{1e9e}h/a", ".e\u{200c}nv", "a.\u{212a}ey", "x/.docker/config.json"];
    for path in secrets.into_iter().chain(respelt).chain([".pawl-scratch-1"]) {
        for op in ["read", "list", "stat", "mkdir", "delete"] {
            assert_eq!(refusal(op, json!({ "path": path })), Some(Hidden), "{op} {path}");
        }
        assert_eq!(refusal("search", json!({ "pattern": "a", "path": path })), Some(Hidden), "{path}");
        assert_eq!(refusal("write", json!({ "path": path, "content": "" })), Some(Hidden), "{path}");
        assert_eq!(refusal("move", json!({ "from": path, "to": "a" })), Some(Hidden), "{path}");
        assert!(DEFAULTS.covers(Cover::Protected, Path::new(path), false) || path.contains(".."), "{path}");
    }
}

#[test]
fn a_denial_names_the_pattern_as_it_is_written() {
    let rules = rules(&["Drafts/"], &[]);
    for (path, pattern) in
        [("tls/a.KEY", "*.key"), (".ssh/config", ".ssh"), ("a/HEAD", "HEAD"), ("drafts/a", "Drafts/")]
    {
        let denial = ask_under(&rules, true, "write", &json!({ "path": path, "content": "" }).to_string()).unwrap_err();
        assert_eq!(denial.detail, format!("write {path}, matched by {pattern:?}"));
    }
}

#[test]
fn files_that_run_code_can_be_read_but_not_changed() {
    let git = [".git/hooks/pre-push", "vendor/x/.git/hooks/pre-push", ".git/config", "sub/.git", ".GIT/config"];
    let others = ["x.git/config", "bare/HEAD", ".mcp.json", ".claude/settings.json", ".vscode/tasks.json", ".envrc"];
    for path in git.into_iter().chain(others) {
        assert_eq!(refusal("read", json!({ "path": path })), None, "{path}");
        assert_eq!(refusal("write", json!({ "path": path, "content": "" })), Some(Protected), "{path}");
        assert_eq!(refusal("edit", json!({ "path": path, "old": "a", "new": "b" })), Some(Protected), "{path}");
    }
    assert_eq!(refusal("move", json!({ "from": "a", "to": ".git/hooks/pre-push" })), Some(Protected));
    assert_eq!(refusal("move", json!({ "from": ".git", "to": "a" })), Some(Protected));
    assert_eq!(refusal("mkdir", json!({ "path": "a/.git" })), Some(Protected));
    assert_eq!(refusal("delete", json!({ "path": "a/..", "recursive": true })), Some(Protected));
}

#[test]
fn ordinary_files_are_not_covered() {
    let forms = [".env.example", ".env.local.sample", ".env.template", "id_rsa.pub", "src/env.rs"];
    for path in forms.into_iter().chain(["docs/hooks/a.md", ".gitignore", "src/head/mod.rs", "config", "./~"]) {
        assert_eq!(refusal("write", json!({ "path": path, "content": "" })), None, "{path}");
    }
}

#[test]
fn the_law_adds_to_the_defaults_and_lifts_them() {
    let rules = rules(&["!.env", "/Private/", "**/deploy/keys/*.txt"], &["!.vscode", "Makefile"]);
    assert!(!rules.covers(Cover::Protected, Path::new(".env"), false));
    assert!(!rules.covers(Cover::Protected, Path::new(".vscode/tasks.json"), false));
    assert!(rules.is_hidden(Path::new("private/a"), false) && rules.is_hidden(Path::new("private"), true));
    assert!(!rules.is_hidden(Path::new("private"), false) && !rules.is_hidden(Path::new("a/private/b"), false));
    assert!(
        rules.covers(Cover::Protected, Path::new("a/Makefile"), false)
            && !rules.is_hidden(Path::new("a/Makefile"), false)
    );
    for (path, passes) in [("deploy", true), ("a/deploy/keys", true), ("a", false), ("private", false)] {
        assert_eq!(rules.passes_through(Cover::Hidden, Path::new(path)), passes, "{path}");
    }
    assert_ne!(rules.digest(), DEFAULTS.digest());
}

#[test]
fn part_of_a_folder_is_lifted_only_once_the_folder_is() {
    let (snippets, tasks) = (Path::new(".vscode/a.code-snippets"), Path::new(".vscode/tasks.json"));
    assert!(rules(&[], &["!**/.vscode/*.code-snippets"]).covers(Cover::Protected, snippets, false));
    let rules = rules(&[], &["!.vscode", "**/.vscode/*", "!**/.vscode/*.code-snippets"]);
    assert!(!rules.covers(Cover::Protected, snippets, false) && rules.covers(Cover::Protected, tasks, false));
}

#[test]
fn patterns_that_could_never_match_are_errors() {
    for pattern in ["", " ", "!", "/", "#a", "a\nb", "./a", "../a", "~/a", "a//b", "a[", "{a", "[z-a]"] {
        assert!(Rules::check_pattern(pattern).unwrap_err().contains("; "), "{pattern:?}");
        assert!(Rules::new(&[], &[pattern.to_owned()]).is_err(), "{pattern:?}");
    }
    for pattern in [" a/", "! a", "\u{a0}a", "a/, b/", "a/,b/", "*.{a, b}", "{{agent_workspace}}/a", "$HOME/a"] {
        assert!(Rules::check_pattern(pattern).unwrap_err().contains("; "), "{pattern:?}");
    }
    for (pattern, name) in [("\\#a", "#a"), ("\\ a", " a"), ("a[,] b", "a, b"), ("*.{a,b}", "x.b")] {
        assert!(Rules::new(&[pattern.to_owned()], &[]).unwrap().is_hidden(name.as_ref(), false), "{pattern:?}");
    }
}

#[test]
fn bad_arguments_are_malformed_and_their_values_stay_out_of_the_denial() {
    let cases = [
        ("chmod", r#"{"path":"a"}"#),
        ("stat", r#"["a"]"#),
        ("stat", r#""SECRET""#),
        ("stat", r#"{"path":"a"} x"#),
        ("stat", r#"{"path":"a","path":"b"}"#),
        ("stat", r#"{"path":null}"#),
        ("stat", r#"{"path":"a\u0000"}"#),
        ("read", r#"{"path":"a","offset":null,"offset":1}"#),
        ("read", r#"{"path":"a","offset":"SECRET"}"#),
        ("read", r#"{"path":"a","offset":1.5}"#),
        ("write", r#"{"path":"a"}"#),
        ("write", r#"{"path":"a/","content":"SECRET"}"#),
        ("write", r#"{"path":"a","content":"SECRET","base64":""}"#),
        ("write", r#"{"path":"a","base64":"SECRET!"}"#),
        ("edit", r#"{"path":"a","old":"","new":"SECRET"}"#),
        ("list", r#"{"after":"AA"}"#),
        ("search", r#"{"pattern":"SECRET("}"#),
        ("search", r#"{"pattern":"(?=a)Unicode property not found"}"#),
        ("search", r#"{"pattern":"a","glob":"{a"}"#),
    ];
    for (op, args) in cases {
        let denial = ask_under(&DEFAULTS, true, op, args).unwrap_err();
        assert_eq!(denial.reason, Malformed, "{op} {args}");
        assert!(!denial.detail.contains("SECRET"), "{}", denial.detail);
    }
}

#[test]
fn limits_hold_at_the_bound_and_one_past_it() {
    let long = |bytes: usize| format!("{}a", "/".repeat(bytes - 2)).replacen('/', "./", 1);
    let deep = |names: usize| vec!["a"; names].join("/");
    for (past, expected) in [(0, None), (1, Some(Malformed))] {
        for path in [long(PATH_BYTES_MAX + past), deep(PATH_DEPTH_MAX + past), "a".repeat(255 + past)] {
            assert_eq!(refusal("stat", json!({ "path": path })), expected, "{path}");
        }
        let pattern = "a".repeat(PATTERN_BYTES_MAX + past);
        assert_eq!(refusal("search", json!({ "pattern": pattern })), expected);
        assert_eq!(refusal("search", json!({ "pattern": "a", "glob": pattern })), expected);
    }
}

#[test]
fn a_pattern_is_parsed_but_not_compiled() {
    for pattern in ["", r"fn \w+\(", r"(?i)\pL{1000}{1000}{1000}"] {
        assert_eq!(refusal("search", json!({ "pattern": pattern })), None, "{pattern}");
    }
}

#[test]
fn summaries_hold_no_content_and_no_control_characters() {
    let summary = |op, args| ask(op, args).unwrap().summary();
    assert_eq!(summary("write", json!({ "path": "src/a.rs", "content": "SECRET" })), "write src/a.rs (6 bytes)");
    assert_eq!(summary("edit", json!({ "path": "a", "old": "SECRET", "new": "SECRET" })), "edit a");
    assert_eq!(summary("search", json!({ "pattern": "SECRET" })), "search .");
    assert_eq!(summary("move", json!({ "from": "a to b", "to": "c\n\u{1b}" })), r#"move "a to b" to "c\n\u{1b}""#);
}

/// The fewest arguments that a tool's schema allows, with `name` among them.
fn least_args(schema: &Value, name: &str) -> Map<String, Value> {
    let mut names: Vec<&str> = schema["required"].as_array().unwrap().iter().map(|n| n.as_str().unwrap()).collect();
    names.push(name);
    if schema["minProperties"] == 2 && name == "path" {
        names.push("content");
    }
    let sample = |name: &str| match schema["properties"][name]["type"].as_str().unwrap() {
        "string" => json!("AAAAAAAAAAAA"),
        "boolean" => json!(true),
        _ => schema["properties"][name]["minimum"].clone(),
    };
    names.into_iter().map(|name| (name.to_owned(), sample(name))).collect()
}

#[test]
fn schemas_agree_with_the_parser() {
    for tool in tools(true) {
        let (op, schema) = (tool.op.as_deref().unwrap(), &tool.input_schema);
        assert_eq!((&schema["type"], &schema["additionalProperties"]), (&json!("object"), &json!(false)));
        let properties = schema["properties"].as_object().unwrap();
        for (name, property) in properties {
            let args = least_args(schema, name);
            let with = |value: Value| {
                let mut args = args.clone();
                args.insert(name.clone(), value);
                refusal(op, args.into())
            };
            let needed = schema["required"].as_array().unwrap().contains(&json!(name)) || schema["minProperties"] == 2;
            assert_eq!(refusal(op, args.clone().into()), None, "{op} {name}");
            assert_eq!(with(Value::Null), needed.then_some(Malformed), "{op} {name}");
            assert_eq!(with(json!([])), Some(Malformed), "{op} {name}");
            let beyond = [
                property["minimum"].as_i64().map(|minimum| json!(minimum - 1)),
                property["maximum"].as_i64().map(|maximum| json!(maximum + 1)),
                property["minLength"].as_u64().map(|_| json!("")),
                property["maxLength"].as_u64().map(|length| json!("A".repeat(length as usize + 1))),
            ];
            for value in beyond.into_iter().flatten() {
                assert_eq!(with(value), Some(Malformed), "{op} {name}");
            }
            let read_only = ask_under(&DEFAULTS, false, op, &Value::from(args).to_string());
            assert_eq!(read_only.err().map(|denial| denial.reason), (!tool.read_only).then_some(ReadOnly), "{op}");
        }
        // The parser names the keys that it knows, each between backticks, after the one that it does not.
        let unknown = ask(op, json!({ "x": 1 })).unwrap_err().detail;
        let mut known: Vec<&str> = unknown.split('`').skip(3).step_by(2).collect();
        known.sort_unstable();
        let mut described: Vec<&str> = properties.keys().map(String::as_str).collect();
        described.sort_unstable();
        assert_eq!(known, described, "{op}");
    }
    assert_eq!(
        tools(false).iter().map(|tool| tool.op.as_deref().unwrap()).collect::<Vec<_>>(),
        ["read", "list", "search", "stat"]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn an_allowed_path_is_plain_and_uncovered(text in r"(/srv/ws|/srv|\.|a)(/(\.\.|\.|a|ws|\.git|\.env|)){0,6}") {
        if let Ok(Op::Mkdir { path }) = ask("mkdir", json!({ "path": text })) {
            prop_assert!(path.components().all(|part| matches!(part, Component::Normal(n) if n == "a" || n == "ws")));
        }
    }

    #[test]
    fn cursors_round_trip(name: Vec<u8>, line: u64) {
        let name: std::ffi::OsString = std::os::unix::ffi::OsStringExt::from_vec(name);
        let cursor = Cursor { path: name.into(), line };
        prop_assert_eq!(Cursor::decode(&cursor.encode()), Some(cursor));
    }
}
