use crate::Law;
use crate::testing::{amend, law, try_law};

const SOURCE: &str = "agent.a = { capacity = 9, workspace = '/srv/a', domains = ['notes', 'web'] }
domain.notes = { kind = 'plugin', plugin = 'notes', uses = ['files', 'api'] }
domain.files = { kind = 'files', write = true }
domain.api = { kind = 'https', host = 'api.test', headers.Authorization = '{{secret.token}}' }
domain.web = { kind = 'https', host = 'web.test' }
domain.second = { kind = 'plugin', plugin = 'notes', uses = ['twin'] }
domain.twin = { kind = 'https', host = 'api.test:8443' }
domain.pay = { kind = 'frame' }";

fn with(domain: &str, setting: &str) -> String {
    SOURCE.replace(&format!("domain.{domain} = {{"), &format!("domain.{domain} = {{ {setting},"))
}

fn closings(law: &Law) -> Vec<String> {
    let name = |id| law.domain_name(id).unwrap();
    let mut all =
        Vec::from_iter(law.closings.iter().map(|own| format!("{}>{} {:?}", name(own.by), name(own.closes), own.until)));
    all.sort();
    all
}

#[test]
fn a_domain_whose_rules_a_host_call_would_pass_cannot_be_used() {
    let using = |list| SOURCE.replace("['files', 'api']", list);
    for (source, line, words) in [
        (with("files", "approval = true"), 2, "would pass its approval"),
        (with("api", "approval_above = 5"), 2, "would pass its approval"),
        (with("api", "capacity = 5"), 2, "would pass its capacity"),
        (with("api", "methods = ['POST'], cost.field = 'amount'"), 2, "would pass its cost from a field"),
        (with("twin", "tunnel = true"), 6, "it is a tunnel"),
        (using("['web']"), 2, "declares no host web.test"),
        (using("['pay']"), 2, "only `files` and `https`"),
        (using("['notes']"), 2, "only `files` and `https`"),
        (using("['api', 'twin']"), 2, "already uses api for api.test"),
        (using("['nowhere']"), 2, "there is no domain"),
        (with("files", "closes = ['api']"), 2, "one call of notes could use both"),
        (with("notes", "closes = ['api']"), 2, "one call of notes could use both"),
        (with("notes", "closes = ['web']"), 2, "to the `closes` of [domain.files]"),
        (with("notes", "fuel = 100_000_000_001"), 2, "`fuel` must be"),
        (with("notes", "timeout = 31"), 2, "`timeout` must be"),
        (SOURCE.replace("workspace = '/srv/a',", ""), 1, "workspace"),
        (
            format!("{SOURCE}\ndomain.vault = {{ kind = 'files', root = '/srv/a/in', closes = ['web'] }}"),
            3,
            "does not close web",
        ),
    ] {
        let error = try_law(source.as_bytes()).unwrap_err();
        assert!(error.line == line && error.message.contains(words), "{words}: {error}");
    }
}

#[test]
fn a_secret_that_is_not_declared_for_the_host_is_not_sent() {
    let mut sealed = crate::Sealed::clone(&law(SOURCE));
    let crate::kinds::Kind::Plugin(plugin) = &mut sealed.domains[0].kind else { panic!() };
    plugin.pin.manifest.capabilities.retain(|own| !matches!(own, super::Capability::Secret { .. }));
    assert!(super::link(&mut sealed, 0, vec![2]).unwrap_err().message.contains("sends the secret token"));
}

#[test]
fn closings_pass_to_and_between_plugins_and_outlive_their_law() {
    let all = ["files>second None", "files>twin None", "notes>second None", "notes>twin None"];
    assert_eq!(closings(&law(&with("files", "closes = ['twin']"))), all);
    // An agent for which an earlier law has closed `twin` does not get it back through a new plugin.
    let earlier = law(&with("pay", "closes = ['twin']").replace("uses = ['twin']", "uses = []"));
    let later = amend(&earlier, SOURCE, &[]).unwrap();
    assert_eq!(closings(&later), ["pay>second Some(1)", "pay>twin Some(1)"]);
    later.may_follow(&earlier).unwrap();
}

#[test]
fn dangerous_pairs_look_through_a_plugin_and_their_line_ends_them() {
    let warnings = |source: &str| Vec::from_iter(law(source).dangerous_pairs().into_iter().map(|(_, warning)| warning));
    let [own, pair] = &warnings(SOURCE)[..] else { panic!("{:?}", warnings(SOURCE)) };
    assert!(own.contains("the plugin of notes can read through files and send through api"), "{own}");
    assert!(pair.contains(r#"give [domain.files] the line closes = ["web"]"#), "{pair}");
    assert_eq!(warnings(&with("files", "closes = ['web']")), std::slice::from_ref(own));
    let sending = warnings(&SOURCE.replace("['notes', 'web']", "['files', 'second']"));
    assert!(sending.iter().any(|warning| warning.contains("read through files and then send through second")));
}

#[test]
fn only_the_law_makes_a_tool_read_only() {
    let is_read_only = |source: &str| law(source).domains[0].kind.tools()[0].read_only;
    let reading = SOURCE.replace(", write = true", "");
    assert!(!is_read_only(SOURCE) && is_read_only(&reading));
    assert!(!is_read_only(&reading.replace("host = 'api.test',", "host = 'api.test', methods = ['PUT'],")));
}

#[test]
fn a_host_call_is_judged_only_for_a_granted_plugin() {
    let law = law(SOURCE);
    let call = br#"{"fetch":{"host":"api.test","method":"GET","path":"/","headers":{},"body_base64":""}}"#;
    let judged = |name| law.host_call(&law.agents[0], law.domain_named(name).unwrap().1.id, call).is_ok();
    assert_eq!(["notes", "second", "web"].map(judged), [true, false, false]);
}
