//! Telling a damaged index, which a rebuild mends, from every other failure.

use crate::Error;
use rusqlite::ErrorCode;

#[derive(Debug)]
pub(super) enum Fault {
    /// The index holds what Pawl did not put there.
    Damaged(String),
    /// It cannot be read or written, as on a full disk.
    Unusable(String),
    Other(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        use ErrorCode::{ConstraintViolation, DatabaseCorrupt, NotADatabase, Unknown};
        match error.sqlite_error_code() {
            // With no code, a value is missing or of the wrong type.
            None | Some(DatabaseCorrupt | NotADatabase | ConstraintViolation | Unknown) => {
                Self::Damaged(error.to_string())
            }
            Some(_) => Self::Unusable(error.to_string()),
        }
    }
}
