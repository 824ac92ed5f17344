//! `pawl up`, and the home that it runs in.

use crate::harness::*;
use nix::sys::signal::Signal;
use pawl_stage::{Socket, Stage, socket};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

#[test]
fn when_any_stage_dies_all_five_restart_and_connections_queue() {
    let deployment = Deployment::new(LAW);
    let mut up = deployment.up();
    for stage in Stage::START_ORDER {
        let before = Stage::START_ORDER.map(|stage| up.stage(stage));
        up.signal(stage, Signal::SIGKILL);
        assert!(up.wait_for("restarting").contains(&format!("the {stage} ended with signal: 9")));
        assert!(deployment.client().may(&pay(1)));
        assert!(Stage::START_ORDER.iter().all(|&stage| !before.contains(&up.stage(stage))));
    }
    assert_eq!(deployment.client().spend_all(), 5);
    up.stop();
    deployment.succeeds(&["verify"]);
}

#[test]
fn a_second_up_on_the_same_home_is_refused_and_disturbs_nothing() {
    let deployment = Deployment::new(LAW);
    let _up = deployment.up();
    assert!(deployment.fails(&["up"]).contains("another `pawl up` is running"));
    assert_eq!(deployment.client().spend_all(), 10);
}

#[test]
fn up_with_no_deployment_says_what_to_do() {
    assert!(Deployment::empty("home").refuses_to_start().contains("pawl init"));
}

#[test]
fn a_home_with_a_long_path_and_spaces_works() {
    let deployment = Deployment::empty(&["a rather long name, with spaces and an é"; 6].join("/"));
    deployment.seal(LAW);
    let up = deployment.up();
    deployment.succeeds(&["call", "pay", "magnitude=4"]);
    deployment.succeeds(&["renew", "me"]);
    assert_eq!(deployment.client().spend_all(), 10);
    up.stop();
    deployment.succeeds(&["verify"]);
}

#[test]
fn each_internal_socket_takes_one_connection() {
    let deployment = Deployment::new(LAW);
    let _up = deployment.up();
    for which in [Socket::Shield, Socket::Composer, Socket::Membrane, Socket::Verdict, Socket::Egress, Socket::Parcel] {
        let refused = socket::connect(&deployment.home.socket(which)).unwrap_err();
        assert_eq!(refused.kind(), std::io::ErrorKind::ConnectionRefused, "{which:?}");
    }
    assert_eq!(deployment.client().spend_all(), 10);
}

#[test]
fn the_membrane_exits_if_egress_is_absent() {
    let deployment = Deployment::new(LAW);
    let mut membrane = Command::new(env!("CARGO_BIN_EXE_pawl-membrane"));
    let output = membrane.env_clear().env("PAWL_HOME", deployment.home.path()).output().unwrap();
    assert!(!output.status.success() && text(&output).contains("egress.sock"), "{}", text(&output));
}

fn assert_private(path: &Path, home: &Path) {
    let expected = match path.strip_prefix(home).unwrap().to_str().unwrap() {
        "" | "run" => 0o011,
        "run/gate.sock" => 0o066,
        _ => 0,
    };
    match fs::metadata(path) {
        // The worker is still clearing away its trial of a jail.
        Err(error) if error.kind() == std::io::ErrorKind::NotFound && path.starts_with(home.join("jails")) => {}
        found => assert_eq!(found.unwrap().permissions().mode() & 0o077, expected, "{path:?}"),
    }
    fs::read_dir(path).into_iter().flatten().for_each(|entry| assert_private(&entry.unwrap().path(), home));
}

#[test]
fn state_is_private_and_the_gate_is_reachable_whatever_the_umask() {
    for umask in ["000", "077"] {
        let deployment = Deployment::empty("home");
        let mut shell = Command::new("sh");
        let script = format!(
            "umask {umask}; \"$0\" init && printf '[agent.b]\\ncapacity=1' >> \"$PAWL_HOME/law.toml\" && \"$0\" seal && exec \"$0\" up"
        );
        shell
            .args(["-c", &script, env!("CARGO_BIN_EXE_pawl")])
            .env("PAWL_HOME", deployment.home.path())
            .current_dir(deployment.path("ws"));
        let mut up = Running::spawn(shell);
        up.wait_for("pawl: ready");
        assert_private(deployment.home.path(), deployment.home.path());
    }
}

#[test]
fn a_closed_terminal_is_an_orderly_stop_even_with_a_reply_unread() {
    let deployment = Deployment::new(LAW);
    deployment.write("ws/big", "x".repeat(2 << 20));
    let (up, mut client) = (deployment.up(), deployment.client());
    client.send(&files("read", serde_json::json!({ "path": "big" })));
    eventually("the action is logged", || deployment.frames_logged() == 1);
    nix::sys::signal::kill(up.pid(), Signal::SIGHUP).unwrap();
    let (status, said) = up.end();
    assert!(status.success(), "{said}");
}

#[test]
fn a_start_with_something_to_report_does_not_need_a_listener() {
    let deployment = Deployment::new(LAW);
    crate::recovery::crash_in_flight(&deployment, &pay(4));
    let (_, closed) = std::io::pipe().unwrap();
    let mut up = deployment.command(&["up"]).stderr(closed).spawn().unwrap();
    eventually("the forfeit is logged, or it has given up", || {
        !deployment.forfeits().is_empty() || up.try_wait().unwrap().is_some()
    });
    let left = deployment.client().spend_all();
    up.kill().and_then(|()| up.wait()).unwrap();
    assert_eq!(left, 6);
}

#[test]
fn a_stop_during_an_amendments_drain_is_heard() {
    let deployment = Deployment::new(LAW);
    let mut up = deployment.up();
    up.signal(Stage::Membrane, Signal::SIGSTOP);
    deployment.write_law(&format!("{LAW}# amended"));
    let _sealing = Running::spawn(deployment.command(&["seal"]));
    up.wait_for("draining");
    [Signal::SIGINT, Signal::SIGTERM].into_iter().for_each(|signal| nix::sys::signal::kill(up.pid(), signal).unwrap());
    assert_eq!(up.end().1.matches("pawl: ready").count(), 1);
}
