//! A bounded, even sample of keys, from which hints are made at almost no cost.
//!
//! Each row has a *rank*, which is computed from its row number and spread evenly over all 32-bit numbers. A sample
//! that takes one row in every `stride` holds exactly the rows whose rank is below `2^32 / stride`, and doubles its
//! stride whenever it is full. So the finished sample does not depend on the order in which threads offer their
//! rows, and the hints are the same on every run.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use keyjoin_kernel::key::{Hasher, Keys};
use keyjoin_kernel::matcher::Match;
use keyjoin_kernel::{Buffer, Span};
use keyjoin_runtime::parallel::{locked, unlocked};
use keyjoin_runtime::side::Side;

/// How many bytes of keys are sampled from the right input, and from the left rows that match nothing.
pub(super) const RIGHT_SAMPLE: usize = 256 << 10;
pub(super) const LEFT_SAMPLE: usize = 32 << 10;

/// A longer key is not sampled.
const LONGEST: usize = u8::MAX as usize;

/// The rank of a row. The multiples of an irrational number spread evenly whatever period the data has. The two
/// sides use different numbers, so that inputs that are sorted alike are still sampled independently.
#[inline(always)]
fn rank(row: u64, side: Side) -> u32 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    const ROOT_OF_TWO: u64 = 0x6a09_e667_f3bc_c909;
    (row.wrapping_add(1).wrapping_mul(if side == Side::Left { GOLDEN_RATIO } else { ROOT_OF_TWO }) >> 32)
        as u32
}

fn highest_rank(stride: u64) -> u32 {
    (u64::from(u32::MAX) / stride) as u32
}

/// The keys of one row in every `stride`, in no particular order.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct KeySample {
    /// Each key, after one byte that gives its length.
    keys: Vec<u8>,
    ranks: Vec<u32>,
    pub(crate) stride: u64,
}

impl Default for KeySample {
    fn default() -> Self {
        Self { keys: Vec::new(), ranks: Vec::new(), stride: 1 }
    }
}

impl KeySample {
    /// The keys.
    pub fn keys(&self) -> impl Iterator<Item = &[u8]> + Clone {
        let mut rest = &self.keys[..];
        std::iter::from_fn(move || {
            let len = *rest.split_off_first()?;
            rest.split_off(..len as usize)
        })
    }

    /// Each key with its rank. The keys of least rank are a smaller sample that is as even.
    pub(crate) fn ranked_keys(&self) -> impl Iterator<Item = (u32, &[u8])> {
        self.ranks.iter().copied().zip(self.keys())
    }

    fn push(&mut self, rank: u32, key: &[u8]) {
        if (1..=LONGEST).contains(&key.len()) {
            self.ranks.push(rank);
            self.keys.push(key.len() as u8);
            self.keys.extend_from_slice(key);
        }
    }

    /// Adds a sample of other rows, and stays within `capacity` bytes of keys.
    pub(super) fn merge(&mut self, mut other: Self, capacity: usize) {
        self.widen_to(other.stride);
        other.widen_to(self.stride);
        self.keys.extend(other.keys);
        self.ranks.extend(other.ranks);
        self.thin_to(capacity);
    }

    /// Adds a key that so many `rows` have, for a caller that does not know their numbers.
    pub(super) fn add_rows(&mut self, key: &[u8], rows: u64, side: Side, capacity: usize) {
        if key.len() > LONGEST {
            return;
        }
        let first = Hasher::new(0).hash(Buffer::from(key).padded(), Span::new(0, key.len()));
        for rank in (0..rows).map(|row| rank(first.wrapping_add(row), side)) {
            if rank <= highest_rank(self.stride) {
                self.push(rank, key);
                self.thin_to(capacity);
            }
        }
    }

    pub(super) fn thin_to(&mut self, capacity: usize) {
        while self.keys.len() > capacity {
            self.widen_to(2 * self.stride);
        }
    }

    fn widen_to(&mut self, stride: u64) {
        if stride > self.stride {
            let mut kept = Self { stride, ..Self::default() };
            self.ranked_keys()
                .filter(|&(rank, _)| rank <= highest_rank(stride))
                .for_each(|(rank, key)| kept.push(rank, key));
            *self = kept;
        }
    }
}

/// Takes a [`KeySample`] from many threads.
pub(super) struct KeySampler {
    /// A copy of the sample's stride, which can be read without its lock.
    stride: AtomicU64,
    capacity: usize,
    side: Side,
    sample: Mutex<KeySample>,
}

impl KeySampler {
    /// Creates a sampler that holds up to `capacity` bytes of keys.
    pub fn new(capacity: usize, side: Side) -> Self {
        Self { stride: AtomicU64::new(1), capacity, side, sample: Mutex::default() }
    }

    /// Offers the `wanted` rows among some keys, which are spans of `text`. Both closures get an index of `keys`.
    #[inline]
    pub fn offer(
        &self,
        text: &[u8],
        keys: &Keys,
        row_number: impl Fn(usize) -> u64,
        wanted: impl Fn(usize) -> bool,
    ) {
        let mut taken = KeySample { stride: self.stride.load(Relaxed), ..KeySample::default() };
        let (highest, side) = (highest_rank(taken.stride), self.side);
        for row in 0..keys.spans.len() {
            let rank = rank(row_number(row), side);
            if rank <= highest && wanted(row) {
                taken.push(rank, &text[keys.spans[row].range()]);
            }
        }
        if !taken.ranks.is_empty() {
            let mut sample = locked(&self.sample);
            sample.merge(taken, self.capacity);
            self.stride.store(sample.stride, Relaxed);
        }
    }

    /// Offers the rows that match nothing.
    pub fn offer_unmatched(
        &self,
        text: &[u8],
        keys: &Keys,
        row_number: impl Fn(usize) -> u64,
        matches: &[Match],
    ) {
        if matches.iter().fold(false, |any, &own| any | (own == Match::NONE)) {
            self.offer(text, keys, row_number, |row| matches[row] == Match::NONE);
        }
    }

    pub fn finish(self) -> KeySample {
        unlocked(self.sample)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Samples 20,000 rows whose keys repeat with a period of 8, offered in batches of some size and order.
    fn sample(batch_rows: usize, seed: u64) -> (u64, Vec<(u32, Vec<u8>)>) {
        let (sampler, text) = (KeySampler::new(2000, Side::Left), b"abcdefgh");
        let mut firsts: Vec<usize> = (0..20_000).step_by(batch_rows).collect();
        fastrand::Rng::with_seed(seed).shuffle(&mut firsts);
        for first in firsts {
            let mut keys = Keys::default();
            keys.spans.extend((first..first + batch_rows).map(|row| Span::new(row % 8, row % 8 + 1)));
            sampler.offer(text, &keys, |row| (first + row) as u64, |_| true);
        }
        let sample = sampler.finish();
        let mut keys: Vec<_> = sample.ranked_keys().map(|(rank, key)| (rank, key.to_vec())).collect();
        keys.sort();
        (sample.stride, keys)
    }

    #[test]
    fn a_sample_is_even_and_does_not_depend_on_batches_or_their_order() {
        let (stride, keys) = sample(100, 1);
        assert_eq!((stride, keys.clone()), sample(625, 2));
        let estimate = keys.iter().filter(|(_, key)| key == b"a").count() as u64 * stride;
        assert!(estimate.abs_diff(2500) < 250, "{estimate}");
    }
}
