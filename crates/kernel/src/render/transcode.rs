//! Copies a cell from one syntax to another. Most need no decoding, and one look at their bytes tells.

use fearless_simd::{mask8x32, prelude::*, u8x32};

use crate::buffer::block;
use crate::cell::{Dialect, Syntax, Value};
use crate::{Buffer, Problem, Span};

pub(super) struct Transcoder<S: Simd> {
    simd: S,
    from: Syntax,
    to: Syntax,
    /// The target's delimiter, or a quote if it has none.
    delimiter: u8,
}

impl<S: Simd> Transcoder<S> {
    #[inline(always)]
    pub fn new(simd: S, from: Syntax, to: Syntax) -> Self {
        let delimiter = if let Syntax::Delimited(dialect) = to { dialect.delimiter } else { b'"' };
        Self { simd, from, to, delimiter }
    }

    /// The bytes that some syntax quotes or escapes.
    #[inline(always)]
    fn special(&self, bytes: u8x32<S>) -> mask8x32<S> {
        bytes.simd_lt(b' ') | bytes.simd_eq(b'"') | bytes.simd_eq(b'\\') | bytes.simd_eq(self.delimiter)
    }

    #[inline(always)]
    fn is_plain(&self, text: &[u8], span: Span) -> bool {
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
        let quoted = first == b'"' && !matches!(self.from, Syntax::Delimited(Dialect { quoting: false, .. }));
        let inner = if quoted { Span { start: cell.start + 1, len: cell.len - 2 } } else { cell };
        match (self.from, self.to) {
            (Syntax::Json, Syntax::Json) if !matches!(first, 0 | b'{' | b'[') => out.extend_from(text, cell),
            (Syntax::Delimited(_), Syntax::Delimited(to)) if quoted && to.quoting => {
                out.extend_from(text, cell)
            }
            (Syntax::Delimited(_), Syntax::Json) if self.is_plain(text, inner) => {
                out.push(b'"');
                out.extend_from(text, inner);
                out.push(b'"');
            }
            (from, Syntax::Delimited(_))
                if !(from == Syntax::Json && matches!(first, 0 | b'n')) && self.is_plain(text, inner) =>
            {
                out.extend_from(text, inner);
            }
            _ => return convert(self.from, self.to, &text[cell.range()], out, scratch),
        }
        Ok(())
    }

    /// Appends a run of cells with the target's delimiter between them, if that is all that must change.
    #[inline(always)]
    pub fn redelimit(&self, text: &[u8], run: Span, out: &mut Buffer) -> bool {
        let Syntax::Delimited(Dialect { delimiter, spaced: false, .. }) = self.from else { return false };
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

fn convert(
    from: Syntax,
    to: Syntax,
    cell: &[u8],
    out: &mut Buffer,
    scratch: &mut Buffer,
) -> Result<(), Problem> {
    match from.decode(cell, scratch) {
        Value::Text(text) if from == Syntax::Json && simdutf8::basic::from_utf8(text).is_err() => {
            Err(Problem::Unwritable("half of a surrogate pair"))
        }
        value => to.encode(value, out),
    }
}
