//! A package: a manifest, a component, and one signature over both.

use crate::{Error, read, words};
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use pawl_law::kinds::plugin::{Manifest, Pin, Version};
use sha2::{Digest, Sha256};
use std::path::Path;

/// In a package's folder.
pub const MANIFEST_FILE: &str = "plugin.toml";
/// Likewise.
pub const CODE_FILE: &str = "plugin.wasm";
/// Likewise.
pub const SIGNATURE_FILE: &str = "signature";
const FORMAT: &str = "pawl-plugin-signature";
const TEXT_BYTES_MAX: usize = 256 << 10;
const CODE_BYTES_MAX: usize = 64 << 20;
/// The magic number, the version and the layer of a component.
const COMPONENT_START: &[u8] = b"\0asm\x0d\0\x01\0";

/// A package whose signature holds. Whether its publisher is trusted is another question.
pub struct Package {
    /// Its publisher and its manifest.
    pub pin: Pin,
    /// Its component.
    pub code: Vec<u8>,
    manifest: Vec<u8>,
    signature: String,
}

/// What is signed.
fn message(manifest: &[u8], code_sha256: &[u8]) -> Vec<u8> {
    [b"pawl-plugin 1\n", &Sha256::digest(manifest)[..], code_sha256].concat()
}

/// The manifest at `path`, and its text without the BOM and the carriage returns that a checkout may add.
fn manifest_at(path: &Path, core: Option<&Version>) -> Result<(Manifest, String), Error> {
    let bytes = read(path, TEXT_BYTES_MAX)?;
    let manifest = Manifest::parse(&bytes, core).map_err(|error| Error(format!("{}:{error}", path.display())))?;
    let text = String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n");
    // Read again, so that a text of several lines is the same however the file was saved.
    Ok((Manifest::parse(text.as_bytes(), core).unwrap_or(manifest), text))
}

impl Package {
    /// Signs the component at `code` with the manifest at `manifest`, into which `with_hash` puts the component's hash.
    pub fn sign(
        (manifest, code): (&Path, &Path),
        key: &SigningKey,
        with_hash: impl FnOnce(&str, &str) -> Result<String, Error>,
    ) -> Result<Self, Error> {
        let ((parsed, text), bytes) = (manifest_at(manifest, None)?, read(code, CODE_BYTES_MAX)?);
        if !bytes.starts_with(COMPONENT_START) {
            let fix = "build it as the projects of `pawl plugin new` do, which link with wasm-component-ld or componentize-py";
            return Err(Error(format!("{code:?} is not a WebAssembly component; {fix}")));
        }
        let (hash, publisher) = (Sha256::digest(&bytes), key.verifying_key().to_bytes());
        let entrypoint_sha256 = hex::encode(hash);
        let manifest = with_hash(&text, &entrypoint_sha256)?.into_bytes();
        let signed = [&publisher[..], &key.sign(&message(&manifest, &hash)).to_bytes()].concat();
        let pin = Pin { publisher, manifest: Manifest { entrypoint_sha256, ..parsed } };
        Ok(Self { pin, code: bytes, manifest, signature: words::encode(FORMAT, &signed) })
    }

    /// The package in `folder`, if it is whole and made for this release.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let core = Version::parse(env!("CARGO_PKG_VERSION")).map_err(|error| Error(error.to_string()))?;
        let (manifest, text) = manifest_at(&folder.join(MANIFEST_FILE), Some(&core))?;
        let path = folder.join(SIGNATURE_FILE);
        if !path.exists() {
            return Err(Error(format!("{folder:?} has no signature; `pawl plugin sign` makes a package that has one")));
        }
        let signed = words::decode::<96>(FORMAT, &read(&path, TEXT_BYTES_MAX)?);
        let signed = signed.map_err(|why| Error(format!("{path:?} {why}")))?;
        let code = read(&folder.join(CODE_FILE), CODE_BYTES_MAX)?;
        let (hash, changed) = (Sha256::digest(&code), "has changed since it was signed; get the package again");
        if hex::encode(hash) != manifest.entrypoint_sha256 {
            return Err(Error(format!(
                "{:?} does not match `entrypoint_sha256`, so it {changed}",
                folder.join(CODE_FILE)
            )));
        }
        let publisher = signed.split_first_chunk().and_then(|(publisher, signature)| {
            let (key, signature) = (VerifyingKey::from_bytes(publisher).ok()?, Signature::from_slice(signature).ok()?);
            key.verify_strict(&message(text.as_bytes(), &hash), &signature).ok().map(|()| *publisher)
        });
        let publisher = publisher.ok_or_else(|| Error(format!("the signature is wrong, so {folder:?} {changed}")))?;
        let (manifest, pin) = (text.into_bytes(), Pin { publisher, manifest });
        Ok(Self { pin, code, manifest, signature: words::encode(FORMAT, &signed) })
    }

    /// The name and the content of each of its files.
    pub fn files(&self) -> [(&'static str, &[u8]); 3] {
        [(MANIFEST_FILE, &self.manifest), (CODE_FILE, &self.code), (SIGNATURE_FILE, self.signature.as_bytes())]
    }
}
