//! Programs that run an argument, or their standard input, as code.

use crate::template;

/// How one family of them reads its command line. The options are single letters.
struct Interpreter {
    names: &'static [&'static str],
    /// Options whose value is code.
    code: &'static str,
    /// Options whose value names the script.
    script: &'static str,
    /// Other options that take a value.
    valued: &'static str,
    /// Whether its first plain word is code, and not a file's name.
    starts_with_code: bool,
}

const fn family(names: &'static [&'static str], [code, script, valued]: [&'static str; 3]) -> Interpreter {
    Interpreter { names, code, script, valued, starts_with_code: false }
}

const INTERPRETERS: &[Interpreter] = &[
    family(&["python", "pypy", "ipython"], ["c", "m", "WX"]),
    family(&["node", "nodejs", "bun", "deno", "tsx", "ts-node"], ["ep", "", "rC"]),
    family(&["perl"], ["eE", "", "IMmFix"]),
    family(&["ruby", "jruby"], ["e", "", "IrCEFix"]),
    family(&["php"], ["rBRE", "fF", "cd"]),
    family(&["lua", "luajit"], ["e", "", "l"]),
    family(&["R", "Rscript", "julia"], ["eE", "f", ""]),
    Interpreter { starts_with_code: true, ..family(&["awk", "gawk", "mawk", "nawk"], ["e", "f", "Fv"]) },
];
/// Whole words that code follows.
const CODE_WORDS: &[&str] = &["--eval", "--print", "--source", "--run", "--import", "--loader", "eval"];

/// Whether the program `name` would run a slot in `arguments`, or the agent's `stdin`, as code. A slot that only names
/// a script, or is an argument of a fixed one, is data.
pub(super) fn runs_agents_text(name: &str, arguments: &[String], stdin: bool) -> bool {
    let Some(interpreter) = INTERPRETERS.iter().find(|known| known.names.contains(&name)) else { return false };
    let has_slot = |text: &str| template::slots(text).next().is_some();
    let (mut words, mut has_program) = (arguments.iter().map(String::as_str).peekable(), false);
    while let Some(word) = words.next() {
        let mut value = |attached| match attached {
            "" => words.next_if(|next| !next.starts_with('-')).unwrap_or_default(),
            attached => attached,
        };
        let (option, attached) = word.split_once('=').unwrap_or((word, ""));
        let code = if CODE_WORDS.contains(&option) {
            value(attached)
        } else if word.starts_with("--") {
            // What follows may be its value or the script, so the options may go on.
            let next = if attached.is_empty() { value("") } else { "" };
            if interpreter.starts_with_code && !has_program {
                next
            } else {
                has_program |= !next.is_empty() && !has_slot(next);
                continue;
            }
        } else if let Some(letters) = word.strip_prefix('-').filter(|letters| !letters.is_empty()) {
            let takes_value =
                |letter| [interpreter.code, interpreter.script, interpreter.valued].concat().contains(letter);
            let Some(from) = letters.find(takes_value).and_then(|at| letters.get(at..)) else { continue };
            let is_code = |letter| interpreter.code.contains(letter);
            if from.starts_with(is_code) {
                value(from.trim_start_matches(is_code))
            } else {
                let named = value(from.get(1..).unwrap_or_default());
                if from.starts_with(|letter| interpreter.script.contains(letter)) {
                    return stdin && (has_slot(named) || named == "/dev/stdin");
                }
                // Such a value can name or hold code, as in `perl -M`. Awk's are data.
                if has_slot(named) && !interpreter.starts_with_code {
                    return true;
                }
                continue;
            }
        } else if interpreter.starts_with_code && !has_program {
            word
        } else {
            return stdin && !has_program && (has_slot(word) || ["-", "/dev/stdin"].contains(&word));
        };
        if has_slot(code) {
            return true;
        }
        has_program |= !code.is_empty();
    }
    stdin && !has_program
}
