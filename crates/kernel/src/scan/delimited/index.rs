//! Finds the delimiters and line ends that lie outside quotes, 64 bytes at a time.

use fearless_simd::{Level, dispatch, mask8x64, prelude::*, u8x64, u32x8};

use crate::MAX_COLUMNS;
use crate::buffer::block;
use crate::cell::Dialect;
use crate::scan::Window;

/// Why indexing stopped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum StopReason {
    /// The window ended outside quotes.
    #[default]
    End,
    /// The window ended inside quotes.
    InQuotes,
    /// More than [`Window::enough`] bytes were read.
    Enough,
    /// A closing quote was followed by text.
    TextAfterQuote,
    /// One record has more than [`MAX_COLUMNS`] cells.
    TooWide,
}

/// What [`index`] found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct SeparatorCounts {
    /// How many separators there are: delimiters, CRs and LFs.
    pub separators: usize,
    /// How many of them are CRs and LFs.
    pub line_ends: usize,
    pub quoted_line_ends: bool,
    pub stray_quotes: bool,
    pub stop: StopReason,
}

/// Fills `starts` with the window's start and then the offset after each separator.
pub(super) fn index(
    level: Level,
    text: &[u8],
    window: Window,
    dialect: Dialect,
    starts: &mut Vec<u32>,
) -> SeparatorCounts {
    dispatch!(level, simd => index_blocks(simd, text, window, dialect, starts))
}

/// The state that one block of 64 bytes passes to the next. Each field except `inside` is 0 or 1, and describes the
/// block's last byte.
#[derive(Default)]
struct Carry {
    /// All ones if the block ended inside quotes, and zero otherwise.
    inside: u64,
    /// A cell may start at the next byte.
    cell_start: u64,
    closing_quote: u64,
    delimiter: u64,
}

#[inline(always)]
fn index_blocks<S: Simd>(
    simd: S,
    text: &[u8],
    window: Window,
    dialect: Dialect,
    starts: &mut Vec<u32>,
) -> SeparatorCounts {
    let most = window.enough.saturating_add(MAX_COLUMNS).min(window.end - window.start) + 2 * 64;
    if starts.len() <= most {
        // A new zeroed vector is cheap, because the system provides its pages only when they are written.
        *starts = vec![0; most + most / 8];
    }
    let starts = &mut starts[..];
    starts[0] = window.start as u32;
    let mut found = SeparatorCounts::default();
    let mut carry = Carry { cell_start: 1, ..Carry::default() };
    let quoting = if dialect.quoting { u64::MAX } else { 0 };
    let enough = window.start.saturating_add(window.enough);
    // A block that starts before this offset is complete and is within `enough`, so it needs neither check.
    let plain = enough.min(window.end.saturating_sub(63));
    let mut at = window.start;
    loop {
        let mut valid = u64::MAX;
        if at >= plain {
            std::hint::cold_path();
            if at >= window.end {
                break;
            }
            if at >= enough && (found.line_ends > 0 || found.separators > MAX_COLUMNS) {
                found.stop = if found.line_ends > 0 { StopReason::Enough } else { StopReason::TooWide };
                return found;
            }
            valid >>= 64 - (window.end - at).min(64);
        }
        let bytes = u8x64::from_slice(simd, block::<64>(text, at));
        let delimiters = bytes.simd_eq(dialect.delimiter.byte()).to_bitmask() & valid;
        let mut line_ends = (bytes.simd_eq(b'\n') | bytes.simd_eq(b'\r')).to_bitmask() & valid;
        let mut quotes = bytes.simd_eq(b'"').to_bitmask() & valid & quoting;
        let mut separators = delimiters | line_ends;
        let mut before_cells = separators;
        if dialect.spaced {
            before_cells |= bytes.simd_eq(b' ').to_bitmask() & (delimiters << 1 | carry.delimiter);
            carry.delimiter = delimiters >> 63;
        }
        let mut misplaced = 0;
        if quotes | carry.inside | carry.closing_quote != 0 {
            let cell_starts = before_cells << 1 | carry.cell_start;
            if (quotes & cell_starts) | carry.inside | carry.closing_quote == 0 {
                // No quote in this block opens a cell, so all are stray. This avoids removing them one by one below.
                (quotes, found.stray_quotes) = (0, true);
            }
            let (inside, after_closing) = loop {
                let inside = prefix_xor(quotes) ^ carry.inside;
                let after_closing = (quotes & !inside) << 1 | carry.closing_quote;
                // An opening quote is valid only at the start of a cell, or as the second half of `""`. Any other is a
                // stray quote and counts as data, as in `24" disk`. The first stray quote changes the meaning of all
                // quotes after it, so it is removed and the block is evaluated again.
                let stray = quotes & inside & !(cell_starts | after_closing);
                if stray == 0 {
                    break (inside, after_closing);
                }
                quotes ^= stray.isolate_lowest_one();
                found.stray_quotes = true;
            };
            misplaced = after_closing & !(separators | quotes) & valid;
            let before_misplaced = misplaced.isolate_lowest_one().wrapping_sub(1);
            found.quoted_line_ends |= line_ends & inside != 0;
            separators &= !inside & before_misplaced;
            line_ends &= separators;
            carry.closing_quote = (quotes & !inside) >> 63;
            carry.inside = ((inside as i64) >> 63) as u64;
        }
        carry.cell_start = before_cells >> 63;
        flatten(simd, separators, at as u32 + 1, &mut starts[found.separators + 1..][..64]);
        found.separators += separators.count_ones() as usize;
        found.line_ends += line_ends.count_ones() as usize;
        if misplaced != 0 {
            found.stop = StopReason::TextAfterQuote;
            return found;
        }
        at += 64;
    }
    found.stop = if carry.inside == 0 { StopReason::End } else { StopReason::InQuotes };
    found
}

/// Replaces each bit with the XOR of itself and all lower bits. For a mask of quotes, this marks the quoted bytes.
#[inline(always)]
fn prefix_xor(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].iter().fold(bits, |bits, shift| bits ^ (bits << shift))
}

/// Writes `base` plus the position of each set bit to the front of `out`. The rest of `out` may be overwritten.
#[inline(always)]
fn flatten<S: Simd>(simd: S, bits: u64, base: u32, out: &mut [u32]) {
    if has_byte_compress(simd) {
        let count = bits.count_ones() as usize;
        const POSITIONS: [u8; 64] = {
            let mut positions = [0; 64];
            let mut bit = 0;
            while bit < 64 {
                positions[bit] = bit as u8;
                bit += 1;
            }
            positions
        };
        let positions = u8x64::from_slice(simd, &POSITIONS).compress(mask8x64::from_bitmask(simd, bits));
        let (low, high) = positions.widen();
        let (first, second) = low.widen();
        (first + base).store_slice(&mut out[..16]);
        if count > 16 {
            (second + base).store_slice(&mut out[16..32]);
        }
        if count > 32 {
            let (third, fourth) = high.widen();
            (third + base).store_slice(&mut out[32..48]);
            (fourth + base).store_slice(&mut out[48..64]);
        }
        return;
    }
    // The bits are handled eight at a time with a table, so that no step branches or waits for the previous one.
    let (mut base, mut done) = (u32x8::splat(simd, base), 0);
    for byte in bits.to_le_bytes() {
        (u32x8::from_slice(simd, &SET_BITS[byte as usize]) + base).store_slice(&mut out[done..][..8]);
        (base, done) = (base + 8, done + byte.count_ones() as usize);
    }
}

/// For each value of a byte, the positions of its set bits.
static SET_BITS: [[u32; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        let (mut bits, mut found) = (byte as u32, 0);
        while bits != 0 {
            table[byte][found] = bits.trailing_zeros();
            (bits, found) = (bits & (bits - 1), found + 1);
        }
        byte += 1;
    }
    table
};

/// Whether the processor has one instruction that moves the selected bytes of a vector to its front.
#[inline(always)]
fn has_byte_compress<S: Simd>(_simd: S) -> bool {
    #[cfg(target_arch = "x86_64")]
    return _simd.level().as_avx512().is_some();
    #[cfg(not(target_arch = "x86_64"))]
    false
}
