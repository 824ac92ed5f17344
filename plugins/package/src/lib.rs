//! Signed plugin packages, and whom a deployment trusts for them. It reads files and writes none, and runs no code.

#![forbid(unsafe_code)]

mod compiled;
mod package;
mod store;
mod trust;
mod words;

pub use compiled::Compiled;
pub use package::{CODE_FILE, MANIFEST_FILE, Package, SIGNATURE_FILE};
pub use store::Store;
pub use trust::Trust;
pub use words::{decode, encode};

/// An Ed25519 public key.
pub type PublicKey = [u8; 32];

/// What is wrong, where, and how to mend it. It may quote a publisher's text.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

/// The whole of the regular file at `path`.
pub fn read(path: &std::path::Path, bytes_max: usize) -> Result<Vec<u8>, Error> {
    use std::io::{self, Read};
    let mut bytes = Vec::new();
    let read = match std::fs::metadata(path) {
        Ok(found) if !found.is_file() => Err(io::Error::other("it is not a file")),
        _ => std::fs::File::open(path).and_then(|file| file.take(bytes_max as u64 + 1).read_to_end(&mut bytes)),
    };
    match read.map_err(|error| Error(format!("cannot read {path:?}: {error}")))? {
        length if length > bytes_max => {
            Err(Error(format!("{path:?} is larger than {bytes_max} bytes; make it smaller")))
        }
        _ => Ok(bytes),
    }
}
