//! Sealing, amending and renewing.

use crate::harness::*;
use serde_json::{Value, json};
use std::fs;
use std::process::Command;

#[test]
fn init_guards_the_current_folder_and_never_overwrites_a_deployment() {
    let deployment = Deployment::empty("state/pawl");
    deployment.write("ws/a.txt", "hello");
    deployment.succeeds(&["init"]);
    assert!(deployment.fails(&["init"]).contains("already holds a deployment"));
    let _up = deployment.up();
    assert_eq!(deployment.client().result(&files("read", json!({ "path": "a.txt" })))["content"], "hello");
}

#[test]
fn every_commented_setting_of_the_starter_law_works() {
    let deployment = Deployment::empty("home");
    deployment.succeeds(&["init"]);
    ["customers", "tools"].iter().for_each(|folder| fs::create_dir(deployment.path(folder)).unwrap());
    let starter = fs::read_to_string(deployment.home.law_source()).unwrap();
    let is_setting = |line: &&str| line.starts_with('[') || line.split(' ').nth(1) == Some("=");
    let lines: Vec<_> =
        starter.lines().map(|line| line.strip_prefix("# ").filter(is_setting).unwrap_or(line)).collect();
    let said = deployment.seal(&lines.join("\n").replace("/srv", "{dir}"));
    assert!(
        ["actions was", "cost_per_kib", "hide adds", "protect adds", "payments", "customers"]
            .iter()
            .all(|words| said.contains(words)),
        "{said}"
    );
}

#[test]
fn init_refuses_a_home_inside_the_workspace_and_leaves_nothing() {
    let deployment = Deployment::empty("ws/home");
    assert!(deployment.fails(&["init"]).contains("--home"));
    assert!(!deployment.home.path().exists());
}

#[test]
fn the_default_home_lies_outside_the_workspace() {
    let deployment = Deployment::empty("user/.local/state/pawl");
    assert!(
        deployment
            .command(&["init"])
            .env_remove("PAWL_HOME")
            .env("HOME", deployment.path("user"))
            .output()
            .unwrap()
            .status
            .success()
    );
    assert!(deployment.home.sealed_law().exists() && fs::read_dir(deployment.path("ws")).unwrap().next().is_none());
}

#[test]
fn a_law_with_no_grants_or_an_empty_list_permits_nothing() {
    for grants in ["", "domains = []"] {
        let deployment = Deployment::new(&LAW.replace(r#"domains = ["pay", "files"]"#, grants));
        let _up = deployment.up();
        assert_eq!(deployment.client().verdicts(&[pay(1), files("list", json!({ "path": "." }))]), [false, false]);
        assert_eq!(deployment.client().get("/tools")["tools"], json!([]));
    }
}

#[test]
fn a_misspelt_key_is_named_with_file_line_and_fix_and_the_law_in_force_stays() {
    let deployment = Deployment::new(LAW);
    let (_up, sealed) = (deployment.up(), fs::read(deployment.home.sealed_law()).unwrap());
    deployment.write_law(&LAW.replace("domains", "domain"));
    assert!(deployment.fails(&["seal"]).contains(r#"home/law.toml:5: unknown key "domain"; did you mean "domains"?"#));
    assert_eq!((fs::read(deployment.home.sealed_law()).unwrap(), deployment.client().spend_all()), (sealed, 10));
}

#[test]
fn editing_the_law_changes_nothing_until_it_is_sealed() {
    let deployment = Deployment::new(&LAW.replace("\"pay\", ", ""));
    deployment.write_law(LAW);
    let _up = deployment.up();
    assert!(!deployment.client().may(&pay(1)));
    let report: Value = serde_json::from_str(&deployment.succeeds(&["seal", "--json"])).unwrap();
    assert_eq!(report["changes"], json!([{ "widens": true, "text": "agent me: granted pay" }]));
    assert!(deployment.client().may(&pay(1)), "seal returns once the new law runs");
    assert!(deployment.succeeds(&["seal"]).contains("Nothing changed"));
}

#[test]
fn removing_and_re_adding_resets_nothing() {
    let law = format!("{LAW}[domain.x]\nkind = 'frame'\ncloses = ['files']").replace(r#"["pay","#, r#"["x", "pay","#);
    let deployment = Deployment::new(&law);
    let up = deployment.up();
    assert!(deployment.client().may(&json!({ "domain": "x", "magnitude": 7 })));
    deployment.write_law("\n");
    assert!(deployment.fails(&["seal"]).contains("law.toml:1: the file is empty"));
    deployment.seal("# Nothing.");
    assert!(!deployment.client().may(&pay(1)));
    deployment.seal(LAW);
    assert!(!deployment.client().may(&files("list", json!({ "path": "." }))));
    assert_eq!(deployment.client().spend_all(), 3);
    up.stop();
    deployment.succeeds(&["verify"]);
}

#[test]
fn a_renewal_puts_no_other_edit_in_force_unless_told_to() {
    let law = format!("{LAW}[agent.other]\ncapacity = 5\n");
    let (deployment, raised) = (Deployment::new(&law), law.replace("capacity = 10", "capacity = 20"));
    for (edited, words) in [
        (format!("{raised}domains = ['pay']"), ["law.toml:15: ", "agent other: granted pay"]),
        (raised.replace("\"frame\"", "\"frame\"\ncloses = ['files']"), ["law.toml:9: ", "closes files"]),
        (law.replace("capacity = 5", "capacity = 1"), ["law.toml:14: ", "capacity was 5"]),
    ] {
        deployment.write_law(&edited);
        let said = deployment.fails(&["renew", "me"]);
        assert!(words.iter().all(|words| said.contains(words)) && said.contains("--seal"), "{said}");
    }
    assert_eq!(deployment.home.load_law().unwrap().serial, 1);
    deployment.write_law(&format!("# A comment.\n{raised}"));
    assert!(deployment.succeeds(&["renew", "me"]).contains("term 2 opens with 20 units"));
    deployment.write_law(&format!("{raised}domains = ['pay']"));
    assert!(deployment.succeeds(&["renew", "me", "--seal"]).contains("agent other: granted pay"));
}

#[test]
fn only_renewing_gives_a_new_allowance_and_only_reopening_lifts_closings() {
    let (law, list) =
        (LAW.replace("\"frame\"", "\"frame\"\ncloses = ['files']"), files("list", json!({ "path": "." })));
    let deployment = Deployment::new(&law);
    let up = deployment.up();
    assert_eq!(deployment.client().spend_all(), 10);
    deployment.write_law(&law.replace("capacity = 10", "capacity = 20"));
    assert!(deployment.fails(&["seal"]).contains("law.toml:4: `capacity` cannot rise within a term"));
    assert!(deployment.succeeds(&["renew", "me"]).contains("term 2 opens with 20 units"));
    assert_eq!(deployment.client().verdicts(&[list.clone(), pay(21), pay(15)]), [false, false, true]);
    deployment.succeeds(&["renew", "me", "--reopen"]);
    assert_eq!(deployment.client().verdicts(&[list, pay(20), pay(19)]), [true, false, true]);
    assert!(deployment.fails(&["renew", "you"]).contains("no agent \"you\""));
    up.stop();
    deployment.succeeds(&["verify"]);
}

#[test]
fn each_token_is_one_agent_in_its_own_workspace_and_a_deleted_token_is_replaced() {
    let agent = |name| format!("agent.{name} = {{ capacity = 9, domains = ['files'] }}\n");
    let law = format!(
        "workspace_root = '{{dir}}/agents'\n{}{}domain.files = {{ kind = 'files', write = true }}",
        agent("a"),
        agent("b")
    );
    let deployment = Deployment::new(&law);
    let _up = deployment.up();
    assert!(deployment.client_as("a").may(&files("write", json!({ "path": "x", "content": "a's" }))));
    assert_eq!(fs::read_to_string(deployment.path("agents/a/x")).unwrap(), "a's");
    assert!(!deployment.client_as("b").may(&files("read", json!({ "path": "../a/x" }))));

    let (old, stat) =
        (["a", "b"].map(|agent| deployment.client_as(agent).headers), files("stat", json!({ "path": "." })));
    fs::remove_file(deployment.home.tokens().join("a")).unwrap();
    assert_eq!(deployment.succeeds(&["seal"]).matches("New token").count(), 1);
    assert_eq!(old.map(|headers| Client { headers, ..deployment.client() }.may(&stat)), [false, true]);
    assert!(deployment.client_as("a").may(&stat));
}

#[test]
fn no_root_can_reach_the_home_even_by_a_link() {
    let deployment = Deployment::new(LAW);
    std::os::unix::fs::symlink(deployment.home.keys(), deployment.path("link")).unwrap();
    for root in ["{dir}", "{dir}/link", "{dir}/ws/../home/tokens", "."] {
        deployment.write_law(&format!("{LAW}root = '{root}'"));
        assert!(deployment.fails(&["seal"]).contains("overlaps Pawl's home"), "{root}");
    }
}

#[test]
fn a_law_saved_on_windows_with_accents_in_its_paths_works() {
    let deployment = Deployment::empty("home");
    deployment.write("mes données/é.txt", "oui");
    deployment.seal(&format!("\u{feff}{}", LAW.replace("/ws", "/mes données").replace('\n', "\r\n")));
    let _up = deployment.up();
    assert_eq!(deployment.client().result(&files("read", json!({ "path": "é.txt" })))["content"], "oui");
}

#[test]
fn no_agent_can_reach_a_linked_part_of_the_home_or_change_the_programs() {
    let deployment = Deployment::new(LAW);
    for part in [deployment.home.law_source(), deployment.home.ledger(), deployment.home.key(pawl_stage::Stage::Gate)] {
        fs::rename(&part, deployment.path("ws/part")).unwrap();
        std::os::unix::fs::symlink(deployment.path("ws/part"), &part).unwrap();
        assert!(deployment.fails(&["seal"]).contains("to which a link in Pawl's home leads"), "{part:?}");
        fs::remove_file(&part).and_then(|()| fs::rename(deployment.path("ws/part"), &part)).unwrap();
    }
    // Copied by another process, since a file that this one has open for writing could not be run.
    assert!(
        Command::new("cp").arg(env!("CARGO_BIN_EXE_pawl")).arg(deployment.path("ws/pawl")).status().unwrap().success()
    );
    for command in ["seal", "up"] {
        let output = Command::new(deployment.path("ws/pawl"))
            .arg(command)
            .env("PAWL_HOME", deployment.home.path())
            .output()
            .unwrap();
        assert!(!output.status.success() && text(&output).contains("change Pawl's own programs"), "{}", text(&output));
    }
}

#[test]
fn a_pattern_that_is_a_path_of_the_machine_is_refused_with_its_right_spelling() {
    let deployment = Deployment::new(LAW);
    deployment.write("data/a", "");
    std::os::unix::fs::symlink(deployment.path("data"), deployment.path("link")).unwrap();
    for (lines, right) in [
        ("hide = ['{dir}/ws/customers/']", "/customers/"),
        ("protect = ['!{dir}/*/.vscode']", "!/.vscode"),
        ("hide = ['{dir}/ws']", "*"),
        ("hide = ['{dir}/link/a']\nroot = '{dir}/link'", "/a"),
        ("hide = ['{dir}/data/a']\nroot = '{dir}/link'", "/a"),
        ("[domain.c]\nkind = 'command'\nargv = ['true']\nhide = ['{dir}/ws/a']", "/a"),
    ] {
        deployment.write_law(&format!("{LAW}{lines}"));
        let said = deployment.fails(&["seal"]);
        assert!(said.contains("law.toml:1") && said.contains(&format!("write {right:?} ")), "{said}");
    }
    // A workspace may hold its own path, as /app holds `app`.
    let law = format!("{LAW}hide = ['{{dir}}/ws/a']");
    deployment.write(&format!("ws{}/b", deployment.path("ws").display()), "");
    deployment.seal(&law);
    // What an agent writes later makes no sealed pattern wrong.
    ["ws/a", "ws/c"].into_iter().for_each(|path| deployment.write(path, ""));
    deployment.succeeds(&["renew", "me"]);
    deployment.write_law(&law.replace("ws/a", "ws/c"));
    assert!(deployment.fails(&["seal"]).contains("would match nothing"));
}

#[test]
fn in_a_commands_own_folder_a_path_of_the_machine_is_the_pattern_that_hides() {
    let deployment = Deployment::empty("home");
    deployment.write("data/private", "hush");
    deployment.write("data/public", "hello");
    deployment.seal(
        "agent.me = { uid = {uid}, capacity = 9, domains = ['c'] }\n[domain.c]\nkind = 'command'\n\
         argv = ['cat', '{dir}/data/private', '{dir}/data/public']\nread = ['{dir}/data']\nhide = ['{dir}/data/private']",
    );
    let _up = deployment.up();
    assert_eq!(deployment.client().result(&serde_json::json!({ "domain": "c" }))["stdout"], "hello");
}

#[test]
fn a_fleet_gets_private_workspaces_working_tokens_and_a_line_each() {
    use std::os::unix::fs::PermissionsExt;
    let agents = String::from_iter((0..40).map(|n| format!("agent.a{n} = {{ capacity = 9, domains = ['pay'] }}\n")));
    let deployment = Deployment::empty("home");
    let said = deployment.seal(&format!("workspace_root = '{{dir}}/all'\n{agents}domain.pay.kind = 'frame'"));
    assert!(said.matches("agent a").count() == 40 && said.contains("40 new tokens"), "{said}");
    let _up = deployment.up();
    let mode = |path: String| fs::metadata(deployment.path(&path)).unwrap().permissions().mode() & 0o777;
    for name in (0..40).map(|n| format!("a{n}")) {
        assert_eq!([format!("all/{name}"), format!("home/tokens/{name}")].map(mode), [0o700, 0o600]);
        assert!(deployment.client_as(&name).may(&pay(1)));
    }
}

#[test]
fn a_second_project_is_told_its_home_and_which_guard_it_reaches_without() {
    let deployment = Deployment::empty("user/.local/state/pawl");
    deployment.write("blog/a", "");
    let said = |folder, arguments: &[&str]| {
        let mut command = deployment.command(arguments);
        command.env_remove("PAWL_HOME").env("HOME", deployment.path("user")).current_dir(deployment.path(folder));
        text(&command.output().unwrap())
    };
    assert!(said("ws", &["init"]).contains("`pawl up`"));
    let second = deployment.path("second").display().to_string();
    let hints = said("blog", &["--home", &second, "init"]);
    assert!(["up", "connect"].iter().all(|verb| hints.contains(&format!("pawl --home {second} {verb}"))), "{hints}");
    let note = format!("this is the guard of {:?}", deployment.path("ws"));
    for words in [&["call"][..], &["status"], &["pause"], &["seal"]] {
        assert!(said("blog", words).contains(&note) && !said("ws", words).contains(&note), "{words:?}");
        assert!(!said("blog", &[words, &["--home", &second]].concat()).contains("the guard of"), "{words:?}");
    }
}
