//! A publisher's manifest, a plugin's host call, and an agent's request to a plugin.

use pawl_law::kinds::Effect;
use pawl_law::kinds::files::Op;
use pawl_law::kinds::plugin::{Capability, Manifest, is_id};
use pawl_law::{Law, testing};
use std::path::Component;
use std::sync::LazyLock;

const SOURCE: &str = "agent.a = { capacity = 1, workspace = '/srv/a', domains = ['d'] }
domain.d = { kind = 'plugin', plugin = 'notes', uses = ['files', 'api'], cost = 2 }
domain.files = { kind = 'files', write = true, hide = ['hidden'] }
domain.api = { kind = 'https', host = 'api.test', paths = ['/open/**'] }";

static LAW: LazyLock<Law> = LazyLock::new(|| testing::law(SOURCE));

pub fn seeds() -> Vec<Vec<u8>> {
    let seeds = [
        testing::MANIFEST,
        r#"{"domain":"d","op":"note","args":{"a":[1],"b":"\n"}}"#,
        r#"{"read":{"path":"/srv/a/in/x/../y","offset":0}}"#,
        r#"{"list":{"path":"in","after":null}}"#,
        r#"{"write":{"path":"out/a","base64":"AA=="}}"#,
        r#"{"fetch":{"host":"api.test","method":"GET","path":"/open/a?b","headers":{"accept":"*"},"body_base64":""}}"#,
    ];
    seeds.map(Vec::from).into()
}

pub fn check(input: &[u8]) {
    match Manifest::parse(input, None) {
        Ok(manifest) => check_manifest(&manifest),
        Err(error) => assert!((1..=input.split(|&byte| byte == b'\n').count()).contains(&error.line)),
    }
    let agent = &LAW.agents[0];
    if let Ok(action) = LAW.interpret(agent, input) {
        let Effect::Plugin(call) = action.effect else { panic!("only the plugin is granted") };
        assert!(action.magnitude == 2 && call.tool == "note" && call.arguments.starts_with('{'));
    }
    match LAW.host_call(agent, LAW.domains[0].id, input).map(|action| action.effect) {
        Ok(Effect::Https(call)) => assert!(call.method == "GET" && call.path.starts_with("/open") && !call.is_streamed),
        Ok(Effect::Files(Op::Within { paths, op })) => {
            let (path, declared) = match &*op {
                Op::Read { path, .. } | Op::List { path, .. } => (path, "in"),
                Op::Write { path, .. } => (path, "out"),
                other => panic!("{other:?}"),
            };
            assert!(paths.iter().eq([declared]) && path.starts_with(declared));
            assert!(path.components().all(|name| matches!(name, Component::Normal(name) if name != "hidden")));
        }
        Ok(other) => panic!("{other:?}"),
        Err(_) => {}
    }
}

fn check_manifest(manifest: &Manifest) {
    assert!(is_id(&manifest.id) && !manifest.tools.is_empty());
    let read_back: Manifest = serde_json::from_str(&serde_json::to_string(manifest).unwrap()).unwrap();
    assert_eq!(&read_back, manifest);
    for (own, other) in
        manifest.capabilities.iter().flat_map(|own| manifest.capabilities.iter().map(move |other| (own, other)))
    {
        match (own, other) {
            (Capability::Secret { host: own, .. }, Capability::Host { host }) => assert_eq!(own, host),
            (Capability::Read { host: own, .. }, Capability::Host { host }) => assert_eq!(own.as_ref(), Some(host)),
            _ => {}
        }
    }
}
