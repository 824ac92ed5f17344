//! The secrets that open the dashboard.

use crate::Error;
use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

/// 128 bits, if it is in hex. That is past guessing, so wrong tokens need no rate limit.
const TOKEN_BYTES_MIN: usize = 32;
const TOKEN_BYTES_MAX: usize = 1024;

/// A bearer token.
pub struct Token(String);

impl Token {
    /// A new one.
    pub fn random() -> Result<Self, Error> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(|why| Error::new(format!("cannot make a token: {why}")))?;
        Ok(Self(hex::encode(bytes)))
    }

    /// The one in the file at `path`, which is made, with its folder, if it is absent.
    pub fn kept_in(path: &Path) -> Result<Self, Error> {
        let fresh = Self::random()?;
        let unusable = |why| Error::new(format!("cannot use the token file {path:?}: {why}"));
        path.parent()
            .map_or(Ok(()), |folder| DirBuilder::new().recursive(true).mode(0o700).create(folder))
            .map_err(unusable)?;
        let kept = match File::options().write(true).create_new(true).mode(0o600).open(path) {
            Ok(mut file) => writeln!(file, "{}", fresh.0).and_then(|()| file.sync_all()).map(|()| fresh),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Self::read(path),
            Err(error) => Err(error),
        };
        kept.map_err(unusable)
    }

    fn read(path: &Path) -> io::Result<Self> {
        let (file, mut text) = (File::open(path)?, String::new());
        let found = file.metadata()?;
        if let Some(why) = exposure(found.uid(), found.mode(), nix::unistd::geteuid().as_raw()) {
            return Err(io::Error::other(format!("{why}; remove it, and a private one is made")));
        }
        file.take(2 * TOKEN_BYTES_MAX as u64).read_to_string(&mut text)?;
        let token = text.trim();
        if !(TOKEN_BYTES_MIN..=TOKEN_BYTES_MAX).contains(&token.len()) || !token.bytes().all(|b| b.is_ascii_graphic()) {
            return Err(io::Error::other(format!(
                "a token is {TOKEN_BYTES_MIN} to {TOKEN_BYTES_MAX} ASCII characters with no space; \
                 remove the file, and a good one is made"
            )));
        }
        Ok(Self(token.into()))
    }

    /// Its text.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// BLAKE3's hashes compare in constant time, and hashing first hides the length.
    pub(super) fn is(&self, offered: &str) -> bool {
        blake3::hash(self.0.as_bytes()) == blake3::hash(offered.as_bytes())
    }
}

/// Why someone other than `user` and root could have chosen a file's token, or anyone could read it.
fn exposure(owner: u32, mode: u32, user: u32) -> Option<String> {
    if owner != user && owner != 0 {
        Some(format!("it belongs to user {owner}, who is neither you nor root"))
    } else if mode & 0o007 != 0 {
        Some("every user can reach it".into())
    } else {
        (mode & 0o020 != 0).then(|| "its group can write it".into())
    }
}

/// The tokens of one run.
pub struct Tokens {
    /// It dies with the process. A page stores only this, so whoever takes the port next learns nothing from it.
    pub own: Token,
    /// The one from a file.
    pub kept: Option<Token>,
}

impl Tokens {
    pub(super) fn accept(&self, offered: &str) -> bool {
        self.own.is(offered) | self.kept.as_ref().is_some_and(|kept| kept.is(offered))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_files_folder_is_made_for_this_user_alone() {
        let home = tempfile::tempdir().unwrap();
        let (folder, file) = (home.path().join(".config/pawl"), home.path().join(".config/pawl/dashboard.key"));
        assert!(Token::kept_in(&file).unwrap().is(Token::kept_in(&file).unwrap().expose()));
        assert_eq!(folder.metadata().unwrap().mode() & 0o777, 0o700);
    }

    #[test]
    fn a_token_file_is_this_users_or_roots_and_nobody_else_can_write_it() {
        let files = [(7, 0o600), (7, 0o640), (0, 0o640), (8, 0o640), (7, 0o620), (0, 0o660), (7, 0o604), (7, 0o602)];
        let accepted = files.map(|(owner, mode)| exposure(owner, mode, 7).is_none());
        assert_eq!(accepted, [true, true, true, false, false, false, false, false]);
    }
}
