//! A plugin gets only what its manifest declares, its domain uses, and the used domain's own rules allow.

use super::*;
use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::sync::{Arc, Mutex};

const SECRET: &str = "sk-live-0123456789";
const HOST: &str = "{ kind = 'host', host = 'api.test' }, { kind = 'secret', name = 'key', host = 'api.test' }";

fn domain(name: &str, uses: &str) -> String {
    format!("[domain.{name}]\nkind = 'plugin'\nplugin = 'probe'\nuses = [{uses}]\n")
}

#[test]
fn files_are_reached_only_at_the_declared_paths_and_under_the_domains_rules() {
    let deployment = Deployment::with_probe(FILES);
    let tables = "hide = ['hidden']\nprotect = ['kept']\n[domain.shelf]\nkind = 'files'\n".to_owned()
        + &[domain("probe", "'files'"), domain("reader", "'shelf'"), domain("bare", "")].concat();
    deployment.seal(&law("'probe', 'reader', 'bare'", &tables));
    for name in ["in/a", "in/hidden", "in/.env", "inner/a", "other/a", "out/kept", "../outside"] {
        deployment.write(&format!("ws/{name}"), r#"{"is":"there"}"#);
    }
    let links = [("a", "in/near"), ("../other/a", "in/far"), ("../other", "in/dir"), ("../../outside", "in/away")];
    for (target, link) in links.into_iter().chain([("../other", "out/dir"), ("../in/a", "out/back")]) {
        symlink(target, deployment.path("ws").join(link)).unwrap();
    }
    let (up, mut client) = (deployment.up(), deployment.client());
    for request in [probe("read", "in/a"), probe("read", "./in/near"), call("reader", "read", "in/a")] {
        assert_eq!(client.result(&request), json!({ "is": "there" }));
    }
    assert_eq!(client.result(&probe("list", "in")), json!({ "n": 5 }));
    assert_eq!(error(&mut client, &probe("read", "in/missing")), "no such file or folder");
    assert_eq!(client.result(&probe("write", "out/new/b")), json!({}));
    assert_eq!(fs::read_to_string(deployment.path("ws/out/new/b")).unwrap(), r#"{"p":"out/new/b"}"#);

    let before = listing(&deployment.path("ws"));
    let denied = [
        ("read", "other/a other/missing inner/a in/../other/a ../outside out/kept in/hidden in/.env"),
        ("read", "in/far in/dir/a in/dir/missing in/away"),
        ("list", ". other in/dir"),
        ("write", "new in/a out/kept out/dir/a out/dir/new out/back out/.git/config"),
    ];
    let denied = denied.iter().flat_map(|(op, paths)| paths.split(' ').map(|path| probe(op, path)));
    for request in
        denied.chain([call("reader", "write", "out/c"), call("bare", "read", "in/a"), probe("get", "api.test/")])
    {
        assert_eq!(error(&mut client, &request), UNAVAILABLE, "{request}");
    }
    assert_eq!(listing(&deployment.path("ws")), before);
    assert_eq!(fs::read_to_string(deployment.path("ws/other/a")).unwrap(), r#"{"is":"there"}"#);
    assert!(!client.may(&files("read", json!({ "path": "in/a" }))), "using a domain does not grant it");
    assert!(up.stop().contains("the plugin of probe was denied a host call for me"));
}

#[test]
fn requests_go_only_to_the_declared_host_and_its_secret_never_enters_the_plugin() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let noted = seen.clone();
    let (port, certificate) = tls::listen(&["api.test", "other.test"], move |wire| {
        while let Some(request) = tls::request(wire)? {
            noted.lock().unwrap().push(request.clone());
            tls::reply(wire.get_mut(), "200 OK", request.as_bytes())?;
        }
        Ok(())
    })
    .unwrap();
    let deployment = Deployment::with_probe(HOST);
    deployment.write("home/ca.pem", certificate);
    let mut setting =
        deployment.command(&["secret", "set", "key"]).stdin(std::process::Stdio::piped()).spawn().unwrap();
    setting.stdin.take().unwrap().write_all(SECRET.as_bytes()).unwrap();
    assert!(setting.wait().unwrap().success());
    let https = |name| {
        format!("[domain.{name}]\nkind = 'https'\nhost = '{name}.test:{port}'\naddress = '127.0.0.1'\nca = 'ca.pem'\n")
    };
    let rules = "paths = ['/open/*']\nheaders.Authorization = 'Bearer {{secret.key}}'\n";
    deployment.seal(&law(
        "'probe', 'other'",
        &[https("other"), https("api"), rules.into(), domain("probe", "'api'")].concat(),
    ));

    let (_up, mut client) = (deployment.up(), deployment.client());
    let echoed = error(&mut client, &probe("get", "api.test/open/a?b=c"));
    assert!(
        echoed.starts_with("GET /open/a?b=c ") && echoed.contains("Bearer") && !echoed.contains(SECRET),
        "{echoed}"
    );
    for place in ["api.test/shut", "api.test/open/../shut", "other.test/open/a"] {
        assert_eq!(error(&mut client, &probe("get", place)), UNAVAILABLE);
    }
    assert!(!client.may(&json!({ "domain": "api", "args": { "path": "/open/a" } })));
    let seen = seen.lock().unwrap();
    assert!(seen.len() == 1 && seen[0].contains(SECRET), "{seen:?}");
}

#[test]
fn a_plugin_is_no_way_around_a_closing_in_either_direction() {
    let deployment = Deployment::with_probe(FILES);
    let other = "[agent.other]\nworkspace = '{dir}/ws'\ncapacity = 9\ndomains = ['probe', 'shut']\n";
    let tables = format!(
        "closes = ['pay']\n{}[domain.shut]\nkind = 'frame'\ncloses = ['files']\n{other}",
        domain("probe", "'files'")
    );
    deployment.seal(&law("'probe'", &tables));
    let (up, count) = (deployment.up(), probe("count", ""));
    assert_eq!(
        deployment.client().verdicts(&[pay(1), count.clone(), pay(1), count.clone()]),
        [true, true, false, true]
    );
    let shut = json!({ "domain": "shut", "magnitude": 1 });
    assert_eq!(deployment.client_as("other").verdicts(&[count.clone(), shut, count]), [true, true, false]);
    up.stop();
    deployment.succeeds(&["verify"]);
}
