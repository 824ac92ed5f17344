//! `pawl connect`, and what it leaves in a client's files.

use crate::harness::*;
use serde_json::{Value, json};
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::process::{Command, Output};

const PAWL: &str = env!("CARGO_BIN_EXE_pawl");
const CODEX: &str = "user/.codex/pawl.config.toml";
const VSCODE: &str = "ws/.vscode/mcp.json";
const CLIENTS: [(&str, &str); 4] =
    [("claude", "ws/.mcp.json"), ("codex", CODEX), ("cursor", "ws/.cursor/mcp.json"), ("vscode", VSCODE)];

fn connect(deployment: &Deployment, arguments: &[&str]) -> Output {
    deployment.command(&["connect"]).args(arguments).env("HOME", deployment.path("user")).output().unwrap()
}

#[track_caller]
fn report(deployment: &Deployment, arguments: &[&str]) -> Value {
    let output = connect(deployment, &[arguments, &["--json"]].concat());
    assert!(output.status.success(), "{}", text(&output));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[track_caller]
fn refusal(deployment: &Deployment, arguments: &[&str]) -> String {
    let output = connect(deployment, arguments);
    assert!(!output.status.success(), "{}", text(&output));
    text(&output)
}

fn read(deployment: &Deployment, name: &str) -> String {
    fs::read_to_string(deployment.path(name)).unwrap()
}

fn parse(name: &str, text: &str) -> Value {
    let text = text.trim_start_matches('\u{feff}');
    match name.ends_with(".toml") {
        true => toml::from_str(text).unwrap(),
        false => jsonc_parser::cst::CstRootNode::parse(text, &<_>::default()).unwrap().to_serde_value().unwrap(),
    }
}

fn server(file: &Value) -> &Value {
    ["mcpServers", "mcp_servers", "servers"].iter().find_map(|list| file[list].get("pawl")).unwrap()
}

/// Whether `after` is `before` with text put in, and none changed, moved or taken out.
fn only_grew(before: &str, after: &str) -> bool {
    let mut after = after.chars();
    before.chars().all(|wanted| after.any(|found| found == wanted))
}

/// Merges into a file that holds `before`, twice, and gives what it holds then.
#[track_caller]
fn merged(deployment: &Deployment, client: &str, name: &str, before: &str) -> String {
    deployment.write(name, before);
    assert_eq!(report(deployment, &[client, "--write"])["files"][0]["action"], "changed");
    let (after, inode) = (read(deployment, name), fs::metadata(deployment.path(name)).unwrap().ino());
    assert_eq!(server(&parse(name, &after))["command"], PAWL, "{after}");
    assert_eq!(report(deployment, &[client, "--write"])["files"][0]["action"], "unchanged");
    assert_eq!((&read(deployment, name), fs::metadata(deployment.path(name)).unwrap().ino()), (&after, inode));
    after
}

#[test]
fn each_client_is_shown_what_write_then_writes() {
    let deployment = Deployment::new(LAW);
    for (client, name) in CLIENTS {
        let (said, printed) = (text(&connect(&deployment, &[client])), report(&deployment, &[client]));
        assert!(!deployment.path(name).exists() && said.contains("Still on: "), "{said}");
        assert!(said.contains(printed["start"].as_str().unwrap()), "{said}");
        for file in report(&deployment, &[client, "--write"])["files"].as_array().unwrap() {
            let content = fs::read_to_string(file["path"].as_str().unwrap()).unwrap();
            assert!(file["action"] == "created" && said.contains(&content) && content.ends_with('\n'), "{said}");
        }
        let file = parse(name, &read(&deployment, name));
        assert_eq!(server(&file)["command"], PAWL);
        assert_eq!(server(&file)["args"], json!(["mcp", "--home", deployment.home.path()]));
    }
}

#[test]
fn own_tools_are_switched_off_and_a_command_may_take_an_hour() {
    let deployment = Deployment::new(LAW);
    let [claude, codex, ..] = CLIENTS.map(|(client, _)| report(&deployment, &[client, "--write"])["start"].to_string());
    assert!(claude.contains("--tools ''") && claude.contains("--strict-mcp-config"), "{claude}");
    assert!(codex.contains("--profile pawl"), "{codex}");
    let file = |name| parse(name, &read(&deployment, name));
    assert!(server(&file("ws/.mcp.json"))["timeout"].as_u64() > Some(3_600_000));
    assert!(server(&file(CODEX))["tool_timeout_sec"].as_u64() > Some(3_600));
    assert!(file(CODEX)["features"]["shell_tool"] == false && file(CODEX)["sandbox_mode"] == "read-only");
    assert_eq!(file("ws/.cursor/cli.json")["permissions"]["deny"][0], "Shell(*)");
    assert!(read(&deployment, "user/.copilot/agents/pawl.agent.md").contains("\ntools: ['pawl/*']\n"));
}

#[test]
fn the_agent_is_named_and_its_token_never_shown() {
    let deployment = Deployment::new("agent.a.capacity = 1\nagent.b = { capacity = 1, uid = 4000000 }\n");
    let token = read(&deployment, "home/tokens/a");
    for (client, name) in CLIENTS {
        let said = text(&connect(&deployment, &[client, "--agent", "a"]));
        report(&deployment, &[client, "--agent", "a", "--write"]);
        let file = read(&deployment, name);
        assert_eq!(server(&parse(name, &file))["args"][3], "--agent=a");
        assert!(!(said + &file).contains(token.trim()));
    }
    let said = text(&connect(&deployment, &["claude", "--agent", "b"]));
    assert!(said.contains("must run as uid 4000000") && !said.contains("--agent"), "{said}");
    assert!(refusal(&deployment, &["claude"]).contains("give --agent one of: a, b"));
    assert!(refusal(&deployment, &["claude", "--agent", "c"]).contains("no agent \"c\""));
    assert!(refusal(&Deployment::empty("home"), &["claude"]).contains("pawl init"));
}

#[test]
fn a_socket_and_a_token_file_need_no_law() {
    let deployment = Deployment::empty("home");
    report(&deployment, &["claude", "--socket", "/run/gate.sock", "--token-file", "token", "--write"]);
    assert_eq!(
        server(&parse("", &read(&deployment, "ws/.mcp.json")))["args"],
        json!(["mcp", "--socket", "/run/gate.sock", "--token-file", deployment.path("ws/token")])
    );
}

#[test]
fn files_go_to_the_workspace_to_codex_home_or_where_they_are_told() {
    let deployment = Deployment::new(LAW);
    for client in ["claude", "codex"] {
        let mut command = deployment.command(&["connect", client, "--write"]);
        assert!(command.current_dir(deployment.path("")).env("CODEX_HOME", "c").output().unwrap().status.success());
    }
    assert!(deployment.path("ws/.mcp.json").exists() && deployment.path("c/pawl.config.toml").exists());
    let start = |file: &str| {
        report(&deployment, &["codex", "--write", "--file", deployment.path(file).to_str().unwrap()])["start"].take()
    };
    assert_eq!(start("user/.codex/config.toml"), "codex --disable shell_tool");
    assert!(read(&deployment, "user/.codex/config.toml").contains("[mcp_servers.pawl]"));
    let elsewhere =
        format!("CODEX_HOME={} codex --profile shop --disable shell_tool", deployment.path("else").display());
    assert_eq!(start("else/shop.config.toml"), elsewhere);
    assert!(refusal(&deployment, &["codex", "--file", "../shop.toml"]).contains("would not read"));
}

#[test]
fn it_says_which_project_it_acts_on_and_what_git_should_ignore() {
    let deployment = Deployment::new(LAW);
    let said = deployment.succeeds(&["connect", "claude", "--write"]);
    assert!(said.contains(".mcp.json holds this machine's paths") && !said.contains("current folder"), "{said}");
    let said = text(&deployment.command(&["connect", "claude"]).current_dir(deployment.path("")).output().unwrap());
    assert!(said.contains("not for the current folder") && !said.contains(".gitignore"), "{said}");
}

#[test]
fn write_in_another_project_leaves_the_usual_homes_project_alone() {
    let deployment = Deployment::empty("user/.local/state/pawl");
    deployment.seal(LAW);
    deployment.write("second/.keep", "");
    let run_in = |folder, arguments: &[&str]| {
        let mut command = deployment.command(&["connect", "--write"]);
        command.env_clear().env("HOME", deployment.path("user")).current_dir(deployment.path(folder));
        text(&command.args(arguments).output().unwrap())
    };
    for arguments in CLIENTS.map(|(client, _)| vec![client]).into_iter().chain([vec!["cursor", "--file", "mcp.json"]]) {
        let said = run_in("second", &arguments);
        assert!(said.contains("the current folder is outside it") && said.contains("--home DIR init"), "{said}");
    }
    assert!(listing(&deployment.path("ws")).is_empty() && !deployment.path(CODEX).exists());
    assert!(run_in("second", &["claude", "--file", "mcp.json"]).contains("Created"));
    assert!(run_in("ws", &["claude"]).contains("Created"));
}

#[test]
fn a_file_or_a_link_that_the_agent_could_change_is_refused() {
    let deployment = Deployment::new(LAW);
    fs::create_dir(deployment.path("safe")).unwrap();
    symlink("../safe", deployment.path("ws/out")).unwrap();
    symlink("../ws/mcp.json", deployment.path("safe/in.json")).unwrap();
    for file in ["mcp.json", "out/mcp.json", "../safe/in.json", "new/../mcp.json"] {
        let said = refusal(&deployment, &["claude", "--write", "--file", file]);
        assert!(said.contains("could change") || said.contains("cannot tell where"), "{file}: {said}");
    }
    assert!(!deployment.path("ws/mcp.json").exists() && !deployment.path("safe/mcp.json").exists());
    let arguments = ["claude", "--write", "--file", "mcp.json"];
    assert!(refusal(&deployment, &arguments).contains("add \"/mcp.json\" to `protect`"));
    deployment.seal(&format!("{LAW}protect = ['/mcp.json']"));
    report(&deployment, &arguments);

    let reader = LAW.replace("write = true", "");
    deployment.seal(&reader.replace("capacity = 10", "capacity = 10\ndirect = 'write'"));
    assert!(refusal(&deployment, &arguments).contains("through `pawl run`"));
    deployment.seal(&reader.replace("kind = \"frame\"", "kind = 'command'\nargv = ['true']\nwrite = ['target']"));
    report(&deployment, &arguments);
    assert!(refusal(&deployment, &["claude", "--file", "target/mcp.json"]).contains("through the domain pay"));
}

#[test]
fn a_pawl_that_the_agent_could_change_is_refused() {
    let deployment = Deployment::new(LAW);
    let copy = deployment.path("ws/pawl");
    // By another process, so that no child of this one inherits the open file.
    assert!(Command::new("cp").arg(PAWL).arg(&copy).status().unwrap().success());
    let output = Command::new(copy).args(["connect", "claude", "--home"]).arg(deployment.home.path()).output().unwrap();
    assert!(!output.status.success() && text(&output).contains("installed elsewhere"), "{}", text(&output));
}

#[test]
fn odd_paths_are_quoted_and_one_that_a_client_would_expand_is_refused() {
    let deployment = Deployment::empty("it's \"é\" \\ home");
    deployment.seal(LAW);
    for (client, name) in CLIENTS {
        report(&deployment, &[client, "--write"]);
        assert_eq!(server(&parse(name, &read(&deployment, name)))["args"][2], json!(deployment.home.path()));
    }
    assert!(refusal(&deployment, &["vscode", "--socket", "/${x}/gate.sock"]).contains("for a variable"));
}

#[test]
fn json_keeps_every_byte_that_it_had() {
    let deployment = Deployment::new(LAW);
    let commented = "// mine\n{\n\t\"z\": 1.50, /* why */\n\t\"servers\": {\n\t\t\"other\": { \"url\": \"\\u00e9\" }, // hers\n\t},\n\t\"a\": []\n}";
    let windows = format!("\u{feff}{}", commented.replace('\n', "\r\n"));
    for before in [commented, &windows, "{}", "", "// only this", r#"{"servers":{"pawl":{"env":{"A":"1"}}}}"#] {
        let after = merged(&deployment, "vscode", VSCODE, before);
        assert!(only_grew(before, &after), "{after}");
    }
    let after = merged(&deployment, "vscode", VSCODE, &windows);
    assert!(after.starts_with("\u{feff}// mine") && !after.replace("\r\n", "").contains('\n'), "{after:?}");
    assert!(after.contains("// hers\r\n\t\t\"pawl\": {\r\n\t\t\t\"type\""), "{after:?}");
}

#[test]
fn toml_keeps_every_byte_that_it_had() {
    let deployment = Deployment::new(LAW);
    let commented = "# mine\na.x = 0x10   # why\nb = '''\n[features]\n'''\na.y = 2\n\n[mcp_servers.other]\nurl='x'\n\n\
                     # about features\n[ features ]  # here\nmemories = true\n\n[z]\nlast = 1";
    let windows = format!("\u{feff}{}", commented.replace('\n', "\r\n"));
    let shapes = [
        "features.memories = true\nmcp_servers.other.url = 'x'\n",
        "features = {}\nmcp_servers = { other = { url = 'x' } }\n",
        "mcp_servers = { pawl.cwd = '/', }\n",
        "[mcp_servers]\npawl = { cwd = '/' }\n[features]",
        "[mcp_servers]\npawl.cwd = '/'\n[[list]]\n",
        "[mcp_servers.pawl.env]\nA = '1'\n[features.deep]\n",
        "#:schema x\r\n[a]\nb = 1\r\n",
        "# only this",
    ];
    for before in shapes.into_iter().chain([commented, &windows]) {
        let after = merged(&deployment, "codex", CODEX, before);
        assert!(only_grew(before, &after) && after.starts_with("#:") == before.starts_with("#:"), "{after}");
        assert_eq!(parse(CODEX, &after)["features"]["shell_tool"], false, "{after}");
    }
    let after = read(&deployment, CODEX);
    assert!(after.starts_with("\u{feff}# mine") && !after.replace("\r\n", "").contains('\n'), "{after:?}");
    assert!(after.contains("memories = true\r\nshell_tool = false\r\n"), "{after:?}");
    assert_eq!(parse(CODEX, &after)["z"], json!({ "last": 1 }));
}

#[test]
fn a_value_that_must_change_is_changed_in_place_and_named() {
    let deployment = Deployment::new(LAW);
    deployment.write(CODEX, "[features]\nshell_tool   = true # mine\n");
    assert_eq!(report(&deployment, &["codex", "--write"])["files"][0]["replaced"], json!(["features.shell_tool"]));
    assert!(read(&deployment, CODEX).contains("\nshell_tool   = false # mine\n"));
    deployment.write(CODEX, "[mcp_servers.pawl]\nenabled = false\n");
    assert_eq!(report(&deployment, &["codex", "--write"])["files"][0]["replaced"], json!(["mcp_servers.pawl.enabled"]));

    deployment.write(VSCODE, r#"{"servers": {"pawl": {"command": /* mine */ "old", "env": {"KEY": "hush"}}}}"#);
    let said = text(&connect(&deployment, &["vscode", "--write"]));
    assert!(said.contains("replaced the value of servers.pawl.command") && !said.contains("hush"), "{said}");
    assert!(read(&deployment, VSCODE).contains(&format!("/* mine */ \"{PAWL}\"")));

    deployment.write("ws/.cursor/cli.json", r#"{"permissions": {"deny": ["Read(a)", "Shell(*)"]}}"#);
    report(&deployment, &["cursor", "--write"]);
    assert!(read(&deployment, "ws/.cursor/cli.json").contains(r#"["Read(a)", "Shell(*)", "Read(**)""#));
}

#[test]
fn a_linked_file_stays_linked_and_keeps_its_mode() {
    let deployment = Deployment::new(LAW);
    deployment.write("dotfiles/mcp.json", "{}");
    fs::set_permissions(deployment.path("dotfiles/mcp.json"), Permissions::from_mode(0o640)).unwrap();
    symlink("../dotfiles/mcp.json", deployment.path("ws/.mcp.json")).unwrap();
    merged(&deployment, "claude", "dotfiles/mcp.json", "{}");
    assert_eq!(fs::metadata(deployment.path("dotfiles/mcp.json")).unwrap().mode() & 0o777, 0o640);
    assert_eq!(fs::read_dir(deployment.path("dotfiles")).unwrap().count(), 1);

    fs::remove_file(deployment.path("dotfiles/mcp.json")).unwrap();
    report(&deployment, &["claude", "--write"]);
    assert!(deployment.path("ws/.mcp.json").is_symlink() && deployment.path("dotfiles/mcp.json").exists());

    deployment.write("dotfiles/mcp.json", "{}");
    fs::set_permissions(deployment.path("dotfiles/mcp.json"), Permissions::from_mode(0o444)).unwrap();
    assert!(refusal(&deployment, &["claude", "--write"]).contains("read-only"));
    assert_eq!(fs::read_dir(deployment.path("dotfiles")).unwrap().count(), 1);
}

#[test]
fn a_file_that_cannot_take_the_settings_is_left_alone_with_its_line_and_a_fix() {
    let cases: [(&str, &str, &[u8], &str); 12] = [
        ("vscode", VSCODE, b"{\n\"a\": \"hush\",\n\"b\": oops}", "mcp.json:3: this is not JSON"),
        ("vscode", VSCODE, b"[]", "mcp.json:1: the file is not an object; make it one"),
        ("vscode", VSCODE, b"{\n\"servers\": []}", "mcp.json:2: servers is not an object"),
        ("vscode", VSCODE, b"{\"servers\": {},\n\"servers\": {}}", "mcp.json:2: servers is here twice; keep one"),
        ("vscode", VSCODE, b"{\"servers\": {\"pawl\": {\n\n\"url\": \"hush\"}}}", "mcp.json:3: a server named pawl"),
        ("vscode", VSCODE, b"\xff\xfe{\0}\0", "not UTF-8"),
        ("vscode", "user/.copilot/agents/pawl.agent.md", b"---\ntools: ['edit']\n---\n", "md:2: its header needs"),
        ("claude", "ws/.mcp.json", b"{\n// hush\n}", ".mcp.json:2: this is not JSON"),
        ("cursor", "ws/.cursor/cli.json", b"{\"permissions\": {\n\"deny\": 1}}", "cli.json:2: deny is not an array"),
        ("codex", CODEX, b"a = 1\nkey = \"hush\n", "config.toml:2: this is not TOML"),
        ("codex", CODEX, b"\n\nmcp_servers = 1\n", "config.toml:3: mcp_servers is not a table"),
        ("codex", CODEX, b"[mcp_servers.pawl]\nurl = 'hush'\n", "config.toml:2: a server named pawl"),
    ];
    let deployment = Deployment::new(LAW);
    for (client, name, content, words) in cases {
        deployment.write(name, content);
        let said = refusal(&deployment, &[client, "--write"]);
        assert!(said.contains(words) && !said.contains("hush"), "{said}");
        assert_eq!(fs::read(deployment.path(name)).unwrap(), content);
        fs::remove_file(deployment.path(name)).unwrap();
        assert!(CLIENTS.iter().all(|(_, name)| !deployment.path(name).exists()), "{said}");
    }
}
