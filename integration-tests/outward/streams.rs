//! `/via` and `CONNECT`.

use super::*;
use std::io::{BufRead, Read};

pub fn get(agent: &mut Client<impl Read + Write>, path: &str) -> Option<String> {
    agent.stream.get_mut().write_all(format!("GET {path} HTTP/1.1\r\n{}\r\n", agent.headers).as_bytes()).ok()?;
    agent.receive_bytes()
}

/// The next chunk of a streamed reply, which is empty at its end. `None` if it breaks off.
fn chunk(agent: &mut Client) -> Option<String> {
    let (mut size, mut chunk) = (String::new(), String::new());
    agent.stream.read_line(&mut size).ok()?;
    (&mut agent.stream).take(u64::from_str_radix(size.trim(), 16).ok()? + 2).read_to_string(&mut chunk).ok()?;
    chunk.strip_suffix("\r\n").map(str::to_owned)
}

fn rest(agent: &mut Client) -> Option<String> {
    std::iter::repeat_with(|| chunk(agent)).take_while(|chunk| chunk.as_deref() != Some("")).collect()
}

pub fn connect(world: &World, agent: &mut Client) -> String {
    agent.send_bytes(format!("CONNECT API.test:{} HTTP/1.1\r\n\r\n", world.service.port).as_bytes());
    agent.receive_bytes().unwrap()
}

/// A TLS connection to the service, through the gate.
fn tunnel(world: &World) -> Client<Box<dyn tls::Duplex>> {
    let mut agent = world.deployment.client();
    assert!(connect(world, &mut agent).starts_with("HTTP/1.1 200"));
    let stream = tls::connect(agent.stream.into_inner(), "api.test", &world.service.certificate).unwrap();
    Client { stream, headers: String::new() }
}

#[test]
fn a_reply_is_passed_on_as_it_comes_and_without_the_secret() {
    let world = World::new(BEARER);
    let (_up, mut agent) = (world.deployment.up(), world.deployment.client());
    let head = get(&mut agent, "/via/web/events").unwrap();
    assert!(head.starts_with("HTTP/1.1 200") && head.contains("pawl-effect-id: "), "{head}");
    assert_eq!(chunk(&mut agent).unwrap(), "data: 1\n\n");
    world.service.seen.may_go_on.store(true, SeqCst);
    assert_eq!(rest(&mut agent).unwrap(), "data: Bearer [secret]\n\n");
    assert!(get(&mut agent, "/via/web/missing").unwrap().starts_with("HTTP/1.1 404"));
    assert_eq!(rest(&mut agent).unwrap(), "HTTP/1.1 404 too");
    get(&mut agent, "/via/web/events?break").unwrap();
    assert_eq!((rest(&mut agent), world.deployment.frames_logged()), (None, 3));
}

#[test]
fn the_agents_own_token_names_it_and_goes_no_further() {
    let world = World::with("methods = ['POST']\nallow_headers = ['X-Version']", |law| law.replace("uid = {uid}", ""));
    let (_up, token) =
        (world.deployment.up(), std::fs::read_to_string(world.deployment.path("home/tokens/me")).unwrap());
    for header in ["Authorization: Bearer", "X-Api-Key:"] {
        let mut agent = world.deployment.client();
        let headers = format!("{header} {}\r\nX-Version: 2\r\nX-Other: 3\r\nAccept-Encoding: gzip\r\n", token.trim());
        agent.send_bytes(&post("/via/web/v1/chat?a=b", &headers, "{é}"));
        assert!(agent.receive_bytes().unwrap().starts_with("HTTP/1.1 200"));
        let echo = rest(&mut agent).unwrap();
        assert!(
            echo.starts_with("POST /v1/chat?a=b ") && echo.contains("x-version: 2") && echo.ends_with("{é}"),
            "{echo}"
        );
        assert!(!["pawl_", "x-other", "gzip"].iter().any(|words| echo.contains(words)), "{echo}");
    }
}

#[test]
fn every_refusal_is_the_same_403_and_only_the_gate_opens_a_stream() {
    let world = World::new("paths = ['/a']\ncapacity = 1");
    let (_up, mut agent) = (world.deployment.up(), world.deployment.client());
    let direct = [
        json!({ "domain": "web", "op": "via", "args": { "path": "/a" } }),
        json!({ "domain": "tunnel", "op": "tunnel" }),
    ];
    assert_eq!(agent.verdicts(&direct), [false; 2]);
    assert!(agent.may(&web("GET", "/a")));
    let mut replies = Vec::from(
        ["web/a", "web/b", "none/a", "files/a", "tunnel/a", ""].map(|path| get(&mut agent, &format!("/via/{path}"))),
    );
    replies.push(get(&mut world.deployment.client().with("X-Api-Key: wrong\r\n"), "/via/web/a"));
    agent.send_bytes(b"CONNECT api.test:1 HTTP/1.1\r\n\r\n");
    replies.push(agent.receive_bytes());
    let refusal = "HTTP/1.1 403 Forbidden\r\ncontent-type: application/json\r\ncontent-length: 23\r\n\r\n{\"status\":\"IMPOSSIBLE\"}";
    replies.iter().for_each(|reply| assert_eq!(reply.as_deref(), Some(refusal)));
    assert_eq!(world.service.connections(), 1);
}

#[test]
fn a_tunnel_is_one_frame_and_carries_no_secret() {
    let world = World::new(BEARER);
    let (_up, mut inside) = (world.deployment.up(), tunnel(&world));
    (0..3).for_each(|_| assert!(get(&mut inside, "/echo").unwrap().contains("x-echo: none")));
    assert_eq!(world.deployment.frames_logged(), 1);
    let mut jailed = world.deployment.command(&["run", "--agent", "me", "--", "/usr/bin/printenv", "HTTPS_PROXY"]);
    assert_eq!(text(&jailed.output().unwrap()), "http://127.0.0.1:7420\n");
}

#[test]
fn a_tunnel_carries_more_than_its_buffers_hold_both_ways() {
    let world = World::new("");
    let (_up, mut inside, body) =
        (world.deployment.up(), tunnel(&world), String::from_iter((0..200_000).map(|n| n.to_string())));
    inside.send_bytes(&post("/echo", "", &body));
    assert!(inside.receive_bytes().unwrap().ends_with(&body));
}

#[test]
fn after_reading_a_private_file_an_agent_can_send_nothing_even_after_a_restart() {
    let world = World::with("", |law| {
        reaches::with_server(remotes::with_remote(law, "json", ""), "server", "reaches = ['web']")
    });
    let tell = |domain, op, text| json!({ "domain": domain, "op": op, "args": { "text": text } });
    let servers = |text| [tell("remote", "count", text), tell("server", "look", text)];
    let said = world.deployment.succeeds(&["seal"]);
    let line = said.lines().find_map(|line| line.split_once("give [domain.files] the line ")).unwrap().1;
    world.deployment.seal(&world.law.replace("write = true", line));
    world.deployment.write("ws/customers.csv", "private");
    let (up, mut agent, mut streamed) = (world.deployment.up(), world.deployment.client(), world.deployment.client());
    let mut inside = tunnel(&world);
    get(&mut streamed, "/via/web/events").and(chunk(&mut streamed)).unwrap();
    assert!(agent.may(&pay(1)) && get(&mut inside, "/before").is_some());
    servers("before").iter().for_each(|call| assert!(agent.result(call)["error"].is_null()));

    assert_eq!(agent.result(&files("read", json!({ "path": "customers.csv" })))["content"], "private");
    world.service.seen.may_go_on.store(true, SeqCst);
    assert_eq!((get(&mut inside, "/private"), chunk(&mut streamed)), (None, None));
    let is_closed = || {
        let mut agent = world.deployment.client();
        let replies = [get(&mut agent, "/via/web/private").unwrap(), connect(&world, &mut agent)];
        let verdicts = agent.verdicts(&[&servers("private")[..], &[web("GET", "/private")]].concat());
        verdicts == [false; 3] && replies.iter().all(|reply| reply.starts_with("HTTP/1.1 403"))
    };
    assert!(is_closed());
    up.kill();
    let _up = world.deployment.up();
    assert!(is_closed() && !world.service.requests().concat().contains("private"));
}

#[test]
fn the_end_of_an_account_cuts_its_streams_but_for_the_one_that_ended_it() {
    for limit in ["capacity = 2", "capacity = 9\nactions = 2"] {
        let world = World::with("", |law| law.replace("capacity = 1000", limit));
        let (_up, mut inside, mut agent) = (world.deployment.up(), tunnel(&world), world.deployment.client());
        assert!(get(&mut inside, "/").is_some());
        get(&mut agent, "/via/web/last").unwrap();
        assert!(rest(&mut agent).is_some() && get(&mut inside, "/").is_none(), "{limit}");
    }
}

#[test]
fn a_pause_or_a_revocation_cuts_streams() {
    for act in ["pause", "revoke"] {
        let world = World::new("");
        let (_up, mut inside, mut streamed) = (world.deployment.up(), tunnel(&world), world.deployment.client());
        get(&mut streamed, "/via/web/events").and(chunk(&mut streamed)).unwrap();
        world.deployment.succeeds(&["check-in"]);
        assert!(get(&mut inside, "/before").is_some());
        world.deployment.succeeds(&[act, "me"]);
        world.service.seen.may_go_on.store(true, SeqCst);
        assert_eq!((get(&mut inside, "/after"), chunk(&mut streamed)), (None, None), "{act}");
    }
}

#[test]
fn a_stream_waits_for_its_approval_and_a_denial_is_the_usual_403() {
    let world = World::new("approval = true");
    let _up = world.deployment.up();
    for (how, status, connections) in [("--deny", "HTTP/1.1 403", 0), ("--yes", "HTTP/1.1 200", 1)] {
        let mut agent = world.deployment.client();
        agent.send_bytes(b"GET /via/web/a HTTP/1.1\r\n\r\n");
        crate::oversight::answer(&world.deployment, how);
        assert!(agent.receive_bytes().unwrap().starts_with(status) && world.service.connections() == connections);
    }
}
