//! `files` domains through the gate, with the actuator confined.

use crate::harness::*;
use base64::prelude::*;
use serde_json::{Value, json};
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::sync::atomic::{AtomicBool, Ordering};

struct Session {
    client: Client,
    up: Running,
    deployment: Deployment,
}

impl Session {
    fn with(law_ending: &str, contents: &[(&str, &[u8])]) -> Self {
        let deployment = Deployment::new(&(ample_law() + law_ending));
        contents.iter().for_each(|(name, content)| deployment.write(name, content));
        Self { up: deployment.up(), client: deployment.client(), deployment }
    }

    fn link(&self, name: &str, target: impl AsRef<std::path::Path>) {
        symlink(target, self.deployment.path(name)).unwrap();
    }

    fn content(&self, name: &str) -> Vec<u8> {
        fs::read(self.deployment.path(name)).unwrap()
    }

    #[track_caller]
    fn works(&mut self, op: &str, args: Value) -> Value {
        let result = self.client.result(&files(op, args));
        assert!(result["error"].is_null(), "{result}");
        result
    }

    /// The law can tell.
    #[track_caller]
    fn is_impossible(&mut self, op: &str, args: Value) {
        assert!(!self.client.may(&files(op, args)));
    }

    /// Only the actuator can tell, and gives the one fixed error.
    #[track_caller]
    fn is_withheld(&mut self, op: &str, args: Value) {
        assert_eq!(self.client.result(&files(op, args)), json!({ "error": "not available" }));
    }
}

#[test]
fn every_operation_works_under_confinement() {
    let mut session =
        Session::with("", &[("ws/.gitignore", b"out/\n"), ("ws/out/a.rs", b"needle"), ("ws/run.sh", b"old")]);
    fs::set_permissions(session.deployment.path("ws/run.sh"), Permissions::from_mode(0o750)).unwrap();
    session.works("write", json!({ "path": "src/deep/a.rs", "content": "one\nneedle\n" }));
    session.works("edit", json!({ "path": "run.sh", "old": "old", "new": "new" }));
    session.works("mkdir", json!({ "path": "lib/x" }));
    session.works("move", json!({ "from": "src/deep", "to": "lib/deep" }));
    session.link("ws/link", "run.sh");
    session.works("move", json!({ "from": "link", "to": "alias" }));
    assert_eq!(session.works("read", json!({ "path": "alias" }))["content"], "new");
    assert_eq!(session.works("stat", json!({ "path": "run.sh" }))["size"], 3);
    assert_eq!(
        session.works("list", json!({ "path": "lib/deep" }))["entries"],
        json!([{ "name": "a.rs", "type": "file", "size": 11 }])
    );
    let matches = session.works("search", json!({ "pattern": "need+le", "glob": "*.rs" }))["matches"].clone();
    assert_eq!(
        (matches.as_array().unwrap().len(), &matches[0]["path"], &matches[0]["line"]),
        (1, &json!("lib/deep/a.rs"), &json!(2))
    );
    session.works("delete", json!({ "path": "lib", "recursive": true }));
    assert!(!session.deployment.path("ws/lib").exists());
    assert_eq!(fs::metadata(session.deployment.path("ws/run.sh")).unwrap().permissions().mode() & 0o777, 0o750);
}

#[test]
fn a_folder_beside_the_workspace_is_out_of_reach_whether_or_not_the_file_exists() {
    let mut session = Session::with("", &[("ws-old/a", b"outside"), ("ws/a", b"inside")]);
    for name in ["a", "missing"] {
        session.is_impossible("read", json!({ "path": session.deployment.path("ws-old").join(name) }));
        session.is_impossible("read", json!({ "path": format!("../ws-old/{name}") }));
    }
    assert_eq!(session.works("read", json!({ "path": session.deployment.path("ws/a") }))["content"], "inside");
}

#[test]
fn a_link_to_the_outside_is_neither_read_nor_written_even_while_it_flips() {
    let mut session = Session::with("", &[("outside/a", b"outside")]);
    let (ws, outside) = (session.deployment.path("ws"), session.deployment.path("outside"));
    for (link, target) in [("link", "a"), ("dangling", "missing")] {
        session.link(&format!("ws/{link}"), outside.join(target));
        session.is_withheld("read", json!({ "path": link }));
        session.is_withheld("write", json!({ "path": link, "content": "changed" }));
    }

    fs::create_dir(ws.join("d")).unwrap();
    session.link("ws/other", &outside);
    let (is_done, folder) = (AtomicBool::new(false), fs::File::open(&ws).unwrap());
    let replies = std::thread::scope(|scope| {
        scope.spawn(|| {
            for _ in (0..5_000_000).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                nix::fcntl::renameat2(&folder, "d", &folder, "other", nix::fcntl::RenameFlags::RENAME_EXCHANGE)
                    .unwrap();
                std::thread::yield_now();
            }
        });
        let pair =
            [files("write", json!({ "path": "d/a", "content": "changed" })), files("read", json!({ "path": "d/a" }))];
        let replies: Vec<_> = (0..500).map(|_| session.client.ask(&json!(pair)).to_string()).collect();
        is_done.store(true, Ordering::Relaxed);
        replies.concat()
    });
    assert!(replies.contains("changed") && replies.contains("not available") && !replies.contains("outside"));
    assert_eq!((session.content("outside/a"), fs::read_dir(outside).unwrap().count()), (b"outside".to_vec(), 1));
}

#[test]
fn files_that_would_run_code_cannot_be_changed_by_any_way() {
    let mut session =
        Session::with("", &[("ws/.git/config", b"kept"), ("ws/evil", b"x"), ("ws/pack/.mcp.json", b"kept")]);
    for (path, n) in
        [".git/hooks/pre-push", "vendor/x/.git/hooks/pre-push", ".git/config", ".mcp.json"].into_iter().zip(0..)
    {
        session.is_impossible("write", json!({ "path": path, "content": "x" }));
        session.is_impossible("move", json!({ "from": "evil", "to": path }));
        session.link(&format!("ws/link{n}"), path);
        session.is_withheld("write", json!({ "path": format!("link{n}"), "content": "x" }));
    }
    session.is_impossible("move", json!({ "from": ".git", "to": "plain" }));
    session.is_withheld("move", json!({ "from": "pack", "to": "elsewhere" }));
    session.is_withheld("delete", json!({ "path": "pack", "recursive": true }));
    assert!(["ws/.git/hooks", "ws/vendor", "ws/.mcp.json"].iter().all(|name| !session.deployment.path(name).exists()));
    assert_eq!([session.content("ws/.git/config"), session.content("ws/pack/.mcp.json")], [b"kept"; 2]);
    session.works("write", json!({ "path": "docs/hooks/a.md", "content": "x" }));
}

#[test]
fn a_secret_never_appears_by_read_search_move_or_link() {
    let mut session = Session::with("", &[("ws/.env", b"KEY=hunter2"), ("ws/.env.example", b"KEY=")]);
    session.link("ws/link", ".env");
    fs::hard_link(session.deployment.path("ws/.env"), session.deployment.path("ws/twin")).unwrap();
    session.is_impossible("read", json!({ "path": ".env" }));
    session.is_impossible("search", json!({ "pattern": "KEY", "path": ".env" }));
    session.is_impossible("move", json!({ "from": ".env", "to": "plain" }));
    session.is_withheld("read", json!({ "path": "link" }));
    session.is_withheld("read", json!({ "path": "twin" }));
    for args in [json!({ "pattern": "KEY" }), json!({ "pattern": "KEY", "glob": ".env*" })] {
        assert!(!session.works("search", args).to_string().contains("hunter2"));
    }
    assert_eq!(session.works("read", json!({ "path": ".env.example" }))["content"], "KEY=");
}

#[test]
fn the_law_adds_to_both_lists_and_can_lift_a_default() {
    let mut session = Session::with(
        "hide = ['notes/', '!.env']\nprotect = ['Makefile']",
        &[("ws/.env", b"x"), ("ws/Makefile", b"x")],
    );
    session.is_impossible("read", json!({ "path": "notes/a" }));
    session.is_impossible("read", json!({ "path": "id_rsa" }));
    session.is_impossible("delete", json!({ "path": "Makefile" }));
    session.works("read", json!({ "path": "Makefile" }));
    session.works("read", json!({ "path": ".env" }));
}

#[test]
fn an_edit_is_literal_and_keeps_line_ends_and_stray_bytes() {
    let mut session =
        Session::with("", &[("ws/pid", b"pid=X"), ("ws/crlf", b"red\r\ngreen\r\n"), ("ws/latin", b"caf\xe9\nold\n")]);
    session.works("edit", json!({ "path": "pid", "old": "X", "new": r"$$ $& $1 \1" }));
    assert_eq!(session.content("ws/pid"), br"pid=$$ $& $1 \1");

    session.works("edit", json!({ "path": "crlf", "old": "red\ngreen", "new": "red\nlime\ngreen" }));
    assert_eq!(session.content("ws/crlf"), b"red\r\nlime\r\ngreen\r\n");

    assert_eq!(session.works("read", json!({ "path": "latin" }))["base64"], BASE64_STANDARD.encode(b"caf\xe9\nold\n"));
    session.works("edit", json!({ "path": "latin", "old": "old", "new": "new" }));
    assert_eq!(session.content("ws/latin"), b"caf\xe9\nnew\n");
}

#[test]
fn a_fifo_a_device_or_a_huge_file_is_answered_in_bounded_memory() {
    let mut session = Session::with("", &[]);
    nix::unistd::mkfifo(&session.deployment.path("ws/fifo"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    session.link("ws/device", "/dev/zero");
    fs::File::create(session.deployment.path("ws/huge")).unwrap().set_len(10 << 30).unwrap();
    assert!(session.client.result(&files("read", json!({ "path": "fifo" })))["error"].is_string());
    session.is_withheld("read", json!({ "path": "device" }));
    assert_eq!(session.works("read", json!({ "path": "huge" }))["truncated"], true);
    assert!(
        session.client.result(&files("edit", json!({ "path": "huge", "old": "a", "new": "b" })))["error"].is_string()
    );
    assert_eq!(session.works("search", json!({ "pattern": "a" }))["matches"], json!([]));
    let peak_kib: u64 =
        session.up.stage_status(pawl_stage::Stage::Actuator, "VmHWM").trim_end_matches(" kB").parse().unwrap();
    assert!(peak_kib < 200 << 10, "{peak_kib} KiB");
}

#[test]
fn edits_of_one_file_at_once_take_turns() {
    let session = Session::with("", &[("ws/a", b"end")]);
    let mut clients: Vec<_> = (0..40).map(|_| session.deployment.client()).collect();
    clients
        .iter_mut()
        .for_each(|client| client.send(&files("edit", json!({ "path": "a", "old": "end", "new": "+end" }))));
    clients.iter_mut().for_each(|client| assert!(is_authorized(&client.receive().unwrap())));
    assert_eq!(session.content("ws/a"), ("+".repeat(40) + "end").as_bytes());
}
