use crate::testing::{amend, law, try_law};
use crate::{Identity, LawError, Renewal};
use pawl_abi::bounds::{AGENTS_MAX, DOMAINS_MAX};
use std::path::Path;

#[track_caller]
fn assert_error(error: Result<crate::Law, LawError>, line: usize, words: &str) {
    let error = error.map(|law| law.source.clone()).unwrap_err();
    assert!(error.line == line && error.message.contains(words), "expected {line}: {words}, got {error}");
}

#[test]
fn each_mistake_gets_its_line_and_a_fix() {
    for (source, line, words) in [
        ("[agent.a]\ncapasity = 1", 2, r#"unknown key "capasity"; did you mean "capacity"?"#),
        ("[agents.a]", 1, r#"did you mean "agent"?"#),
        ("[agent.a]\ncapacity = 1\nworkspace_root = '/x'", 3, "unknown key \"workspace_root\""),
        ("\n[agent.a]\nuid = 1", 2, "add a line such as capacity = 1000"),
        ("[agent.a]\ncapacity = -1", 2, "a whole number from 0 to 1000000000000000, not -1"),
        ("[agent.a]\ncapacity = 1.5", 2, "not 1.5"),
        ("[agent.a]\ncapacity = '5'", 2, "not the string \"5\""),
        ("[agent.a]\ncapacity = 1_000_000_000_000_001", 2, "a whole number"),
        ("[agent.a]\ncapacity = 10,000", 2, "this is not TOML"),
        ("[agent.a]\nuid =\u{a0}1000", 2, "has a no-break space; type a plain ` `"),
        ("[agent.a]\n\u{200b}uid = 1", 2, "has an invisible character; remove it"),
        ("[agent.a]\nuser = “alice”", 2, "has a curly quote"),
        ("[agent.a]\nuser = alice # it’s hers", 2, "must be quoted"),
        ("[agent.a]\ncapacity = 1\ncapacity = 2", 3, "duplicate key"),
        ("[agent]\ncapacity = 1", 2, "[agent.NAME]"),
        ("[[agent]]\ncapacity = 1", 1, "[agent.NAME]"),
        ("[agent.'a b']\ncapacity = 1", 1, "is not a name"),
        ("[agent.a]\ncapacity = 1\nuser = 'bob'", 3, "no user \"bob\""),
        ("[agent.a]\ncapacity = 1\nuid = 1\nuser = 'alice'", 4, "not both"),
        ("[agent.a]\ncapacity = 1\nuid = 1000\n[agent.b]\ncapacity = 1\nuser = 'alice'", 6, "a already has this user"),
        ("[agent.a]\ncapacity = 1\ndomains = 'x'", 3, "a list of strings"),
        ("[agent.a]\ncapacity = 1\ndomains = [\n'file']\n[domain.files]\nkind = 'files'", 4, "did you mean \"files\"?"),
        ("[agent.a]\ncapacity = 1\ndomains = ['f']\n[domain.f]\nkind = 'files'", 3, "set `workspace` here"),
        ("[agent.a]\ncapacity = 1\nworkspace = '/missing'", 3, "there is no folder"),
        ("[agent.a]\ncapacity = 1\nworkspace = '/home'", 3, "overlaps Pawl's home"),
        ("workspace_root = 'work'\n[agent.a]\ncapacity = 1", 1, "overlaps Pawl's home"),
        ("[domain.d]\nkind = 'files'\nroot = '/proc/1'", 3, "kernel's own files"),
        (
            "[domain.d]\nkind = 'files'\nwrite = true\nroot = '/read-only'\n[agent.a]\ncapacity = 1\ndomains = ['d']",
            4,
            "cannot change",
        ),
        ("[domain.d]\ncost = 1", 1, "needs kind = \"frame\" or kind = \"files\""),
        ("[domain.d]\nknid = 'files'", 2, "did you mean \"kind\"?"),
        ("[domain.d]\nkind = 'file'", 2, "did you mean \"files\"?"),
        ("[domain.d]\nkind = 'frame'\ncost = 2", 3, "unknown key \"cost\""),
        ("[domain.d]\nkind = 'files'\ncost = 0", 3, "from 1 to"),
        ("[domain.d]\nkind = 'files'\nwrite = 'true'", 3, "true or false"),
        ("[domain.d]\nkind = 'files'\nhide = [\n'ok',\n'a{']", 5, "a{"),
        ("[domain.d]\nkind = 'frame'\ncloses = ['nothing']", 3, "no domain \"nothing\""),
        ("[domain.d]\nkind = 'frame'\nid = 7", 3, "hex digits"),
        ("[domain.d]\nkind = 'frame'\nid = '0x0'", 3, "not zero"),
        ("[domain.d]\nkind = 'frame'\nid = '0x1'\n[domain.e]\nkind = 'frame'\nid = '0x01'", 6, "d already has the id"),
        ("[domain.d]\nkind = 'frame'\nforward = '/home/pawl/run/gate.sock'", 3, "overlaps Pawl's home"),
    ] {
        assert_error(try_law(source.as_bytes()), line, words);
    }
    assert_error(try_law(b"# ok\n# caf\xe9\n"), 2, "UTF-8");
    assert_error(try_law(b"\xff\xfe[\0"), 1, "UTF-8");
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let source = "[agent.a]\nuser = 'alice'\ncapacity = 0x10\nworkspace = '/srv/é b'\n";
    let (plain, saved) = (law(source), law(&format!("\u{feff}{}", source.replace('\n', "\r\n"))));
    assert_eq!((&saved.agents, &saved.accounts), (&plain.agents, &plain.accounts));
    assert_eq!((plain.agents[0].identity, plain.accounts[0].capacity), (Identity::Uid(1000), 16));
}

#[test]
fn an_agent_works_under_the_workspace_root_unless_it_names_a_workspace() {
    let law = law("workspace_root = '/link'\n[agent.a]\ncapacity = 1\n[agent.b]\ncapacity = 1\nworkspace = '/opt/b'");
    let workspaces: Vec<_> = law.agents.iter().map(|agent| agent.workspace.clone().unwrap().path).collect();
    assert_eq!(workspaces, [Path::new("/srv/a"), Path::new("/opt/b")]);
}

#[test]
fn agents_and_domains_are_bounded() {
    let agents = |count| (0..count).map(|n| format!("[agent.a{n}]\ncapacity = 1\n")).collect::<String>();
    let domains = |count| (0..count).map(|n| format!("[domain.d{n}]\nkind = 'frame'\n")).collect::<String>();
    assert_eq!(law(&(agents(AGENTS_MAX) + &domains(DOMAINS_MAX))).agents.len(), AGENTS_MAX);
    assert_error(try_law(agents(AGENTS_MAX + 1).as_bytes()), 2 * AGENTS_MAX + 1, "at most 4096");
    assert_error(try_law(domains(DOMAINS_MAX + 1).as_bytes()), 2 * DOMAINS_MAX + 1, "at most 1024");
}

#[test]
fn capacity_cannot_rise_even_by_removing_and_re_adding() {
    let source = "[agent.a]\ncapacity = 9\nactions = 5\n";
    let first = law(source);
    let without = amend(&first, "[agent.b]\ncapacity = 1", &[]).unwrap();
    for previous in [&first, &without] {
        assert_error(amend(previous, &source.replace('9', "10"), &[]), 2, "pawl renew a");
        assert_error(amend(previous, &source.replace('5', "6"), &[]), 3, "actions = 5 or less");
        assert_error(amend(previous, &source.replace("actions = 5", ""), &[]), 1, "actions = 5 or less");
        let again = amend(previous, source, &[]).unwrap();
        assert_eq!((again.agents[0].number, &again.accounts[0]), (0, &first.accounts[0]));
    }
    let renewed = amend(&first, "[agent.a]\ncapacity = 99", &[Renewal { agent: "a".into(), reopen: false }]).unwrap();
    assert_eq!((renewed.accounts[0].term, renewed.accounts[0].capacity), (2, 99));
    assert_error(amend(&first, source, &[Renewal { agent: "b".into(), reopen: false }]), 1, "no agent \"b\"");
}

#[test]
fn a_domain_keeps_its_id_even_by_removing_and_re_adding() {
    let without = amend(&law("[domain.d]\nkind = 'frame'\nid = '0x7'"), "", &[]).unwrap();
    assert_error(amend(&without, "[domain.d]\nkind = 'frame'", &[]), 1, "id = \"0x0000000000000007\"");
}

#[test]
fn no_other_way_may_lead_to_a_closing_domains_files() {
    let source = |root: &str, closes: &str| {
        format!(
            "[domain.all]\nkind = 'files'\nroot = '{root}'\ncloses = [{closes}]\n\
             [domain.private]\nkind = 'files'\nroot = '/srv/private'\ncloses = ['out']\n\
             [domain.out]\nkind = 'frame'\n[agent.a]\ncapacity = 1\ndomains = ['all', 'out']"
        )
    };
    for root in ["/srv", "/srv/private", "/srv/private/sub", "/link/private"] {
        assert_error(
            try_law(source(root, "").as_bytes()),
            4,
            "a can reach the files of private through the domain all",
        );
        assert!(try_law(source(root, "'out'").as_bytes()).is_ok());
    }
    assert!(try_law(source("/srv/private-old", "").as_bytes()).is_ok());
    let shared_workspace = "workspace_root = '/srv'\n[agent.a]\ncapacity = 1\ndomains = ['x', 'y']\n\
        [domain.x]\nkind = 'files'\ncloses = ['x']\n[domain.y]\nkind = 'files'";
    assert_error(try_law(shared_workspace.as_bytes()), 8, "through the domain y");
}

#[test]
fn the_law_relies_on_no_link_or_socket_that_an_agent_can_move() {
    let writer =
        "[agent.a]\ncapacity = 1\ndomains = ['w', 'd']\n[domain.w]\nkind = 'files'\nwrite = true\nroot = '/opt'\n";
    let with = |rest: &str| try_law(format!("{writer}[domain.d]\n{rest}").as_bytes());
    assert_error(with("kind = 'frame'\nforward = '/opt/s.sock'"), 10, "keep the socket outside");
    assert_error(with("kind = 'files'\nroot = '/opt/link'"), 10, "name the folder that the link leads to");
    assert!(with("kind = 'files'\nroot = '/opt/plain'").is_ok());
}

#[test]
fn a_raise_names_every_agent_that_needs_a_renewal() {
    let fleet = |count, capacity| String::from_iter((0..count).map(|n| format!("agent.a{n}.capacity = {capacity}\n")));
    let first = law(&fleet(9, 1));
    assert_error(amend(&first, &fleet(3, 2), &[]), 1, "`pawl renew a0 a1 a2`");
    assert_error(amend(&first, &fleet(9, 2), &[]), 1, "`pawl renew --all`, since it rises for 9 agents");
}
