//! A Bloom filter of keys. When the left side is small and the right side is huge, a filter of the left keys drops most
//! of the right rows that cannot match.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A set of hashes that has a few false positives, but no false negatives.
pub struct KeyFilter {
    words: Vec<AtomicU64>,
}

impl KeyFilter {
    /// Creates a filter of about `bytes` bytes. With two bytes for each key, about 1 in 200 other keys passes it.
    pub fn new(bytes: usize) -> Self {
        Self { words: (0..bytes / 8 + 1).map(|_| AtomicU64::new(0)).collect() }
    }

    /// Serialises the filter for another process, which must use the same hash function.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.words.iter().flat_map(|word| word.load(Relaxed).to_le_bytes()).collect()
    }

    /// The reverse of [`Self::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self { words: bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word).into()).collect() }
    }

    /// Returns the word for a hash, and its bits in that word. They are all in one word, so a lookup reads memory once.
    #[inline(always)]
    fn bits(&self, hash: u64) -> (&AtomicU64, u64) {
        let word = (u128::from(hash) * self.words.len() as u128) >> 64;
        (
            &self.words[word as usize],
            [0, 6, 12, 18].iter().fold(0, |bits, shift| bits | 1 << (hash >> shift & 63)),
        )
    }

    /// Adds a hash.
    #[inline]
    pub fn insert(&self, hash: u64) {
        let (word, bits) = self.bits(hash);
        word.fetch_or(bits, Relaxed);
    }

    /// Whether the hash may have been added. If this is false, it certainly was not.
    #[inline]
    pub fn may_hold(&self, hash: u64) -> bool {
        let (word, bits) = self.bits(hash);
        word.load(Relaxed) & bits == bits
    }
}
