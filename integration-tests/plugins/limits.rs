//! Plugins that loop, hoard, flood and trap.

use super::*;
use pawl_abi::Status;
use pawl_abi::disk::LogEntry;

const DOMAIN: &str = "[domain.probe]\nkind = 'plugin'\nplugin = 'probe'\nuses = ['files']\n";

#[test]
fn a_plugin_that_misbehaves_fails_alone() {
    let deployment = Deployment::with_probe(FILES);
    deployment.seal(&law("'probe'", DOMAIN));
    deployment.write("ws/in/small", "{}");
    // It doubles as JSON, so the bytes run out before the plugin's memory does.
    deployment.write("ws/in/medium", "\"".repeat(4 << 20));
    deployment.write("ws/in/large", "x".repeat((8 << 20) + 1));
    let (up, mut client) = (deployment.up(), deployment.client());
    deployment.write("ws/in/deep", format!(r#"{{"a":{}{}}}"#, "[".repeat(64), "]".repeat(64)));
    for (op, text, words) in [
        ("spin", "", "ran out of fuel"),
        ("hoard", "", "ran out of its 64 MiB of memory"),
        ("flood", "", "result is over 1 MiB"),
        ("unbounded", "", "printed over 1 MiB"),
        ("trap", "", "unreachable"),
        ("overflow", "", "call stack exhausted"),
        ("print", "last words", "it printed: last words"),
        ("invalid", "[1]", "not a JSON object"),
        ("invalid", "{},{}", "not a JSON object"),
        ("read", "in/deep", "nested too deep"),
        ("read", "in/large", "8 MiB at once"),
        ("every", "in/small", "used up its host calls"),
        ("every", "in/medium", "used up its host calls"),
    ] {
        let said = error(&mut client, &probe(op, text));
        assert!(said.contains(words), "{op} {text}: {said}");
        // It is 1 only in a fresh instance.
        assert_eq!(client.result(&probe("count", "")), json!({ "n": 1 }));
    }
    // Each of its two memories would fit alone. Its table would not.
    assert_eq!(client.result(&probe("memory", "")), json!({ "n": 1 }));
    assert_eq!(client.result(&probe("ambient", "")), json!({ "n": 0 }));
    assert!(!up.stop().contains("restart"));
    deployment.succeeds(&["verify"]);
}

#[test]
fn time_ends_a_call_that_has_fuel_to_spare() {
    let deployment = Deployment::with_probe(FILES);
    deployment.seal(&law("'probe'", &format!("{DOMAIN}fuel = 100_000_000_000\ntimeout = 1")));
    let up = deployment.up();
    for op in ["spin", "nap"] {
        for mut client in [(); 2].map(|()| deployment.asking(&probe(op, ""))) {
            assert!(client.receive().unwrap()["result"]["error"].as_str().unwrap().starts_with("timed out"));
        }
        assert_eq!(deployment.client().result(&probe("count", "")), json!({ "n": 1 }));
    }
    let runner = up.find_child("plugins").unwrap();
    // The actuator would give the same reply by itself. Calls that went on would each keep a thread.
    let threads = std::fs::read_dir(format!("/proc/{runner}/task")).unwrap().count();
    assert!(threads <= 4, "two calls at once need a clock, a reader and two more, not {threads}");
}

#[test]
fn calls_that_loop_take_only_their_share_and_hold_up_nothing_else() {
    let deployment = Deployment::with_probe(FILES);
    deployment.install("echo", ECHO, &echo_manifest());
    let other = "[agent.other]\nworkspace = '{dir}/ws'\ncapacity = 9\ndomains = ['probe']\n";
    let tables = format!("{other}[domain.echo]\nkind = 'plugin'\nplugin = 'echo'\n{DOMAIN}fuel = 100_000_000_000");
    deployment.seal(&law("'probe', 'echo', 'files'", &tables));
    let up = deployment.up();
    let _looping = Vec::from_iter((0..6).map(|nth| deployment.asking(&probe("spin", &format!("out/{nth}")))));
    let begun = || (0..6).filter(|nth| deployment.path(&format!("ws/out/{nth}")).exists()).count();
    eventually("all are logged, and four have begun", || deployment.frames_logged() == 6 && begun() >= 4);

    echoes(&deployment);
    assert_eq!(deployment.client_as("other").result(&probe("write", "out/other")), json!({}));
    assert_eq!(deployment.client().verdicts(&[pay(1), files("list", json!({}))]), [true, true]);
    let ends = deployment.logged(|entry| if let LogEntry::Outcome(_, status) = entry { Some(status) } else { None });
    assert!(begun() == 4 && ends.iter().all(|&end| end == Status::Done), "{} have begun, after {ends:?}", begun());
    up.kill();
}

#[test]
fn traps_open_the_breaker_and_a_plugins_own_errors_do_not() {
    let deployment = Deployment::with_probe(FILES);
    deployment.seal(&law("'probe'", DOMAIN));
    let said_after = |op| {
        let (up, mut client) = (deployment.up(), deployment.client());
        (0..3).for_each(|_| drop(error(&mut client, &probe(op, "no"))));
        up.stop()
    };
    assert!(!said_after("decline").contains("keeps failing"));
    assert!(said_after("trap").contains("keeps failing"));
}
