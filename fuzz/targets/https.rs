//! An agent's bytes, under a law of `https` domains. What would be sent is checked against a plain reading of the JSON.

use super::requests::parse;
use pawl_law::kinds::Effect;
use pawl_law::kinds::https::Call;
use pawl_law::{Law, testing};
use serde_json::{Value, json};
use std::sync::LazyLock;

const SOURCE: &str = r#"agent.a = { capacity = 1, domains = ["web", "pay", "tunnel"] }
[domain.web]
kind = "https"
host = "web.test"
methods = ["GET", "POST"]
paths = ["/repos/acme/**", "/users/*/keys"]
headers.Accept = "text/plain"
allow_headers = ["X-Version"]
cost = 2
cost_per_kib = 3
[domain.pay]
kind = "https"
host = "pay.test"
methods = ["POST"]
paths = ["/charges"]
cost = { field = "amount" }
max_magnitude = 500
[domain.tunnel]
kind = "https"
host = "git.test"
tunnel = true
cost = 7
"#;
const PASSED_HEADERS: [&str; 5] = ["content-type", "idempotency-key", "if-match", "if-none-match", "user-agent"];

static LAW: LazyLock<Law> = LazyLock::new(|| testing::law(SOURCE));

pub fn seeds() -> Vec<Vec<u8>> {
    let web = |args| json!({"domain": "web", "args": args});
    let pay = |kind: &str, body: &str| {
        let headers = json!({"Content-Type": format!("application/{kind}")});
        json!({"domain": "pay", "args": {"method": "POST", "path": "/charges", "headers": headers, "body": body}})
    };
    let requests = [
        web(json!({"path": "/admin/..//repos/./%61cme/\u{e9} x;y/%252ea?q=a b&_method2=%2f#c"})),
        web(json!({"path": "/users/a%2db/keys", "headers": {"X-Version": "1", "If-Match": "\"a\""}})),
        web(json!({"method": "POST", "path": "/repos/acme/a\\b/", "json": {"a": [1, null]}})),
        json!({"domain": "web", "op": "via", "args": {"method": "POST", "path": "/repos/acme", "body_base64": "aGk="}}),
        json!({"domain": "pay", "args": {"method": "POST", "path": "/charges", "json": {"amount": 500}}}),
        pay("json; charset=utf-8", r#"{"a":{"amount":1},"amount":"250","Amounts":3}"#),
        pay("x-www-form-urlencoded", "a[amount]=1&amount=250&%61mounts=3"),
        json!({"domain": "tunnel", "op": "tunnel"}),
    ];
    let seeds = requests.map(|request| request.to_string().into_bytes());
    seeds.iter().for_each(|seed| drop(LAW.interpret(&LAW.agents[0], seed).expect("a seed is lawful")));
    seeds.into()
}

pub fn check(request: &[u8]) {
    let Ok(action) = LAW.interpret(&LAW.agents[0], request) else { return };
    assert!(!action.effect.summary().contains(char::is_control));
    let domain = &*LAW.domain(action.domain_id).unwrap().1.name;
    let call = match (domain, &action.effect) {
        ("tunnel", Effect::Tunnel) => return assert_eq!(action.magnitude, 7),
        ("web" | "pay", Effect::Https(call)) => call,
        other => panic!("{other:?}"),
    };
    check_head(domain, call);
    match domain {
        "web" => assert_eq!(action.magnitude, 2 + 3 * request.len().div_ceil(1024) as u64),
        _ => check_amount(call, action.magnitude),
    }
    // Its `json` may hold what `Value` cannot, such as 1e999.
    if let Some(stated) = parse(request) {
        let args = &stated["args"];
        assert!(stated["domain"] == domain && call.is_streamed == (stated["op"] == "via"));
        assert_eq!(args["method"].as_str().unwrap_or("GET"), call.method);
        assert!(args["body"].as_str().is_none_or(|body| body.as_bytes() == call.body));
        assert!(args["json"].is_null() || parse(&call.body).as_ref() == Some(&args["json"]));
        let mut given = args["headers"].as_object().into_iter().flatten();
        assert!(given.all(|(name, value)| *value == call.headers[&name.to_ascii_lowercase()]));
    }
}

fn decoded(mut bytes: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    while let Some((&first, rest)) = bytes.split_first() {
        let escaped = rest.get(..2).filter(|_| first == b'%').and_then(|digits| hex::decode(digits).ok());
        plain.push(escaped.as_ref().map_or(first, |byte| byte[0]));
        bytes = &rest[if escaped.is_some() { 2 } else { 0 }..];
    }
    plain
}

/// The path stays within the patterns, however often a server decodes it and whichever slash it splits at.
fn check_head(domain: &str, Call { method, path, query, headers, .. }: &Call) {
    assert!(method == "POST" || (method == "GET" && domain == "web"));
    assert!([path, query].iter().flat_map(|text| text.bytes()).all(|byte| byte.is_ascii_graphic() && byte != b'#'));
    assert!(!path.contains('?') && (query.is_empty() || query.starts_with('?')));
    for path in std::iter::successors(Some(path.as_bytes().to_vec()), |path| Some(decoded(path))).take(6) {
        let segments: Vec<_> = path.split(|byte| b"/\\".contains(byte)).collect();
        assert!(!segments.iter().any(|segment| matches!(*segment, b"." | b"..") || segment.starts_with(b"..;")));
        assert!(matches!(
            (domain, &segments[..]),
            ("web", [b"", b"repos", b"acme", ..] | [b"", b"users", [_, ..], b"keys"]) | ("pay", [b"", b"charges"])
        ));
    }
    let own = if domain == "web" { "x-version" } else { "accept" };
    assert!(headers.keys().all(|name| PASSED_HEADERS.contains(&&**name) || name == own));
    assert!(!headers.values().any(|value| value.contains(char::is_control)));
    assert!(!query.get(1..).unwrap_or_default().split('&').any(|pair| pair.starts_with("_method=")));
}

/// Whether the server reads the body as JSON or as a form, any amount that it finds is what was charged.
fn check_amount(call: &Call, magnitude: u64) {
    assert!((1..=500).contains(&magnitude) && call.query.is_empty());
    let json = parse(&call.body);
    let fields = json.iter().filter_map(Value::as_object).flatten();
    let in_json = fields.filter(|(key, _)| key.eq_ignore_ascii_case("amount"));
    let in_json = in_json.map(|(_, value)| value.as_str().map_or(value.to_string(), str::to_owned));
    let pairs = str::from_utf8(&call.body).unwrap().split('&').filter_map(|pair| pair.split_once('='));
    let in_form = pairs.filter(|(key, _)| decoded(key.as_bytes()).eq_ignore_ascii_case(b"amount"));
    let amounts: Vec<_> = in_json.chain(in_form.map(|(_, value)| value.to_owned())).collect();
    let is_unreadable = json.is_none() && call.body.trim_ascii_start().starts_with(b"{");
    assert!(amounts == [magnitude.to_string()] || (is_unreadable && amounts.is_empty()), "{amounts:?}");
}
