//! Jailed servers that reach hosts through the gate.

use super::servers::tool;
use super::*;
use base64::prelude::*;
use pawl_law::Worker;

/// `send` makes the request in its argument, `look` shows all that the server has, and `beat` goes on sending for ever.
const SERVER: &str = r#"reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
say() { reply "{\"content\":[{\"type\":\"text\",\"text\":\"$(base64 -w0)\"}]}"; }
send() {
    IFS= read -rd "" request; exec 3<>/dev/tcp/127.0.0.1/7420 || return; printf %s "$request" >&3
    case $request in CONNECT*) head -1 ;; *) cat ;; esac <&3
}
while read -r line; do
    id=${line#*\"id\":}; id=${id%%,*}; text=${line##*:\"}; text=${text%%\"*}
    case $line in
    *'"initialize"'*) reply '{}' ;;
    *'"tools/list"'*) reply '{"tools":[{"name":"send"},{"name":"look"},{"name":"beat"}]}' ;;
    *'"name":"send"'*) echo "$text" | base64 -d | send 2>&1 | say ;;
    *'"name":"look"'*) (env; cat "$1/private") 2>&1 | say ;;
    *'"name":"beat"'*)
        while :; do printf 'GET /via/web/beat HTTP/1.1\r\nConnection: close\r\n\r\n' | send; sleep 0.1; done >/dev/null &
        say </dev/null ;;
    esac
done"#;

/// `law` with that server as `name`, which `me` is granted.
pub fn with_server(law: String, name: &str, settings: &str) -> String {
    let argv = format!("argv = ['bash', '-c', '''{SERVER}''', 'server', '{{dir}}/ws']");
    law.replace(r#"["web","#, &format!(r#"["web", "{name}","#))
        + &format!(
            "[domain.{name}]\nkind = 'mcp'\n{argv}\ntools = {{ send = {{}}, look = {{}}, beat = {{}} }}\n{settings}\n"
        )
}

fn world(settings: &str) -> World {
    World::with(BEARER, |law| with_server(law, "server", settings))
}

/// The call by which the server sends a request with this first line.
fn send(line: &str, body: &str) -> Value {
    let request = format!("{line} HTTP/1.1\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    json!({ "domain": "server", "op": "send", "args": { "request": BASE64_STANDARD.encode(request) } })
}

fn said(result: &Value) -> String {
    let text = result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{result}"));
    String::from_utf8(BASE64_STANDARD.decode(text).unwrap()).unwrap()
}

#[test]
fn a_servers_requests_are_its_agents_actions_and_it_never_holds_the_secret() {
    let world = world("reaches = ['web', 'tunnel']\ncost = 10");
    let (up, mut me) = (world.deployment.up(), world.deployment.client());
    let echo = said(&me.result(&send("GET /via/web/echo", "")));
    assert!(echo.contains("x-echo: Bearer [secret]") && !echo.contains(SECRET), "{echo}");
    assert!(world.service.requests()[0].contains(&format!("Bearer {SECRET}")));
    assert!(said(&me.result(&send("POST /via/web/echo", ""))).starts_with("HTTP/1.1 403"));
    let connect = send(&format!("CONNECT api.test:{}", world.service.port), "");
    assert!(said(&me.result(&connect)).starts_with("HTTP/1.1 200"));
    let all = said(&me.result(&tool("server", "look")));
    assert!(all.contains("HTTPS_PROXY=http://127.0.0.1:7420") && !all.contains(SECRET), "{all}");
    assert!(me.may(&pay(1000 - 4 * 10 - 2)) && !me.may(&pay(1)));
    up.stop();
    assert!(world.deployment.succeeds(&["log"]).contains("GET /echo"));
    world.deployment.succeeds(&["verify"]);
}

#[test]
fn a_server_can_do_nothing_at_the_gate_but_reach_the_hosts_that_it_lists() {
    let world = World::with("", |law| {
        let spare = "[domain.spare]\nkind = 'https'\nhost = '127.0.0.1:{port}'\nca = 'ca.pem'\n";
        with_server(law.replace(r#""pay","#, r#""pay", "spare","#) + spare, "server", "reaches = ['web']")
    });
    let (_up, mut me) = (world.deployment.up(), world.deployment.client());
    let (connect, one, batch) = (format!("CONNECT api.test:{}", world.service.port), pay(1), json!([pay(1)]));
    let tries = [
        send("GET /via/spare/", ""),
        send(&connect, ""),
        send("POST /action", &one.to_string()),
        send("POST /actions", &batch.to_string()),
        send("GET /tools", ""),
    ];
    for call in &tries {
        let reply = said(&me.result(call));
        assert!(reply.starts_with("HTTP/1.1 403") || reply.ends_with(r#"{"status":"IMPOSSIBLE"}"#), "{reply}");
    }
    assert_eq!((world.deployment.frames_logged(), world.service.connections()), (tries.len(), 0));
    assert!(!said(&me.result(&tool("server", "look"))).contains("PROXY"));
}

#[test]
fn a_server_that_lists_no_host_has_no_way_out_and_only_its_worker_can_speak_for_one() {
    let world = World::with("", |law| with_server(with_server(law, "server", ""), "online", "reaches = ['web']"));
    let (deployment, _up) = (&world.deployment, world.deployment.up());
    assert!(said(&deployment.client().result(&send("GET /via/web/", ""))).contains("refused"));
    let (law, key) = (deployment.home.load_law().unwrap(), deployment.home.load_key(pawl_stage::Stage::Gate).unwrap());
    let is_served = |domain, worker| {
        let credential =
            law.server_credential(&law.agents[0], law.domain_named(domain).unwrap().1, &law.pass_of(worker, &key));
        let mut client = deployment.client();
        client.send_bytes(&post("/pin", &format!("Pawl-Server: {credential}\r\n"), ""));
        client.receive().unwrap();
        streams::get(&mut client, "/via/web/").unwrap().starts_with("HTTP/1.1 200")
    };
    let tries = [("online", Worker::Own), ("online", Worker::Outbound), ("server", Worker::Own)];
    assert_eq!(tries.map(|(domain, worker)| is_served(domain, worker)), [true, false, false]);
}

#[test]
fn a_server_that_can_send_sees_the_workspace_only_if_the_law_names_it() {
    for (settings, sees) in [("", false), ("read = ['{{agent_workspace}}']", true)] {
        let world = world(&format!("reaches = ['web']\n{settings}"));
        world.deployment.write("ws/private", "the customers");
        assert_eq!(world.deployment.succeeds(&["seal"]).contains("the server of server can read the workspace"), sees);
        let _up = world.deployment.up();
        assert_eq!(said(&world.deployment.client().result(&tool("server", "look"))).contains("the customers"), sees);
    }
}

#[test]
fn a_closing_or_the_end_of_the_account_stops_a_running_servers_traffic() {
    let closes = "closes = ['server', 'web']";
    for (last, reason) in [(files("list", json!({})), "closed"), (pay(1), "actions")] {
        let world = World::with("", |law| {
            let law = law.replace("write = true", closes).replace("= 1000", "= 1000\nactions = 500");
            with_server(law, "server", "reaches = ['web']")
        });
        let (mut up, mut me) = (world.deployment.up(), world.deployment.client());
        assert!(me.may(&tool("server", "beat")));
        eventually("it sends between calls", || world.service.requests().len() > 1);
        me.verdicts(&vec![last; if reason == "closed" { 1 } else { 500 }]);
        let mut refused = || up.find_line(|line| line.contains("GET /beat") && line.contains(reason)).unwrap();
        let sent = (refused(), world.service.requests().len()).1;
        std::thread::sleep(std::time::Duration::from_millis(500));
        assert_eq!(world.service.requests().len(), sent);
    }
}

#[test]
fn calls_that_wait_for_a_server_do_not_hold_up_its_requests() {
    let world = world("reaches = ['web']\ntimeout = 20");
    let (_up, mut many) = (world.deployment.up(), [(); 20].map(|()| world.deployment.client()));
    many.iter_mut().for_each(|agent| agent.send(&send("GET /via/web/", "")));
    many.iter_mut().for_each(|agent| assert!(said(&agent.receive().unwrap()["result"]).starts_with("HTTP/1.1 200")));
}
