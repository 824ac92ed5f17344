//! `pawl call`, help and completions.

use crate::harness::*;
use serde_json::Value;
use std::fs;

#[test]
fn call_takes_words_files_or_json_and_its_status_tells_the_verdict() {
    let deployment = Deployment::new(LAW);
    deployment.write("blob", b"\xff\x00");
    assert!(deployment.fails(&["call", "pay", "magnitude=1"]).contains("pawl up"));
    let _up = deployment.up();
    for (words, status) in [
        (&["files", "write", "path=a@b", "content=12=3"][..], 0),
        (&["files", "write", "path=blob", "base64@../blob"], 0),
        (&["files", "read", r#"{"path":"a@b"}"#], 0),
        (&[r#"{"domain":"files","op":"stat","args":{"path":"a@b"}}"#], 0),
        (&["--turn", "t1", "pay", "magnitude=2"], 0),
        (&["pay", "magnitude=11"], 1),
        (&["files", "read", "path=../blob"], 1),
        (&["files", "read", "path=missing"], 3),
    ] {
        let output = deployment.run(&[&["call"], words].concat());
        assert_eq!(output.status.code(), Some(status), "{words:?}: {}", text(&output));
        assert_eq!(is_authorized(&serde_json::from_slice::<Value>(&output.stdout).unwrap()), status != 1);
    }
    assert_eq!(
        ["a@b", "blob"].map(|name| fs::read(deployment.path("ws").join(name)).unwrap()),
        [&b"12=3"[..], b"\xff\x00"]
    );
}

#[test]
fn a_typo_is_explained_and_never_sent() {
    let deployment = Deployment::new(LAW);
    let up = deployment.up();
    assert!(deployment.succeeds(&["call"]).contains("pay magnitude=… [payload=…]"));
    for (words, explanation) in [
        (&["file", "read"][..], "its domains are: files, pay"),
        (&["files", "raed"], "has no operation \"raed\""),
        (&["files", "path=a"], "needs an operation"),
        (&["files", "read", "pth=a"], "'pth' was unexpected"),
        (&["files", "read", "a.txt"], "is not NAME=VALUE"),
        (&["files", "read", "path=a", "path=b"], "given twice"),
        (&["pay", "magnitude=ten"], "magnitude: "),
        (&["pay", "magnitude=1", "payload=?"], "payload: "),
    ] {
        let output = deployment.run(&[&["call"], words].concat());
        assert!(output.status.code() == Some(2) && text(&output).contains(explanation), "{words:?}: {}", text(&output));
    }
    up.stop();
    assert_eq!(
        fs::metadata(deployment.home.refusal_log()).unwrap().len(),
        size_of::<pawl_abi::disk::RefusalHeader>() as u64
    );
}

#[test]
fn call_takes_a_token_from_the_home_a_file_or_the_environment() {
    let deployment = Deployment::new(&LAW.replace("uid = {uid}", ""));
    let _up = deployment.up();
    let token = fs::read_to_string(deployment.home.tokens().join("me")).unwrap();
    deployment.write("token.txt", format!("\u{feff}{}\r\n", token.trim()));
    assert!(deployment.fails(&["call", "pay", "magnitude=1"]).contains("IMPOSSIBLE"));
    deployment.succeeds(&["call", "--agent", "me", "pay", "magnitude=1"]);
    deployment.succeeds(&["call", "--token-file", "../token.txt", "pay", "magnitude=1"]);
    assert!(
        deployment.command(&["call", "pay", "magnitude=1"]).env("PAWL_TOKEN", token).output().unwrap().status.success()
    );
}

#[test]
fn every_command_has_examples_and_completions() {
    let deployment = Deployment::empty("home");
    let completions = deployment.succeeds(&["completions", "bash"]);
    for command in ["init", "seal", "up", "renew", "call", "mcp", "status", "explain", "log", "verify"] {
        assert!(
            deployment.succeeds(&[command, "--help"]).contains("Example") && completions.contains(command),
            "{command}"
        );
    }
}

#[test]
fn completions_offer_the_global_flags_and_no_hidden_command() {
    let deployment = Deployment::empty("home");
    for shell in ["bash", "zsh", "fish"] {
        let script = deployment.succeeds(&["completions", shell]);
        assert!(["json", "version", "dry-run"].iter().all(|flag| script.contains(flag)), "{shell}");
        assert!(!script.contains("manuals"), "{shell}");
    }
}

#[test]
fn a_slip_with_a_token_is_no_refusal() {
    let deployment = Deployment::new(LAW);
    let _up = deployment.up();
    for (value, words) in
        [("", "PAWL_TOKEN is empty"), ("/etc/token", "--token-file"), ("pawl_token.txt", "--token-file")]
    {
        let output = deployment.command(&["call", "pay", "magnitude=1"]).env("PAWL_TOKEN", value).output().unwrap();
        assert!(output.status.code() == Some(2) && text(&output).contains(words), "{}", text(&output));
    }
    deployment.write("ws/token", "\n");
    assert!(deployment.exits(2, &["call", "--token-file", "token"]).contains("is empty"));
    assert!(deployment.exits(2, &["call", "--agent", "me"]).contains("leave out --agent"));
}
