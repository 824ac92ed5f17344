//! Why a log could not be read, or is not what it should be.

use crate::text::Escaped;
use pawl_stage::system::{AUDITORS, LOGS};
use serde::Serialize;
use std::fmt::{self, Display};
use std::io::{self, ErrorKind};
use std::path::Path;

/// Where a record lies.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Place {
    /// Its number, from 1, across all segments.
    pub record: u64,
    /// Its segment.
    pub file: String,
    /// Where it starts in the file. Where a whole batch is at fault, this is the start of the batch.
    pub offset: u64,
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "record {} ({}, byte {})", self.record, self.file, self.offset)
    }
}

/// What is wrong, and where.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
pub struct Error {
    /// What is wrong, and what to do about it.
    #[serde(rename = "error")]
    pub why: String,
    /// The first bad record, if the fault lies in one.
    #[serde(flatten)]
    pub place: Option<Place>,
}

impl Error {
    pub(crate) fn new(why: impl ToString) -> Self {
        Self { why: why.to_string(), place: None }
    }

    pub(crate) fn at(place: Place, why: impl ToString) -> Self {
        Self { why: why.to_string(), place: Some(place) }
    }

    pub(crate) fn unreadable(path: &Path, why: impl Display) -> Self {
        Self::new(format!("cannot read {path:?}: {why}"))
    }

    /// [`Self::unreadable`], with who may read the system deployment's logs.
    pub(crate) fn unopened(path: &Path, why: io::Error) -> Self {
        if why.kind() == ErrorKind::PermissionDenied && path.starts_with(LOGS) {
            return Self::unreadable(
                path,
                format_args!("{why}; use sudo, or join the group {AUDITORS} and log in again"),
            );
        }
        Self::unreadable(path, why)
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(f, "{}: {}", Escaped(place), Escaped(&self.why)),
            None => Escaped(&self.why).fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_who_may_not_read_the_systems_logs_is_told_the_group() {
        let names_it = |folder: &str, kind: ErrorKind| {
            Error::unopened(&Path::new(folder).join("frames"), kind.into()).why.contains("group pawl-auditors")
        };
        assert!(names_it(LOGS, ErrorKind::PermissionDenied));
        assert!(!names_it(LOGS, ErrorKind::Other) && !names_it("/srv/copy", ErrorKind::PermissionDenied));
    }
}
