//! `pawl mcp`, in raw JSON-RPC.

mod backlog;
mod http;
mod restarts;
pub mod session;

use crate::harness::*;
use base64::prelude::*;
use nix::sys::signal::Signal;
use pawl_abi::bounds::REQUEST_BYTES_MAX;
use pawl_stage::{Socket, Stage};
use serde_json::{Value, json};
use session::*;
use std::fs;

#[test]
fn every_operation_is_a_tool_on_both_protocol_versions() {
    let deployment = Deployment::new(&ample_law());
    let _up = deployment.up();
    for version in VERSIONS {
        let mut command = deployment.command(&["mcp"]);
        command.env_clear().env("PAWL_SOCKET", deployment.home.socket(Socket::Gate));
        let mut mcp = Session::open(command, version);
        let listed = mcp.ask("tools/list", json!({}))["result"].take();
        assert_eq!(listed["resultType"] == "complete" && listed["cacheScope"] == "private", version == STATELESS);
        let tools = listed["tools"].as_array().unwrap();
        assert_eq!(tools.len(), deployment.client().get("/tools")["tools"].as_array().unwrap().len());
        assert!(tools.iter().all(|tool| tool["inputSchema"]["type"] == "object" && tool["description"].is_string()));
        for (name, hints) in [
            ("files_read", [true, false, true, false]),
            ("files_mkdir", [false, false, true, false]),
            ("files_edit", [false, true, false, false]),
            ("pay", [false, true, false, true]),
        ] {
            let own = &tools.iter().find(|tool| tool["name"] == name).unwrap()["annotations"];
            let own =
                ["readOnly", "destructive", "idempotent", "openWorld"].map(|hint| own[format!("{hint}Hint")].clone());
            assert_eq!(own, hints, "{name}");
        }

        let content = "a \"quoted\"\n\tline \\ é\n";
        let written = mcp.call("files_write", json!({ "path": version, "content": content, "base64": null }));
        assert!(written["isError"] == false && written["_meta"]["pawl/effect_id"].is_string(), "{written}");
        let read = mcp.call("files_read", json!({ "path": version }));
        assert_eq!(texts(&read), [r#"{"offset":0,"size":22,"truncated":false}"#, content]);
        assert_eq!(texts(&mcp.call("pay", json!({ "magnitude": 2 }))), [r#"{"status":"AUTHORIZED"}"#]);
        let missing = mcp.call("files_read", json!({ "path": "missing" }));
        assert!(missing["isError"] == true && texts(&missing)[0].starts_with(r#"{"error":"#), "{missing}");
        assert_eq!(mcp.end(), [] as [Value; 0]);
    }
    assert_eq!(deployment.frames_logged(), 8);
}

#[test]
fn large_texts_arrive_unchanged_even_side_by_side() {
    let deployment = Deployment::new(&ample_law());
    let _up = deployment.up();
    let content = |nth: u64| format!("{nth} \"text\":\"\" \\u0041 \0\r\n\u{2028}é🦀").repeat(30_000);
    for version in VERSIONS {
        let mut mcp = Session::open(deployment.command(&["mcp"]), version);
        for nth in 0..3 {
            assert_eq!(
                mcp.call("files_write", json!({ "path": nth.to_string(), "content": content(nth) }))["isError"],
                false
            );
        }
        for (nth, id) in [0, 1, 2].map(|nth| (nth, mcp.start_call("files_read", json!({ "path": nth.to_string() })))) {
            let read = mcp.answer(id)["result"].take();
            assert!(texts(&read)[0].ends_with(r#""truncated":false}"#));
            assert!(read["content"][1] == json!({ "type": "text", "text": content(nth) }));
        }
    }
}

#[test]
fn every_mcp_refusal_is_the_same_bytes() {
    let law = LAW.replace("\"frame\"", "\"frame\"\nmax_magnitude = 9\ncloses = ['files']");
    let deployment = Deployment::new(&law);
    let _up = deployment.up();
    let mut stranger = deployment.command(&["mcp"]);
    stranger.env("PAWL_TOKEN", "pawl_nobodys");
    let (mut mcp, mut stranger) = (Session::of(&deployment), Session::open(stranger, HANDSHAKE));
    let refusal = |mcp: &mut Session, name: &str, arguments: Value| {
        mcp.send(json!({ "id": "r", "method": "tools/call", "params": { "name": name, "arguments": arguments } }));
        mcp.line()
    };
    let mut refusals = vec![
        refusal(&mut mcp, "files_read", json!({ "path": "../outside" })),
        refusal(&mut mcp, "files_read", json!({ "path": ".env" })),
        refusal(&mut mcp, "files_write", json!({ "path": ".git/config", "content": "" })),
        refusal(&mut mcp, "pay", json!({ "magnitude": 10 })),
        refusal(&mut stranger, "pay", json!({ "magnitude": 1 })),
    ];
    assert_eq!(mcp.call("pay", json!({ "magnitude": 6 }))["isError"], false);
    refusals.push(refusal(&mut mcp, "pay", json!({ "magnitude": 6 })));
    refusals.push(refusal(&mut mcp, "files_list", json!({})));
    refusals.dedup();
    assert_eq!(refusals.len(), 1, "{refusals:?}");
    assert!(
        ["IMPOSSIBLE", "is final", "Report it", r#""isError":true"#].iter().all(|words| refusals[0].contains(words))
    );
    assert_eq!(stranger.tool_names(), [] as [&str; 0]);
}

#[test]
fn arguments_that_miss_the_schema_are_named_and_reach_no_stage() {
    let deployment = Deployment::new(LAW);
    let up = deployment.up();
    let mut mcp = Session::of(&deployment);
    for (name, arguments, explanation) in [
        ("files_read", json!({}), "\"path\" is a required property"),
        ("files_read", json!({ "path": "a", "pth": "a" }), "'pth' was unexpected"),
        ("files_read", json!({ "path": "a", "offset": -1 }), "offset: "),
        ("files_write", json!({ "path": "a", "base64": "?" }), "base64: "),
        ("files_write", json!({ "path": "a", "content": "x".repeat(REQUEST_BYTES_MAX) }), "at most 16 MiB"),
        ("pay", json!({ "magnitude": "ten" }), "magnitude: "),
        ("pay", json!({ "magnitude": 1, "domain": "files" }), "'domain' was unexpected"),
    ] {
        let result = mcp.call(name, arguments);
        assert!(result["isError"] == true && texts(&result)[0].contains(explanation), "{result}");
    }
    assert_eq!(mcp.ask("tools/call", json!({ "name": "files_raed" }))["error"]["code"], -32602);
    up.stop();
    let refusal_log_bytes = fs::metadata(deployment.home.refusal_log()).unwrap().len();
    assert_eq!((refusal_log_bytes, deployment.frames_logged()), (size_of::<pawl_abi::disk::RefusalHeader>() as u64, 0));
}

#[test]
fn an_image_whose_second_read_is_refused_gives_the_page_that_was_charged() {
    let deployment = Deployment::new(&LAW.replace("capacity = 10", "capacity = 1"));
    deployment.write("ws/big.png", [&b"\x89PNG\r\n\x1a\n"[..], &[7; 3 << 20]].concat());
    let _up = deployment.up();
    let result = Session::of(&deployment).call("files_read", json!({ "path": "big.png" }));
    assert!(result["isError"] == false && texts(&result)[0].contains(r#""truncated":true"#));
}

#[test]
fn images_are_known_by_their_content_and_come_back_whole() {
    let deployment = Deployment::new(&ample_law());
    let _up = deployment.up();
    let mut mcp = Session::of(&deployment);
    let png = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";
    for (bytes, media_type) in [
        (&png[..], "image/png"),
        (b"\xff\xd8\xff\xe0\0\x10JFIF\0\x01\x01", "image/jpeg"),
        (b"GIF89a\x01\0\x01\0\x80\0\0\0", "image/gif"),
        (b"GIF87a\x01\0\x01\0\0\0\0;", "image/gif"),
        (b"RIFF\x9a\0\0\0WEBPVP8L", "image/webp"),
        (&[&png[..], &[7; 3 << 20]].concat(), "image/png"),
    ] {
        deployment.write("ws/picture.txt", bytes);
        let result = mcp.call("files_read", json!({ "path": "picture.txt" }));
        let image = json!({ "type": "image", "mimeType": media_type, "data": BASE64_STANDARD.encode(bytes) });
        assert!(result["content"][1] == image && !texts(&result)[0].contains("base64"), "{media_type}");
    }
    deployment.write("ws/prose.gif", "GIF89a is a format");
    deployment.write("ws/other.png", [0xfe; 20]);
    for arguments in
        [json!({ "path": "prose.gif" }), json!({ "path": "other.png" }), json!({ "path": "picture.txt", "length": 14 })]
    {
        let result = mcp.call("files_read", arguments);
        assert!(result["isError"] == false && texts(&result).len() == result["content"].as_array().unwrap().len());
    }
}

#[test]
fn calls_run_side_by_side_and_a_cancelled_one_that_waits_never_happens() {
    let deployment = Deployment::new(&ample_law());
    let up = deployment.up();
    let mut mcp = Session::of(&deployment);
    assert_eq!(mcp.call("pay", json!({ "magnitude": 1 }))["isError"], false);
    up.signal(Stage::Shield, Signal::SIGSTOP);
    let write = |nth: u64| json!({ "path": nth.to_string(), "content": "x".repeat(nth as usize) });
    let ids: Vec<_> = (0..60).map(|nth| mcp.start_call("files_write", write(nth))).collect();
    assert_eq!(mcp.ask("ping", json!({}))["result"], json!({}));
    // The last waits for its turn, and the first has been sent.
    for id in [ids[59], ids[0]] {
        mcp.send(json!({ "method": "notifications/cancelled", "params": { "requestId": id } }));
    }
    assert_eq!(mcp.ask("ping", json!({}))["result"], json!({}));
    up.signal(Stage::Shield, Signal::SIGCONT);
    for (nth, id) in ids.iter().enumerate().take(59).skip(1) {
        assert_eq!(texts(&mcp.answer(*id)["result"]), [format!(r#"{{"created":true,"size":{nth}}}"#)]);
    }
    assert_eq!(mcp.end(), [] as [Value; 0]);
    up.stop();
    assert!(!deployment.path("ws/59").exists());
}

#[test]
fn a_long_call_shows_progress_and_the_backlog_behind_it_is_bounded() {
    let deployment = Deployment::new(&ample_law());
    let up = deployment.up();
    let mut mcp = Session::of(&deployment);
    assert_eq!(mcp.call("pay", json!({ "magnitude": 1 }))["isError"], false);
    up.signal(Stage::Shield, Signal::SIGSTOP);
    let call = json!({ "name": "pay", "arguments": { "magnitude": 1 }, "_meta": { "progressToken": "slow" } });
    let slow = mcp.start("tools/call", call);
    assert_eq!(mcp.notified("notifications/progress")["progressToken"], "slow");
    (0..1024).for_each(|_| _ = mcp.start_call("pay", json!({ "magnitude": 1 })));
    assert!(mcp.next(|message| message["result"].is_object()).to_string().contains("too many calls are waiting"));
    up.signal(Stage::Shield, Signal::SIGCONT);
    assert_eq!(mcp.answer(slow)["result"]["isError"], false);
    eventually("the others are done", || deployment.frames_logged() == 1 + 1024);
}

#[test]
fn a_call_that_waits_for_an_operator_shows_bare_progress_and_a_cancellation_withdraws_it() {
    let deployment = Deployment::new(&LAW.replace("\"frame\"", "\"frame\"\napproval = true"));
    let (_up, mut mcp) = (deployment.up(), Session::of(&deployment));
    let call = json!({ "name": "pay", "arguments": { "magnitude": 1 }, "_meta": { "progressToken": "held" } });
    let held = mcp.start("tools/call", call);
    assert_eq!(mcp.notified("notifications/progress"), json!({ "progressToken": "held", "progress": 2.0 }));
    crate::oversight::answer(&deployment, "--yes");
    assert_eq!(mcp.answer(held)["result"]["isError"], false);

    let cancelled = mcp.start_call("pay", json!({ "magnitude": 1 }));
    crate::oversight::waiting(&deployment, 1);
    mcp.send(json!({ "method": "notifications/cancelled", "params": { "requestId": cancelled } }));
    crate::oversight::waiting(&deployment, 0);
    assert_eq!(deployment.debits(), 1);

    (0..20).for_each(|_| _ = mcp.start_call("pay", json!({ "magnitude": 1 })));
    assert_eq!(mcp.call("files_list", json!({}))["isError"], false);
}

#[test]
fn bad_and_oversized_lines_do_not_end_a_session() {
    let deployment = Deployment::new(LAW);
    let _up = deployment.up();
    let mut mcp = Session::of(&deployment);
    mcp.send_line(b"\xff not JSON");
    let padding = " ".repeat(2 * REQUEST_BYTES_MAX);
    mcp.send_line(format!(r#"{{"jsonrpc":"2.0","id":900,"method":"ping","params":{{}}{padding}}}"#).as_bytes());
    assert_eq!(mcp.answer(900)["error"]["code"], -32600);
    assert_eq!(mcp.ask("no/such", json!({}))["error"]["code"], -32601);
    assert_eq!(mcp.call("pay", json!({ "magnitude": 1 }))["isError"], false);
    assert_eq!(mcp.end(), [] as [Value; 0]);
}

#[test]
fn it_speaks_on_sockets_and_files_too_and_exits_at_the_end_of_input() {
    let deployment = Deployment::new(&LAW.replace("uid = {uid}", ""));
    let _up = deployment.up();
    let mut mcp = Session::open_on_sockets(deployment.command(&["mcp", "--agent", "me"]));
    assert_eq!(mcp.call("pay", json!({ "magnitude": 1 }))["isError"], false);
    assert_eq!(mcp.end(), [] as [Value; 0]);

    assert_eq!(deployment.succeeds(&["mcp"]), "");
    let call = json!({ "name": "pay", "arguments": { "magnitude": 1 } });
    deployment.write("input", format!("{}\n", request(STATELESS, 1, "tools/call", call)));
    let mut command = deployment.command(&["mcp", "--token-file", "../home/tokens/me"]);
    let output = command.stdin(fs::File::open(deployment.path("input")).unwrap()).output().unwrap();
    assert!(output.status.success());
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap()["result"]["isError"], false);
}

#[test]
fn a_command_is_a_tool_whose_failure_is_a_result_and_status_3_for_call() {
    let domain =
        "[domain.show]\nkind = 'command'\nargv = ['cat', '--', '{{name}}']\nargs.name = { pattern = '[a-z]+' }\n";
    let deployment = Deployment::new(&(ample_law().replace("\"pay\", ", "\"show\", ") + domain));
    deployment.write("ws/note", "a \"line\"\n");
    let _up = deployment.up();
    let mut mcp = Session::of(&deployment);
    let shown = mcp.call("show", json!({ "name": "note" }));
    assert_eq!(texts(&shown), [r#"{"exit_code":0,"stderr":""}"#, "stdout:\na \"line\"\n"]);
    let failed = mcp.call("show", json!({ "name": "missing" }));
    assert!(failed["isError"] == false && texts(&failed)[1].starts_with("stderr:\ncat: "), "{failed}");
    assert!(texts(&mcp.call("show", json!({ "name": "note 2" })))[0].contains("name: "));
    let status = |name| deployment.run(&["call", "show", name]).status.code().unwrap();
    assert_eq!(["name=note", "name=missing", "name=2"].map(status), [0, 3, 2]);
}
