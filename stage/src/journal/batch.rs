//! The bytes of a segment's header and of a batch. No I/O.

use pawl_abi::Digest;
use pawl_abi::item::{Item, PREFIX_BYTES, items};
use zerocopy::{FromBytes, Immutable, IntoBytes};

const MARKER: [u8; 4] = *b"PWLB";
const HEADER_BYTES: usize = size_of::<BatchHeader>();

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct SegmentHeader {
    pub magic: [u8; 8],
    pub version: u64,
    pub deployment: [u8; 32],
}

/// Starts a batch. The records follow, then the hash of both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct BatchHeader {
    marker: [u8; 4],
    records_bytes: u32,
    /// How many batches came before it, in all segments.
    pub sequence: u64,
    /// How many batches were known to be on disk when it was written.
    pub durable: u64,
    /// How many records came before it, in all segments.
    pub records_before: u64,
    /// Microseconds since 1970, UTC.
    pub time_us: u64,
    /// The hash of the batch before, or zeros.
    pub previous: Digest,
}

/// The end of a chain of batches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Head {
    /// How many batches it has.
    pub batches: u64,
    /// How many records.
    pub records: u64,
    /// The hash of its last batch.
    pub hash: Digest,
}

/// A batch whose hash is right.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    /// Its header.
    pub header: BatchHeader,
    /// Its hash.
    pub hash: Digest,
    records: &'a [u8],
}

impl<'a> Batch<'a> {
    /// Its records.
    pub fn items(&self) -> impl Iterator<Item = Item<'a>> + use<'a> {
        items(self.records)
    }

    /// The chain that it follows.
    pub fn before(&self) -> Head {
        Head { batches: self.header.sequence, records: self.header.records_before, hash: self.header.previous }
    }

    /// The chain that it ends.
    pub fn after(&self) -> Head {
        let records = self.header.records_before.saturating_add(self.items().count() as u64);
        Head { batches: self.header.sequence.saturating_add(1), records, hash: self.hash }
    }

    /// The size of the batch that `bytes` seem to start.
    pub(super) fn size(bytes: &[u8]) -> Option<usize> {
        let (header, _) = BatchHeader::read_from_prefix(bytes).ok()?;
        (header.marker == MARKER).then_some(HEADER_BYTES + header.records_bytes as usize + size_of::<Digest>())
    }

    /// The batch at the start of `bytes`, if it is all there and its hash is right.
    pub(super) fn decode(bytes: &'a [u8], deployment: &[u8; 32]) -> Option<Self> {
        let (hashed, hash) = bytes.get(..Self::size(bytes)?)?.split_last_chunk()?;
        let (header, records) = BatchHeader::read_from_prefix(hashed).ok()?;
        let is_filled = || items(records).map(|item| PREFIX_BYTES + item.body.len()).sum::<usize>() == records.len();
        (blake3::keyed_hash(deployment, hashed) == *hash && is_filled()).then_some(Self {
            header,
            hash: *hash,
            records,
        })
    }
}

/// Every batch in `bytes` whose hash is right, wherever it lies.
pub(super) fn whole_batches<'a>(bytes: &'a [u8], deployment: &[u8; 32]) -> impl Iterator<Item = Batch<'a>> {
    // Markers inside a whole batch are an agent's payload, so they are passed over.
    let mut from = 0;
    memchr::memmem::find_iter(bytes, &MARKER).filter_map(move |at| {
        let rest = bytes.get(at..).filter(|_| at >= from)?;
        let batch = Batch::decode(rest, deployment)?;
        from = at + Batch::size(rest)?;
        Some(batch)
    })
}

/// Appends to `out` the batch that follows `head`, and gives the new head.
pub(super) fn encode(
    out: &mut Vec<u8>,
    deployment: &[u8; 32],
    head: Head,
    durable: u64,
    time_us: u64,
    records: &[u8],
) -> Head {
    assert!(u32::try_from(records.len()).is_ok(), "the bounds keep a batch far below 4 GiB");
    let header = BatchHeader {
        marker: MARKER,
        records_bytes: records.len() as u32,
        sequence: head.batches,
        durable,
        records_before: head.records,
        time_us,
        previous: head.hash,
    };
    let start = out.len();
    out.extend_from_slice(header.as_bytes());
    out.extend_from_slice(records);
    let hash: Digest = blake3::keyed_hash(deployment, out.split_at(start).1).into();
    out.extend_from_slice(&hash);
    Batch { header, hash, records }.after()
}
