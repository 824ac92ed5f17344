//! Follows each page from the top, as its reader would. `scenes.md` has what a page takes for granted.

use super::laws::{Draft, check_manifest};
use super::{Block, Page, anchor, repository};
use crate::harness::*;
use nix::sys::signal::{Signal, kill};
use regex_lite::Regex;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

/// All that an example can run besides `pawl`, so that none reaches the network.
const TOOLS: [&str; 10] = ["cat", "chmod", "cp", "diff", "find", "git", "grep", "mkdir", "sed", "sleep"];
/// Each placeholder, and where an earlier command has printed its value.
const PLACEHOLDERS: [(&str, &str); 3] =
    [(" ID ", r#"effect_id":"([^"]+)"#), (" KEY ", r"plugin trust (\S+)"), ("9f2c…", r#"certificate_sha256 = "(\w+)"#)];

static SCENES: LazyLock<Page> = LazyLock::new(|| Page::read("integration-tests/manual/scenes.md"));
static NEEDS_THE_GATE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(pawl (call|run|mcp|approve|pause)|GET|POST)\b"));
static NEVER_ENDS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^pawl (dashboard|.* --(watch|follow|http)\b)"));
/// Times, ids, and `…`.
static VARIES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[\d-]{10}T[\d:.]+Z|[\da-f-]{36}|pawl:r?\d+-\w+|\d+ ms|(\b[\da-f]{4})?…"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).unwrap()
}

fn is_like(shown: &str, said: &str) -> bool {
    let fits = |(shown, said): (&str, &str)| match &Vec::from_iter(VARIES.split(shown))[..] {
        [first, middle @ .., last] => (said.strip_prefix(first).and_then(|rest| rest.strip_suffix(last)))
            .and_then(|rest| middle.iter().try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1)))
            .is_some(),
        _ => shown == said,
    };
    shown.lines().count() == said.lines().count() && shown.lines().zip(said.lines()).all(fits)
}

fn words(command: &str) -> Vec<String> {
    shlex::split(command).unwrap_or_else(|| panic!("a quote is left open in {command}"))
}

/// Runs `pawl` where it has no deployment to act on, and gives what its parser objects to.
fn complaint(arguments: &[String]) -> Option<String> {
    assert!(!arguments.iter().any(|word| word.starts_with("--url")), "{arguments:?} could reach a host");
    let nowhere = Deployment::empty("home");
    let said = text(&nowhere.command(&[]).env("HOME", nowhere.path("")).args(arguments).output().unwrap());
    said.starts_with("error:").then(|| format!("pawl {arguments:?}: {said}"))
}

fn parses(arguments: &[String]) {
    assert_eq!(complaint(arguments), None);
}

struct Reader {
    up: Option<Running>,
    /// Its folder is the reader's home.
    deployment: Deployment,
    folder: PathBuf,
    /// On loopback. It stands for each address at which an example listens.
    address: String,
    draft: Draft,
    is_sealed: bool,
    said: String,
}

impl Reader {
    fn new() -> Self {
        let deployment = Deployment::empty(".local/state/pawl");
        ["bin", "shop"].iter().for_each(|name| fs::create_dir(deployment.path(name)).unwrap());
        let path = std::env::var_os("PATH").unwrap();
        for tool in TOOLS {
            let found = std::env::split_paths(&path).map(|folder| folder.join(tool)).find(|file| file.exists());
            std::os::unix::fs::symlink(found.unwrap(), deployment.path("bin").join(tool)).unwrap();
        }
        let echo =
            include_str!("../plugins/echo.wat").replace(r#"\04\00\00\00" "echo""#, r#"\08\00\00\00" "forecast""#);
        deployment.write("forecast.wasm", wat::parse_str(echo).unwrap());
        deployment.write("secret", "the-value-of-a-secret\n");
        let address = format!("127.{}.{}.1", fastrand::u8(1..), fastrand::u8(..));
        // A key for the pages whose `pawl plugin sign` is not run.
        let said = format!("plugin trust 58{}\n", "66".repeat(31));
        let (folder, draft) = (deployment.path("shop"), Draft::default());
        Self { up: None, deployment, folder, address, draft, is_sealed: true, said }
    }

    /// With this reader's folders, user, address and values in place of the page's.
    fn own(&self, text: &str) -> String {
        let home = self.deployment.path("").display().to_string();
        let text = pattern("/(home/me/|(srv/|mnt/))").replace_all(text, format!("{home}$2"));
        let text = pattern(r"(127\.0\.0\.1|0\.0\.0\.0|pawl\.example\.com):74")
            .replace_all(&text, format!("{}:174", self.address))
            .replace("pawl.example.com", &self.address)
            .replace("uid = 1000", &format!("uid = {}", nix::unistd::geteuid()));
        PLACEHOLDERS.iter().fold(text, |text, (name, place)| match text.contains(name) {
            true => match pattern(place).captures_iter(&self.said).last() {
                Some(found) => text.replace(name, &name.replace(name.trim(), &found[1])),
                None => text,
            },
            false => text,
        })
    }

    fn spawn(&self, command: &str) -> Running {
        let (mut shell, at) = (Command::new("/bin/sh"), |name| self.deployment.path(name));
        let programs = Path::new(env!("CARGO_BIN_EXE_pawl")).with_file_name("");
        shell.args(["-ec", command]).current_dir(&self.folder).env_clear().env("HOME", at(""));
        shell.env("PATH", std::env::join_paths([programs, at(".cargo/bin"), at("bin")]).unwrap());
        shell.env("PAWL_HOME", self.deployment.home.path()).env("REPOSITORY", repository());
        shell.env("GIT_ALLOW_PROTOCOL", "file").env("GIT_CONFIG_NOSYSTEM", "1");
        let asks = command.starts_with("pawl secret set");
        Running::spawn_with_input(shell, if asks { File::open(at("secret")).unwrap().into() } else { Stdio::null() })
    }

    /// Without an answer to compare, it must succeed.
    fn run(&mut self, command: &str, shown: &str) {
        if NEEDS_THE_GATE.is_match(command) {
            (!self.is_sealed).then(|| self.run("pawl seal", ""));
            self.up.is_none().then(|| self.run("pawl up", ""));
        }
        self.is_sealed |= command.starts_with("pawl seal");
        let command = self.own(&command.replace("pawl dashboard", "pawl dashboard --listen 127.0.0.1:7412"));
        let (is_success, said) = match &Vec::from_iter(command.splitn(3, ' '))[..] {
            ["GET" | "POST", path, body @ ..] => {
                let mut client = self.deployment.client();
                let get = format!("GET {path} HTTP/1.1\r\nHost: pawl\r\n\r\n").into_bytes();
                client.send_bytes(&body.first().map_or(get, |body| post(path, "", body)));
                (false, client.receive_bytes().unwrap().split_once("\r\n\r\n").unwrap().1.to_owned())
            }
            ["pawl", "up", ..] => {
                self.up.insert(self.spawn(&format!("exec {command}"))).wait_for("pawl: ready");
                return;
            }
            ["cd", ..] => {
                let (status, folder) = self.spawn(&format!("{command}\npwd")).end();
                self.folder = folder.trim_end().into();
                (status.success(), folder)
            }
            _ if NEVER_ENDS.is_match(&command) => {
                let mut running = self.spawn(&format!("exec {command}"));
                (0..shown.lines().count().max(1)).for_each(|_| drop(running.wait_for("")));
                kill(running.pid(), Signal::SIGTERM).unwrap();
                let (status, said) = running.end();
                ((status.success() || status.signal().is_some()) && !said.starts_with("error:"), said)
            }
            _ => {
                let (status, said) = self.spawn(&command).end();
                (status.success(), said)
            }
        };
        let is_right = if shown.is_empty() { is_success } else { is_like(&self.own(shown), &said) };
        assert!(is_right, "{command}\ngave:\n{said:.2000}\nand the page shows:\n{shown}");
        self.said += &said;
    }

    fn write_law(&mut self, law: &str) {
        self.deployment.write_law(law);
        self.is_sealed = false;
    }

    fn set_scene(&mut self, name: &str) {
        for block in SCENES.blocks.iter().filter(|block| block.heading.split(", ").any(|heading| heading == name)) {
            match &*block.language {
                "toml" => self.write_law(&self.own(&block.text)),
                _ => block.examples().iter().for_each(|(command, shown)| self.run(command, shown)),
            }
        }
    }

    fn take_law(&mut self, block: &str) {
        if block.starts_with("[[capability]]") {
            return check_manifest(block).unwrap();
        }
        self.draft.add(&self.own(block));
        let (law, certificate) = self.draft.on_loopback();
        self.write_law(&law);
        fs::write(self.deployment.home.path().join("ca.pem"), certificate).unwrap();
        // A plugin's domain means nothing without its package.
        match law.contains(r#"kind = "plugin""#) {
            true => self.run("pawl seal --dry-run", ""),
            false => self.draft.check().unwrap_or_else(|why| panic!("{why}")),
        }
    }

    fn take_json(&self, block: &str) {
        self.deployment.write("example.json", block);
        let json: serde_json::Value = serde_json::from_str(block).unwrap();
        if let Some(arguments) = json.pointer("/mcpServers/pawl/args") {
            let arguments: Vec<String> = serde_json::from_value(arguments.clone()).unwrap();
            parses(&Vec::from_iter(arguments.iter().map(|word| self.own(word))));
        }
    }

    /// What can be checked of a command without running it.
    fn look_at(&self, command: &str) {
        for part in words(&self.own(command)).split(|word| ["|", "&&", ">"].contains(&&**word)) {
            match &Vec::from_iter(part.iter().map(String::as_str))[..] {
                ["pawl", ..] => parses(&part[1..]),
                ["sudo", "pawl", ..] => parses(&part[2..]),
                ["curl", .., "-d", body] if body.starts_with('{') => {
                    let verdict = self.spawn(&format!("pawl explain --draft '{body}'")).end().1;
                    assert!(verdict.starts_with("AUTHORIZED"), "{body}: {verdict}");
                }
                _ => {}
            }
        }
    }

    /// Gives the rows of the scenes' table that excused something.
    fn follow(mut self, page: &Page) -> BTreeSet<usize> {
        let (name, mut excuses, mut scenes) = (page.path.trim_start_matches("docs/"), BTreeSet::new(), BTreeSet::new());
        self.set_scene(name);
        for block @ Block { heading, language, text } in &page.blocks {
            match &**language {
                "toml" => self.take_law(text),
                "json" => self.take_json(text),
                _ => {
                    let scene = format!("{name}#{}", anchor(heading));
                    scenes.insert(scene.clone()).then(|| self.set_scene(&scene));
                    for (command, shown) in block.examples() {
                        let holds = |cell: &str| {
                            cell == "All" || cell.split('`').skip(1).step_by(2).any(|words| command.contains(words))
                        };
                        let excuse = SCENES.rows.iter().position(|(_, row)| row[0] == name && holds(&row[1]));
                        println!("{name}: {}: {command:.60?}", if excuse.is_some() { "excused" } else { "run" });
                        match (excuse, &**language) {
                            (None, "sh" | "console" | "http") => self.run(&command, &shown),
                            (None, _) => panic!("the {language:?} block under {heading:?} is neither run nor excused"),
                            (Some(_), "sh" | "console") => self.look_at(&command),
                            (Some(_), _) => {}
                        }
                        excuses.extend(excuse);
                    }
                }
            }
        }
        excuses
    }
}

#[test]
fn every_example_works_or_is_excused() {
    let pages = Page::of_the_manual();
    let used: Vec<_> = std::thread::scope(|scope| {
        let start = |page| {
            let page: &Page = page;
            std::thread::Builder::new().name(page.path.clone()).spawn_scoped(scope, || Reader::new().follow(page))
        };
        Vec::from_iter(pages.iter().map(start)).into_iter().flat_map(|reader| reader.unwrap().join().unwrap()).collect()
    });
    for (at, (_, row)) in SCENES.rows.iter().enumerate() {
        assert!(used.contains(&at), "nothing needs the excuse {row:?}");
    }
}

/// `--help` keeps it from acting. A sentence may leave out what a command requires, or have a placeholder for it.
#[test]
fn every_command_and_option_in_a_sentence_exists() {
    let spans: BTreeSet<_> = Page::of_the_manual().into_iter().flat_map(|page| page.spans).collect();
    let commands = Vec::from_iter(spans.iter().filter_map(|span| span.strip_prefix("pawl ")));
    assert!(commands.len() > 40);
    let lacks_a_value = pattern("error: (a value is required|the following required|invalid value '[A-Z]+')");
    for complaint in commands.iter().filter_map(|command| complaint(&words(&format!("{command} --help")))) {
        assert!(lacks_a_value.is_match(&complaint), "{complaint}");
    }
}

#[test]
fn an_answer_may_differ_only_in_what_varies() {
    let shown = "2027-01-31T09:30:02.114Z costs 5, token=5d0c…\n";
    assert!(is_like(shown, "2031-02-03T04:05:06.789Z costs 5, token=abcdef\n"));
    for said in ["now costs 6, token=a", "now costs 5, token=a\nmore", ""] {
        assert!(!is_like(shown, said), "{said}");
    }
}
