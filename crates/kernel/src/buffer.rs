//! Byte buffers with padding after their contents.
//!
//! A *padded slice* has at least [`PADDING`] more bytes after its contents. A short run of bytes in it can therefore be
//! read or copied as one block of a fixed size, which is faster than handling its exact length.

use std::ops::{Deref, Range};

/// How many bytes may be read or written after the contents of a padded slice.
pub const PADDING: usize = 64;

/// A run of bytes in some buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// The offset of its first byte.
    pub start: u32,
    /// Its length.
    pub len: u32,
}

impl Span {
    /// Stands for a missing value: a member that a JSON record lacks, or a null in a columnar format. It cannot be
    /// confused with a real value, because those formats never have an empty value at offset 0.
    pub const NULL: Self = Self { start: 0, len: 0 };

    /// The span from `start` up to `end`.
    #[inline(always)]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, len: (end - start) as u32 }
    }

    /// The span as a slice index.
    #[inline(always)]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

/// A growable run of bytes that is always followed by at least [`PADDING`] bytes with arbitrary values.
#[derive(Clone, Debug)]
pub struct Buffer {
    bytes: Vec<u8>,
    len: usize,
}

impl Default for Buffer {
    fn default() -> Self {
        Self { bytes: vec![0; PADDING], len: 0 }
    }
}

impl From<&[u8]> for Buffer {
    fn from(bytes: &[u8]) -> Self {
        Self { bytes: [bytes, &[0; PADDING]].concat(), len: bytes.len() }
    }
}

impl std::fmt::Write for Buffer {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.extend(text.as_bytes());
        Ok(())
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

impl Buffer {
    /// An empty buffer that can grow to `capacity` bytes without moving.
    pub fn with_capacity(capacity: usize) -> Self {
        let mut bytes = Vec::with_capacity(capacity + PADDING);
        bytes.resize(PADDING, 0);
        Self { bytes, len: 0 }
    }

    /// The number of bytes, without the padding.
    #[inline(always)]
    #[expect(clippy::len_without_is_empty, reason = "the slice has it")]
    pub fn len(&self) -> usize {
        self.len
    }

    /// The bytes with their padding.
    #[inline(always)]
    pub fn padded(&self) -> &[u8] {
        &self.bytes
    }

    /// The bytes with their padding, for writing.
    #[inline(always)]
    pub fn padded_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }

    /// Empties the buffer and keeps its memory.
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Empties the buffer, and gives its memory back if that is more than `most` bytes.
    pub fn clear_and_shrink(&mut self, most: usize) {
        self.len = 0;
        if self.bytes.len() > most {
            *self = Self::default();
        }
    }

    /// Sets the length. If the buffer becomes longer, the new bytes have arbitrary values.
    #[inline(always)]
    pub fn set_len(&mut self, len: usize) {
        self.make_room(len);
        self.len = len;
    }

    /// Makes sure that there is memory for `len` bytes and their padding. The length does not change.
    #[inline(always)]
    pub(crate) fn make_room(&mut self, len: usize) {
        if len + PADDING > self.bytes.len() {
            self.grow(len);
        }
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        // `Vec` doubles its capacity, but only the part that is zeroed here becomes resident.
        self.bytes.resize(len + PADDING + len.min(4096), 0);
    }

    /// Lengthens the buffer by `extra` bytes and returns them to be filled.
    #[inline(always)]
    pub fn append(&mut self, extra: usize) -> &mut [u8] {
        let start = self.len;
        self.set_len(start + extra);
        &mut self.bytes[start..start + extra]
    }

    /// Appends one byte.
    #[inline(always)]
    pub fn push(&mut self, byte: u8) {
        self.append(1)[0] = byte;
    }

    /// Appends `bytes`.
    #[inline(always)]
    pub fn extend(&mut self, bytes: &[u8]) {
        let target = self.append(bytes.len());
        // A short slice is copied as two fixed-size blocks, which may overlap. That avoids a call of `memcpy`.
        match bytes.len() {
            len @ 4..8 => {
                [0, len - 4].into_iter().for_each(|at| target[at..at + 4].copy_from_slice(&bytes[at..at + 4]))
            }
            len @ 8..=16 => {
                [0, len - 8].into_iter().for_each(|at| target[at..at + 8].copy_from_slice(&bytes[at..at + 8]))
            }
            _ => target.copy_from_slice(bytes),
        }
    }

    /// Appends a span of a padded slice.
    #[inline(always)]
    pub fn extend_from(&mut self, padded: &[u8], span: Span) {
        let at = self.len;
        self.set_len(at + span.len as usize);
        copy_padded(&mut self.bytes, at, padded, span);
    }

    /// Appends another buffer.
    #[inline(always)]
    pub fn extend_buffer(&mut self, other: &Buffer) {
        self.extend_from(other.padded(), Span::new(0, other.len));
    }

    /// Replaces the bytes at `at`.
    #[inline(always)]
    pub fn overwrite(&mut self, at: usize, bytes: &[u8]) {
        self.bytes[at..at + bytes.len()].copy_from_slice(bytes);
    }

    /// Removes the first `count` bytes.
    pub fn remove_front(&mut self, count: usize) {
        self.bytes.copy_within(count..self.len, 0);
        self.len -= count;
    }
}

/// Copies `span` of `source` to `target[at..]`, and returns the offset in `target` where the copy ends.
///
/// Both slices must be padded. A short span is copied in whole blocks, which needs no call of `memcpy` and no branch on
/// the exact length.
#[inline(always)]
pub fn copy_padded(target: &mut [u8], at: usize, source: &[u8], span: Span) -> usize {
    let (from, len) = (span.start as usize, span.len as usize);
    // The copies are nested on purpose. If they were the arms of one `match`, the compiler would merge them into one
    // call of `memcpy`.
    target[at..at + 32].copy_from_slice(&source[from..from + 32]);
    if len > 32 {
        target[at + 32..at + 64].copy_from_slice(&source[from + 32..from + 64]);
        if len > 64 {
            target[at + 64..at + len].copy_from_slice(&source[from + 64..from + len]);
        }
    }
    at + len
}

/// Copies spans of similar lengths. It chooses the width of each copy from the longest span so far, and not from the
/// current span. That choice rarely changes, so the processor predicts its branches well.
#[derive(Clone, Copy, Default)]
pub(crate) struct Copier {
    longest: u32,
}

impl Copier {
    /// Copies `span` of `source` to `target[at..]`, and returns the offset in `target` where the copy ends. Bytes after
    /// that offset may be overwritten too.
    #[inline(always)]
    pub fn copy(&mut self, target: &mut [u8], at: usize, source: &[u8], span: Span) -> usize {
        #[inline(always)]
        fn block<const N: usize>(target: &mut [u8], source: &[u8], at: usize) {
            target[at..at + N].copy_from_slice(&source[at..at + N]);
        }
        self.longest = self.longest.max(span.len);
        let (target, source, len) = (&mut target[at..], &source[span.start as usize..], span.len as usize);
        let room = target.len().min(source.len());
        // The copies are nested for the same reason as in `copy_padded`.
        block::<32>(target, source, 0);
        if self.longest > 32 {
            block::<32>(target, source, 32);
            if self.longest > 64 {
                if self.longest <= 192 && room >= 192 {
                    block::<64>(target, source, 64);
                    if self.longest > 128 {
                        block::<64>(target, source, 128);
                    }
                } else {
                    copy_exactly(&mut target[..len], &source[..len]);
                }
            }
        }
        at + len
    }
}

#[inline(never)]
fn copy_exactly(target: &mut [u8], source: &[u8]) {
    target.copy_from_slice(source);
}

/// The `N` bytes at `at` in a padded slice.
#[inline(always)]
pub(crate) fn block<const N: usize>(padded: &[u8], at: usize) -> &[u8; N] {
    padded[at..at + N].try_into().expect("the range is N long")
}

/// Reads `len` bytes (at most 16) at `at` in a padded slice as one number, whose other bytes are zero.
#[inline(always)]
pub(crate) fn load_masked(padded: &[u8], at: usize, len: usize) -> u128 {
    static MASKS: [u128; 32] = {
        let mut masks = [u128::MAX; 32];
        let mut len = 0;
        while len < 16 {
            masks[len] = (1 << (8 * len)) - 1;
            len += 1;
        }
        masks
    };
    u128::from_le_bytes(*block(padded, at)) & MASKS[len % 32]
}

/// Whether two spans of padded slices hold the same bytes.
#[inline(always)]
pub(crate) fn same_bytes(a: &[u8], in_a: Span, b: &[u8], in_b: Span) -> bool {
    let len = in_a.len as usize;
    if in_a.len != in_b.len {
        false
    } else if len <= 16 {
        load_masked(a, in_a.start as usize, len) == load_masked(b, in_b.start as usize, len)
    } else if len <= 48 {
        // Three blocks of 16 bytes cover the span: at its start, in its middle and at its end. They may overlap.
        let differ = |at: usize| {
            u128::from_ne_bytes(*block(a, in_a.start as usize + at))
                ^ u128::from_ne_bytes(*block(b, in_b.start as usize + at))
        };
        differ(0) | differ(len / 2 - 8) | differ(len - 16) == 0
    } else {
        a[in_a.range()] == b[in_b.range()]
    }
}
