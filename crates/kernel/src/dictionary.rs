//! Gives each distinct string a number. Strings are looked up many at a time, so that their cache misses overlap.

use crate::buffer::{block, same_bytes};
use crate::cell::{PACKED_LENGTH, plain_strings};
use crate::key::Hasher;
use crate::prefetch::prefetch;
use crate::{Buffer, Span};

/// How many lookups ahead a stored string is prefetched. Its slot is prefetched twice as far ahead.
const AHEAD: usize = 16;
const FIELD_BITS: u32 = 24;

/// A set of distinct strings, numbered from 0. Each string must start within the first 16 MiB of the stored text.
pub struct Dictionary {
    hasher: Hasher,
    packed: Buffer,
    len: usize,
    /// Each slot is `top 16 bits of the hash | the string's number (24 bits) | the string's offset (24 bits)`, or zero
    /// if it is free. At least half of the slots are free.
    slots: Vec<u64>,
}

impl Dictionary {
    /// Creates an empty dictionary with room for `capacity` strings.
    pub fn new(capacity: usize, hasher: Hasher) -> Self {
        let slots = vec![0; (2 * capacity).max(64).next_power_of_two()];
        Self { hasher, packed: Buffer::default(), len: 0, slots }
    }

    /// The strings as packed cells, in the order of their numbers.
    pub fn packed(&self) -> &Buffer {
        &self.packed
    }

    /// The number of distinct strings.
    pub fn count(&self) -> usize {
        self.len
    }

    /// Returns the number of each string in a sequence of packed cells. A new string gets the next unused number.
    pub fn number(&mut self, packed: &Buffer) -> Vec<u32> {
        let (text, mut strings) = (packed.padded(), plain_strings(packed));
        let (mut numbers, mut step) = (Vec::new(), Vec::new());
        loop {
            step.clear();
            step.extend(strings.by_ref().take(1024).map(|string| (string, self.hasher.hash(text, string))));
            if step.is_empty() {
                return numbers;
            }
            let first = numbers.len();
            numbers.resize(first + step.len(), 0);
            for (index, (number, &(string, hash))) in numbers[first..].iter_mut().zip(&step).enumerate() {
                if let Some([(_, sooner), .., (_, later)]) = step.get(index + AHEAD..=index + 2 * AHEAD) {
                    prefetch(&self.slots, self.home(*later));
                    prefetch(&self.packed, field(self.slots[self.home(*sooner)]));
                }
                *number = self.number_one(text, string, hash);
            }
        }
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        hash as usize & (self.slots.len() - 1)
    }

    #[inline(always)]
    fn number_one(&mut self, text: &[u8], string: Span, hash: u64) -> u32 {
        let (mut at, known) = (self.home(hash), self.packed.padded());
        while let slot @ 1.. = self.slots[at] {
            let start = field(slot);
            if (slot ^ hash) >> (2 * FIELD_BITS) == 0 {
                let place = Span {
                    start: start as u32,
                    len: u32::from_le_bytes(*block(known, start - PACKED_LENGTH)),
                };
                if same_bytes(known, place, text, string) {
                    return field(slot >> FIELD_BITS) as u32;
                }
            }
            at = self.home(at as u64 + 1);
        }
        self.slots[at] = slot(hash, self.len, self.packed.len() + PACKED_LENGTH);
        self.packed.extend_from(text, Span::new(string.start as usize - PACKED_LENGTH, string.range().end));
        self.len += 1;
        if 2 * self.len > self.slots.len() {
            self.grow();
        }
        self.len as u32 - 1
    }

    #[cold]
    fn grow(&mut self) {
        self.slots = vec![0; 2 * self.slots.len()];
        for (number, string) in plain_strings(&self.packed).enumerate() {
            let hash = self.hasher.hash(self.packed.padded(), string);
            let mut at = self.home(hash);
            while self.slots[at] != 0 {
                at = self.home(at as u64 + 1);
            }
            self.slots[at] = slot(hash, number, string.start as usize);
        }
    }
}

#[inline(always)]
fn slot(hash: u64, number: usize, start: usize) -> u64 {
    assert!(start >> FIELD_BITS == 0, "the dictionary is too large");
    hash >> (2 * FIELD_BITS) << (2 * FIELD_BITS) | (number as u64) << FIELD_BITS | start as u64
}

#[inline(always)]
fn field(bits: u64) -> usize {
    bits as usize & ((1 << FIELD_BITS) - 1)
}
