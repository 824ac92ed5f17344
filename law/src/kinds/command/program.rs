//! Checks on a command's program: the law fixes it, its jail holds it, and running an agent's code needs approval.

use super::CommandDomain;
use super::interpreters::runs_agents_text;
use crate::{Change, Domain, Host, Law, LawError, SYSTEM_FOLDERS, Sealed, template};
use std::path::{Path, PathBuf};

/// Shells, and programs that pass their arguments to one.
#[rustfmt::skip]
const SHELLS: &[&str] = &[
    "sh", "ash", "bash", "rbash", "dash", "hush", "ksh", "mksh", "lksh", "oksh", "pdksh", "posh", "yash", "zsh",
    "csh", "tcsh", "fish", "elvish", "xonsh", "pwsh", "powershell", "nu", "rc", "es",
    "su", "sg", "runuser", "script", "watch", "parallel", "ssh",
];
/// Programs whose arguments name another program.
#[rustfmt::skip]
const WRAPPERS: &[&str] = &[
    "env", "timeout", "time", "nice", "ionice", "chrt", "taskset", "nohup", "setsid", "stdbuf", "flock", "xargs",
    "sudo", "doas", "busybox", "toybox", "prlimit", "setarch", "strace", "npx",
];

/// The name of the program at `path`, less a version such as that of `ksh93` or `zsh-5.9`.
fn stem(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path).trim_end_matches("-static");
    name.trim_end_matches(|character: char| character.is_ascii_digit() || ".-".contains(character))
}

/// Refuses `argv` if its program is not fixed, and names the shell or interpreter that would run the agent's text.
pub(super) fn check_words(argv: &[String], stdin: bool) -> Result<Option<String>, String> {
    let Some(program) = argv.first().filter(|program| !program.trim().is_empty()) else {
        return Err(r#"a command needs a program, in a line such as argv = ["cargo", "test"]"#.into());
    };
    if template::slots(program).next().is_some() {
        return Err("the program cannot be a slot; give each program its own domain".into());
    }
    if argv.iter().any(|word| word.contains('\0')) {
        return Err("`argv` cannot hold a NUL character; take it out".into());
    }
    let has_slot = |word: &String| template::slots(word).next().is_some();
    let is_wrapped = WRAPPERS.contains(&stem(program));
    // By its parts, since `env -S "sh -c"` names a shell within a word.
    let names_a_shell =
        |word: &str| word.split_whitespace().any(|part| SHELLS.contains(&stem(part.trim_start_matches("-S"))));
    let takes_a_script = |word: &String| {
        word == "--command" || (word.starts_with('-') && !word.starts_with("--") && word.ends_with('c'))
    };
    // After any other program, a shell's name is more likely a file's or a word to search for, unless `-c` follows.
    let shell = argv.iter().enumerate().position(|(at, word)| match at {
        0 => {
            SHELLS.contains(&stem(word)) || (["flock", "npx"].contains(&stem(word)) && argv.iter().any(takes_a_script))
        }
        _ => names_a_shell(word) && (is_wrapped || argv.get(at + 1).is_some_and(takes_a_script)),
    });
    let is_a_program = |word: &String| {
        !word.starts_with(|first: char| first == '-' || first.is_ascii_digit())
            && !word.contains('=')
            && !WRAPPERS.contains(&stem(word))
    };
    if shell.is_none() && is_wrapped && argv.iter().find(|word| is_a_program(word)).is_some_and(has_slot) {
        return Err(format!(
            "{program:?} would run whatever program the agent names; give each program its own domain"
        ));
    }
    match argv.split_at(shell.unwrap_or(argv.len())).1 {
        from @ [shell, ..] if stdin || from.iter().any(has_slot) => Ok(Some(shell.clone())),
        _ => Ok(interpreter(argv, is_wrapped, stdin).cloned()),
    }
}

/// The interpreter that would run the agent's text: the program, or one after a wrapper or as in `uv run python`.
fn interpreter(argv: &[String], is_wrapped: bool, stdin: bool) -> Option<&String> {
    let launcher = argv.iter().position(|word| ["run", "exec"].contains(&word.as_str()));
    let is_started = |at| at == 0 || is_wrapped || launcher.is_some_and(|launcher| launcher < at);
    let mut started = (0..argv.len()).filter(|&at| is_started(at)).filter_map(|at| argv.get(at..)?.split_first());
    started.find(|(word, arguments)| runs_agents_text(stem(word), arguments, stdin)).map(|(word, _)| word)
}

/// Refuses a law with a command whose program its jail would not find, and has each run of a shell approved.
pub(crate) fn check_programs(law: &mut Sealed, host: &dyn Host) -> Result<(), LawError> {
    let shell_of = |domain: &Domain| {
        let Some(command) = domain.kind.program() else { return Ok(None) };
        let shell = check_words(&command.argv, command.stdin).and_then(|own| Ok(own.or(find(law, command, host)?)));
        shell.map_err(|why| LawError::new(domain.lines.of("argv"), why))
    };
    let shells = law.domains.iter().map(shell_of).collect::<Result<Vec<_>, _>>()?;
    for (domain, shell) in law.domains.iter_mut().zip(shells).filter_map(|(domain, shell)| Some((domain, shell?))) {
        if let Some(key) = approval_key(domain).filter(|_| domain.approval_above != Some(0)) {
            let why = format!("{shell:?} would run the agent's text as code, so each run needs an approval");
            return Err(LawError::new(domain.lines.of(key), format!("{why}; write approval = true")));
        }
        domain.approval_above = Some(0);
    }
    Ok(())
}

/// Finds the program, and names the shell that the agent could feed once links are followed.
fn find(law: &Sealed, command: &CommandDomain, host: &dyn Host) -> Result<Option<String>, String> {
    let Some((name, arguments)) = command.argv.split_first() else { return Ok(None) };
    let search_path = command.jail.search_path();
    let candidates: Vec<PathBuf> = match name.contains('/') {
        true => vec![name.into()],
        false => search_path.split(':').map(|folder| Path::new(folder).join(name)).collect(),
    };
    let is_seen = |path: &Path| {
        let workspaces = law.agents.iter().filter_map(|agent| agent.workspace.as_ref());
        let mut roots = command.jail.read.iter().chain(&command.write).chain(&command.shared_root).chain(workspaces);
        SYSTEM_FOLDERS.iter().any(|system| path.starts_with(system))
            || roots.any(|root| path.starts_with(&root.path) || path.starts_with(&root.written))
    };
    let absolute = candidates.iter().filter(|path| path.is_absolute());
    let found: Vec<_> = absolute.filter_map(|path| Some((path, host.program(path)?))).collect();
    if let Some((_, real)) = found.iter().find(|(path, real)| is_seen(path) && is_seen(real)) {
        // A link can give a shell another name.
        let resolved = |word: &String| {
            Some(Path::new(word))
                .filter(|path| path.is_absolute())
                .and_then(|path| host.program(path))
                .unwrap_or_else(|| word.into())
        };
        let words = std::iter::once(real.clone()).chain(arguments.iter().map(resolved));
        let words: Vec<_> = words.map(|word| word.to_string_lossy().into_owned()).collect();
        // One file that is many programs goes by the name that it was called by.
        return if ["busybox", "toybox"].contains(&stem(&real.to_string_lossy())) {
            Ok(None)
        } else {
            check_words(&words, command.stdin)
        };
    }
    // What lies in a workspace differs between agents, and may not be built yet.
    if candidates.iter().any(|path| path.is_relative()) {
        return Ok(None);
    }
    let unseen = found.into_iter().map(|(path, real)| if is_seen(path) { real } else { path.clone() }).next();
    let elsewhere =
        || host.search_path().iter().map(|folder| folder.join(name)).find(|path| host.program(path).is_some());
    match unseen.or_else(elsewhere).as_deref().and_then(Path::parent) {
        Some(folder) if is_seen(folder) => Err(format!("{name:?} is in {folder:?}; add that folder to `env.PATH`")),
        Some(folder) => {
            let holder = folder.parent().filter(|_| folder.ends_with("bin")).unwrap_or(folder);
            Err(format!("{name:?} is in {folder:?}, which the jail cannot see; add {holder:?} to `read`"))
        }
        None if name.contains(' ') => {
            Err(format!(r#"there is no program {name:?}; give each word by itself, as in ["git", "diff"]"#))
        }
        None => Err(format!("there is no program {name:?} in {search_path}; install it, or correct `argv`")),
    }
}

/// Each domain that needs approvals though its table does not say so, unless it already did under `old`.
pub(crate) fn new_shells(law: &Law, old: Option<&Law>) -> Vec<Change> {
    let is_unsaid = |domain: &Domain| domain.approval_above.is_some() && approval_key(domain).is_none();
    let is_known = |domain: &Domain| old.and_then(|old| old.domain(domain.id)).is_some_and(|(_, old)| is_unsaid(old));
    let why = "hands the agent's text to a shell or an interpreter, so each run waits for `pawl approve`";
    let new = law.domains.iter().filter(|domain| is_unsaid(domain) && !is_known(domain));
    new.map(|domain| Change::narrowing(format!("domain {}: {why}", domain.name))).collect()
}

/// The key by which its table speaks of approvals.
fn approval_key(domain: &Domain) -> Option<&'static str> {
    ["approval", "approval_above"].into_iter().find(|key| domain.lines.keys.contains_key(*key))
}
