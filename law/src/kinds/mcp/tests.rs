use crate::kinds::Effect;
use crate::testing::{amend, law, system_law, try_law};
use crate::{Law, LawError, Sealed, changes, names_a_server};
use pawl_abi::Reason;
use serde_json::{Value, json};

/// With one tool `t` on offer.
fn pinned(tools: &str, schema: Value) -> Result<Law, LawError> {
    let agent = "agent.a = { capacity = 9, workspace = '/srv/a', domains = ['d'] }";
    let mut sealed = Sealed::clone(&law(&format!("{agent}\n[domain.d]\nkind = 'mcp'\nargv = ['server']\n{tools}")));
    let offer = serde_json::from_value(json!({ "t": { "inputSchema": schema }, "unlisted": { "inputSchema": {} } }));
    sealed.pin(&[("d".into(), offer.unwrap())].into())?;
    Ok(Law::decode(sealed.encode().unwrap()).unwrap())
}

#[test]
fn only_a_listed_tool_is_called_and_its_arguments_as_its_rules_have_read_them() {
    let rules = "[domain.d.tools.t]\ncost = 3\nargs.path = { type = 'path' }\nargs.n = { type = 'integer', max = 5, default = 2 }";
    let law = pinned(rules, json!({ "properties": { "path": {}, "n": {}, "free": {} } })).unwrap();
    let ask = |op: &str, args: &str| {
        let request = format!(r#"{{"domain":"d","op":"{op}","args":{args}}}"#);
        let action =
            law.interpret(law.agents.first().unwrap(), request.as_bytes()).map_err(|denied| denied.denial.reason)?;
        let Effect::Mcp(call) = action.effect else { panic!() };
        Ok((action.magnitude, call.arguments))
    };
    assert_eq!(
        ask("t", "{\"path\":\"./b\",\"free\":[\n{}\r]}"),
        Ok((3, r#"{"free":[ {} ],"n":2,"path":"./b"}"#.into()))
    );
    for (op, args, reason) in [
        ("unlisted", "{}", Reason::Tool),
        ("t", "{}", Reason::Slot),
        ("t", r#"{"path":"../b"}"#, Reason::Slot),
        ("t", r#"{"path":"$HOME/b"}"#, Reason::Slot),
        ("t", r#"{"path":["b"]}"#, Reason::Slot),
        ("t", r#"{"path":"b","n":6}"#, Reason::Slot),
        ("t", r#"{"path":"b","Path":"/etc"}"#, Reason::Malformed),
        ("t", r#"{"path":"b","path":"/etc"}"#, Reason::Malformed),
    ] {
        assert_eq!(ask(op, args), Err(reason), "{args}");
    }
}

#[test]
fn every_schema_is_a_plain_object_at_the_top() {
    let (text, number) = (json!({ "type": "string" }), json!({ "type": "number" }));
    let schema = json!({
        "oneOf": [{ "properties": { "a": text, "b": text }, "required": ["a"] }, { "$ref": "#/$defs/other" }],
        "anyOf": [{ "properties": { "a": number } }, { "$ref": "#/$defs/other" }],
        "allOf": [{ "properties": { "c": text }, "required": ["c"] }],
        "not": {},
        "$defs": { "other": { "properties": { "a": number } } },
    });
    let offered =
        |schema| pinned("tools.t = {}", schema).unwrap().domains.first().unwrap().kind.tools().remove(0).input_schema;
    let properties = json!({ "a": { "anyOf": [text, number] }, "b": text, "c": text });
    let expected =
        json!({ "type": "object", "properties": properties, "required": ["c"], "$defs": schema.get("$defs") });
    assert_eq!(offered(schema), expected);
    assert_eq!(offered(json!(true)), json!({ "type": "object", "properties": {}, "required": [] }));
}

#[test]
fn a_tool_or_a_rule_that_the_server_lacks_is_not_sealed() {
    let error = |tools| pinned(tools, json!({ "properties": { "path": {} } })).unwrap_err().message;
    assert!(error("tools.unlistd = {}").ends_with(r#"did you mean "unlisted"?"#));
    assert!(error("tools.t.args.paths = { type = 'path' }").contains("would guard nothing"));
}

/// The server's settings start at line 7.
fn source(settings: &str) -> String {
    format!(
        "agent.a = {{ capacity = 9, workspace = '/home/alice/a', domains = ['d', 'web'] }}
        domain.web = {{ kind = 'https', host = 'web.test', headers.Key = '{{{{secret.token}}}}' }}
        domain.spare = {{ kind = 'https', host = 'spare.test' }}
        [domain.d]
        kind = 'mcp'
        tools.t = {{}}
        {settings}"
    )
}

#[test]
fn a_server_that_cannot_be_made_safe_is_refused_with_its_line_and_fix() {
    for (settings, line, words) in [
        ("", 4, "has one of"),
        ("argv = ['s']\nurl = 'https://a.test'", 8, "has one of"),
        ("url = 'a.test/mcp'", 7, "as in"),
        ("url = 'https://me:hunter2@a.test/'", 7, "no user"),
        ("url = 'https://{{secret.token}}.test/'", 7, "one host"),
        ("url = 'https://a.test/a#b'", 7, "fragment"),
        ("url = 'http://a.test/mcp'", 7, "write https://"),
        ("url = 'https://a.test/?api_key=hunter2'", 7, "no credential"),
        ("url = 'https://a.test/{{secret.other}}'", 7, "pawl secret set other"),
        ("url = 'https://a.test'\nheaders.Authorization = 'hunter2'", 8, "no credential"),
        ("url = 'https://a.test'\nheaders.MCP-Session-Id = 'a'", 8, "sets the header"),
        ("url = 'https://a.test'\nwrite = true", 8, "that Pawl starts"),
        ("url = 'https://a.test'\nreaches = ['web']", 8, "that Pawl starts"),
        ("url = 'https://a.test'\ntools.u.args.p = { type = 'path' }", 8, "use a `pattern`"),
        ("argv = ['s']\nheaders.A = 'b'", 8, "list that in `reaches`"),
        ("argv = ['s', '{{secret.token}}']", 7, "/via/DOMAIN"),
        ("argv = ['s']\nenv.TOKEN = '{{secret.token}}'", 8, "/via/DOMAIN"),
        ("argv = ['s']\nreaches = ['wbe']", 8, r#"did you mean "web""#),
        ("argv = ['s']\nreaches = ['d']", 8, "no https domain"),
        ("argv = ['s']\nreaches = ['spare']", 1, r#"add "spare" to `domains`"#),
        ("argv = ['s']\nreaches = ['web']\ncloses = ['web']", 9, "its own server reaches"),
        ("argv = ['s']\nreaches = ['web']\n[domain.f]\nkind = 'frame'\ncloses = ['d']", 11, r#"add "web" to `closes`"#),
    ] {
        let error = try_law(source(settings).as_bytes()).unwrap_err();
        assert!(error.message.contains(words) && !error.message.contains("hunter2"), "{settings}: {error}");
        assert_eq!(error.line, line, "{settings}: {error}");
    }
}

#[test]
fn a_server_that_reaches_a_host_does_not_run_as_another_agents_user() {
    let check =
        |from, to| super::check_reaches(&system_law(&source("argv = ['s']\nreaches = ['web']").replacen(from, to, 1)));
    assert_eq!(check("capacity = 9", "capacity = 9, user = 'alice'"), Ok(()));
    let error = check("agent.a", "agent.b = { capacity = 1, user = 'alice' }\nagent.a").unwrap_err();
    assert!(error.message.contains("as the user of the agent b"), "{error}");
}

#[test]
fn a_new_place_or_host_widens() {
    let (jailed, remote) = ("argv = ['s']", "url = 'https://a.test/mcp'");
    for (old, new, text) in [
        (remote, "url = 'https://b.test/mcp'", "host was https://a.test, is now https://b.test"),
        (remote, "url = 'https://a.test'", r#"path was "/mcp", is now "/""#),
        (jailed, remote, "the server is now at https://a.test"),
        (jailed, "argv = ['s']\nreaches = ['web']\nread = ['{{agent_workspace}}']", "reaches web"),
    ] {
        let old = law(&source(old));
        let said = changes(Some(&old), &amend(&old, &source(new), &[]).unwrap());
        assert_eq!(said, [crate::Change::widening(format!("domain d: {text}"))]);
    }
}

#[test]
fn a_server_that_can_send_is_half_of_a_dangerous_pair_but_not_with_its_own_host() {
    let pairs =
        |settings| {
            let source = source(settings).replacen("'web']", "'web', 'files']", 1) + "\n[domain.files]\nkind = 'files'";
            let pairs = law(&source).dangerous_pairs().into_iter();
            Vec::from_iter(pairs.map(|(_, text)| {
                text.replace("the agent a can read through ", "").split(';').next().unwrap().to_owned()
            }))
        };
    assert_eq!(pairs("argv = ['s']"), ["d, files and then send through web"]);
    assert_eq!(pairs("argv = ['s']\nreaches = ['web']\nread = ['/opt/s']"), ["files and then send through d, web"]);
    let remote = ["web and then send through d", "files and then send through d, web"];
    assert_eq!(pairs("url = 'https://a.test'"), remote);
    assert_eq!(pairs("url = 'https://a.test/{{secret.token}}'")[1], "d and then send through web");
}

#[test]
fn a_server_is_found_however_it_is_spelt_and_a_word_is_none() {
    assert!(names_a_server(br#"domain.d = { "k\u0069nd" = "\u006dcp" }"#));
    assert!(!names_a_server(b"# kind = 'mcp'\ndomain.tools = { kind = 'files', root = '/mcp/tools' }"));
}
