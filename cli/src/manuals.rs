//! What is made from the help of `pawl` and its subcommands: manual pages, and completions for a shell.

use anyhow::{Context, Result};
use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};
use std::fs;
use std::path::Path;

/// The script that completes each command that `--help` shows. `clap_complete` would offer the hidden ones too.
pub fn completions(pawl: &Command, shell: clap_complete::Shell) -> Vec<u8> {
    let bare = Command::new("pawl").version(env!("CARGO_PKG_VERSION")).args(pawl.get_arguments());
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut bare.subcommands(shown(pawl)), "pawl", &mut script);
    script
}

fn shown(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set())
}

/// Writes one page for each command that `--help` shows.
pub fn write(pawl: Command, folder: &Path) -> Result<()> {
    let mut pawl = pawl.disable_help_subcommand(true);
    pawl.build();
    write_family(&pawl, "pawl-gate(8)", folder)
}

fn write_family(command: &Command, see_also: &str, folder: &Path) -> Result<()> {
    let name = command.get_display_name().unwrap_or(command.get_name());
    let path = folder.join(format!("{name}.1"));
    fs::write(&path, page(command, name, see_also)?).with_context(|| format!("cannot write {path:?}"))?;
    shown(command).try_for_each(|subcommand| write_family(subcommand, &format!("{name}(1)"), folder))
}

fn page(command: &Command, name: &str, see_also: &str) -> Result<Vec<u8>> {
    let mut page = Vec::new();
    let version = concat!("Pawl ", env!("CARGO_PKG_VERSION"));
    // `Man` drops an empty date, which moves the later fields up.
    let title = Man::new(command.clone()).title(name.to_uppercase()).date("\"\"").source(version);
    let man = title.manual("Pawl Manual");
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_description_section(&mut page)?;
    man.render_options_section(&mut page)?;
    if command.has_subcommands() {
        man.render_subcommands_section(&mut page)?;
    }

    let mut end = Roff::new();
    // `Man` would run these lines together, and their columns with them.
    let notes = command.get_after_long_help().or(command.get_after_help()).map(ToString::to_string);
    if let Some(notes) = notes {
        end.control("SH", ["EXAMPLES"]).control("nf", []);
        for line in notes.lines().filter(|line| !matches!(*line, "Example:" | "Examples:")) {
            end.text([roman(line)]);
        }
        end.control("fi", []);
    }
    end.control("SH", ["SEE ALSO"]).text([bold(see_also), roman(", and the manual in share/doc/pawl.")]);
    end.to_writer(&mut page)?;
    Ok(page)
}
