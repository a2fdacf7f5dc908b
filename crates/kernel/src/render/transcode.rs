//! Copies a cell from one syntax to another. Most need no decoding, and one look at their bytes tells.

use fearless_simd::{mask8x32, prelude::*, u8x32};

use crate::buffer::{block, copy_padded};
use crate::cell::{Dialect, PACKED_NATIVE, Syntax, Value};
use crate::{Buffer, Problem, Span};

pub(super) struct Transcoder<S: Simd> {
    simd: S,
    from: Syntax,
    to: Syntax,
    /// The target's delimiter, or a quote if it has none.
    delimiter: u8,
    /// The size that escapes may not take the output past.
    most: usize,
}

impl<S: Simd> Transcoder<S> {
    #[inline(always)]
    pub fn new(simd: S, from: Syntax, to: Syntax, most: usize) -> Self {
        let delimiter = if let Syntax::Delimited(dialect) = to { dialect.delimiter } else { b'"' };
        Self { simd, from, to, delimiter, most }
    }

    /// The bytes that some syntax quotes or escapes.
    #[inline(always)]
    fn special(&self, bytes: u8x32<S>) -> mask8x32<S> {
        bytes.simd_lt(b' ') | bytes.simd_eq(b'"') | bytes.simd_eq(b'\\') | bytes.simd_eq(self.delimiter)
    }

    #[inline(always)]
    pub fn is_plain(&self, text: &[u8], span: Span) -> bool {
        let (mut at, end) = (span.start as usize, span.range().end);
        loop {
            let special = self.special(u8x32::from_slice(self.simd, block::<32>(text, at))).to_bitmask();
            if special != 0 || at + 32 >= end {
                return at + special.trailing_zeros() as usize >= end;
            }
            at += 32;
        }
    }

    /// Appends the cell at `cell` in a padded `text`.
    #[inline(always)]
    pub fn cell(
        &self,
        text: &[u8],
        cell: Span,
        out: &mut Buffer,
        scratch: &mut Buffer,
    ) -> Result<(), Problem> {
        let first = if cell.len == 0 { 0 } else { text[cell.start as usize] };
        let is_json = self.from == Syntax::Json;
        let quoted = first == b'"'
            && (is_json || matches!(self.from, Syntax::Delimited(Dialect { quoting: true, .. })));
        let inner = if quoted { Span { start: cell.start + 1, len: cell.len - 2 } } else { cell };
        let is_bare = matches!(self.from, Syntax::Raw | Syntax::Native);
        if (is_bare && cell == Span::NULL) || (is_json && matches!(first, 0 | b'n')) {
            return self.to.encode(Value::Null, out);
        }
        match self.to {
            Syntax::Packed if self.from == Syntax::Packed => out.extend_from(text, cell),
            Syntax::Json if is_json && !matches!(first, b'{' | b'[') => out.extend_from(text, cell),
            Syntax::Json if !is_json && self.is_plain(text, inner) => {
                out.push(b'"');
                out.extend_from(text, inner);
                out.push(b'"');
            }
            Syntax::Delimited(to) if quoted && !is_json && to.quoting => out.extend_from(text, cell),
            Syntax::Delimited(_) if self.is_plain(text, inner) => out.extend_from(text, inner),
            Syntax::Packed if is_bare || self.is_plain(text, inner) => {
                let native = if self.from == Syntax::Native { PACKED_NATIVE } else { 0 };
                pack(text, inner, native, out);
            }
            _ => return convert(self.from, self.to, self.most, &text[cell.range()], out, scratch),
        }
        Ok(())
    }

    /// Appends a run of cells with the target's delimiter between them, if that is all that must change.
    #[inline(always)]
    pub fn redelimit(&self, text: &[u8], run: Span, out: &mut Buffer) -> bool {
        let (Syntax::Delimited(Dialect { delimiter, spaced: false, .. }), Syntax::Delimited(_)) =
            (self.from, self.to)
        else {
            return false;
        };
        let start = out.len();
        out.make_room(start + run.len as usize);
        for done in (0..run.len as usize).step_by(32) {
            let bytes = u8x32::from_slice(self.simd, block::<32>(text, run.start as usize + done));
            let delimiters = bytes.simd_eq(delimiter);
            let special = (self.special(bytes) & !delimiters).to_bitmask();
            if special != 0 && done + (special.trailing_zeros() as usize) < run.len as usize {
                return false;
            }
            let swapped = delimiters.select(u8x32::splat(self.simd, self.delimiter), bytes);
            swapped.store_slice(&mut out.padded_mut()[start + done..][..32]);
        }
        out.set_len(start + run.len as usize);
        true
    }
}

/// Appends a span of a padded `text` as a packed cell, with `flags` in its length.
#[inline(always)]
pub(super) fn pack(text: &[u8], value: Span, flags: u32, out: &mut Buffer) {
    let at = out.len();
    out.set_len(at + 4 + value.len as usize);
    let bytes = out.padded_mut();
    bytes[at..at + 4].copy_from_slice(&(value.len | flags).to_le_bytes());
    copy_padded(bytes, at + 4, text, value);
}

fn convert(
    from: Syntax,
    to: Syntax,
    most: usize,
    cell: &[u8],
    out: &mut Buffer,
    scratch: &mut Buffer,
) -> Result<(), Problem> {
    match from.decode(cell, scratch) {
        Value::Text(text) if from == Syntax::Json && simdutf8::basic::from_utf8(text).is_err() => {
            Err(Problem::Unwritable("half of a surrogate pair"))
        }
        value if out.len() + 6 * cell.len() > most && out.len() + to.encoded_size(value) > most => {
            Err(Problem::TooLongWritten)
        }
        value => to.encode(value, out),
    }
}
