//! The 32 bytes that stand for one authorized action.

use bytemuck::{Pod, Zeroable};
use std::{fmt, num::ParseIntError, str::FromStr};

/// All that crosses `egress.sock`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Frame {
    /// The domain acted in.
    pub domain_id: u64,
    /// The units debited.
    pub magnitude: u64,
    /// The last of the four stamps.
    pub actuation_token: u128,
}

const _: () = assert!(size_of::<Frame>() == Frame::BYTES);

impl Frame {
    /// The size of a frame.
    pub const BYTES: usize = 32;

    /// The frame as it travels and is logged.
    pub fn encode(self) -> [u8; Self::BYTES] {
        bytemuck::cast(self)
    }

    /// Every 32 bytes are some frame. Only its token makes it a true one.
    pub fn decode(bytes: [u8; Self::BYTES]) -> Self {
        bytemuck::cast(bytes)
    }

    /// The action's public name: a hash of the frame, so it reveals neither token nor counter.
    pub fn effect_id(self) -> uuid::Uuid {
        let mut bytes = [0; 16];
        bytes.copy_from_slice(crate::digest(&self.encode()).split_at(16).0);
        uuid::Builder::from_random_bytes(bytes).into_uuid()
    }
}

/// A domain id as text: `0x` and 16 hex digits, since a JSON number cannot hold every u64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DomainId(pub u64);

impl fmt::Display for DomainId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#018x}", self.0)
    }
}

impl FromStr for DomainId {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(text.strip_prefix("0x").unwrap_or_default(), 16).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    #[test]
    fn frame_is_32_little_endian_bytes() {
        let frame = Frame { domain_id: 0xffff_ffff_0000_0001, magnitude: 250, actuation_token: 0x0102 };
        assert_eq!(hex::encode(frame.encode()), "01000000fffffffffa0000000000000002010000000000000000000000000000");
    }

    #[test]
    fn a_domain_id_needs_its_prefix() {
        assert!("10".parse::<DomainId>().is_err());
        assert_eq!("0x10".parse(), Ok(DomainId(16)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn frame_round_trips(bytes: [u8; 32]) {
            prop_assert_eq!(Frame::decode(bytes).encode(), bytes);
        }

        #[test]
        fn domain_ids_keep_all_64_bits(id: u64) {
            prop_assert_eq!(DomainId(id).to_string().parse(), Ok(DomainId(id)));
        }
    }
}
