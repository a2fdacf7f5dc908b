//! Searches and rewrites short texts with SIMD, one block of bytes at a time.

use std::ops::Deref;

use fearless_simd::{Level, dispatch, mask8x32, prelude::*, u8x32};

use crate::{Buffer, Span};

pub(crate) const BLOCK: usize = 32;

/// A text that may be followed by padding. With padding, its last bytes can be read as a whole block without a copy.
#[derive(Clone, Copy, Debug)]
pub struct Text<'a> {
    with_slack: &'a [u8],
    len: usize,
}

impl<'a> Text<'a> {
    /// A span of a padded slice.
    #[inline(always)]
    pub(crate) fn at(padded: &'a [u8], span: Span) -> Self {
        Self { with_slack: &padded[span.start as usize..], len: span.len as usize }
    }

    /// Its bytes.
    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        &self.with_slack[..self.len]
    }

    /// The text without its first and last byte, such as the inside of a quoted cell.
    #[inline(always)]
    pub(crate) fn inside(self) -> Self {
        Self { with_slack: &self.with_slack[1..], len: self.len - 2 }
    }

    #[inline(always)]
    fn block<S: Simd>(self, simd: S, at: usize) -> u8x32<S> {
        #[cold]
        fn filled_up(rest: &[u8]) -> [u8; BLOCK] {
            let mut block = [0; BLOCK];
            block[..rest.len()].copy_from_slice(rest);
            block
        }
        match self.with_slack.get(at..at + BLOCK) {
            Some(block) => u8x32::from_slice(simd, block),
            None => u8x32::from_slice(simd, &filled_up(&self.with_slack[at..])),
        }
    }

    /// Whether the text has a byte that `special` selects.
    #[inline(always)]
    fn has<S: Simd>(self, simd: S, special: impl Fn(u8x32<S>) -> mask8x32<S>) -> bool {
        let mut at = 0;
        while at < self.len {
            let found = special(self.block(simd, at)).to_bitmask() as u32;
            at += found.trailing_zeros() as usize;
            if found != 0 {
                break;
            }
        }
        at < self.len
    }

    /// Whether the text has any of these bytes.
    #[inline(always)]
    pub(crate) fn has_any<const N: usize>(self, wanted: [u8; N]) -> bool {
        dispatch!(Level::baseline(), simd => self.has(simd, |bytes| {
            wanted[1..].iter().fold(bytes.simd_eq(wanted[0]), |found, &byte| found | bytes.simd_eq(byte))
        }))
    }

    /// Appends the text to `out` unchanged.
    #[inline(always)]
    pub(crate) fn append_to(self, out: &mut Buffer) {
        match self.with_slack.first_chunk::<BLOCK>().filter(|_| self.len <= BLOCK) {
            Some(block) => {
                let start = out.len();
                out.set_len(start + self.len);
                out.padded_mut()[start..][..BLOCK].copy_from_slice(block);
            }
            None => out.extend(&self),
        }
    }

    /// Appends the text to `out`, and calls `replace` at each byte that `special` selects. `replace` receives the text
    /// from that byte on, and room for its output. It returns how many bytes it has read and how many it has written.
    #[inline(always)]
    pub(crate) fn rewrite<S: Simd>(
        self,
        simd: S,
        out: &mut Buffer,
        special: impl Fn(u8x32<S>) -> mask8x32<S>,
        replace: impl Fn(&[u8], &mut [u8; BLOCK]) -> (usize, usize),
    ) {
        let (mut at, mut end) = (0, out.len());
        while at < self.len {
            out.make_room(end);
            let room =
                out.padded_mut()[end..].first_chunk_mut::<{ 2 * BLOCK }>().expect("the padding is that long");
            let bytes = self.block(simd, at);
            bytes.store_slice(&mut room[..BLOCK]);
            let plain = (special(bytes).to_bitmask() as u32).trailing_zeros() as usize;
            let (read, written) = if plain < BLOCK.min(self.len - at) {
                let room = room[plain..].first_chunk_mut().expect("a block is left");
                let (read, written) = replace(&self.bytes()[at + plain..], room);
                (plain + read, plain + written)
            } else {
                (BLOCK, BLOCK.min(self.len - at))
            };
            (at, end) = (at + read, end + written);
        }
        out.set_len(end);
    }
}

impl<'a> From<&'a [u8]> for Text<'a> {
    #[inline(always)]
    fn from(bytes: &'a [u8]) -> Self {
        Self { with_slack: bytes, len: bytes.len() }
    }
}

impl<'a> From<&'a str> for Text<'a> {
    #[inline(always)]
    fn from(text: &'a str) -> Self {
        text.as_bytes().into()
    }
}

impl<'a> From<&'a Buffer> for Text<'a> {
    #[inline(always)]
    fn from(buffer: &'a Buffer) -> Self {
        Self { with_slack: buffer.padded(), len: buffer.len() }
    }
}

impl Deref for Text<'_> {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        self.bytes()
    }
}
