//! Who gets in.

use super::Dashboard;
use crate::harness::{Deployment, LAW};
use pawl_audit::dashboard::CONNECTIONS_MAX;
use std::fs::{self, Permissions};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

const DATA: [&str; 11] = [
    "/metrics",
    "/api/token",
    "/api/summary",
    "/api/agents",
    "/api/agent?name=me",
    "/api/frames",
    "/api/frame?id=x",
    "/api/turn?id=x",
    "/api/refusals",
    "/api/closings",
    "/api/approvals",
];

#[test]
fn no_data_is_given_without_the_token() {
    let deployment = Deployment::new(LAW);
    let dashboard = Dashboard::start(&deployment, &[]);
    dashboard.settled("passed");
    let token = &dashboard.token;
    let wrong = [
        String::new(),
        "Authorization: Bearer \r\n".into(),
        format!("Authorization: Bearer {}\r\n", &token[..token.len() - 1]),
        format!("Authorization: Bearer {token}0\r\n"),
        format!("Authorization: Bearer {}\r\n", Dashboard::start(&deployment, &[]).token),
        format!("Authorization: Basic {token}\r\n"),
        format!("Authorization: Bearer {token}\r\nAuthorization: Bearer x\r\n"),
        format!("Cookie: token={token}\r\n"),
    ];
    for path in DATA {
        let start = format!("GET {path}");
        for header in &wrong {
            assert_eq!(dashboard.send(&start, &(dashboard.host() + header)).0, 401, "{path} with {header}");
        }
        let let_in = if path.starts_with("/api/frame?") { 404 } else { 200 };
        assert_eq!(dashboard.send(&start, &dashboard.headers()).0, let_in, "{path}");
    }
    assert_eq!(dashboard.send(&format!("GET /metrics?token={token}"), &dashboard.host()).0, 401);
}

#[test]
fn another_site_gets_nothing_even_with_the_token() {
    let deployment = Deployment::new(LAW);
    let dashboard = Dashboard::start(&deployment, &[]);
    let status = |start, headers: &str| {
        dashboard.send(start, &format!("{headers}Authorization: Bearer {}\r\n", dashboard.token)).0
    };
    for foreign in [
        "",
        "Host: rebound.test\r\n",
        "Host: localhost.rebound.test\r\n",
        "Host: 127.0.0.1.rebound.test\r\n",
        "Host: localhost\r\nHost: rebound.test\r\n",
        "Host: localhost:1\r\nOrigin: http://localhost:2\r\n",
        "Host: localhost:1\r\nOrigin: null\r\n",
    ] {
        assert_eq!(["GET /", "GET /metrics"].map(|start| status(start, foreign)), [403; 2], "{foreign}");
    }
    for (site, wanted) in [("cross-site", 403), ("same-site", 403), ("same-origin", 200)] {
        assert_eq!(status("GET /metrics", &format!("Host: localhost\r\nSec-Fetch-Site: {site}\r\n")), wanted, "{site}");
    }
    // A forwarded port has another number.
    assert_eq!(status("GET /metrics", "Host: [::1]:1\r\nOrigin: http://[::1]:1\r\n"), 200);
    for start in ["POST /api/approvals", "DELETE /api/frames", "OPTIONS /metrics", "PUT /"] {
        assert_eq!(status(start, "Host: localhost\r\n"), 405, "{start}");
    }
}

#[test]
fn every_file_of_the_page_is_served_under_the_policy() {
    let deployment = Deployment::new(LAW);
    let dashboard = Dashboard::start(&deployment, &[]);
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../audit/src/dashboard/page");
    let files = walkdir::WalkDir::new(&folder).into_iter().map(|entry| entry.unwrap().into_path());
    let served = files.filter(|file| file.extension().is_some_and(|end| end != "ts" && end != "json"));
    let served: Vec<_> = served.collect();
    assert!(served.len() > 20);
    for file in served {
        let start = format!("GET /{}", file.strip_prefix(&folder).unwrap().display());
        let (status, response) = dashboard.send(&start, &dashboard.host());
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        assert!(status == 200 && body == fs::read_to_string(file).unwrap(), "{start}: {status}");
        for wanted in [
            "\ncontent-security-policy: default-src 'none'; script-src 'self';",
            "frame-ancestors 'none'",
            "\nreferrer-policy: no-referrer",
            "\nx-content-type-options: nosniff",
        ] {
            assert!(head.contains(wanted), "{head}");
        }
    }
    let (_, response) = dashboard.send("GET /api/token", &dashboard.headers());
    assert!(response.contains("no-store") && !response.contains("set-cookie") && !response.contains("access-control"));
    assert_eq!(dashboard.send("GET /../law.toml", &dashboard.headers()).0, 404);
}

#[test]
fn only_loopback_is_listened_on() {
    let said = Deployment::new(LAW).fails(&["dashboard", "--listen", "192.0.2.1:0"]);
    assert!(said.contains("is not on loopback"), "{said}");
}

#[test]
fn a_token_file_outlasts_a_restart_and_its_token_is_never_told() {
    let deployment = Deployment::new(LAW);
    let file = deployment.path("dashboard.key");
    let option = ["--token-file", file.to_str().unwrap()];
    let first = Dashboard::start(&deployment, &option);
    let token = fs::read_to_string(&file).unwrap().trim().to_owned();
    assert_eq!((first.token.as_str(), file.metadata().unwrap().permissions().mode() & 0o777), ("", 0o600));
    let first = Dashboard { token: token.clone(), ..first };
    let for_the_page = first.view("token")["token"].as_str().unwrap().to_owned();
    let first = Dashboard { token: for_the_page.clone(), ..first };
    assert_eq!(first.send("GET /metrics", &first.headers()).0, 200);
    nix::sys::signal::kill(first.process.pid(), nix::sys::signal::SIGTERM).unwrap();
    assert!(!first.process.end().1.contains(&token));

    let second = Dashboard { token, ..Dashboard::start(&deployment, &option) };
    assert_eq!(second.send("GET /metrics", &second.headers()).0, 200);
    let second = Dashboard { token: for_the_page, ..second };
    assert_eq!(second.send("GET /metrics", &second.headers()).0, 401);

    let refuses = |words| {
        let command = deployment.command(&[&["dashboard", "--listen", "127.0.0.1:0"], &option[..]].concat());
        let said = crate::harness::Running::spawn(command).find_line(|_| true).unwrap();
        assert!(said.contains(words), "{said}");
    };
    fs::write(&file, "x".repeat(31)).unwrap();
    refuses("a token is 32 to");
    fs::write(&file, "x".repeat(32)).and_then(|()| fs::set_permissions(&file, Permissions::from_mode(0o604))).unwrap();
    refuses("every user can reach it");
    fs::set_permissions(&file, Permissions::from_mode(0o660)).unwrap();
    refuses("its group can write it");
}

#[test]
fn slow_strangers_neither_keep_out_nor_push_out_a_token() {
    let deployment = Deployment::new(LAW);
    let dashboard = Dashboard::start(&deployment, &[]);
    let (mut known, request) = (dashboard.connect(), format!("GET /api/token HTTP/1.1\r\n{}\r\n", dashboard.headers()));
    known.send_bytes(request.as_bytes());
    known.receive().unwrap();
    let mut strangers: Vec<_> = (0..2 * CONNECTIONS_MAX).map(|_| dashboard.connect()).collect();
    strangers.last_mut().unwrap().send_bytes(b"GET / HT");

    assert_eq!(dashboard.view("token")["token"], dashboard.token);
    known.send_bytes(request.as_bytes());
    assert_eq!(known.receive().unwrap()["token"], dashboard.token);
    let descriptors = fs::read_dir(format!("/proc/{}/fd", dashboard.process.pid())).unwrap().count();
    assert!(descriptors < CONNECTIONS_MAX + 32, "{descriptors}");
    assert_eq!(strangers[0].stream.read(&mut [0]).unwrap(), 0);
}

#[test]
fn no_token_is_kept_where_an_agent_can_read_or_under_a_name_that_is_not_hidden() {
    let deployment = Deployment::new(LAW);
    for (file, words) in [("ws/dashboard.key", "an agent can reach"), ("token.txt", "ends in .key")] {
        let command =
            deployment.command(&["dashboard", "--listen", "127.0.0.1:0", "--token-file", &format!("../{file}")]);
        let said = crate::harness::Running::spawn(command).find_line(|_| true).unwrap();
        assert!(said.contains(words) && !deployment.path(file).exists(), "{said}");
    }
}
