//! The hash of a canonical key.

use rapidhash::v3::{RapidSecrets, rapidhash_v3_nano_inline};

use crate::Span;
use crate::buffer::load_masked;

/// A seeded hash function that gives the same results on every machine. Without the seed, nobody can choose keys that
/// collide.
#[derive(Clone, Copy)]
pub struct Hasher {
    secrets: RapidSecrets,
    short: [u64; 4],
    mask: u64,
}

impl Hasher {
    /// Creates the hash function for a seed.
    pub fn new(seed: u64) -> Self {
        let secrets = RapidSecrets::seed(seed);
        let short = [0, 1, 2, 3].map(|index| rapidhash_v3_nano_inline::<true, false>(&[index], &secrets));
        Self { secrets, short, mask: u64::MAX }
    }

    /// A hash function under which all keys collide. Tests use it to check that results never depend on the hash.
    pub fn constant() -> Self {
        Self { mask: 0, ..Self::new(0) }
    }

    /// Returns an independent hash function, to separate keys that this one has put in the same partition.
    pub fn reseeded(&self) -> Self {
        Self { mask: self.mask, ..Self::new(self.short[0]) }
    }

    /// The hash of a span of a padded slice.
    #[inline(always)]
    pub fn hash(&self, padded: &[u8], key: Span) -> u64 {
        let hash = if key.len <= 16 {
            // This mixes like rapidhash, but reads the key with one masked load, where rapidhash branches on the
            // length.
            let bytes = load_masked(padded, key.start as usize, key.len as usize);
            let mixed = fold(bytes as u64 ^ self.short[0], (bytes >> 64) as u64 ^ self.short[1]);
            fold(mixed ^ self.short[2], u64::from(key.len) ^ self.short[3])
        } else {
            rapidhash_v3_nano_inline::<true, false>(&padded[key.range()], &self.secrets)
        };
        hash & self.mask
    }
}

#[inline(always)]
fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

/// Which of `count` partitions a hash belongs to. This uses bits of the hash that the hash table does not use, so the
/// keys of one partition still spread over a whole table.
#[inline(always)]
pub fn partition_of(hash: u64, count: usize) -> usize {
    (((hash >> 32 & 0xff_ffff) * count as u64) >> 24) as usize
}
