use crate::kinds::Effect;
use crate::{Law, changes, testing};
use pawl_abi::Reason;
use serde_json::{Value, json};

fn source(settings: &str) -> String {
    format!(
        "workspace_root = '/srv'\nagent.a = {{ capacity = 1, domains = ['c'] }}\n[domain.c]\nkind = 'command'\n{settings}"
    )
}

fn words(law: &Law, args: impl ToString) -> Result<Vec<String>, Reason> {
    let request = format!(r#"{{"domain":"c","args":{}}}"#, args.to_string());
    match law.interpret(&law.agents[0], request.as_bytes()).map_err(|denied| denied.denial.reason)?.effect {
        Effect::Command(invocation) => Ok(invocation.argv),
        other => panic!("{other:?}"),
    }
}

/// What `value` puts in a slot that is declared as `slot`.
fn filled(slot: &str, value: Value) -> Result<String, Reason> {
    let law = testing::law(&source(&format!("argv = ['echo', '{{{{x}}}}']\nargs.x = {{ {slot} }}")));
    words(&law, json!({ "x": value })).map(|mut argv| argv.remove(1))
}

#[test]
fn a_value_fills_its_slot_only_if_it_fits() {
    for (slot, value, expected) in [
        ("", json!("hi; touch x $(touch x) {{x}}"), Some("hi; touch x $(touch x) {{x}}")),
        ("", json!(""), Some("")),
        ("", json!("--output=x"), None),
        ("", json!("a\0b"), None),
        ("", json!(1), None),
        ("", json!("a".repeat(super::slot::VALUE_BYTES_MAX + 1)), None),
        ("allow_dash = true", json!("-v"), Some("-v")),
        ("pattern = '[a-z-]+'", json!("-v"), None),
        ("pattern = 'a|b'", json!("b"), Some("b")),
        ("pattern = 'a|b'", json!("ab"), None),
        ("pattern = 'a'", json!("a\n"), None),
        ("choices = ['-v', 'x']", json!("-v"), Some("-v")),
        ("choices = ['-v', 'x']", json!("y"), None),
        ("type = 'integer', max = 5", json!(5), Some("5")),
        ("type = 'integer', max = 5", json!(6), None),
        ("type = 'integer', min = 2", json!(1), None),
        ("type = 'integer'", json!(-1), None),
        ("type = 'integer'", json!("1"), None),
        ("type = 'path'", json!("/srv/a/x/../y"), Some("y")),
        ("type = 'path'", json!(""), Some(".")),
        ("type = 'path'", json!("../b"), None),
        ("type = 'path'", json!("./-rf"), None),
        ("type = 'path', pattern = 'src/.*'", json!("src/../x"), None),
        ("default = 'd'", Value::Null, Some("d")),
    ] {
        assert_eq!(filled(slot, value.clone()), expected.map(str::to_owned).ok_or(Reason::Slot), "{slot}: {value}");
    }
}

#[test]
fn an_absent_slot_takes_its_whole_word_with_it() {
    let law = testing::law(&source(
        "argv = ['git', '-n{{n}}', '--grep={{text}}', '{{agent_workspace}}/x', '{{rev}}']\n\
         args = { n = { type = 'integer', default = 3 }, text = { optional = true }, rev = {} }",
    ));
    assert_eq!(words(&law, json!({ "rev": "a b" })).unwrap(), ["git", "-n3", "/srv/a/x", "a b"]);
    assert_eq!(
        words(&law, json!({ "rev": "r", "n": 1, "text": "t" })).unwrap(),
        ["git", "-n1", "--grep=t", "/srv/a/x", "r"]
    );
    for args in [
        "{}",
        "[]",
        r#"{"rev":"a","rev":"b"}"#,
        r#"{"rev":["a"]}"#,
        r#"{"rev":"a","stdin":""}"#,
        r#"{"rev":"a","x":1}"#,
    ] {
        assert_eq!(words(&law, args), Err(Reason::Malformed), "{args}");
    }
}

#[test]
fn a_domain_that_hands_a_slot_to_a_shell_always_needs_approval() {
    let asks = |settings: &str| testing::law(&source(settings)).domains[0].approval_above == Some(0);
    let refusal = |settings: &str| testing::try_law(source(settings).as_bytes()).err().map(|error| error.message);
    for argv in [
        "'sh', '-c', '{{x}}'",
        "'/bin/bash', '-lc', 'echo {{x}}'",
        "'timeout', '5', 'zsh-5.9', '-c', '{{x}}'",
        "'env', '-Ssh -c', '{{x}}'",
        "'sh', '-c', 'echo \"$1\"', 'sh', '{{x}}'",
        "'watch', '{{x}}'",
        "'innocent', '-c', '{{x}}'",
        "'env', '/usr/bin/innocent', '-c', '{{x}}'",
        "'timeout', '5', 'script', '-c', '{{x}}'",
        "'flock', 'f', '-c', '{{x}}'",
        "'uv', 'run', 'bash', '-ec', '{{x}}'",
    ] {
        assert!(asks(&format!("argv = [{argv}]\nargs.x = {{}}")), "{argv}");
    }
    assert!(asks("argv = ['sh']\nstdin = true") && asks("argv = ['sh']\nstdin = true\napproval = true"));
    for laxer in ["approval = false", "approval_above = 5"] {
        assert!(refusal(&format!("argv = ['sh']\nstdin = true\n{laxer}")).unwrap().contains("write approval = true"));
    }
    assert!(!asks("argv = ['sh', '-c', 'ls {{agent_workspace}} | wc']"));
    assert!(
        refusal("argv = ['env', 'A=b', 'timeout', '5', '{{x}}']\nargs.x = {}").unwrap().contains("whatever program")
    );
    for argv in
        ["'npm', 'run', 'watch'", "'git', 'log', '--', 'tests/fish'", "'grep', '-e', 'bash'", "'timeout', '5', 'make'"]
    {
        assert!(!asks(&format!("argv = [{argv}, '{{{{x}}}}']\nargs.x = {{}}")), "{argv}");
    }
}

#[test]
fn an_interpreter_needs_approval_for_the_agents_code_and_not_for_its_data() {
    let asks = |line: &str| {
        let (words, stdin) = (line.trim_end_matches(" <").replace('X', "{{x}}"), line.ends_with(" <"));
        let slot = if line.contains('X') { "args.x = {}" } else { "" };
        let settings = format!("argv = {:?}\nstdin = {stdin}\n{slot}", Vec::from_iter(words.split(' ')));
        testing::law(&source(&settings)).domains[0].approval_above == Some(0)
    };
    #[rustfmt::skip]
    let code = [
        "python3 -c X", "python3.12 -W ignore -Ic print(X)", "python -cX", "uv run --frozen python -c X",
        "timeout 5 node -e X", "node --eval=X", "node --require a -pe X", "node -p -e X", "deno eval X",
        "perl -i -pe X", "perl -e 1 -e X", "ruby -rjson -e X", "php -r X", "lua -e X", "Rscript -e X",
        "awk X f", "awk -F , -- X", "python3 <", "python3 -u - <", "env node <", "python3 X <",
        "perl -MX a.pl", "php --run X", "node --import X a.js",
    ];
    #[rustfmt::skip]
    let data = [
        "python3 X", "python3 -m pytest -c X", "python3 a.py -c X", "python3 -c print(1) X", "python3 a.py <",
        "python3 -m json.tool <", "node --test X", "node --no-warnings a.js <", "perl -ne print X <", "perl -c X",
        "awk -v n=X {print} <", "awk -f a.awk X", "grep awk X", "grep python <",
    ];
    assert_eq!(Vec::from_iter(code.into_iter().filter(|line| !asks(line))), [""; 0]);
    assert_eq!(Vec::from_iter(data.into_iter().filter(|line| asks(line))), [""; 0]);
}

#[test]
fn a_mistake_in_a_command_gets_its_line_and_fix() {
    for (settings, line, words) in [
        ("", 3, "needs a program"),
        ("argv = 'cargo test'", 5, "a list of strings"),
        ("argv = ['missing test']", 5, "each word by itself"),
        ("argv = ['missing']", 5, "install it"),
        ("argv = ['cargo']", 5, r#"add "/home/alice/.cargo" to `read`"#),
        ("argv = ['{{x}}']\nargs.x = {}", 5, "cannot be a slot"),
        ("argv = ['ls',\n'{{agent_workspce}}']", 6, r#"did you mean "agent_workspace""#),
        ("argv = ['ls', '{{x}}']", 5, "declare it"),
        ("argv = ['ls', '{{secret.a}}']", 5, "no secrets"),
        ("argv = ['ls']\nargs.x = {}", 6, "remove args.x"),
        ("argv = ['ls', '{{x}}']\nargs.x = 'a+'", 6, "args.x = { pattern"),
        ("argv = ['ls', '{{x}}']\nargs.x = { patern = 'a' }", 6, r#"did you mean "pattern""#),
        ("argv = ['ls', '{{x}}']\nargs.x = { pattern = 'a)|(b' }", 6, "not a regular expression"),
        ("argv = ['ls', '{{x}}']\nargs.x = { pattern = '(?i)a' }", 6, "spell it out"),
        ("argv = ['ls', '{{x}}']\nargs.x = { pattern = 'a', default = 'b' }", 6, "does not match"),
        ("argv = ['ls', '{{x}}']\nargs.x = { type = 'int' }", 6, r#""integer""#),
        ("argv = ['ls']\ntimeout = '1s'", 6, "seconds"),
        ("argv = ['ls']\ntimeout = 3601", 6, "to 3600"),
        ("argv = ['ls']\nenv.A = '{{x}}'", 6, "cannot use {{x}}"),
        ("argv = ['ls']\nenv.A = 1", 6, "in quotes"),
        ("argv = ['ls']\nread = ['/opt',\n'/missing']", 7, "no folder"),
        ("argv = ['ls']\nread = ['/home']", 6, "overlaps Pawl's home"),
        ("argv = ['ls']\nwrite = ['../b']", 6, "plain path"),
        ("argv = ['ls']\nwrite = 'true'", 6, "without quotes"),
        ("argv = ['ls']\nwrite = ['/usr/lib']", 6, "Pawl's own programs"),
    ] {
        let error = testing::try_law(source(settings).as_bytes()).unwrap_err();
        assert!(error.line == line && error.message.contains(words), "{settings}: {error}");
    }
    testing::law(&source("argv = ['cargo']\nread = ['/home/alice/.cargo']"));
}

#[test]
fn no_jail_is_a_way_around_a_closing() {
    let law = |agent: &str, command: &str| {
        let source = format!(
            "agent.a = {{ capacity = 1, workspace = '/srv/a', domains = ['c'], {agent} }}\ndomain.out.kind = 'frame'\n\
             domain.private = {{ kind = 'files', root = '/srv/private', closes = ['out'] }}\n\
             domain.c = {{ kind = 'command', argv = ['ls'], {command} }}"
        );
        testing::try_law(source.as_bytes()).map(drop).map_err(|error| error.message)
    };
    assert!(law("", "read = ['/srv']").unwrap_err().contains("through the domain c"));
    assert!(law("run.read = ['/srv/private/x']", "").unwrap_err().contains("through `pawl run`"));
    assert!(law("direct = 'read'", "closes = ['out']").unwrap_err().contains("through `pawl run`"));
    assert_eq!(law("direct = 'read'", "read = ['/srv/private'], closes = ['out']"), Ok(()));
}

#[test]
fn the_shared_root_warns_and_wider_settings_are_marked() {
    let old = testing::law(&source("argv = ['ls', '{{agent_workspace}}']"));
    assert_eq!(old.warnings().count(), 0);
    for shared in ["argv = ['ls', '{{workspace_root}}']", "argv = ['ls']\nenv.A = '{{workspace_root}}'"] {
        assert!(testing::law(&source(shared)).warnings().map(|(line, _)| line).eq([3]));
    }
    for wider in [
        "write = true",
        "read = ['/opt']",
        "stdin = true",
        "timeout = 61",
        "env.A = ''",
        "hide = ['!.env']",
        "processes = 9999",
    ] {
        let new = testing::amend(&old, &format!("{}\n{wider}", old.source), &[]).unwrap();
        assert!(changes(Some(&old), &new).iter().map(|change| change.widens).eq([true]), "{wider}");
    }
    let new = testing::amend(&old, &old.source.replace("capacity = 1", "capacity = 1, direct = 'read'"), &[]).unwrap();
    assert!(
        changes(Some(&old), &new)
            .iter()
            .map(|change| (change.widens, &*change.text))
            .eq([(true, "agent a: direct was none, is now read")])
    );
}

#[test]
fn a_sealing_says_once_that_a_shell_needs_approval() {
    let says = |old, new: &Law| changes(old, new).iter().any(|change| change.text.contains("`pawl approve`"));
    let shell = source("argv = ['sh', '-c', '{{script}}']\nargs.script = {}");
    let (first, fixed) = (testing::law(&shell), testing::law(&source("argv = ['sh', '-c', 'make']")));
    assert!(says(None, &first) && says(Some(&fixed), &testing::amend(&fixed, &shell, &[]).unwrap()));
    assert!(!says(Some(&first), &testing::amend(&first, &format!("{shell}\ncost = 2"), &[]).unwrap()));
    assert!(!says(None, &fixed) && !says(None, &testing::law(&format!("{shell}\napproval = true"))));
}
