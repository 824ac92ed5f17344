use crate::testing::{self, law, try_law};

const SOURCE: &str = "[approval]\ntimeout = 20\n\
    [agent.a]\ncapacity = 9\nrate = 5\nunattended = 7\nloop_brake = true\n\
    [domain.d]\nkind = 'frame'\napproval_above = 3\n";

#[test]
fn a_request_needs_approval_only_above_the_threshold() {
    let needs = |line: &str| {
        let law = law(&SOURCE.replace("approval_above = 3", line));
        [1, 3, 4].map(|magnitude| law.needs_approval(law.domains[0].id, magnitude))
    };
    assert_eq!(needs("approval_above = 3"), [false, false, true]);
    assert_eq!((needs("approval = true"), needs("approval = false"), needs("")), ([true; 3], [false; 3], [false; 3]));
}

#[test]
fn each_loosening_is_marked() {
    let old = law(SOURCE);
    for (from, to, widens, text) in [
        ("rate = 5", "rate = 6", true, "agent a: rate was 5, is now 6"),
        ("unattended = 7", "", true, "agent a: unattended was 7, is now unlimited"),
        ("= true", "= false", true, "agent a: loop_brake was 5 s at 4 distinct requests, is now off"),
        ("= true", "= { delay = 9 }", false, "agent a: loop_brake was 5 s at 4 distinct requests, is now 9 s at 4"),
        ("_above = 3", "_above = 4", true, "domain d: approval was needed above 3, is now needed above 4"),
        ("_above = 3", " = true", false, "domain d: approval was needed above 3, is now always needed"),
        ("timeout = 20", "timeout = 20\nnotify = ['/bin/say']", true, r#"approval.notify was [], is now ["/bin/say"]"#),
    ] {
        let changes = crate::changes(Some(&old), &testing::amend(&old, &SOURCE.replace(from, to), &[]).unwrap());
        assert!(matches!(&changes[..], [only] if only.widens == widens && only.text.starts_with(text)), "{changes:?}");
    }
}

#[test]
fn a_named_operator_replaces_the_homes_own() {
    let key = hex::encode(ed25519_dalek::SigningKey::from_bytes(&[1; 32]).verifying_key());
    let (old, source) = (law(SOURCE), format!("{SOURCE}[operator.ops]\nkey = '{key}'\n"));
    let new = testing::amend(&old, &source, &[]).unwrap();
    assert!(new.operators.iter().map(|operator| &operator.name).eq(["ops"]));
    assert!(crate::changes(Some(&old), &new).iter().map(|change| change.widens).eq([true, false]));
    let twice = format!("{source}[operator.other]\nkey = '{key}'\n");
    assert!(try_law(twice.as_bytes()).unwrap_err().message.contains("already has this key"));
}

#[test]
fn a_mistake_gets_its_line_and_its_fix() {
    let weak = format!("[operator.x]\nkey = '01{}'\n[approval]", "00".repeat(31));
    for (from, to, line, words) in [
        ("rate = 5", "rate = 0", 5, "from 1 to"),
        ("rate = 5", "rate = 0.5", 5, "whole number"),
        ("= true", "= 3", 7, "or true for those"),
        ("= true", "= { delay = 31 }", 7, "from 1 to 30"),
        ("_above = 3", " = 3", 10, "approval_above = 100"),
        ("_above = 3", "_above = 3\napproval = true", 10, "not both"),
        ("timeout = 20", "timeout = 3601", 2, "counts seconds"),
        ("timeout = 20", "notify = ['say']", 2, "full path"),
        ("timeout = 20", "notify = ['/bin/say', '{{summary}}']", 2, "standard input"),
        ("[approval]\ntimeout = 20", "approval = true", 1, "its own approval = true"),
        ("[approval]", "[operator.x]\nkey = 'ab'\n[approval]", 2, "pawl operator x"),
        ("[approval]", &weak, 2, "public key"),
    ] {
        let error = try_law(SOURCE.replace(from, to).as_bytes()).unwrap_err();
        assert!(error.line == line && error.message.contains(words), "{to}: {error}");
    }
}

#[test]
fn the_notifier_is_out_of_every_agents_reach() {
    for (word, is_reached) in [
        ("/srv/a/tell.py", true),
        ("srv/a/tell.py", true),
        ("cat /etc/x /srv/a/y z", true),
        ("--config=/link/a/c", true),
        ("/etc/srv/a", false),
    ] {
        let source = format!(
            "approval.notify = ['/bin/python3', '{word}']\ndomain.f = {{ kind = 'files', write = true }}\n\
             agent.a = {{ capacity = 1, workspace = '/srv/a', domains = ['f'] }}"
        );
        let error = try_law(source.as_bytes()).err();
        assert_eq!(error.map(|error| error.message.contains("`notify`")), is_reached.then_some(true), "{word}");
    }
}

#[test]
fn the_notifiers_credentials_stay_out_of_the_law() {
    let error = |word: &str| try_law(format!("[approval]\nnotify = ['/bin/curl',\n'{word}']").as_bytes()).err();
    for word in ["https://chat.test/hush", "--url=tgram://hush", "Authorization: Bearer hush", "X-Api-Key: hush"] {
        let error = error(word).unwrap();
        assert!(error.line == 3 && error.message.contains("--config") && !error.message.contains("hush"), "{error}");
    }
    for word in ["/etc/chat.curlrc", "Content-Type: text/plain", r#"curl -H "Authorization: Bearer $KEY" "$CHAT""#] {
        assert!(error(word).is_none(), "{word}");
    }
}

#[test]
fn no_other_way_leads_around_an_approval() {
    let error = |guard: &str, other: &str, agent: &str| {
        let source = format!(
            "agent.a = {{ capacity = 1, workspace = '/srv/a', domains = ['guard', 'other'], {agent} }}\n\
             domain.guard = {{ kind = 'files', approval = true, {guard} }}\ndomain.other = {{ {other} }}\n\
             agent.b = {{ capacity = 1, workspace = '/srv/a', direct = 'write' }}"
        );
        try_law(source.as_bytes()).err()
    };
    let (all, part) = ("write = true", "write = true, root = '/srv/a/config'");
    let [files, make] =
        ["kind = 'files', ", "kind = 'command', argv = ['make'], "].map(|kind| move |more| format!("{kind}{more}"));
    for (guard, other, agent, line, fix) in [
        (all, files(all), "", 3, "take out its `write`"),
        (all, files("write = true, approval_above = 9"), "", 3, "approval = true"),
        (all, files("write = true, root = '/srv'"), "", 3, r#"add "/a" to `protect`"#),
        (all, make(all), "", 3, r#"write = ["target"]"#),
        (all, make(""), "direct = 'write'", 1, r#"direct = "read""#),
        (part, make("write = ['config']"), "", 3, r#"add "/config" to `protect`"#),
        ("", make(""), "", 3, "can read"),
        ("root = '/srv/a/config'", files(""), "", 3, r#"add "/config" to `hide`"#),
    ] {
        let error = error(guard, &other, agent).unwrap();
        assert!(error.line == line && error.message.contains(fix), "{other}: {error}");
    }
    for (guard, other) in [
        (all, files("")),
        (all, files("write = true, approval = true")),
        (all, files("write = true, root = '/srv/a/scratch'")),
        (all, make("write = ['target']")),
        (all, "kind = 'command', argv = ['sh'], stdin = true, write = true".into()),
        (part, files("write = true, protect = ['/config']")),
        (part, make("write = true, protect = ['/config']")),
    ] {
        assert_eq!(error(guard, &other, "direct = 'read'").map(|error| error.message), None, "{other}");
    }
}
