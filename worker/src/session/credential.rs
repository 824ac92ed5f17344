//! How the gate knows the agent that `pawl run` starts.

use super::Result;
use pawl_law::{Brief, Identity};
use pawl_stage::Home;

/// The header, if any, by which the gate will know the agent.
pub(super) fn header(home: &Home, Brief { agent: name, identity, user, .. }: &Brief) -> Result<String> {
    match *identity {
        Identity::Uid(uid) if uid == user.unwrap_or(nix::unistd::geteuid().as_raw()) => Ok(String::new()),
        Identity::Uid(uid) => Err(format!(
            "the agent {name} is known by uid {uid}; run this as that user, or leave out its `uid` to give it a token"
        )
        .into()),
        Identity::Certificate(_) => Err(format!(
            "the agent {name} is known by its certificate, at `listen.tls` alone; leave out its `certificate_sha256` to give it a token"
        )
        .into()),
        Identity::Token(_) => {
            let path = home.tokens().join(name);
            let token = std::fs::read_to_string(&path).map_err(|error| {
                let fix = if home.is_system() { "use sudo" } else { "`pawl seal` mints a new one" };
                format!("cannot read the token of {name} in {path:?}: {error}; {fix}")
            })?;
            match Identity::of_token(token.trim().as_bytes()) == *identity {
                true => Ok(format!("Authorization: Bearer {}\r\n", token.trim())),
                false => Err(format!("{path:?} does not hold the token of {name}; `pawl seal` mints a new one").into()),
            }
        }
    }
}
