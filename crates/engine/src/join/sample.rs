//! A bounded, even sample of keys, from which hints are made at almost no cost.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use keyjoin_kernel::key::Keys;
use keyjoin_kernel::table::Found;

use crate::parallel::{locked, unlocked};

/// A longer key is not sampled.
const LONGEST: usize = u8::MAX as usize;

/// Takes one row in every `stride`, and doubles that whenever it is full.
pub(super) struct Sampler {
    stride: AtomicU64,
    /// How many rows have been offered.
    offered: AtomicU64,
    capacity: usize,
    /// Each key after its length.
    keys: Mutex<Vec<u8>>,
}

#[derive(Default)]
pub(crate) struct KeySample {
    keys: Vec<u8>,
    /// How many keys each of these stands for.
    pub stride: u64,
}

impl KeySample {
    pub fn keys(&self) -> impl Iterator<Item = &[u8]> + Clone {
        listed(&self.keys)
    }
}

fn listed(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    std::iter::from_fn(move || {
        let len = *bytes.split_off_first()?;
        bytes.split_off(..len.into())
    })
}

impl Sampler {
    /// A sampler that holds about `capacity` bytes of keys.
    pub fn new(capacity: usize) -> Self {
        Self { stride: AtomicU64::new(1), offered: AtomicU64::new(0), capacity, keys: Mutex::default() }
    }

    /// Offers those of some keys, spans of `text`, whose rows are `wanted`.
    pub fn offer(&self, text: &[u8], keys: &Keys, wanted: impl Fn(usize) -> bool) {
        let (stride, rows) = (self.stride.load(Relaxed), keys.spans.len());
        // Rows are taken at random, since data often has a period of its own.
        let mut random = fastrand::Rng::with_seed(self.offered.fetch_add(rows as u64, Relaxed));
        let mut taken = Vec::new();
        for row in
            (0..rows as u64).step_by(stride as usize).map(|first| (first + random.u64(..stride)) as usize)
        {
            if row < rows && wanted(row) && (1..=LONGEST).contains(&(keys.spans[row].len as usize)) {
                taken.push(keys.spans[row].len as u8);
                taken.extend_from_slice(&text[keys.spans[row].range()]);
            }
        }
        if taken.is_empty() {
            return;
        }
        let mut kept = locked(&self.keys);
        let mut thinned = |keys: &[u8], one_in: u64| {
            let mut thinned = Vec::new();
            for key in listed(keys).filter(|_| random.u64(..one_in) == 0) {
                thinned.push(key.len() as u8);
                thinned.extend_from_slice(key);
            }
            thinned
        };
        kept.extend(thinned(&taken, self.stride.load(Relaxed) / stride));
        while kept.len() > self.capacity {
            *kept = thinned(&kept, 2);
            self.stride.store(2 * self.stride.load(Relaxed), Relaxed);
        }
    }

    /// Offers the keys that have `found` nothing.
    pub fn offer_unmatched(&self, text: &[u8], keys: &Keys, found: &[Found]) {
        if self.stride.load(Relaxed) > 1
            || found.iter().fold(false, |any, found| any | (*found == Found::NOTHING))
        {
            self.offer(text, keys, |row| found[row] == Found::NOTHING);
        }
    }

    pub fn finish(self) -> KeySample {
        KeySample { keys: unlocked(self.keys), stride: self.stride.into_inner() }
    }
}
