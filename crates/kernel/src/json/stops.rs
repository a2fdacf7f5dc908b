//! Finds *stops*: the bytes that end a run of digits, or a run of plain text in a string.
//!
//! Each step of a parser depends on the previous one, and a SIMD comparison has a high latency. So the whole chunk is
//! compared in advance, and each step only reads the resulting bitmap.

use std::ops::Range;

use fearless_simd::{prelude::*, u8x64};

use crate::buffer::block;

/// The kind of byte that ends a run.
#[derive(Clone, Copy)]
pub(crate) enum Stop {
    /// A quote, a backslash or a control character.
    InString,
    NotDigit,
}

impl Stop {
    /// Returns a mask of the stops among the 64 bytes at `at` in a padded slice.
    #[inline(always)]
    fn bits<S: Simd>(self, simd: S, padded: &[u8], at: usize) -> u64 {
        let bytes = u8x64::from_slice(simd, block::<64>(padded, at));
        match self {
            Self::InString => (bytes.simd_eq(b'"') | bytes.simd_eq(b'\\') | bytes.simd_lt(b' ')).to_bitmask(),
            Self::NotDigit => (bytes - b'0').simd_ge(10).to_bitmask(),
        }
    }
}

/// One bitmap for each kind of stop. Each has one bit for each byte of the text that was compared in advance.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stops<'a>([&'a [u8]; 2]);

impl<'a> Stops<'a> {
    /// Builds the bitmaps for a range of a padded slice. They must not be used for offsets before that range.
    #[inline(always)]
    pub fn of<S: Simd>(simd: S, padded: &[u8], range: Range<usize>, memory: &'a mut Vec<[u8; 8]>) -> Self {
        let blocks = range.start / 64..range.end.div_ceil(64);
        memory.resize(memory.len().max(2 * blocks.end), [0; 8]);
        let (in_string, not_digit) = memory[..2 * blocks.end].split_at_mut(blocks.end);
        for index in blocks {
            in_string[index] = Stop::InString.bits(simd, padded, 64 * index).to_le_bytes();
            not_digit[index] = Stop::NotDigit.bits(simd, padded, 64 * index).to_le_bytes();
        }
        Self([in_string.as_flattened(), not_digit.as_flattened()])
    }

    /// The offset of the first stop at or after `at`. If there is none before `end`, the result is at least `end`.
    #[inline(always)]
    pub fn next<S: Simd>(self, simd: S, stop: Stop, padded: &[u8], mut at: usize, end: usize) -> usize {
        if let Some(bits) = self.0[stop as usize].get(at / 8..at / 8 + 8) {
            let bits = u64::from_le_bytes(*block(bits, 0)) >> (at % 8);
            if bits != 0 {
                return at + bits.trailing_zeros() as usize;
            }
        }
        while at < end {
            let bits = stop.bits(simd, padded, at);
            at += bits.trailing_zeros() as usize;
            if bits != 0 {
                break;
            }
        }
        at
    }
}
