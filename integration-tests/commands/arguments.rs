//! What reaches a command, and what comes back.

use super::*;
use std::process::Command;

#[test]
fn a_value_that_starts_with_a_dash_is_impossible_and_a_branch_name_works() {
    let deployment = Deployment::empty("home");
    for words in ["init -q -b topic-1", "-c user.name=a -c user.email=a@b commit -q --allow-empty -m first"] {
        let mut git = Command::new("git");
        git.env_clear().args(words.split(' ')).current_dir(deployment.path("ws"));
        assert!(git.status().unwrap().success());
    }
    deployment.seal(&law("argv = ['git', 'log', '{{rev}}']\nargs.rev = {}\nwrite = true"));
    let (_up, mut client) = (deployment.up(), deployment.client());
    assert!(!client.may(&command(json!({ "rev": "--output=x" }))));
    assert!(printed(&client.result(&command(json!({ "rev": "topic-1" })))).contains("first"));
    assert!(!deployment.path("ws/x").exists());
    assert!(deployment.succeeds(&["log"]).contains("run git log topic-1"));
    eventually("the refusal is explained", || deployment.succeeds(&["explain"]).contains("rev starts with a dash"));
}

#[test]
fn no_shell_sees_an_argument() {
    let deployment = Deployment::new(&law("argv = ['printf', '<%s>', '{{text}}']\nargs.text = {}\nwrite = true"));
    let (_up, mut client) = (deployment.up(), deployment.client());
    for text in ["hi; touch x", "$(touch x)", "`touch x`", "a b\n*", "{{text}}", ""] {
        let expected = json!({ "exit_code": 0, "stdout": format!("<{text}>"), "stderr": "" });
        assert_eq!(client.result(&command(json!({ "text": text }))), expected);
    }
    assert_eq!(listing(&deployment.path("ws")), [].into());
}

#[test]
fn a_domain_that_hands_a_slot_to_a_shell_cannot_go_without_approval() {
    let deployment = Deployment::empty("home");
    symlink("/bin/sh", deployment.path("ws/innocent")).unwrap();
    for program in ["sh", "{dir}/ws/innocent"] {
        deployment.write_law(&law(&format!(
            "argv = ['{program}', '-c', '{{{{script}}}}']\nargs.script = {{}}\napproval = false"
        )));
        let said = deployment.fails(&["seal"]);
        assert!(said.contains("law.toml:17: ") && said.contains("needs an approval"), "{said}");
    }
}

#[test]
fn a_command_gets_its_input_and_gives_its_status_and_both_streams() {
    let deployment = Deployment::new(&law("argv = ['cat', '-', 'missing']\nstdin = true\noutput_kib = 8192"));
    let (_up, mut client) = (deployment.up(), deployment.client());
    let input = "é\0\n".repeat(300_000);
    let result = client.result(&command(json!({ "stdin": input })));
    assert!(
        result["stdout"] == input && result["exit_code"] == 1 && result["stderr"].as_str().unwrap().contains("missing")
    );
    assert_eq!(client.result(&json!({ "domain": "c", "op": "run" }))["stdout"], "");
    assert!(deployment.succeeds(&["log"]).contains("(1200000 bytes of input)"));
    assert!(deployment.succeeds(&["verify"]).contains("2 frames"));
}

#[test]
fn an_odd_end_is_reported() {
    let shell = Shell::new("");
    let result = shell.run("printf 'a\\351b'; kill -SEGV $$");
    let error = "signal 11 ended the command";
    assert_eq!(
        result,
        json!({ "exit_code": 139, "signal": 11, "stdout": "a\u{fffd}b", "stderr": "", "lossy": true, "error": error })
    );
    fs::remove_file(shell.deployment.path("scripts/launch")).unwrap();
    assert_eq!(shell.run("")["error"], "cannot start the program: No such file or directory");
}

#[test]
fn each_agent_works_in_its_own_folder_and_the_shared_root_warns() {
    let deployment = Deployment::empty("home");
    let said = deployment.seal(
        "workspace_root = '{dir}/ws'\nagent.a = { capacity = 9, domains = ['own', 'all'] }\nagent.b = { capacity = 9, domains = ['own'] }\n\
         domain.own = { kind = 'command', argv = ['ls', '{{agent_workspace}}', '..'] }\n\
         domain.all = { kind = 'command', argv = ['grep', '-rs', '', '{{workspace_root}}'] }",
    );
    let warning = "law.toml:5: the domain all uses {{workspace_root}}";
    assert!(said.contains(warning), "{said}");
    deployment.write("ws/b/notes", "b's");
    deployment.write("ws/b/.env", SECRET);
    let up = deployment.up();
    let run = |agent, domain| printed(&deployment.client_as(agent).result(&json!({ "domain": domain })));
    assert_eq!(run("a", "own"), format!("..:\na\n\n{}:\n", deployment.path("ws/a").display()));
    assert!(run("b", "own").ends_with("/ws/b:\nnotes\n"));
    assert_eq!(run("a", "all"), format!("{}:b's\n", deployment.path("ws/b/notes").display()));
    assert!(up.stop().contains(warning));
}

#[test]
fn commands_run_side_by_side() {
    let shell = Shell::new("");
    let waiting: Vec<_> = (0..4).map(|n| shell.pause_between("", &format!("echo {n}"))).collect();
    assert_eq!(shell.says("echo quick"), "quick\n");
    let said: String = waiting.into_iter().map(|client| printed(&shell.release(client))).collect();
    assert_eq!(said, "0\n1\n2\n3\n");
}
