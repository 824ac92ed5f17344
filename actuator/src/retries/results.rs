//! The results of keyed actions, encrypted, in a ring. Losing one is harmless: it has then expired.

use crate::room::Claim;
use chacha20poly1305::aead::{AeadInOut, KeyInit};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use pawl_abi::bounds::{DISK_RESERVE_BYTES, RESULT_BYTES_MAX};
use pawl_abi::disk::Retry;
use pawl_abi::stamp::Key;
use pawl_stage::disk::{Disk, DiskFile};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

const RING_BYTES: u64 = 256 << 20;
/// How long a result is given back.
const LIFETIME_US: u64 = 24 * 60 * 60 * 1_000_000;
/// The time and the tag.
const OVERHEAD_BYTES: usize = 8 + 16;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Header {
    magic: [u8; 8],
    version: u64,
    next_offset: u64,
}

const EMPTY: Header = Header { magic: *b"PAWLRSLT", version: 1, next_offset: size_of::<Header>() as u64 };

pub(super) struct Results {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    cipher: XChaCha20Poly1305,
    /// Opened at first use.
    ring: Option<(Box<dyn DiskFile>, Header)>,
}

/// A frame has one result, and its effect id follows from its token, so no nonce comes twice.
fn nonce(effect_id: &[u8; 16]) -> XNonce {
    let mut nonce = XNonce::default();
    nonce.iter_mut().zip(effect_id).for_each(|(to, from)| *to = *from);
    nonce
}

impl Results {
    pub fn new(disk: Arc<dyn Disk>, path: PathBuf, actuator_key: &Key) -> Self {
        Self { disk, path, cipher: XChaCha20Poly1305::new(actuator_key.derive("results").expose().into()), ring: None }
    }

    /// The ring, which starts afresh if it is missing or unreadable.
    fn ring(&mut self) -> io::Result<&mut (Box<dyn DiskFile>, Header)> {
        let existing = || {
            let (file, mut header) = (self.disk.open(&self.path).ok()?, Header::new_zeroed());
            file.read_exact_at(header.as_mut_bytes(), 0).ok()?;
            ((header.magic, header.version) == (EMPTY.magic, EMPTY.version)).then_some((file, header))
        };
        let ring = match self.ring.take().or_else(existing) {
            Some(ring) => ring,
            None => (self.disk.write_new(&self.path, EMPTY.as_bytes())?, EMPTY),
        };
        Ok(self.ring.insert(ring))
    }

    /// Writes `result` over the oldest, and gives its offset and size. Lifting the agent's closings changes
    /// `reopened` and so expires it, since it may hold what they guarded.
    pub fn keep(&mut self, effect_id: &[u8; 16], reopened: u32, result: &[u8], now_us: u64) -> io::Result<(u64, u64)> {
        let mut sealed = Vec::with_capacity(result.len() + OVERHEAD_BYTES);
        sealed.extend_from_slice(result);
        sealed.extend_from_slice(&now_us.to_le_bytes());
        self.cipher
            .encrypt_in_place(&nonce(effect_id), &reopened.to_le_bytes(), &mut sealed)
            .map_err(|_| io::ErrorKind::InvalidInput)?;
        let (ring_bytes, bytes) = (self.disk.scaled(RING_BYTES), sealed.len() as u64);
        let (file, header) = self.ring()?;
        let fits = (EMPTY.next_offset..=ring_bytes.saturating_sub(bytes)).contains(&header.next_offset);
        let offset = if fits { header.next_offset } else { EMPTY.next_offset };
        // A result is not worth a pause in admission, so it leaves the gate's reserve alone.
        let _room = Claim::take(bytes, || file.free_bytes().saturating_sub(DISK_RESERVE_BYTES))?;
        header.next_offset = offset + bytes;
        file.write_all_at(&sealed, offset)?;
        file.write_all_at(header.as_bytes(), 0)?;
        Ok((offset, bytes))
    }

    /// The result that `retry` points at, unless it has expired.
    pub fn fetch(&mut self, retry: &Retry, reopened: u32, now_us: u64) -> Option<Vec<u8>> {
        let mut sealed = vec![0; (retry.result_bytes as usize).min(RESULT_BYTES_MAX + OVERHEAD_BYTES)];
        self.ring().ok()?.0.read_exact_at(&mut sealed, retry.result_offset).ok()?;
        self.cipher.decrypt_in_place(&nonce(&retry.effect_id), &reopened.to_le_bytes(), &mut sealed).ok()?;
        let (result, kept_us) = sealed.split_last_chunk()?;
        let (bytes, age_us) = (result.len(), now_us.saturating_sub(u64::from_le_bytes(*kept_us)));
        sealed.truncate(bytes);
        (age_us <= LIFETIME_US).then_some(sealed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pawl_stage::disk::RealDisk;

    #[test]
    fn a_result_is_encrypted_bound_to_its_effect_and_expires() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("results");
        let open = |key| Results::new(Arc::new(RealDisk), path.clone(), &Key::new([key; 32]));
        let (result_offset, result_bytes) = open(1).keep(&[7; 16], 1, b"a secret result", 5).unwrap();
        assert!(open(1).keep(&[8; 16], 1, b"the next", 5).unwrap().0 > result_offset);
        assert!(memchr::memmem::find(&std::fs::read(&path).unwrap(), b"secret").is_none());

        let retry = Retry { effect_id: [7; 16], result_offset, result_bytes, ..Retry::new_zeroed() };
        assert_eq!(open(1).fetch(&retry, 1, 5 + LIFETIME_US).unwrap(), b"a secret result");
        assert_eq!(open(1).fetch(&retry, 1, 6 + LIFETIME_US), None);
        assert_eq!(open(1).fetch(&retry, 2, 5), None);
        assert_eq!(open(2).fetch(&retry, 1, 5), None);
        assert_eq!(open(1).fetch(&Retry { effect_id: [8; 16], ..retry }, 1, 5), None);
    }
}
