//! A set of domains that fits in a fixed-size record.

use crate::bounds::DOMAINS_MAX;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Domains, by their position in the law in force.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct DomainSet([u64; DOMAINS_MAX / 64]);

impl DomainSet {
    /// Adds a domain. No law has a position past [`DOMAINS_MAX`].
    pub fn insert(&mut self, position: usize) {
        if let Some(word) = self.0.get_mut(position / 64) {
            *word |= 1 << (position % 64);
        }
    }

    /// Whether the domain is in the set.
    pub fn contains(&self, position: usize) -> bool {
        self.0.get(position / 64).is_some_and(|word| word & (1 << (position % 64)) != 0)
    }
}

impl FromIterator<usize> for DomainSet {
    fn from_iter<I: IntoIterator<Item = usize>>(positions: I) -> Self {
        let mut set = Self::default();
        positions.into_iter().for_each(|position| set.insert(position));
        set
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holds_exactly_what_was_inserted() {
        let set: DomainSet = [0, 63, 64, DOMAINS_MAX - 1, DOMAINS_MAX].into_iter().collect();
        let members: Vec<_> = (0..=DOMAINS_MAX).filter(|&position| set.contains(position)).collect();
        assert_eq!(members, [0, 63, 64, DOMAINS_MAX - 1]);
    }
}
