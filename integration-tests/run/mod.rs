//! `pawl run`: a whole agent in a jail.

mod random;
mod terminal;
mod writing;

use crate::harness::*;
use nix::sys::signal::{Signal, kill};
use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

/// [`ample_law`] with more `settings` for `me`, and a second agent, `other`, that has a token.
fn law(settings: &str) -> String {
    let own = ample_law().replacen("capacity", &format!("{settings}\ncapacity"), 1);
    format!("{own}[agent.other]\ncapacity = 10\ndomains = ['pay']\n")
}

fn jailed(deployment: &Deployment, agent: &str, script: &str) -> Command {
    let mut command = deployment.command(&["run", "--agent", agent, "--", "sh", "-c", script]);
    command.env("PATH", "/usr/bin:/bin");
    command
}

fn says(deployment: &Deployment, agent: &str, script: &str) -> String {
    text(&jailed(deployment, agent, script).output().unwrap())
}

/// A shell in the jail that runs one line at a time.
struct Session {
    running: Running,
    input: std::io::PipeWriter,
}

impl Session {
    fn new(deployment: &Deployment) -> Self {
        let (reader, input) = std::io::pipe().unwrap();
        let mut session =
            Self { running: Running::spawn_with_input(jailed(deployment, "me", "exec sh"), reader.into()), input };
        session.says("true");
        session
    }

    /// What `line` prints, with spaces for its line ends.
    fn says(&mut self, line: &str) -> String {
        writeln!(self.input, "{{ {line}\n}} >/tmp/said 2>&1; echo said: $(cat /tmp/said)").unwrap();
        self.running.wait_for("said:").trim_start_matches("said:").trim().to_owned()
    }

    fn end(self) -> String {
        drop(self.input);
        let (status, said) = self.running.end();
        assert!(status.success(), "{said}");
        said
    }
}

#[test]
fn the_exit_status_and_the_streams_are_the_programs() {
    let deployment = Deployment::new(&law(""));
    let _up = deployment.up();
    let mut command = jailed(&deployment, "me", "tr a-z A-Z; echo err >/dev/stderr; exit 7");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"in").unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..], &output.stderr[..]), (Some(7), &b"IN"[..], &b"err\n"[..]));

    let on_disk = fs::File::create_new(deployment.path("out")).unwrap();
    let memfd = rustix::fs::memfd_create("out", rustix::fs::MemfdFlags::CLOEXEC).unwrap();
    for file in [on_disk, tempfile::tempfile_in("/dev/shm").unwrap(), memfd.into()] {
        let mut command = jailed(&deployment, "me", "echo to a file >/dev/stdout");
        assert!(command.stdout(file.try_clone().unwrap()).status().unwrap().success());
        assert_eq!(std::io::read_to_string(file).unwrap(), "to a file\n");
    }
    let folder = fs::File::open(deployment.home.path()).unwrap();
    assert_eq!(jailed(&deployment, "me", "true").stdin(folder).output().unwrap().status.code(), Some(125));

    for (agent, program, code, words) in
        [("me", "missing", 127, "run.read"), ("me", "/usr", 126, "denied"), ("you", "true", 125, "me, other")]
    {
        let output = deployment.run(&["run", "--agent", agent, "--", program]);
        assert!(output.status.code() == Some(code) && text(&output).contains(words), "{}", text(&output));
    }
}

#[test]
fn signals_reach_the_program_and_a_kill_ends_all_of_it() {
    let (deployment, marker) = (Deployment::new(&law("")), Marker::new());
    for (signal, code) in [(Signal::SIGTERM, Some(3)), (Signal::SIGINT, Some(130)), (Signal::SIGKILL, None)] {
        let script = format!("trap 'exit 3' TERM; (setsid sleep {} &); while :; do sleep 0.01; done", marker.0);
        let running = Running::spawn(jailed(&deployment, "me", &script));
        eventually("it runs", || marker.processes() == 1);
        kill(running.pid(), signal).unwrap();
        assert_eq!(running.end().0.code(), code, "{signal}");
        eventually("nothing is left", || marker.processes() == 0);
    }
}

#[test]
fn the_relay_speaks_as_its_agent_whatever_token_it_is_given() {
    let deployment = Deployment::new(&law(""));
    let up = deployment.up();
    let token = fs::read_to_string(deployment.home.tokens().join("other")).unwrap();
    for (agent, token) in [("me", token.trim()), ("me", "pawl_wrong"), ("other", "pawl_wrong")] {
        let said =
            says(&deployment, agent, &format!("export PAWL_TOKEN={token}; pawl call; pawl call pay magnitude=1"));
        assert!(said.starts_with(&format!("{agent} can call")) && said.contains("AUTHORIZED"), "{said}");
    }
    // Outside, a request with no token would be taken for `me`, whose user this is.
    assert!(says(&deployment, "other", "pawl call").starts_with("other can call"));

    let mut session = Session::new(&deployment);
    up.stop();
    let _up = deployment.up();
    assert!(session.says("pawl call pay magnitude=1").contains("AUTHORIZED"));
}

#[test]
fn a_pinned_connection_cannot_be_pinned_again() {
    let deployment = Deployment::new(&law(""));
    let (_up, mut client) = (deployment.up(), deployment.client_as("other"));
    for headers in [client.headers.clone(), String::new()] {
        client.send_bytes(&post("/pin", &headers, ""));
        assert_eq!(client.receive().unwrap()["agent"], "other");
    }
    let mut stranger = deployment.client();
    stranger.send_bytes(&post("/pin", "Authorization: Bearer wrong\r\n", ""));
    assert!(!is_authorized(&stranger.receive().unwrap()) && !stranger.may(&pay(1)));
}

#[test]
fn each_agent_has_a_private_home_that_lasts_and_only_the_variables_it_is_given() {
    let deployment = Deployment::new(&law("run.env.FROM_LAW = 'a'"));
    let _up = deployment.up();
    let script = "echo x >>~/notes; echo x >>/tmp/notes; cat ~/notes /tmp/notes | wc -l";
    assert_eq!(["me", "me", "other"].map(|agent| says(&deployment, agent, script)), ["2\n", "3\n", "2\n"]);

    let mut command =
        deployment.command(&["run", "--agent", "me", "--env", "PASSED", "--env", "SET=c=d", "--", "/usr/bin/env"]);
    let said = text(&command.env("PASSED", "b").env("API_KEY", "secret").env("TERM", "vt100").output().unwrap());
    let own: Vec<_> = said
        .lines()
        .filter(|line| !["HOME=", "PATH=", "LANG=", "TMPDIR="].iter().any(|name| line.starts_with(name)))
        .collect();
    assert_eq!(own, ["FROM_LAW=a", "PASSED=b", "PAWL_SOCKET=/.pawl/gate.sock", "SET=c=d", "TERM=vt100", "USER=me"]);
}

#[test]
fn a_link_left_in_the_home_cannot_redirect_a_later_jail() {
    let deployment = Deployment::empty("home");
    deployment.write("user/tools/bin/a", "");
    deployment.write_law(&law("run.read = ['~/tools/bin']"));
    assert!(deployment.command(&["seal"]).env("HOME", deployment.path("user")).output().unwrap().status.success());
    deployment.write("target/.keep", "");
    let plant = format!("cd && mv tools old && ln -s {} tools && echo planted", deployment.path("target").display());
    assert!(says(&deployment, "me", &plant).starts_with("planted\n"));
    assert!(says(&deployment, "me", "true").contains("a link on the way"));
    assert_eq!(listing(&deployment.path("target")).len(), 1);
}

#[test]
fn direct_says_whether_the_workspace_can_be_read() {
    let deployment = Deployment::new(&law(""));
    let _up = deployment.up();
    deployment.write("ws/a", "old");
    deployment.write("ws/.env", "hunter2");
    let (ws, home) = (deployment.path("ws").display().to_string(), deployment.home.path().display());
    assert_eq!(says(&deployment, "me", &format!("ls {ws} {home} 2>&1 | grep -c 'No such'")), "2\n");

    deployment.seal(&law("direct = 'read'"));
    let mut session = Session::new(&deployment);
    assert_eq!(session.says("pwd; cat a .env 2>/dev/null; touch b 2>/dev/null; ls"), format!("{ws} olda"));
    assert_eq!(session.says("pawl call files write path=a content=new >/dev/null; cat a"), "new");
    deployment.write("ws/late.key", "hunter2");
    eventually("it is masked", || session.says("cat late.key").contains("Permission denied"));

    // A law that leaves its jail as it is does not end the run. One that does not, does.
    deployment.seal(&(law("direct = 'read'") + "# amended"));
    assert_eq!(session.says("sleep 1.2; echo alive"), "alive");
    deployment.seal(&law(""));
    let (status, said) = session.running.end();
    assert!(status.code() == Some(125) && said.contains("a new law gives me another jail"), "{said}");
}

#[test]
fn an_agent_that_stops_itself_stops_all_of_itself() {
    use std::os::unix::process::CommandExt;
    let deployment = Deployment::new(&law("direct = 'read'"));
    let script = "(setsid sh -c 'until [ -e .env ]; do sleep 0.01; done; cat .env; echo looked; sleep 600' &); kill -STOP $$; sleep 600";
    let mut command = jailed(&deployment, "me", script);
    command.process_group(0);
    let mut running = Running::spawn(command);
    let status = format!("/proc/{}/status", running.pid());
    eventually("the run is suspended", || fs::read_to_string(&status).unwrap().contains("State:\tT"));
    deployment.write("ws/.env", "hunter2");
    std::thread::sleep(std::time::Duration::from_millis(200));
    kill(running.pid(), Signal::SIGCONT).unwrap();
    assert!(running.wait_for(".env").contains("Permission denied"));
}

#[test]
fn the_named_program_is_brought_in_unless_the_law_keeps_it_out() {
    let deployment = Deployment::new(&law(""));
    for (name, code) in [("my agent", 0), ("ws/agent", 127)] {
        let path = deployment.path(name);
        let made = Command::new("sh").args(["-c", r#"echo '#!/bin/sh' >"$0"; chmod +x "$0""#]).arg(&path).status();
        assert!(made.unwrap().success());
        assert_eq!(deployment.run(&["run", "--agent", "me", path.to_str().unwrap()]).status.code(), Some(code));
    }
}

#[test]
fn a_reopening_ends_the_run_and_leaves_its_home_behind() {
    let deployment = Deployment::new(&law(""));
    let mut session = Session::new(&deployment);
    session.says("echo guarded >~/notes");
    deployment.succeeds(&["renew", "me"]);
    assert_eq!(says(&deployment, "me", "cat ~/notes | tr a-z A-Z").matches("GUARDED").count(), 1);
    deployment.succeeds(&["renew", "me", "--reopen"]);
    session.running.wait_for("so this run was ended");
    assert!(says(&deployment, "me", "cat ~/notes").contains("No such file"));
}
