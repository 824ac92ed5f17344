//! Laws for tests, drafted against an imaginary host on which every folder exists.

#![expect(clippy::unwrap_used, reason = "only tests call this")]

use crate::kinds::plugin::{Manifest, Pin, Version};
use crate::{Amendment, Host, Identity, Law, LawError, Renewal, Root, Sealed, draft, kinds::Kind};
use ed25519_dalek::{Signer, SigningKey};
use pawl_abi::Act;
use pawl_abi::oversight::{Ruling, Terms};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// That of the imaginary host's one plugin.
pub const MANIFEST: &str = r#"id = "notes"
name = "Notes"
version = "1.0.0"
api_version = 1
min_core_version = "0.1.0"
max_core_version = "0.9.0"
tool.note = { description = "Takes a note.", schema = { type = "object" } }
capability = [
    { kind = "host", host = "api.test" },
    { kind = "secret", name = "token", host = "api.test" },
    { kind = "read", path = "./in/", host = "api.test" },
    { kind = "write", path = "out" },
]
"#;

/// Its home is `/home/pawl`, its one user is `alice`, and an agent's token is its name.
/// `/link` and `/opt/link` lead to `/srv`. Every program is in `/usr/bin`, but for `cargo`, which is in alice's
/// `.cargo/bin`, and those whose names start with `missing`. `innocent` is a link to `dash`. Its one secret
/// is `token`.
pub struct ImaginaryHost;

impl Host for ImaginaryHost {
    fn home(&self) -> &Path {
        Path::new("/home/pawl")
    }

    fn linked_parts(&self) -> &[PathBuf] {
        &[]
    }

    fn programs(&self) -> &Path {
        Path::new("/usr/lib/pawl")
    }

    fn spare_owner(&self) -> Option<u32> {
        None
    }

    fn user_home(&self) -> Option<PathBuf> {
        Some("/home/alice".into())
    }

    fn search_path(&self) -> Vec<PathBuf> {
        vec!["/home/alice/.cargo/bin".into()]
    }

    fn program(&self, path: &Path) -> Option<PathBuf> {
        match (path.parent()?.to_str()?, path.file_name()?.to_str()?) {
            ("/home/alice/.cargo/bin", "cargo") => Some(path.into()),
            ("/usr/bin", "innocent") => Some("/usr/bin/dash".into()),
            ("/usr/bin" | "/bin", name) if name != "cargo" && !name.starts_with("missing") => Some(path.into()),
            _ => None,
        }
    }

    fn uid_of(&self, user: &str) -> Option<u32> {
        (user == "alice").then_some(1000)
    }

    fn resolve(&self, path: &Path) -> Result<Root, String> {
        let written = self.home().join(path);
        let path = ["/link", "/opt/link"].iter().find_map(|link| written.strip_prefix(link).ok());
        let path = path.map_or(written.clone(), |rest| PathBuf::from("/srv").join(rest));
        Ok(Root { path, written, owner: None })
    }

    fn is_folder(&self, path: &Path) -> bool {
        !path.ends_with("missing")
    }

    fn is_barred(&self, folder: &Path, writes: bool, _user: Option<u32>) -> bool {
        writes && folder.ends_with("read-only")
    }

    fn secret_names(&self) -> Result<&[String], String> {
        static NAMES: LazyLock<[String; 1]> = LazyLock::new(|| ["token".into()]);
        Ok(&*NAMES)
    }

    fn certificates(&self, _path: &Path) -> Result<Vec<String>, String> {
        Ok(vec!["AA==".into()])
    }

    fn plugin(&self, id: &str, _version: Option<&Version>) -> Result<Pin, String> {
        let pin = Pin { publisher: [9; 32], manifest: Manifest::parse(MANIFEST.as_bytes(), None).unwrap() };
        Some(pin).filter(|pin| pin.manifest.id == id).ok_or_else(|| "it is not installed".into())
    }

    fn token_identity(&mut self, agent: &str, _sealed: Option<Identity>) -> Result<Identity, String> {
        Ok(Identity::of_token(agent.as_bytes()))
    }

    fn operator_key(&mut self) -> Result<[u8; 32], String> {
        Ok(OPERATOR.verifying_key().to_bytes())
    }
}

static OPERATOR: LazyLock<SigningKey> = LazyLock::new(|| SigningKey::from_bytes(&[8; 32]));

/// The terms of `act` on this agent, with no request, expiry or nonce to speak of.
pub fn terms(law: &Law, start: [u8; 32], act: Act, agent: u32) -> Terms {
    let (law, term, act) = (*law.digest(), law.account(agent).map_or(0, |account| account.term), act.code());
    Terms { law, start, request: [0; 32], nonce: [act as u8; 16], expires_us: 0, agent, term, act, operator: 0 }
}

/// `terms`, signed by the operator of these laws.
pub fn sign(terms: Terms) -> Ruling {
    Ruling { terms, signature: OPERATOR.sign(&terms.message()).to_bytes() }
}

/// The first law of a deployment, or why `source` is none.
pub fn try_law(source: &[u8]) -> Result<Law, LawError> {
    seal(source, &Amendment { deployment: [7; 32], previous: None, renewals: &[] })
}

/// The first law of a deployment.
pub fn law(source: &str) -> Law {
    try_law(source.as_bytes()).unwrap()
}

/// The first law of a system deployment, in which alice owns what is in her home, root the rest, and 999 is the spare.
pub fn system_law(source: &str) -> Law {
    let mut sealed = Sealed::clone(&law(source));
    sealed.spare_owner = Some(999);
    let files = sealed
        .domains
        .iter_mut()
        .filter_map(|domain| if let Kind::Files(files) = &mut domain.kind { files.root.as_mut() } else { None });
    for root in files.chain(sealed.agents.iter_mut().filter_map(|agent| agent.workspace.as_mut())) {
        root.owner = Some(if root.path.starts_with("/home/alice") { 1000 } else { 0 });
    }
    Law::decode(sealed.encode().unwrap()).unwrap()
}

/// The law after `previous`.
pub fn amend(previous: &Law, source: &str, renewals: &[Renewal]) -> Result<Law, LawError> {
    seal(source.as_bytes(), &Amendment { deployment: previous.deployment, previous: Some(previous), renewals })
}

fn seal(source: &[u8], amendment: &Amendment<'_>) -> Result<Law, LawError> {
    Ok(Law::decode(draft(source, amendment, &mut ImaginaryHost)?.encode().unwrap()).unwrap())
}
