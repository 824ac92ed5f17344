//! The envelope of every record on a link or in a journal: `kind: u32, length: u32`, a fixed part, then a tail.

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The size of the kind and the length.
pub const PREFIX_BYTES: usize = 8;

/// What a kind of record looks like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// Its number.
    pub kind: u32,
    /// Its name, for messages.
    pub name: &'static str,
    /// The size of its fixed part.
    pub fixed_bytes: usize,
    /// The most that may follow the fixed part.
    pub tail_bytes_max: usize,
}

impl Shape {
    /// Whether a record of this kind can be `length` bytes long.
    pub fn allows(&self, length: usize) -> bool {
        length.checked_sub(self.fixed_bytes).is_some_and(|tail| tail <= self.tail_bytes_max)
    }
}

/// The fixed part of a kind of record.
pub trait Fixed: FromBytes + IntoBytes + Immutable {
    /// Its shape.
    const SHAPE: Shape;
}

/// Declares records: `kind => struct`, with `, tail = BOUND` for those that bytes may follow.
macro_rules! records {
    ($($(#[$meta:meta])* $kind:literal $(, tail = $tail:expr)? => $name:ident {
        $($(#[$doc:meta])* $field:ident: $type:ty,)*
    })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, zerocopy::FromBytes, zerocopy::IntoBytes, zerocopy::Immutable)]
        #[repr(C)]
        pub struct $name { $($(#[$doc])* pub $field: $type,)* }

        impl $crate::item::Fixed for $name {
            const SHAPE: $crate::item::Shape = $crate::item::Shape {
                kind: $kind,
                name: stringify!($name),
                fixed_bytes: size_of::<$name>(),
                tail_bytes_max: 0 $(+ $tail)?,
            };
        }
    )*};
}
pub(crate) use records;

/// Appends a record whose tail is `tail`'s parts in order. The caller keeps the tail within its bound.
pub fn put<T: Fixed>(buffer: &mut Vec<u8>, fixed: &T, tail: &[&[u8]]) {
    put_head(buffer, fixed, tail.iter().map(|part| part.len()).sum());
    tail.iter().for_each(|part| buffer.extend_from_slice(part));
}

fn put_head<T: Fixed>(buffer: &mut Vec<u8>, fixed: &T, tail_bytes: usize) {
    let length = size_of::<T>() + tail_bytes;
    assert!(T::SHAPE.allows(length), "a {} of {length} bytes", T::SHAPE.name);
    buffer.extend_from_slice([T::SHAPE.kind, length as u32].as_bytes());
    buffer.extend_from_slice(fixed.as_bytes());
}

/// All of a record but its tail.
pub fn head<T: Fixed>(fixed: &T, tail_bytes: usize) -> Vec<u8> {
    let mut buffer = Vec::new();
    put_head(&mut buffer, fixed, tail_bytes);
    buffer
}

/// One record with no tail, by itself.
pub fn encode<T: Fixed>(fixed: &T) -> Vec<u8> {
    head(fixed, 0)
}

/// The whole records that `bytes` start with.
pub fn items(mut bytes: &[u8]) -> impl Iterator<Item = Item<'_>> {
    std::iter::from_fn(move || Item::take(&mut bytes))
}

/// The kind and length that `bytes` start with.
pub fn prefix(bytes: &[u8]) -> Option<(u32, usize)> {
    <[u32; 2]>::read_from_prefix(bytes).ok().map(|([kind, length], _)| (kind, length as usize))
}

/// One record, not yet decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Item<'a> {
    /// Its kind.
    pub kind: u32,
    /// Its fixed part and tail.
    pub body: &'a [u8],
}

impl<'a> Item<'a> {
    /// Takes the first record off `bytes`, if all of it is there.
    pub fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let (kind, length) = prefix(bytes)?;
        let (body, rest) = bytes.get(PREFIX_BYTES..)?.split_at_checked(length)?;
        *bytes = rest;
        Some(Self { kind, body })
    }

    /// Appends the record as it came.
    pub fn pass_on(&self, buffer: &mut Vec<u8>) {
        buffer.extend_from_slice([self.kind, self.body.len() as u32].as_bytes());
        buffer.extend_from_slice(self.body);
    }

    /// The fixed part and the tail, if this is a well-formed `T`.
    pub fn with_tail<T: Fixed>(&self) -> Option<(T, &'a [u8])> {
        if self.kind != T::SHAPE.kind || !T::SHAPE.allows(self.body.len()) {
            return None;
        }
        T::read_from_prefix(self.body).ok()
    }

    /// The fixed part, if this is a well-formed `T`.
    pub fn get<T: Fixed>(&self) -> Option<T> {
        self.with_tail().map(|(fixed, _)| fixed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{Accept, Decline, Outcome};
    use proptest::{prelude::*, test_runner::RngSeed};

    #[test]
    fn a_record_is_kind_length_and_body() {
        let mut bytes = Vec::new();
        put(&mut bytes, &Accept { ticket: 0x0102 }, &[]);
        assert_eq!(hex::encode(&bytes), "0c000000080000000201000000000000");
    }

    #[test]
    fn another_kind_or_length_does_not_decode() {
        let kind = Accept::SHAPE.kind;
        assert_eq!(Item { kind, body: &[0; 8] }.get(), Some(Accept { ticket: 0 }));
        assert_eq!(Item { kind, body: &[0; 8] }.get::<Decline>(), None);
        assert_eq!(Item { kind, body: &[0; 7] }.get::<Accept>(), None);
        assert_eq!(Item { kind, body: &[0; 9] }.get::<Accept>(), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..ProptestConfig::default() })]

        #[test]
        fn records_round_trip_and_no_prefix_is_one(ticket: u64, effect_id: [u8; 16], tail: Vec<u8>) {
            let (outcome, mut bytes) = (Outcome { ticket, effect_id }, Vec::new());
            put(&mut bytes, &outcome, &[&tail]);
            for cut in 0..bytes.len() {
                prop_assert_eq!(Item::take(&mut &bytes[..cut]), None);
            }
            prop_assert_eq!(Item::take(&mut &bytes[..]).unwrap().with_tail(), Some((outcome, &tail[..])));
        }
    }
}
