//! An agent's bytes, under a law of an `mcp` domain. What the server would be given is checked against the tool's rules.

use super::requests::parse;
use pawl_law::kinds::Effect;
use pawl_law::{Law, Sealed, testing};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::LazyLock;

const SOURCE: &str = r#"agent.a = { capacity = 1, workspace = "/srv/a", domains = ["d"] }
[domain.d]
kind = "mcp"
argv = ["server"]
cost = 2
tools.free = {}
[domain.d.tools.ruled]
cost = 5
args.path = { type = "path" }
args.count = { type = "integer", max = 9, default = 1 }
args.rev = { pattern = "[a-z -]*", optional = true }
"#;
const ARGUMENTS: [&str; 4] = ["path", "count", "rev", "other"];

static LAW: LazyLock<Law> = LazyLock::new(|| {
    let mut sealed = Sealed::clone(&testing::law(SOURCE));
    let pin = json!({"inputSchema": {"properties": BTreeMap::from(ARGUMENTS.map(|name| (name, json!({}))))}});
    let offer = serde_json::from_value(json!({"free": pin, "ruled": pin, "unlisted": pin})).unwrap();
    sealed.pin(&[("d".into(), offer)].into()).unwrap();
    Law::decode(sealed.encode().unwrap()).unwrap()
});

pub fn seeds() -> Vec<Vec<u8>> {
    let seeds = [
        r#"{"domain":"d","op":"free"}"#,
        "{\"domain\":\"d\",\"op\":\"free\",\"args\":{\"unlisted\":[\n{\"a\":1e999}\r],\"\\u0070ath\":\"\\n$/\"}}",
        r#"{"domain":"d","op":"ruled","args":{"path":"/srv/a/x/../~y","count":9,"rev":"a -b","other":{"path":"/"}}}"#,
        r#"{"domain":"d","op":"ruled","args":{"path":".","count":null}}"#,
    ];
    seeds.iter().for_each(|seed| drop(LAW.interpret(&LAW.agents[0], seed.as_bytes()).expect("a seed is lawful")));
    seeds.map(Vec::from).into()
}

pub fn check(request: &[u8]) {
    let Ok(action) = LAW.interpret(&LAW.agents[0], request) else { return };
    let Effect::Mcp(call) = &action.effect else { panic!("{action:?}") };
    assert!(!action.effect.summary().contains(char::is_control) && !call.arguments.contains(['\n', '\r']));
    // It is one object, in which no name comes twice.
    let sent: BTreeMap<String, &RawValue> = serde_json::from_str(&call.arguments).unwrap();
    assert_eq!(serde_json::to_string(&sent).unwrap(), call.arguments);
    let value = |name: &str| sent.get(name).map(|raw| parse(raw.get().as_bytes()).unwrap());
    let free: Vec<_> = match (&*call.tool, action.magnitude) {
        ("free", 2) => sent.keys().map(String::as_str).collect(),
        ("ruled", 5) => {
            assert!(sent.keys().all(|name| ARGUMENTS.contains(&&**name)));
            check_rules(&value("path").unwrap(), &value("count").unwrap(), value("rev"));
            sent.contains_key("other").then_some("other").into_iter().collect()
        }
        other => panic!("{other:?}"),
    };
    // A request may hold JSON that `Value` cannot, such as 1e999.
    if let Some(stated) = parse(request) {
        assert!(stated["op"] == call.tool);
        free.iter().for_each(|name| assert_eq!(value(name).as_ref(), stated["args"].get(name)));
    }
}

fn check_rules(path: &Value, count: &Value, rev: Option<Value>) {
    let path = path.as_str().unwrap();
    assert!((path == "." || path.starts_with("./")) && !path.contains(['$', '\0']));
    assert!(path.split('/').all(|name| name != "..") && count.as_u64().unwrap() <= 9);
    if let Some(rev) = rev.as_ref().map(|rev| rev.as_str().unwrap()) {
        assert!(!rev.starts_with('-') && rev.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b' ' | b'-')));
    }
}
