//! A plugin's tools among the others, and the process that runs them.

use super::*;
use nix::sys::signal::{Signal, kill};
use std::fs;

#[test]
fn its_tools_are_offered_priced_logged_and_explained_like_any_other() {
    let (deployment, _) = Deployment::with_echo();
    let (up, mut client) = (deployment.up(), deployment.client());
    let tools = client.get("/tools");
    let tool = tools["tools"].as_array().unwrap().iter().find(|tool| tool["domain"] == "echo").unwrap();
    assert_eq!([&tool["kind"], &tool["op"], &tool["read_only"]], [&json!("plugin"), &json!("echo"), &json!(true)]);
    assert!(deployment.succeeds(&["call", "echo", "echo"]).contains("{}"));
    echoes(&deployment);
    assert!(
        !client.may(&call("echo", "other", "")) && !client.may(&json!({ "domain": "echo", "op": "echo", "args": [] }))
    );
    up.stop();
    let costs = deployment.logged(|entry| match entry {
        pawl_abi::disk::LogEntry::Frame(frame, ..) => Some(pawl_abi::Frame::decode(frame.frame).magnitude),
        _ => None,
    });
    assert_eq!(costs, [3, 3]);
    assert!(deployment.succeeds(&["log"]).contains("echo (10 bytes of arguments)"));
    assert!(deployment.succeeds(&["explain"]).contains("law.toml:15"));
    assert!(text(&deployment.run(&["doctor"])).contains("ok       plugins"));
}

#[test]
fn the_plugins_process_is_confined_and_fails_with_the_set() {
    let (deployment, _) = Deployment::with_echo();
    let mut up = deployment.up();
    echoes(&deployment);
    let runner = up.find_child("plugins").unwrap();
    for task in fs::read_dir(format!("/proc/{runner}/task")).unwrap() {
        let status = fs::read_to_string(task.unwrap().path().join("status")).unwrap();
        for line in ["NoNewPrivs:\t1", "Seccomp:\t2", "CapEff:\t0000000000000000"] {
            assert!(status.contains(line), "{status}");
        }
    }
    kill(runner, Signal::SIGKILL).unwrap();
    up.wait_for("the plugins ended");
    up.wait_for("pawl: ready");
    echoes(&deployment);
}

#[test]
fn no_other_program_holds_the_jit() {
    let folder = std::path::Path::new(env!("CARGO_BIN_EXE_pawl")).parent().unwrap();
    for name in ["", "-gate", "-shield", "-composer", "-membrane", "-actuator", "-worker", "-outbound", "-plugins"] {
        let program = fs::read(folder.join(format!("pawl{name}"))).unwrap();
        let holds = [&b"cranelift"[..], b"wasmtime"].map(|word| memchr::memmem::find(&program, word).is_some());
        assert_eq!(holds, [name == "-plugins"; 2], "pawl{name}");
    }
}
