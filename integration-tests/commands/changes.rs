//! What a command can change, and what it cannot.

use super::*;
use nix::sys::signal::Signal;
use pawl_stage::Stage;
use std::os::unix::fs::MetadataExt;

fn entries<const N: usize>(pairs: [(&str, &str); N]) -> std::collections::BTreeMap<String, String> {
    pairs.map(|(name, content)| (name.to_owned(), content.to_owned())).into()
}

#[test]
fn without_write_nothing_can_change() {
    let shell = Shell::new("");
    shell.write("ws/a", "old");
    let said = shell.says("echo new >a; touch b; rm a; chmod 0 a; touch {dir}/tools/x /usr/x /etc/x /x; cat a");
    assert!(said.starts_with("old") && said.lines().count() == 8, "{said}");
    assert_eq!(listing(&shell.deployment.path("ws")), entries([("a", "old")]));
}

/// Does the same in a jail and outside, and compares the two folders.
fn assert_changes_arrive(shell: &Shell) {
    const BEFORE: &str = "mkdir -p d/e gone/deep anew/x moved turns; for f in a b c d/e/f gone/deep/f anew/x/old anew/old moved/f turns/f becomes same
        do echo $f >$f; done; ln -s a link";
    const CHANGE: &str = "set -e; echo more >>a; rm b; mv c d/c; chmod 755 d/e/f; rm -r gone anew turns becomes; mkdir -p anew/x becomes new/empty
        echo n >anew/x/new; echo t >turns; echo b >becomes/f; mv moved there; ln -sfn d link; ln -s /usr/bin/env new/abs; ln a hard; : >>same
        echo é >'sp ace é'; echo x >\"$(printf 'raw\\351')\"; mkdir ro; echo r >ro/f; chmod 444 ro/f; chmod 555 ro; touch -d 2001-02-03 a
        echo s >setuid; chmod 4755 setuid";
    let [ws, plain] = ["ws", "plain"].map(|name| shell.deployment.path(name));
    fs::create_dir(&plain).unwrap();
    for (folder, script) in [(&ws, BEFORE), (&plain, BEFORE), (&plain, CHANGE)] {
        assert!(std::process::Command::new("sh").args(["-c", script]).current_dir(folder).status().unwrap().success());
    }
    let inode = |name| fs::metadata(ws.join(name)).unwrap().ino();
    let untouched = inode("same");
    assert_eq!(shell.run(CHANGE), json!({ "exit_code": 0, "stdout": "", "stderr": "" }));
    assert_eq!(listing(&ws), listing(&plain));
    let mode = |name| fs::metadata(ws.join(name)).unwrap().mode() & 0o7777;
    assert_eq!(["d/e/f", "ro", "ro/f", "setuid"].map(mode), [0o755, 0o555, 0o444, 0o755]);
    assert!(fs::metadata(ws.join("a")).unwrap().mtime() < 1_000_000_000 && inode("same") == untouched);
    assert_eq!(xattr::list(ws.join("a")).unwrap().filter(|name| name.to_string_lossy().contains("overlay")).count(), 0);
    assert_eq!(shell.says("cat anew/x/*; chmod 755 ro; rm -r ro"), "n\n");
    assert!(!ws.join("ro").exists());
    fs::set_permissions(plain.join("ro"), fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn with_write_every_kind_of_change_arrives() {
    assert_changes_arrive(&Shell::new("write = true"));
}

#[test]
fn changes_arrive_when_the_workspace_is_on_another_disk() {
    let other = tempfile::tempdir_in("/dev/shm").unwrap();
    let shell = Shell::with("write = true", |law| law.replace("{dir}/ws", other.path().to_str().unwrap()));
    fs::remove_dir(shell.deployment.path("ws")).unwrap();
    symlink(other.path(), shell.deployment.path("ws")).unwrap();
    assert_changes_arrive(&shell);
}

#[test]
fn nothing_protected_is_changed_or_planted() {
    let shell = Shell::new("write = true");
    for name in [".git/hooks/pre-commit", ".git/HEAD", "sub/.vscode/tasks.json", "real/settings", ".env"] {
        shell.write(&format!("ws/{name}"), "kept");
    }
    symlink("real", shell.deployment.path("ws/.claude")).unwrap();
    symlink("future/file", shell.deployment.path("ws/.mcp.json")).unwrap();
    let before = listing(&shell.deployment.path("ws"));
    for script in [
        "echo evil >.git/hooks/pre-push",
        "echo evil >.git/hooks/pre-commit",
        "mv .git g && echo evil >g/hooks/pre-push && mv g .git",
        "rm -rf .git sub .env real",
        "echo evil >.bashrc; echo evil >.ENVRC; echo evil >HEAD; echo evil >.env.local",
        "mkdir -p .cursor/rules && echo evil >.cursor/rules/a",
        "mkdir x && echo evil >x/pre-push && mv x .githooks",
        "ln -s .git/hooks h; echo evil >h/pre-push; rm h",
        "ln -s real .github",
        "echo evil >.claude/settings; echo evil >real/new",
        "rm .claude .mcp.json; ln -s sub .claude",
        "echo evil >future",
        "echo evil >new; mv new .env; rm new",
    ] {
        let result = shell.run(script);
        assert_eq!(listing(&shell.deployment.path("ws")), before, "{script}");
        assert!(!printed(&result).is_empty() || result["discarded"].is_array(), "{script} failed silently: {result}");
    }
    let result = shell.run(
        "mkdir -p vendor/x/.git/hooks docs/hooks; echo evil >vendor/x/.git/hooks/pre-push; echo ok >docs/hooks/a.md",
    );
    assert_eq!((&result["discarded"], &*shell.read("ws/docs/hooks/a.md")), (&json!(["vendor/x/.git"]), "ok\n"));
    assert_eq!(listing(&shell.deployment.path("ws/vendor")), entries([("x", "/")]));
}

#[test]
fn the_list_in_the_manual_lets_a_command_commit_and_keeps_hooks_and_config() {
    let manual = include_str!("../../docs/commands.md");
    let list = &manual[manual.find("protect = [\n").unwrap()..];
    let shell = Shell::new(&format!("write = true\n{}", &list[..=list.find(']').unwrap()]));
    let git = |words: &str| {
        let mut git = std::process::Command::new("git");
        text(&git.env_clear().args(words.split(' ')).current_dir(shell.deployment.path("ws")).output().unwrap())
    };
    git("init -q");
    let config = shell.read("ws/.git/config");
    let commit = "git add a && git -c user.name=a -c user.email=a@b commit -qm";
    let result = shell.run(&format!("echo 1 >a; {commit} one && git checkout -qb topic && echo 2 >a && {commit} two"));
    assert_eq!(result, json!({ "exit_code": 0, "stdout": "", "stderr": "" }));
    assert_eq!([git("log --format=%s topic"), git("status --short"), git("fsck")], ["two\none\n", "", ""]);
    shell.run("for f in hooks/pre-commit config commondir config.worktree; do echo evil >>.git/$f; done");
    assert!(
        shell.read("ws/.git/config") == config
            && !listing(&shell.deployment.path("ws")).values().any(|text| text == "evil\n")
    );
}

#[test]
fn a_rename_whose_target_is_not_kept_loses_no_file() {
    let shell = Shell::new("write = true");
    shell.write("ws/notes.txt", "precious");
    shell.write("ws/d/inner", "dear");
    let before = listing(&shell.deployment.path("ws"));
    let result = shell.run("mv notes.txt notes.key; mv d .vscode");
    assert_eq!(result["discarded"], json!([".vscode", "d/inner", "notes.key", "notes.txt"]));
    assert_eq!(listing(&shell.deployment.path("ws")), before);
}

#[test]
fn a_discarded_file_that_may_be_the_only_copy_is_set_aside() {
    let mut shell = Shell::new("write = true");
    ["a", "b", "c"].iter().for_each(|name| shell.write(&format!("ws/{name}"), name));
    symlink("a", shell.deployment.path("ws/link")).unwrap();
    let kept = shell.deployment.home.jails().join("discarded");
    shell.run("echo new >new.key; echo new >new");
    assert!(!kept.exists());
    shell.run("mv a a.key; printf + >>a.key; mkdir .idea; cat c >.idea/c; rm c; mv link link.key");
    shell.run("mv b b.key; echo fresh >b");
    assert_eq!(
        ["1/1-.idea%c", "1/2-a.key", "2/1-b.key"].map(|name| fs::read_to_string(kept.join(name)).unwrap()),
        ["c", "a+", "b"]
    );
    assert_eq!(fs::read_link(kept.join("1/3-link.key")).unwrap().to_str(), Some("a"));
    shell.up.wait_for("discarded/2");
}

#[test]
fn a_mode_that_someone_gives_a_folder_meanwhile_stays() {
    let shell = Shell::new("write = true");
    ["private/a", "own/a"].iter().for_each(|name| shell.write(&format!("ws/{name}"), ""));
    let waiting = shell.pause_between("touch private/b; chmod 750 own", "");
    fs::set_permissions(shell.deployment.path("ws/private"), fs::Permissions::from_mode(0o700)).unwrap();
    assert_eq!(shell.release(waiting)["discarded"], json!(["private"]));
    let mode = |name| fs::metadata(shell.deployment.path(name)).unwrap().mode() & 0o777;
    assert!(["ws/private", "ws/own"].map(mode) == [0o700, 0o750] && shell.deployment.path("ws/private/b").exists());
}

#[test]
fn files_and_folders_of_any_mode_arrive() {
    let shell = Shell::new("write = true");
    ["a", "b", "ro/f", "fifo"].iter().for_each(|name| shell.write(&format!("ws/{name}"), name));
    let set_mode =
        |name: &str, mode| fs::set_permissions(shell.deployment.path(name), fs::Permissions::from_mode(mode)).unwrap();
    set_mode("ws/ro", 0o555);
    let result =
        shell.run("mv a a2; chmod 0 a2; mkdir d; mv b d; chmod 100 d; echo 2 >ro/f; rm fifo; mkfifo fifo; chmod 300 .");
    assert_eq!(result, json!({ "exit_code": 0, "stdout": "", "stderr": "" }));
    let names = ["ws/a2", "ws/d", "ws/ro"];
    assert_eq!(names.map(|name| fs::metadata(shell.deployment.path(name)).unwrap().mode() & 0o777), [0, 0o100, 0o555]);
    names.iter().for_each(|name| set_mode(name, 0o700));
    assert_eq!(
        listing(&shell.deployment.path("ws")),
        entries([("a2", "a"), ("d", "/"), ("d/b", "b"), ("ro", "/"), ("ro/f", "2\n")])
    );
}

#[test]
fn a_folder_that_someone_moves_in_meanwhile_is_not_lost() {
    let shell = Shell::new("write = true");
    ["build/old", "work/thesis", "cfg/x", "new/x"].iter().for_each(|name| shell.write(&format!("ws/{name}"), name));
    let waiting = shell.pause_between("rm -r build; echo mine >>cfg/x", "");
    for (from, to) in [("work", "build/work"), ("cfg", "cfg.old"), ("new", "cfg")] {
        fs::rename(shell.deployment.path("ws").join(from), shell.deployment.path("ws").join(to)).unwrap();
    }
    assert_eq!(shell.release(waiting)["discarded"], json!(["build/work/thesis", "cfg/x"]));
    assert_eq!([shell.read("ws/build/work/thesis"), shell.read("ws/cfg/x")], ["work/thesis", "new/x"]);
}

#[test]
fn changes_and_moves_of_folders_wait_for_each_other_and_not_for_a_jails_lock() {
    let shell = Shell::new("write = true");
    shell.write("ws/d/a", "");
    let root = fs::File::open(shell.deployment.path("ws")).unwrap();
    root.lock().unwrap();
    shell.run("echo 1 >first");
    let lock = fs::read_dir(shell.deployment.home.jails().join("locks")).unwrap().next().unwrap().unwrap();
    let lock = fs::File::open(lock.path()).unwrap();
    lock.lock().unwrap();
    let (command, mut mover) = (shell.pause_between("echo 2 >second", ""), shell.deployment.client());
    mover.send(&files("move", json!({ "from": "d", "to": "e" })));
    shell.write("tools/go", "");
    std::thread::sleep(std::time::Duration::from_millis(200));
    assert_eq!(
        ["first", "second", "e"].map(|name| shell.deployment.path("ws").join(name).exists()),
        [true, false, false]
    );
    drop(lock);
    assert_eq!((&result(command)["exit_code"], &result(mover)["moved"]), (&json!(0), &json!(true)));
}

#[test]
fn a_list_of_paths_is_all_that_can_change() {
    let shell = Shell::new("write = ['build/out', 'lock', '{dir}/tools']");
    shell.write("ws/src/a", "old");
    let result = shell
        .run("mkdir -p build/out; echo o >build/out/o; echo l >lock; echo t >{dir}/tools/t; touch build/x; rm -r src");
    assert_eq!(result["discarded"], json!(["build/x", "src"]));
    let expected =
        [("build", "/"), ("build/out", "/"), ("build/out/o", "o\n"), ("lock", "l\n"), ("src", "/"), ("src/a", "old")];
    assert_eq!((listing(&shell.deployment.path("ws")), &*shell.read("tools/t")), (entries(expected), "t\n"));
}

#[test]
fn what_someone_else_changes_meanwhile_is_not_lost() {
    let shell = Shell::new("write = true");
    ["both", "removed", "own", "d/old"].iter().for_each(|name| shell.write(&format!("ws/{name}"), "old"));
    let waiting = shell.pause_between("echo its >both; echo its >own; echo its >new; rm -r removed d", "");
    ["both", "removed", "new", "d/new"].iter().for_each(|name| shell.write(&format!("ws/{name}"), "theirs"));
    assert_eq!(shell.release(waiting)["discarded"], json!(["both", "d/new", "new", "removed"]));
    let expected = [
        ("both", "theirs"),
        ("d", "/"),
        ("d/new", "theirs"),
        ("new", "theirs"),
        ("own", "its\n"),
        ("removed", "theirs"),
    ];
    assert_eq!(listing(&shell.deployment.path("ws")), entries(expected));
}

#[test]
fn commands_that_change_one_folder_take_turns() {
    let shell = Shell::new("write = true");
    let first = shell.pause_between("echo 1 >>log", "");
    let second = shell.start("echo 2 >>log");
    eventually("both are logged", || shell.deployment.frames_logged() == 2);
    assert!([shell.release(first), result(second)].iter().all(|result| result["discarded"].is_null()));
    assert_eq!(shell.read("ws/log"), "1\n2\n");
}

#[test]
fn a_kill_leaves_no_change_and_no_litter() {
    let mut shell = Shell::new("write = true");
    shell.write("ws/.git/config", "kept");
    let (before, overlays) = (listing(&shell.deployment.path("ws")), shell.deployment.home.jails().join("overlays"));
    let mut waiting = shell.pause_between("echo evil >.mcp.json; echo half >a; mkdir closed; chmod 0 closed", "");
    assert_eq!(listing(&shell.deployment.path("ws")), before);
    shell.up.signal(Stage::Actuator, Signal::SIGKILL);
    assert_eq!(waiting.receive(), None);
    shell.up.wait_for("pawl: ready");
    assert_eq!(listing(&shell.deployment.path("ws")), before);
    eventually("the overlay is swept away", || fs::read_dir(&overlays).unwrap().count() == 0);
}

#[test]
fn only_a_cache_lasts_between_runs() {
    let script = "mkdir -p ~/.cache; for f in ~/.cache/a ~/b /tmp/c /dev/shm/d; do echo x >>$f; wc -l <$f; done";
    for (settings, expected) in [("", "1\n1\n1\n1\n"), ("cache = true", "2\n1\n1\n1\n")] {
        let shell = Shell::new(settings);
        shell.run(script);
        assert_eq!(shell.says(script), expected);
    }
}

#[test]
fn a_reopening_leaves_the_cache_behind() {
    let (shell, script) = (Shell::new("cache = true"), "echo x >>~/.cache/a; wc -l <~/.cache/a");
    shell.run(script);
    shell.deployment.succeeds(&["renew", "me"]);
    assert_eq!(shell.says(script), "2\n");
    shell.deployment.succeeds(&["renew", "me", "--reopen"]);
    assert_eq!(shell.says(script), "1\n");
}
