//! Caches *leads*. A lead is the text before a member's value, such as `, "name": `.
//!
//! Most records have the same leads as the previous record. One comparison then replaces parsing the lead and looking
//! up its name.

use std::ops::Range;

use fearless_simd::{prelude::*, u8x64};

use crate::buffer::block;

const PLACES: usize = 128;

#[derive(Clone, Copy)]
pub(super) struct Lead {
    block: [u8; 64],
    /// The offset at which the lead was last parsed. A lead that is longer than `block` is compared with the text
    /// there.
    start: u32,
    len: u32,
    column: u32,
}

/// The most recent lead of a record's first member, and for each column the most recent lead that followed it.
pub(super) struct Leads {
    first: Lead,
    later: [Lead; PLACES],
}

impl Leads {
    pub fn new() -> Self {
        let none = Lead { block: [0; 64], start: 0, len: u32::MAX, column: 0 };
        Self { first: none, later: [none; PLACES] }
    }

    #[inline(always)]
    pub fn first(&mut self) -> &mut Lead {
        &mut self.first
    }

    /// The cached lead that follows `column`. Columns may share a place in the cache, because a lead has the same
    /// meaning after any value.
    #[inline(always)]
    pub fn after(&mut self, column: u32) -> &mut Lead {
        &mut self.later[column as usize % PLACES]
    }
}

impl Lead {
    /// Remembers a lead that has just been parsed. `text` is its range in the padded slice.
    #[inline(always)]
    pub fn new(padded: &[u8], text: Range<usize>, column: u32) -> Self {
        Self { block: *block(padded, text.start), start: text.start as u32, len: text.len() as u32, column }
    }

    /// If this lead occurs at `at` in `padded[..end]`, returns its column and the offset after it.
    #[inline(always)]
    pub fn find<S: Simd>(&self, simd: S, padded: &[u8], at: usize, end: usize) -> Option<(u32, usize)> {
        let bytes = u8x64::from_slice(simd, padded.get(at..at + 64)?);
        let same = bytes.simd_eq(u8x64::from_slice(simd, &self.block)).to_bitmask().trailing_ones();
        let after = at.saturating_add(self.len as usize);
        let found = after <= end && (same >= self.len || (same == 64 && self.repeats(padded, at..after)));
        found.then_some((self.column, after))
    }

    #[cold]
    fn repeats(&self, padded: &[u8], text: Range<usize>) -> bool {
        padded[self.start as usize..].starts_with(&padded[text])
    }
}
