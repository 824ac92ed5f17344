//! The commands that `pawl init` writes. Real toolchains other than Rust's are left to `make test-full`.

use crate::harness::*;
use serde_json::{Value, json};
use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};

/// Writes a script that stands for a toolchain's program. `{dir}` in it is the deployment's folder.
fn program(deployment: &Deployment, name: &str, body: &str) {
    deployment.write(name, format!("#!/bin/sh\n{}\n", body.replace("{dir}/", deployment.path("").to_str().unwrap())));
    fs::set_permissions(deployment.path(name), Permissions::from_mode(0o755)).unwrap();
}

fn link(deployment: &Deployment, name: &str, target: impl AsRef<std::path::Path>) {
    fs::create_dir_all(deployment.path(name).parent().unwrap()).unwrap();
    symlink(target, deployment.path(name)).unwrap();
}

/// Runs `pawl init` for a user whose home is `user` and whose PATH has only these folders. Gives its report.
#[track_caller]
fn init(deployment: &Deployment, path: &[&str]) -> Value {
    let path = std::env::join_paths(path.iter().map(|folder| deployment.path(folder))).unwrap();
    let mut command = deployment.command(&["init", "--json"]);
    let output = command.env("HOME", deployment.path("user")).env("PATH", path).output().unwrap();
    assert!(output.status.success(), "{}", text(&output));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn law(deployment: &Deployment) -> Value {
    toml::from_str(&fs::read_to_string(deployment.home.law_source()).unwrap()).unwrap()
}

/// The standard output of a command that must succeed.
#[track_caller]
fn output(deployment: &Deployment, domain: &str, args: Value) -> String {
    let result = deployment.client().result(&json!({ "domain": domain, "args": args }));
    assert_eq!(result["exit_code"], 0, "{result}");
    result["stdout"].as_str().unwrap().to_owned()
}

#[test]
fn a_plain_folder_gets_files_and_direct_reading() {
    let deployment = Deployment::empty("home");
    assert_eq!(init(&deployment, &[])["commands"], json!([]));
    let agent = &law(&deployment)["agent"]["coder"];
    assert_eq!((&agent["domains"], &agent["direct"]), (&json!(["files"]), &json!("read")));
}

#[test]
fn cargo_tests_run_with_this_machines_toolchain() {
    let deployment = Deployment::empty("home");
    deployment.write("ws/Cargo.toml", "[package]\nname = 'small'\nedition = '2021'\n[lib]\ndoctest = false\n");
    deployment.write("ws/src/lib.rs", "#[test] fn passes() {}\n#[test] fn fails() { panic!() }\n");
    let variables = std::env::vars_os().filter(|(name, _)| name != "PAWL_HOME");
    let made = deployment.command(&["init"]).envs(variables).output().unwrap();
    let said = text(&made);
    assert!(
        made.status.success() && said.contains("  test   runs `cargo test`\n") && !said.contains("widens"),
        "{said}"
    );
    assert!(said.contains("10,000 units") && law(&deployment)["agent"]["coder"]["capacity"] == 10_000);
    let _up = deployment.up();
    assert!(output(&deployment, "test", json!({ "filter": "passes" })).contains("1 passed"));
    assert_eq!(deployment.client().result(&json!({ "domain": "test" }))["exit_code"], 101);
    output(&deployment, "build", json!({ "package": "small" }));
}

#[test]
fn toolchains_are_found_behind_their_managers_and_only_they_are_read() {
    let deployment = Deployment::empty("home");
    for file in ["Cargo.toml", "pyproject.toml", "go.mod"] {
        deployment.write(&format!("ws/{file}"), "");
    }
    deployment.write("ws/package.json", r#"{"scripts": {"test": "x", "build": "y"}}"#);
    let echo = r#"echo "${0##*/}" "$@"; ! test -e ~/notes"#;
    deployment.write("user/notes", "private");
    program(&deployment, "user/.cargo/bin/rustup", "echo {dir}/user/.rustup/toolchains/one/bin/$2");
    for name in ["cargo", "rustc"] {
        link(&deployment, &format!("user/.cargo/bin/{name}"), "rustup");
        program(&deployment, &format!("user/.rustup/toolchains/one/bin/{name}"), echo);
    }
    program(&deployment, "user/shims/node", "echo {dir}/user/.nvm/v20/bin/node");
    program(&deployment, "user/.nvm/v20/bin/node", echo);
    program(&deployment, "user/.nvm/v20/lib/npm/bin/cli", echo);
    link(&deployment, "user/.nvm/v20/bin/npm", "../lib/npm/bin/cli");
    program(
        &deployment,
        "user/shims/python3",
        "echo {dir}/user/.pyenv/3.11/bin/python3; echo {dir}/user/.local/lib/site",
    );
    program(&deployment, "user/.pyenv/3.11/bin/python3", echo);
    deployment.write("user/.local/lib/site/pytest/__main__.py", "");
    program(&deployment, "user/shims/go", "echo {dir}/sdk/go; echo {dir}/user/go/pkg/mod");
    program(&deployment, "sdk/go/bin/go", echo);
    for library in [
        ".rustup/toolchains/one/lib/rustlib",
        ".nvm/v20/include/node",
        "go/pkg/mod/cache/download",
        "../sdk/go/src/runtime",
    ] {
        fs::create_dir_all(deployment.path("user").join(library)).unwrap();
    }
    deployment.write("user/.pyenv/3.11/lib/python3.11/os.py", "");

    let report = init(&deployment, &["user/.cargo/bin", "user/shims"]);
    let names = ["cargo_test", "cargo_build", "npm_test", "npm_build", "python_test", "go_test", "go_build"];
    assert_eq!((&report["commands"], &report["notes"]), (&json!(names), &json!([])));
    let domains = &law(&deployment)["domain"];
    assert_eq!(domains["cargo_test"]["read"], json!(["~/.rustup/toolchains/one", "~/.cargo"]));
    assert_eq!(domains["npm_test"]["read"], json!(["~/.nvm/v20"]));
    assert_eq!(domains["python_test"]["read"], json!(["~/.pyenv/3.11", "~/.local/lib/site"]));
    assert_eq!(domains["go_test"]["read"], json!([deployment.path("sdk/go"), "~/go/pkg/mod"]));

    let _up = deployment.up();
    assert_eq!(output(&deployment, "cargo_test", json!({ "filter": "a::b" })), "cargo test -- a::b\n");
    assert_eq!(output(&deployment, "npm_build", json!({})), "npm run build\n");
    assert_eq!(output(&deployment, "python_test", json!({ "filter": "a or b" })), "python3 -m pytest -k=a or b\n");
    assert_eq!(output(&deployment, "go_test", json!({})), "go test ./...\n");
    assert!(!deployment.client().may(&json!({ "domain": "go_test", "args": { "package": "-exec=x" } })));
}

#[test]
fn a_virtual_environment_brings_its_python_and_is_never_run_by_init() {
    let deployment = Deployment::empty("home");
    deployment.write("ws/requirements.txt", "");
    deployment.write("ws/.venv/pyvenv.cfg", "");
    program(&deployment, "user/uv/3.12.1/bin/python3.12", "echo >ran; echo $PATH");
    deployment.write("user/uv/3.12.1/lib/python3.12/os.py", "");
    link(&deployment, "user/uv/3.12", "3.12.1");
    link(&deployment, "ws/.venv/bin/python", deployment.path("user/uv/3.12/bin/python3.12"));
    let report = init(&deployment, &["ws/.venv/bin"]);
    assert_eq!(report["notes"], json!(["For test, install pytest for .venv/bin/python first."]));
    assert_eq!(law(&deployment)["domain"]["test"]["read"], json!(["~/uv/3.12"]));
    assert!(!deployment.path("ws/ran").exists());
    let _up = deployment.up();
    assert!(output(&deployment, "test", json!({})).starts_with(deployment.path("ws/.venv/bin:").to_str().unwrap()));
}

#[test]
fn an_environment_cannot_open_a_folder_that_holds_no_python() {
    let deployment = Deployment::empty("home");
    deployment.write("ws/setup.py", "");
    deployment.write("ws/venv/pyvenv.cfg", format!("home = {}", deployment.path("user/papers").display()));
    program(&deployment, "user/papers/taxes", "");
    link(&deployment, "ws/venv/bin/python", deployment.path("user/papers/taxes"));
    let report = init(&deployment, &[]);
    assert!(report["read"] == json!([]) && report["notes"].to_string().contains("leads to no Python"), "{report}");

    fs::remove_dir_all(deployment.home.path()).unwrap();
    fs::remove_file(deployment.path("ws/venv/bin/python")).unwrap();
    program(&deployment, "ws/venv/bin/python", "");
    assert_eq!(init(&deployment, &[])["read"], json!([]));

    fs::remove_dir_all(deployment.home.path()).unwrap();
    program(&deployment, "user/papers/python3", "");
    assert_eq!(init(&deployment, &[])["read"], json!([]));

    fs::remove_dir_all(deployment.home.path()).unwrap();
    deployment.write("user/papers/lib/python3.12/os.py", "");
    assert_eq!(init(&deployment, &[])["read"], json!([deployment.path("user/papers")]));
}

#[test]
fn no_link_in_an_environment_opens_a_private_folder() {
    for (name, target, words) in [
        (".venv/bin/python", "user/work/deploy.py", "leads to no Python"),
        (".venv/bin/python", "user/work/python3", "no toolchain's folder"),
        (".venv/bin/python", "user/work/bin/python", "no toolchain's folder"),
        (".venv/bin", "user/work/bin", "no toolchain's folder"),
        (".venv", "user/work", "activate it first"),
    ] {
        let deployment = Deployment::empty("home");
        for file in ["user/work/deploy.py", "user/work/python3", "user/py/bin/python3"] {
            program(&deployment, file, "");
        }
        link(&deployment, "user/work/bin/python", deployment.path("user/py/bin/python3"));
        link(&deployment, &format!("ws/{name}"), deployment.path(target));
        for file in ["ws/requirements.txt", "ws/.venv/pyvenv.cfg", "user/py/lib/python3.12/os.py"] {
            deployment.write(file, "");
        }
        let report = init(&deployment, &[]);
        assert!(report["read"] == json!([]) && report["notes"].to_string().contains(words), "{target}: {report}");
    }
}

/// As with `path` in rust-toolchain.toml, or `path:` in .tool-versions.
#[test]
fn a_version_manager_cannot_be_made_to_open_a_private_folder() {
    let deployment = Deployment::empty("home");
    for file in ["Cargo.toml", "package.json", "setup.py", "go.mod"] {
        deployment.write(&format!("ws/{file}"), "");
    }
    for name in ["cargo", "rustc", "node", "npm", "python3"] {
        program(&deployment, &format!("user/work/bin/{name}"), "");
        program(&deployment, &format!("user/shims/{name}"), &format!("echo {{dir}}/user/work/bin/{name}"));
    }
    program(&deployment, "user/shims/rustup", "echo {dir}/user/work/bin/$2");
    program(&deployment, "user/shims/go", "echo {dir}/user/work; echo {dir}/user/work");
    let report = init(&deployment, &["user/shims"]);
    assert_eq!(report["read"], json!([]));
    assert_eq!(report["notes"].to_string().matches("no toolchain's folder").count(), 4, "{report}");
}

#[test]
fn a_git_folder_outside_is_read_only_if_it_points_back() {
    let pointers: [&[(&str, &str)]; 4] = [
        &[(".git", "gitdir: ../shop/.git")],
        &[(".git", "gitdir: ../shop/.git/worktrees/other")],
        &[(".git/HEAD", "ref: refs/heads/main"), (".git/commondir", "../../shop/.git"), (".git/gitdir", "../.git")],
        &[],
    ];
    for files in pointers {
        let deployment = Deployment::empty("home");
        deployment.commit("shop", &["a.txt"]);
        deployment.git("shop", &["worktree", "add", "--quiet", "../other"]);
        files.iter().for_each(|(name, content)| deployment.write(&format!("ws/{name}"), content));
        files.is_empty().then(|| link(&deployment, "ws/.git", "../shop/.git"));
        let said = deployment.succeeds(&["init"]);
        assert!(said.contains("does not name this folder") && !said.contains("can also read"), "{said}");
    }
    let deployment = Deployment::empty("home");
    ["ws", "library"].iter().for_each(|top| deployment.commit(top, &["a.txt"]));
    deployment.git("ws", &["submodule", "add", "../library", "part"]);
    deployment.succeeds(&["init", "part"]);
    assert_eq!(law(&deployment)["domain"]["git_log"]["read"], json!([deployment.path("ws/.git/modules/part")]));
}

#[test]
fn cargos_settings_are_left_out_if_they_hold_a_token() {
    let deployment = Deployment::empty("home");
    deployment.write("ws/Cargo.toml", "");
    deployment.write("user/.cargo/config.toml", "[registries]\nown = { token = 'hush' }\n");
    deployment.write("user/.cargo/registry/crate", "source\n");
    program(&deployment, "user/.cargo/bin/cargo", "cat ~/.cargo/config.toml; cat ~/.cargo/registry/crate");
    program(&deployment, "user/.cargo/bin/rustc", "");
    let notes = init(&deployment, &["user/.cargo/bin"])["notes"].to_string();
    assert!(notes.contains("config.toml") && !notes.contains("hush"), "{notes}");
    let _up = deployment.up();
    assert_eq!(output(&deployment, "build", json!({})), "source\n");
}

fn may(deployment: &Deployment, op: &str, path: &str) -> bool {
    let args = if op == "write" { json!({ "path": path, "content": "x" }) } else { json!({ "path": path }) };
    let reply = deployment.client().ask(&files(op, args));
    reply["status"] == "AUTHORIZED" && reply["result"]["error"].is_null()
}

#[test]
fn a_credential_in_gits_settings_costs_the_git_commands_and_is_not_repeated() {
    for top in ["ws", "main"] {
        let deployment = Deployment::empty("home");
        deployment.commit(top, &["a.txt"]);
        if top == "main" {
            deployment.git("main", &["worktree", "add", "--quiet", "../ws"]);
        }
        deployment.git("ws", &["remote", "add", "origin", "https://me:hush@example.test/shop"]);
        let said = deployment.succeeds(&["init"]);
        assert!(said.contains(".git/config:7 holds a credential") && !said.contains("hush"), "{said}");
        assert!(said.contains("no git commands") && !said.contains("can also read"), "{said}");
        assert_eq!(law(&deployment)["agent"]["coder"]["domains"], json!(["files"]));
        let _up = deployment.up();
        assert!(!may(&deployment, "read", ".git/config") && may(&deployment, "read", "a.txt"));

        deployment.git("ws", &["remote", "set-url", "origin", "https://example.test/shop"]);
        let source = fs::read_to_string(deployment.home.law_source()).unwrap();
        deployment.seal(&source.replace("\"/.git\",", "").replace("[\"files\"]", "[\"files\", \"git_log\"]"));
        assert!(output(&deployment, "git_log", json!({})).contains("The first"));
    }
}

#[test]
fn a_git_command_is_short_in_the_log_and_runs_no_file_monitor() {
    let deployment = Deployment::empty("home");
    deployment.commit("ws", &["a.txt"]);
    deployment.git("ws", &["config", "core.fsmonitor", "echo monitored >&2; false"]);
    deployment.succeeds(&["init"]);
    let up = deployment.up();
    let result = deployment.client().result(&json!({ "domain": "git_status" }));
    assert_eq!((&result["exit_code"], &result["stderr"]), (&json!(0), &json!("")));
    up.stop();
    assert!(deployment.succeeds(&["log"]).contains("git status --short"));
}

#[test]
fn a_credential_in_a_nested_clone_or_a_projects_cargo_settings_hides_only_that() {
    let deployment = Deployment::empty("home");
    ["ws", "ws/vendor/x"].iter().for_each(|top| deployment.commit(top, &["a.txt"]));
    deployment.git("ws/vendor/x", &["config", "http.extraheader", "AUTHORIZATION: basic hush"]);
    deployment.write("ws/.cargo/config.toml", "[registry]\ntoken = 'hush'\n");
    deployment.succeeds(&["init"]);
    assert_eq!(law(&deployment)["domain"]["files"]["hide"], json!(["/.cargo", "/vendor/x/.git"]));
    let _up = deployment.up();
    assert!(!may(&deployment, "read", ".cargo/config.toml") && !may(&deployment, "read", "vendor/x/.git/config"));
    assert!(output(&deployment, "git_status", json!({})).contains("vendor"));
}

#[test]
fn a_secret_in_the_history_hides_git_unless_its_old_copy_is_shown() {
    for (flags, is_shown) in [(&[][..], false), (&["--tracked-secrets", "show"], true)] {
        let deployment = Deployment::empty("home");
        deployment.commit("ws", &[".env"]);
        deployment.git("ws", &["rm", "--quiet", ".env"]);
        deployment.git("ws", &["commit", "--message", "Forget it"]);
        deployment.write("ws/.env", "rotated");
        let said = deployment.succeeds(&[&["init"], flags].concat());
        assert_eq!(said.contains("old copies of 1 hidden file"), !is_shown, "{said}");
        let _up = deployment.up();
        let show = json!({ "domain": "git_show", "args": { "revision": "HEAD~:.env" } });
        assert_eq!((deployment.client().may(&show), may(&deployment, "read", ".git/HEAD")), (is_shown, is_shown));
        assert!(!may(&deployment, "read", ".env"));
    }
}

#[test]
fn with_no_git_installed_its_files_are_hidden_and_its_hooks_protected() {
    let deployment = Deployment::empty("home");
    deployment.commit("ws", &["a.txt"]);
    deployment.git("ws", &["config", "core.hooksPath", "hooks"]);
    assert_eq!(init(&deployment, &["none"])["commands"], json!([]));
    let files = &law(&deployment)["domain"]["files"];
    assert_eq!((&files["hide"], &files["protect"]), (&json!([".git"]), &json!(["/hooks"])));
}

#[test]
fn what_git_obeys_and_what_links_lead_to_are_covered_from_the_start() {
    let deployment = Deployment::empty("home");
    deployment.commit("ws", &["scripts/check", "app/main.c"]);
    deployment.git("ws", &["config", "core.hooksPath", "tools/hooks"]);
    deployment.git("ws", &["config", "include.path", "../team.cfg"]);
    deployment.write("ws/shared/vars", "hush");
    link(&deployment, "ws/app/.env", "../shared/vars");
    link(&deployment, "ws/tools/hooks/pre-push", "../../scripts/check");
    let said = deployment.succeeds(&["init"]);
    assert!(said.contains("\"tools/hooks\"") && said.contains("\"shared/vars\""), "{said}");
    let _up = deployment.up();
    for path in ["tools/hooks/pre-commit", "team.cfg", "scripts/check"] {
        assert!(!may(&deployment, "write", path), "{path}");
    }
    assert!(!may(&deployment, "read", "shared/vars") && may(&deployment, "write", "tools/other"));
    assert!(output(&deployment, "git_log", json!({})).contains("The first"));
}

#[test]
fn no_shim_is_run_where_the_project_could_choose_its_program() {
    for (file, content, is_run) in [
        ("ws/.tool-versions", "nodejs path:./own", false),
        ("ws/.tool-versions", "nodejs 20.1.0 ../../../ws/own", false),
        ("ws/.tool-versions", "nodejs {{ exec(command='own') }}", false),
        ("ws/.node-version", "/own", false),
        ("ws/mise.toml", "[tools]\nnode = 'path:own'", false),
        ("ws/part/.python-version", "3.12:../own", false),
        ("ws/.tool-versions", "nodejs 20.1.0 # not path:../own", true),
        ("ws/.nvmrc", "lts/iron", true),
        ("user/.tool-versions", "nodejs path:/opt/node", true),
    ] {
        let deployment = Deployment::empty("home");
        deployment.write("ws/part/package.json", "{}");
        deployment.write(file, content);
        program(&deployment, "user/shims/node", "echo >{dir}/ran");
        let mut command = deployment.command(&["init", "part"]);
        let made = command.env("HOME", deployment.path("user")).env("PATH", deployment.path("user/shims"));
        let said = text(&made.output().unwrap());
        assert!(said.contains("Sealed") && said.contains(&format!("{file}:")) != is_run, "{said}");
        assert_eq!(deployment.path("ran").exists(), is_run, "{content}");
    }
}

#[test]
fn a_toolchain_in_a_shared_folder_does_not_bring_the_rest_of_it() {
    for (folder, read) in
        [("user/.local", json!(["~/.local/bin", "~/.local/lib"])), ("user", json!(["~/bin", "~/lib"]))]
    {
        let deployment = Deployment::empty("home");
        deployment.write("ws/package.json", r#"{"scripts": {"test": "x"}}"#);
        program(&deployment, &format!("{folder}/bin/node"), "echo $0");
        program(&deployment, &format!("{folder}/lib/npm"), "node");
        link(&deployment, &format!("{folder}/bin/npm"), "../lib/npm");
        assert_eq!(init(&deployment, &[&format!("{folder}/bin")])["commands"], json!(["test"]));
        assert_eq!(law(&deployment)["domain"]["test"]["read"], read);
        let _up = deployment.up();
        assert!(output(&deployment, "test", json!({})).ends_with("/bin/node\n"));
    }
}

#[test]
fn a_toolchain_that_is_missing_broken_or_too_wide_costs_only_its_commands() {
    let deployment = Deployment::empty("home");
    ["Cargo.toml", "go.mod", "package.json"].iter().for_each(|file| deployment.write(&format!("ws/{file}"), ""));
    program(&deployment, "user/go", "echo 'no toolchain' >&2; exit 1");
    program(&deployment, "user/node", "echo $0");
    program(&deployment, "user/npm", "");
    let report = init(&deployment, &["user"]);
    let notes = report["notes"].to_string();
    assert!(
        ["no `cargo` on PATH", "no toolchain", "more than a toolchain"].iter().all(|words| notes.contains(words)),
        "{notes}"
    );
    assert_eq!(report["commands"], json!([]));
}

#[test]
fn git_can_be_read_in_a_repository_and_in_its_worktree_and_runs_nothing_else() {
    for top in ["ws", "main"] {
        let deployment = Deployment::empty("home");
        deployment.commit(top, &["a.txt", "b.txt"]);
        if top == "main" {
            deployment.git("main", &["worktree", "add", "--quiet", "../ws"]);
        }
        deployment.git("ws", &["config", "diff.external", "false"]);
        deployment.write("ws/a.txt", "two\n");
        deployment.write("ws/.env", "hush");
        deployment.succeeds(&["init"]);
        let _up = deployment.up();
        assert!(output(&deployment, "git_status", json!({})).contains(" M a.txt"));
        assert!(output(&deployment, "git_diff", json!({})).contains("-one\n+two"));
        assert_eq!(output(&deployment, "git_diff", json!({ "staged": "--staged" })), "");
        assert_eq!(output(&deployment, "git_diff", json!({ "revision": "HEAD", "path": "b.txt" })), "");
        assert!(output(&deployment, "git_log", json!({ "count": 1, "form": "--stat" })).contains("2 files changed"));
        assert_eq!(output(&deployment, "git_show", json!({ "revision": "HEAD:a.txt" })), "one\n");
        assert!(!deployment.client().may(&json!({ "domain": "git_log", "args": { "revision": "--output" } })));
    }
}

#[test]
fn a_folder_below_a_repositorys_top_gets_no_git() {
    let deployment = Deployment::empty("home");
    deployment.commit("ws", &["part/.env"]);
    deployment.succeeds(&["init", "part"]);
    assert_eq!(law(&deployment)["agent"]["coder"]["domains"], json!(["files"]));
}

#[test]
fn a_tracked_secret_needs_a_flag_where_there_is_no_terminal() {
    for (choice, hide, domains) in [("show", "!/.env", 5), ("hide-git", ".git", 1)] {
        for top in ["ws", "main"] {
            let deployment = Deployment::empty("home");
            deployment.commit(top, &[".env"]);
            if top == "main" {
                deployment.git("main", &["worktree", "add", "--quiet", "../ws"]);
            }
            let said = deployment.fails(&["init"]);
            assert!(said.contains("\".env\"") && said.contains(&format!("--tracked-secrets {choice}")), "{said}");
            assert!(!deployment.home.path().exists());
            deployment.succeeds(&["init", "--tracked-secrets", choice]);
            let law = law(&deployment);
            assert_eq!(law["domain"]["files"]["hide"], json!([hide]));
            assert_eq!(law["agent"]["coder"]["domains"].as_array().unwrap().len(), domains);
        }
    }
}

#[test]
fn on_a_terminal_it_asks_until_it_has_an_answer() {
    for (typed, hide) in [("\nyes\n1\n", Some("!/.env")), ("2\n", Some(".git")), ("3\n", None), ("\x04", None)] {
        let deployment = Deployment::empty("home");
        deployment.commit("ws", &[".env"]);
        let terminal = nix::pty::openpty(None, None).unwrap();
        let mut keyboard = File::from(terminal.master);
        keyboard.write_all(typed.as_bytes()).unwrap();
        let mut command = deployment.command(&["init"]);
        let ended = command.stdin(terminal.slave.try_clone().unwrap()).stderr(terminal.slave).output().unwrap();
        assert_eq!((ended.status.success(), deployment.home.path().exists()), (hide.is_some(), hide.is_some()));
        hide.inspect(|hide| assert_eq!(law(&deployment)["domain"]["files"]["hide"], json!([hide])));
    }
}
