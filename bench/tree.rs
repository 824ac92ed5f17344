//! A source tree to search, the same in every run.

use crate::interrupt;
use anyhow::Result;
use fastrand::Rng;
use std::fs;
use std::path::Path;

pub const FILES: usize = 50_000;
const FILES_PER_FOLDER: usize = 20;
const FOLDERS_PER_PACKAGE: usize = 25;
/// One file in this many holds a rare line. It shares no factor with the other strides.
const RARE_EVERY: usize = 251;
const RARE_LINE: &str = "    // FIXME: ratchet_slip_17 may overflow\n";
const WORDS: [&str; 16] = [
    "account", "batch", "budget", "cursor", "domain", "entry", "frame", "gate", "index", "journal", "ledger", "limit",
    "record", "segment", "signal", "ticket",
];

/// Most files are small and a few large. Some are binary, ignored or hidden, and those hold the rare line too.
pub fn generate(root: &Path, files: usize) -> Result<()> {
    let mut rng = Rng::with_seed(1);
    let lines: Vec<_> = (0..4096).map(|_| line(&mut rng)).collect();
    fs::write(root.join(".gitignore"), "*.log\n/package-7/\n")?;
    fs::write(root.join(".env"), RARE_LINE)?;
    for number in 0..files {
        let folder = number / FILES_PER_FOLDER;
        let folder = root.join(format!("package-{}/src/module-{folder}", folder / FOLDERS_PER_PACKAGE));
        if number % FILES_PER_FOLDER == 0 {
            interrupt::check()?;
            fs::create_dir_all(&folder)?;
        }
        let (extension, start) = match number % 50 {
            0 => ("bin", "\0"),
            1 => ("log", ""),
            2..10 => ("md", ""),
            _ => ("rs", ""),
        };
        let length = if number % 101 == 0 { rng.usize(500..3000) } else { rng.usize(10..150) };
        let mut content: Vec<_> = (0..length).filter_map(|_| rng.choice(&lines)).map(String::as_str).collect();
        if number % RARE_EVERY == 0 {
            content.insert(rng.usize(..length), RARE_LINE);
        }
        fs::write(folder.join(format!("file-{number}.{extension}")), start.to_owned() + &content.concat())?;
    }
    crate::sync(root)
}

fn line(rng: &mut Rng) -> String {
    let [a, b, c, d] = [(); 4].map(|()| rng.choice(WORDS).unwrap_or_default());
    format!("    let {a}_{b} = {c}.{d}({});\n", rng.u16(..))
}
