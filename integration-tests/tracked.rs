//! What would defeat a law's patterns: git's copies, credentials in settings, what git obeys, and links.

use crate::harness::*;
use serde_json::json;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

const AGENT: &str = "[agent.me]\nuid = {uid}\nworkspace = '{dir}/ws'\ncapacity = 10\n";

#[track_caller]
fn refusal(deployment: &Deployment, law: &str) -> String {
    deployment.write_law(law);
    deployment.fails(&["seal"])
}

/// The lines of a refusal that start so, to be pasted.
fn offered<'a>(said: &'a str, start: &str) -> Vec<&'a str> {
    said.lines().filter_map(|line| line.strip_prefix("    ")).filter(|line| line.starts_with(start)).collect()
}

fn may_read(deployment: &Deployment, path: &str) -> bool {
    deployment.client().ask(&files("read", json!({ "path": path })))["result"]["content"].is_string()
}

#[test]
fn a_tracked_secret_is_refused_and_each_choice_works_as_pasted() {
    let deployment = Deployment::empty("home");
    deployment.commit("ws", &["a.txt", ".env", "notes/plan"]);
    deployment.write("ws/sub/.env", "untracked");
    let said = refusal(&deployment, &format!("{LAW}hide = ['plan', 'own']\n"));
    assert!(
        said.contains("law.toml:13: git tracks 2 hidden files") && said.contains(r#"".env", "notes/plan""#),
        "{said}"
    );
    assert!(said.contains("in [domain.files]") && said.contains("rotate") && !deployment.home.sealed_law().exists());
    let [lift, hide_git] = offered(&said, "hide = ")[..] else { panic!("{said}") };
    assert_eq!(lift, r#"hide = ["plan", "own", "!/.env", "!/notes/plan"]"#);

    deployment.seal(&format!("{LAW}{lift}"));
    let _up = deployment.up();
    assert!(may_read(&deployment, ".env") && !may_read(&deployment, "sub/.env") && may_read(&deployment, ".git/HEAD"));
    deployment.seal(&format!("{LAW}{hide_git}"));
    assert!(!may_read(&deployment, ".env") && !may_read(&deployment, ".git/HEAD") && may_read(&deployment, "a.txt"));

    assert!(Command::new("sh").args(["-c", offered(&said, "git ")[0]]).output().unwrap().status.success());
    let said = refusal(&deployment, LAW);
    assert!(said.contains("\".env\"") && offered(&said, "git ")[1].ends_with(" commit"), "{said}");
    deployment.git("ws", &["commit", "--message", "Forget them"]);
    deployment.git("ws", &["rm", "--quiet", "a.txt"]);
    deployment.git("ws", &["commit", "--message", "Track nothing with their content"]);
    let said = refusal(&deployment, LAW);
    assert!(said.contains("git keeps old copies of 1 hidden file"), "{said}");
    deployment.seal(&format!("{LAW}{}", offered(&said, "hide = ")[0]));
    assert!(deployment.path("ws/.env").exists() && !may_read(&deployment, ".env"));
}

#[test]
fn a_lift_shows_those_files_alone_whatever_their_names() {
    let deployment = Deployment::empty("home");
    let names = [".ssh/id_rsa", ".ssh/deep/x", "*.pem", "[a]{b,c}\\.key", ".env.a ", "e\x1b[2J\n.pem", "it's É.pem"];
    deployment.commit("ws", &names);
    [".ssh/id_dsa", ".ssh/deep/y", "other.pem"].iter().for_each(|name| deployment.write(&format!("ws/{name}"), "x"));
    let said = refusal(&deployment, LAW);
    assert!(said.contains("7 hidden files") && said.contains(" and 2 more") && !said.contains('\x1b'), "{said}");
    deployment.seal(&format!("{LAW}{}", offered(&said, "hide = ")[0]));
    let _up = deployment.up();
    assert!([".ssh/id_rsa", ".ssh/deep/x", "*.pem"].iter().all(|path| may_read(&deployment, path)));
    assert!(![".ssh/id_dsa", ".ssh/deep/y", "other.pem"].iter().any(|path| may_read(&deployment, path)));
}

#[test]
fn nested_repositories_and_submodules_count_even_in_a_hidden_folder() {
    let deployment = Deployment::empty("home");
    deployment.commit("library", &["plain.txt"]);
    deployment.commit("ws/deep/er", &[".env"]);
    assert!(refusal(&deployment, LAW).contains("\"deep/er/.env\""));

    deployment.commit("ws", &["a.txt"]);
    deployment.git("ws", &["submodule", "add", "../library", "private"]);
    let said = refusal(&deployment, &format!("{LAW}hide = ['/private', '/deep']"));
    assert!(said.contains("1 hidden file in") && said.contains("\"private/plain.txt\""), "{said}");
    deployment.seal(&format!("{LAW}{}", offered(&said, "hide = ")[1]));
}

#[test]
fn what_a_hidden_link_leads_to_counts_and_the_link_itself_does_not() {
    let deployment = Deployment::empty("home");
    deployment.commit("ws", &["config/prod"]);
    symlink("nowhere", deployment.path("ws/.env.local")).unwrap();
    deployment.git("ws", &["add", ".env.local"]);
    deployment.seal(LAW);
    symlink("config/prod", deployment.path("ws/.env")).unwrap();
    let said = refusal(&deployment, LAW);
    assert!(said.contains("\"config/prod\"") && offered(&said, "hide = ")[0] == r#"hide = ["!/.env"]"#, "{said}");
}

#[test]
fn git_files_that_no_agent_can_read_need_no_choice() {
    let deployment = Deployment::empty("home");
    deployment.commit("main", &["part/.env"]);
    deployment.git("main", &["worktree", "add", "--quiet", "../ws"]);
    deployment.write("ws/broken/.git", "gitdir: gone");
    deployment.seal(LAW);
    deployment
        .seal(&format!("{LAW}root = '{{dir}}/main/part'\n[domain.unused]\nkind = 'files'\nroot = '{{dir}}/main'"));
    assert!(refusal(&deployment, &format!("{LAW}root = '{{dir}}/main'")).contains("\"part/.env\""));

    let command = "domains = ['c']\n[domain.c]\nkind = 'command'\nargv = ['true']\nread = ['{dir}/main/.git']";
    let said = refusal(&deployment, &format!("{AGENT}{command}"));
    assert!(said.contains("let it read no folder that holds") && said.contains("main/.git\""), "{said}");
}

#[test]
fn a_workspace_that_only_a_command_or_pawl_run_reaches_counts() {
    let deployment = Deployment::empty("home");
    deployment.commit("ws", &[".env"]);
    deployment.seal(AGENT);
    let said = refusal(&deployment, &format!("{AGENT}direct = 'read'"));
    assert!(said.contains("law.toml:5:") && said.contains("`pawl run`") && said.contains("a `files` domain"), "{said}");

    let law = format!("{AGENT}domains = ['c']\n[domain.c]\nkind = 'command'\nargv = ['true']\n");
    let said = refusal(&deployment, &law);
    assert!(said.contains("in [domain.c]"), "{said}");
    let lines = offered(&said, "hide = ");
    assert!(lines.len() == 2 && lines.iter().all(|line| deployment.seal(&format!("{law}{line}")).contains("Sealed")));
}

#[test]
fn nothing_that_a_repository_names_is_run() {
    let deployment = Deployment::empty("home");
    deployment.commit("ws", &[".env", "far/away"]);
    deployment.write("hook", format!("#!/bin/sh\necho >{:?}\n", deployment.path("ran")));
    fs::set_permissions(deployment.path("hook"), Permissions::from_mode(0o755)).unwrap();
    let hook = deployment.path("hook").display().to_string();
    let configure = |settings: &[(&str, &str)]| {
        settings.iter().for_each(|(key, value)| drop(deployment.git("ws", &["config", key, value])));
    };
    deployment.git("ws", &["sparse-checkout", "set", "--sparse-index", "near"]);
    let tree = deployment.git("ws", &["rev-parse", "HEAD:far"]);
    configure(&[("core.fsmonitor", &hook), ("core.pager", &hook), ("pager.ls-files", "true")]);
    deployment.write("ws/.git/info/attributes", "* filter=own diff=own");
    configure(&[("filter.own.clean", &hook), ("diff.own.textconv", &hook), ("diff.external", &hook)]);
    assert!(refusal(&deployment, LAW).contains("\".env\"") && !deployment.path("ran").exists());

    // With a tree missing, git would fetch it.
    fs::remove_file(deployment.path(&format!("ws/.git/objects/{}/{}", &tree[..2], tree[2..].trim()))).unwrap();
    configure(&[
        ("remote.o.url", &format!("ext::{hook}")),
        ("remote.o.promisor", "true"),
        ("protocol.ext.allow", "always"),
    ]);
    assert!(refusal(&deployment, LAW).contains("hidden file") && !deployment.path("ran").exists());
}

#[test]
fn a_repository_that_git_cannot_list_is_refused_unless_it_is_hidden() {
    let deployment = Deployment::empty("home");
    deployment.commit("ws", &["a.txt"]);
    deployment.write_law(LAW);
    let without_git = deployment.command(&["seal"]).env("PATH", deployment.path("none")).output().unwrap();
    assert!(!without_git.status.success() && text(&without_git).contains("cannot run git"));
    deployment.write("ws/.git/index", "damaged");
    let said = refusal(&deployment, LAW);
    assert!(said.contains("law.toml:10: cannot learn whether") && said.contains("git said"), "{said}");
    deployment.seal(&format!("{LAW}hide = ['.git']"));
}

/// Writes `file` with a content of its own, and stages it.
fn stage(deployment: &Deployment, top: &str, file: &str, content: &str) {
    deployment.write(&format!("{top}/{file}"), content);
    deployment.git(top, &["add", file]);
}

fn run_all(deployment: &Deployment, top: &str, commands: &str) {
    commands.split("; ").for_each(|command| drop(deployment.git(top, &Vec::from_iter(command.split(' ')))));
}

#[test]
fn an_old_copy_counts_wherever_git_keeps_it() {
    for commands in [
        "commit -m a; rm .env; commit -m b",
        "commit -m a; mv .env notes; commit -m b; rm notes; commit -m c",
        "switch -c topic; commit -m a; switch -; reflog expire --expire=now --all",
        "commit -m a; reset --hard HEAD~",
        "stash",
        "reset; stash --include-untracked",
        "reset",
    ] {
        let deployment = Deployment::empty("home");
        deployment.commit("ws", &["a.txt"]);
        stage(&deployment, "ws", ".env", "hush");
        run_all(&deployment, "ws", commands);
        let said = refusal(&deployment, LAW);
        assert!(
            said.contains("law.toml:10: git keeps old copies of 1") && said.contains("\".env\""),
            "{commands}: {said}"
        );
        let lines = offered(&said, "hide = ");
        assert!(
            lines.len() == 2 && lines.iter().all(|line| deployment.seal(&format!("{LAW}{line}")).contains("Sealed"))
        );
    }
}

#[test]
fn a_secret_that_only_a_merge_added_counts() {
    let deployment = Deployment::empty("home");
    deployment.commit("ws", &["a.txt"]);
    run_all(&deployment, "ws", "switch -c topic; commit --allow-empty -m a; switch -; merge --no-ff --no-commit topic");
    stage(&deployment, "ws", "tls.key", "hush");
    run_all(&deployment, "ws", "commit -m b; rm tls.key; commit -m c");
    assert!(refusal(&deployment, LAW).contains("\"tls.key\""));
}

#[test]
fn showing_an_old_copy_shows_neither_the_file_nor_a_later_copy() {
    let deployment = Deployment::empty("home");
    deployment.commit("ws", &["a.txt"]);
    let slip = |content| {
        stage(&deployment, "ws", ".env", content);
        run_all(&deployment, "ws", "commit -m a; rm --cached .env; commit -m b");
    };
    slip("first");
    deployment.write("ws/.env", "second");
    let law = format!("{LAW}{}", offered(&refusal(&deployment, LAW), "hide = ")[0]);
    deployment.seal(&law);
    let _up = deployment.up();
    assert!(!may_read(&deployment, ".env") && may_read(&deployment, ".git/HEAD"));
    slip("second");
    assert_eq!(offered(&refusal(&deployment, &law), "hide = ")[0].matches("!/.env@").count(), 2);
}

#[test]
fn an_old_copy_that_is_empty_or_in_plain_sight_needs_no_choice() {
    let deployment = Deployment::empty("home");
    deployment.commit("ws", &[".env"]);
    stage(&deployment, "ws", "blank.key", "");
    run_all(&deployment, "ws", "commit -m a; rm blank.key; mv .env .env.example; commit -m b");
    deployment.write("ws/.env", "one\n");
    assert!(deployment.seal(LAW).contains("Sealed"));
}

#[test]
fn a_shallow_or_partial_clone_is_judged_by_what_it_has() {
    for (option, has_copy) in [("--depth=1", false), ("--depth=2", true), ("--filter=tree:0", false)] {
        let deployment = Deployment::empty("home");
        deployment.commit("main", &["a.txt"]);
        stage(&deployment, "main", "old.key", "hush");
        run_all(&deployment, "main", "commit -m a; rm old.key; config uploadpack.allowFilter true");
        stage(&deployment, "main", "b.txt", "two");
        deployment.git("main", &["commit", "--message", "Forget it"]);
        deployment.git("ws", &["clone", option, &format!("file://{}", deployment.path("main").display()), "."]);
        deployment.write_law(LAW);
        let sealed = deployment.run(&["seal"]);
        assert_eq!((sealed.status.success(), text(&sealed).contains("old.key")), (!has_copy, has_copy), "{option}");
        if option == "--filter=tree:0" {
            run_all(&deployment, "ws", "switch --detach HEAD~; switch -");
            assert!(refusal(&deployment, LAW).contains("\"old.key\""));
        }
    }
}

#[test]
fn a_credential_among_gits_files_is_refused_and_not_repeated() {
    let reflog = format!(
        "{0} {0} Me <me@example.test> 1 +0000\tpull https://me:hush@example.test/x: Fast-forward",
        "0".repeat(40)
    );
    for (file, line, is_secret) in [
        (".git/config", "url = https://me:hush@example.test/x", true),
        (".git/config", "url = https://hush_0123456789abcdefghij@example.test/x", true),
        (".git/config", "extraheader = AUTHORIZATION: basic hush", true),
        (".git/config.worktree", "password = hush", true),
        (".git/modules/objects/config", "url = https://me:hush@example.test/x", true),
        (".git/logs/refs/heads/old", &reflog, true),
        ("team.cfg", "token = hush", true),
        (".git/config", "url = https://me@example.test/x", false),
        (".git/config", "url = ssh://a.rather.long.users.name@example.test/x", false),
        (".git/config", "url = https://a-rather-long-organisation@example.test/a-rather-long-organisation/x", false),
        (".git/config", "helper = \"!f() { echo password=$TOKEN; }; f\"", false),
    ] {
        let deployment = Deployment::empty("home");
        deployment.commit("ws", &["a.txt"]);
        deployment.write("ws/.git/config", "[include]\npath = ../team.cfg\n");
        deployment.write(&format!("ws/{file}"), format!("[own]\n{line}\n"));
        let law = format!("{LAW}protect = ['/team.cfg']\n");
        if is_secret {
            let said = refusal(&deployment, &law);
            assert!(said.contains(&format!("ws/{file}:2 holds a credential")) && !said.contains("hush"), "{said}");
            deployment.seal(&format!("{law}{}", offered(&said, "hide = ")[0]));
            deployment.seal(&format!("{law}hide = ['!/{file}']"));
        } else {
            assert!(deployment.seal(&law).contains("Sealed"), "{line}");
        }
    }
}

#[test]
fn a_credential_in_a_folder_that_a_jail_reads_is_refused() {
    let deployment = Deployment::empty("home");
    deployment.write("user/.cargo/config.toml", "[registry]\ntoken = 'hush'\n");
    deployment.write("user/.cargo/registry/crate", "");
    deployment.commit("tool", &["a.txt"]);
    deployment.git("tool", &["remote", "add", "origin", "https://me:hush@example.test/x"]);
    let command = format!("{AGENT}domains = ['c']\n[domain.c]\nkind = 'command'\nargv = ['true']\n");
    for (folder, place) in [("user/.cargo", "config.toml:2"), ("tool", "config:7"), ("tool/.git", "config:7")] {
        for (start, line) in [(format!("{command}read"), 9), (format!("{AGENT}run.read"), 5)] {
            let said = refusal(&deployment, &format!("{start} = ['{{dir}}/{folder}']"));
            assert!(
                said.contains(&format!("law.toml:{line}: ")) && said.contains(place) && !said.contains("hush"),
                "{said}"
            );
        }
    }
    deployment.seal(&format!("{command}read = ['{{dir}}/user/.cargo/registry']"));
    fs::rename(deployment.path("user/.cargo/config.toml"), deployment.path("user/.cargo/credentials.toml")).unwrap();
    deployment.seal(&format!("{command}read = ['{{dir}}/user/.cargo']"));
}

#[test]
fn a_credential_that_an_agent_writes_stops_a_seal_and_no_renewal() {
    let deployment = Deployment::new(LAW);
    deployment.write("ws/x/.cargo/config.toml", "[registry]\ntoken = 'hush'\n");
    assert!(deployment.fails(&["renew", "me", "--seal"]).contains("config.toml:2"));
    deployment.succeeds(&["renew", "me"]);
}

#[test]
fn what_gits_settings_run_or_obey_must_be_protected() {
    for (file, settings, pattern) in [
        ("ws/.git/config", "[core]\nhooksPath = tools/hooks/", "/tools/hooks"),
        ("ws/.git/config", "[CORE] HooksPath = \"./my \"ho\\\noks ; why", "/my hooks"),
        ("ws/.git/config", "[core]\nhooksPath = .", "/pre-commit"),
        ("ws/.git/config", "[includeIf \"onbranch:a]b\"]\npath = ../later.cfg", "/later.cfg"),
        ("ws/.git/config", "[filter \"own\"]\nclean = sh tools/clean %f", "/tools/clean"),
        ("ws/.git/inner", "[include]\npath = inner\n[core]\nfsmonitor = ./watch", "/watch"),
        ("user/.gitconfig", "[core]\nhooksPath = hooks", "/hooks"),
    ] {
        let deployment = Deployment::empty("home");
        deployment.commit("ws", &["tools/clean"]);
        deployment.git("ws", &["config", "include.path", "inner"]);
        // Git itself refuses an include that never ends.
        let law = format!("{LAW}hide = ['.git']\n");
        deployment.write(file, settings);
        let seal = |law: &str| {
            deployment.write_law(law);
            text(&deployment.command(&["seal"]).env("HOME", deployment.path("user")).output().unwrap())
        };
        let said = seal(&law);
        let [line] = offered(&said, "protect = ")[..] else { panic!("{settings}: {said}") };
        assert!(line.contains(&format!("\"{pattern}\"")) && said.contains(&format!("{file}:")), "{said}");
        assert!(seal(&format!("{law}{line}")).contains("Sealed"));
        assert!(seal(&law.replace("write = true", "")).contains("Sealed"));
    }
}

#[test]
fn a_jail_that_can_change_the_hooks_is_refused_too() {
    let deployment = Deployment::empty("home");
    deployment.commit("ws", &["tools/hooks/pre-commit", "target/a"]);
    deployment.git("ws", &["config", "core.hooksPath", "tools/hooks"]);
    assert!(refusal(&deployment, &format!("{AGENT}direct = 'write'")).contains("`pawl run`"));
    let law = format!("{AGENT}domains = ['c']\n[domain.c]\nkind = 'command'\nargv = ['true']\n");
    assert!(refusal(&deployment, &format!("{law}write = ['tools']")).contains("in [domain.c] put"));
    deployment.seal(&format!("{law}write = ['target']"));
    deployment.seal(&format!("{law}write = true\nprotect = ['!/tools/hooks']"));
}

#[test]
fn what_a_covered_link_leads_to_from_afar_must_be_covered_too() {
    for (link, target, line) in [
        ("app/.env", "../shared/vars", r#"hide = ["/shared/vars"]"#),
        ("app/.env", "../shared/later", r#"hide = ["/shared/later"]"#),
        ("app/.ssh", "../shared", r#"hide = ["/shared"]"#),
        ("app/.docker", "../shared", r#"hide = ["/shared/config.json"]"#),
        ("app/.vscode", "../shared", r#"protect = ["/shared"]"#),
        ("app/.git/hooks", "../../shared", r#"protect = ["/shared"]"#),
    ] {
        let deployment = Deployment::empty("home");
        ["ws/app/.git/a", "ws/shared/vars", "ws/shared/config.json"]
            .iter()
            .for_each(|file| deployment.write(file, "hush"));
        symlink(target, deployment.path("ws").join(link)).unwrap();
        let said = refusal(&deployment, LAW);
        assert!(said.contains(link) && offered(&said, "") == [line], "{said}");
        deployment.seal(&format!("{LAW}{line}"));
    }
}
