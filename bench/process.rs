//! What /proc says of a process.

use anyhow::{Context, Result};
use std::iter::successors;
use std::{fs, io};

const NOT_DUMPABLE: &str = "the stages are not dumpable, so their PSS can be read only with CAP_SYS_PTRACE. \
    Run `make bench ARGS='memory --page'` as root";

#[derive(Clone, Copy, PartialEq)]
pub struct Process(pub u32);

impl Process {
    fn field(self, file: &str, name: &str) -> Result<String> {
        let path = format!("/proc/{}/{file}", self.0);
        let text = fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))?;
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
        Ok(value.with_context(|| format!("{path} has no {name}"))?.into())
    }

    fn bytes(self, file: &str, name: &str) -> Result<f64> {
        Ok(self.field(file, name)?.parse::<f64>()? * 1024.0)
    }

    pub fn name(self) -> Result<String> {
        self.field("status", "Name:")
    }

    /// It, and its descendants.
    pub fn family(self) -> Result<Vec<Self>> {
        let parent = |process: &Self| process.field("status", "PPid:").ok()?.parse().ok().map(Self);
        let all = fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok().map(Self));
        Ok(all.filter(|&process| successors(Some(process), parent).any(|ancestor| ancestor == self)).collect())
    }

    /// The most that it has held, as RSS.
    pub fn peak_bytes(self) -> Result<f64> {
        self.bytes("status", "VmHWM:")
    }

    /// PSS, in which a page that several processes share counts in part for each.
    pub fn proportional_bytes(self) -> Result<f64> {
        self.bytes("smaps_rollup", "Pss:").map_err(|error| match error.downcast_ref().map(io::Error::kind) {
            Some(io::ErrorKind::PermissionDenied) => error.context(NOT_DUMPABLE),
            _ => error,
        })
    }
}
