//! Converts cells from one syntax to another. Most cells can be copied without decoding, and a SIMD check of their
//! bytes shows which ones.

use fearless_simd::{mask8x32, prelude::*, u8x32};

use crate::buffer::{block, copy_padded};
use crate::cell::{Dialect, PACKED_NATIVE, Syntax, Value};
use crate::{Buffer, Problem, Span, Text, escape};

/// This bit is set in a span's length to mark a cell that must be decoded, and cannot simply be copied.
pub(super) const NEEDS_DECODING: u32 = 1 << 31;

/// The buffer that cells are written to.
#[derive(Debug, Default)]
pub(super) struct RenderBuffer {
    pub bytes: Buffer,
    /// It is an error if escapes make `bytes` longer than this.
    pub most: usize,
    pub scratch: Buffer,
}

#[derive(Clone, Copy)]
pub(super) struct Transcoder {
    from: Syntax,
    to: Syntax,
    /// The target's delimiter, or a quote if it has none.
    pub delimiter: u8,
    /// A copied cell is preceded by the first `opening_len` bytes of `opening | cell.len & length_mask`. That is a
    /// quote in JSON, and the cell's length in the packed syntax.
    opening_len: u8,
    opening: u32,
    length_mask: u32,
    /// Whether a copied cell is followed by a quote.
    closes: bool,
}

fn quotes(syntax: Syntax) -> bool {
    matches!(syntax, Syntax::Delimited(Dialect { quoting: true, .. }))
}

impl Transcoder {
    /// The most bytes that [`Self::copy`] adds to a cell.
    pub const FRAME: usize = 4;

    pub fn new(from: Syntax, to: Syntax) -> Self {
        let (opening_len, opening, length_mask) = match to {
            _ if from == to => (0, 0, 0),
            Syntax::Json => (1, b'"'.into(), 0),
            Syntax::Packed => (4, if from == Syntax::Native { PACKED_NATIVE } else { 0 }, u32::MAX),
            _ => (0, 0, 0),
        };
        let delimiter = if let Syntax::Delimited(dialect) = to { dialect.delimiter.byte() } else { b'"' };
        Self { from, to, delimiter, opening_len, opening, length_mask, closes: opening_len == 1 }
    }

    pub fn is_json_to_json(&self) -> bool {
        (self.from, self.to) == (Syntax::Json, Syntax::Json)
    }

    /// Selects the *special* bytes: those that some syntax must quote or escape.
    #[inline(always)]
    fn special<S: Simd>(&self, bytes: u8x32<S>) -> mask8x32<S> {
        bytes.simd_lt(b' ') | bytes.simd_eq(b'"') | bytes.simd_eq(b'\\') | bytes.simd_eq(self.delimiter)
    }

    /// Whether a cell has no special byte, apart from the quotes around it. `quote` is 1 if it is quoted, and 0 if not.
    #[inline(always)]
    fn is_plain<S: Simd>(&self, simd: S, text: &[u8], cell: Span, mut quote: u32) -> bool {
        let (mut at, end) = (cell.start as usize, cell.range().end - quote as usize);
        loop {
            let special =
                self.special(u8x32::from_slice(simd, block::<32>(text, at))).to_bitmask() as u32 & !quote;
            (at, quote) = (at + special.trailing_zeros() as usize, 0);
            if at >= end {
                return true;
            } else if special != 0 {
                return false;
            }
        }
    }

    /// Whether the only special bytes in some rows of a grid are delimiters and line ends. `rows` is their span in the
    /// padded `text`.
    #[inline(always)]
    pub fn are_plain<S: Simd>(&self, simd: S, text: &[u8], rows: Span) -> bool {
        let Syntax::Delimited(Dialect { delimiter, .. }) = self.from else { return false };
        let delimiter = delimiter.byte();
        rows.range().step_by(32).all(
            #[inline(always)]
            |at| {
                let bytes = u8x32::from_slice(simd, block::<32>(text, at));
                let between = bytes.simd_eq(delimiter) | bytes.simd_eq(b'\n') | bytes.simd_eq(b'\r');
                (self.special(bytes) & !between).to_bitmask() == 0
            },
        )
    }

    /// Narrows each cell of a padded `text` to the bytes that [`Self::copy`] needs, for example by dropping its quotes.
    /// A cell that cannot be copied is marked [`NEEDS_DECODING`] instead.
    #[inline(always)]
    pub fn narrow<S: Simd>(&self, simd: S, text: &[u8], cells: &mut [Span]) {
        #[inline(always)]
        fn each(text: &[u8], cells: &mut [Span], narrowed: impl Fn(Span, u8) -> Option<Span>) {
            for cell in cells.iter_mut().filter(|cell| cell.len < NEEDS_DECODING) {
                let unusual = Span { len: cell.len | NEEDS_DECODING, ..*cell };
                *cell = narrowed(*cell, text[cell.start as usize]).unwrap_or(unusual);
            }
        }
        // For an empty cell, `first` is a byte of whatever follows, so the length is checked too.
        let quote = |cell: Span, first: u8| u32::from((first == b'"') & (cell.len > 1));
        let inside = |cell: Span, quote: u32| Span { start: cell.start + quote, len: cell.len - 2 * quote };
        let (from, to) = (self.from, self.to);
        match from {
            Syntax::Packed if to == from => {}
            Syntax::Json if to == from => each(text, cells, |cell, first| {
                (cell.len > 0 && !matches!(first, b'{' | b'[')).then_some(cell)
            }),
            Syntax::Json => each(
                text,
                cells,
                #[inline(always)]
                |cell, first| {
                    if cell.len == 0 || first == b'n' {
                        return None;
                    }
                    let quote = u32::from(first == b'"');
                    self.is_plain(simd, text, cell, quote).then_some(inside(cell, quote))
                },
            ),
            Syntax::Raw | Syntax::Native if to == Syntax::Packed => {
                each(text, cells, |cell, _| (cell != Span::NULL).then_some(cell))
            }
            _ if quotes(from) && quotes(to) => each(
                text,
                cells,
                #[inline(always)]
                |cell, first| (quote(cell, first) == 1 || self.is_plain(simd, text, cell, 0)).then_some(cell),
            ),
            _ if quotes(from) => each(
                text,
                cells,
                #[inline(always)]
                |cell, first| {
                    let quote = quote(cell, first);
                    self.is_plain(simd, text, cell, quote).then_some(inside(cell, quote))
                },
            ),
            // Hive's null, `\N`, needs no test of its own, because the backslash is a special byte.
            _ => each(
                text,
                cells,
                #[inline(always)]
                |cell, _| (cell != Span::NULL && self.is_plain(simd, text, cell, 0)).then_some(cell),
            ),
        }
    }

    /// Writes a narrowed cell at `at` in a padded slice that has room for it, and returns its end.
    #[inline(always)]
    pub fn copy(&self, bytes: &mut [u8], at: usize, text: &[u8], cell: Span) -> usize {
        bytes[at..at + 4].copy_from_slice(&(self.opening | cell.len & self.length_mask).to_le_bytes());
        let end = copy_padded(bytes, at + usize::from(self.opening_len % 8), text, cell);
        bytes[end] = b'"';
        end + usize::from(self.closes)
    }

    /// Appends a narrowed cell.
    #[inline(always)]
    pub fn append(&self, text: &[u8], cell: Span, out: &mut Buffer) {
        let at = out.len();
        out.make_room(at + cell.len as usize + Self::FRAME);
        let end = self.copy(out.padded_mut(), at, text, cell);
        out.set_len(end);
    }

    /// Appends any one cell of a padded `text`.
    #[inline(always)]
    pub fn write<S: Simd>(
        &self,
        simd: S,
        text: &[u8],
        cell: Span,
        out: &mut RenderBuffer,
    ) -> Result<(), Problem> {
        let mut narrowed = [cell];
        self.narrow(simd, text, &mut narrowed);
        if narrowed[0].len >= NEEDS_DECODING {
            return self.convert(text, cell, out);
        }
        self.append(text, narrowed[0], &mut out.bytes);
        Ok(())
    }

    /// Appends a cell by decoding its value and encoding that again. This is the slow path.
    #[inline(never)]
    pub fn convert(&self, text: &[u8], cell: Span, out: &mut RenderBuffer) -> Result<(), Problem> {
        let (Self { from, to, .. }, RenderBuffer { bytes, most, scratch }) = (*self, out);
        if cell == Span::NULL && matches!(from, Syntax::Raw | Syntax::Native) {
            return to.encode(Value::Null, bytes);
        }
        match from.decode(Text::at(text, cell), scratch) {
            Value::Text(text) if from == Syntax::Json && escape::has_half_pair(text) => {
                Err(Problem::Unwritable("half of a surrogate pair"))
            }
            value
                if bytes.len() + 6 * cell.len as usize > *most
                    && bytes.len() + to.encoded_size(value) > *most =>
            {
                Err(Problem::TooLongWritten)
            }
            value => to.encode(value, bytes),
        }
    }

    /// Whether [`Self::redelimit`] can be used between these two syntaxes.
    pub fn can_redelimit(&self) -> bool {
        matches!(
            (self.from, self.to),
            (Syntax::Delimited(Dialect { spaced: false, .. }), Syntax::Delimited(_))
        )
    }

    /// Appends a run of cells or rows, and replaces their delimiters with the target's. Returns `None` on success.
    ///
    /// If a byte needs more than that, its offset in `text` is returned. The length of `out` is then unchanged, but the
    /// text before that byte has been written after the end of `out`, and the caller may keep it.
    #[inline(always)]
    pub fn redelimit<S: Simd>(&self, simd: S, text: &[u8], run: Span, out: &mut Buffer) -> Option<usize> {
        let delimiter = if let Syntax::Delimited(dialect) = self.from {
            dialect.delimiter.byte()
        } else {
            self.delimiter
        };
        let (start, len) = (out.len(), run.len as usize);
        out.make_room(start + len);
        for done in (0..len).step_by(32) {
            let bytes = u8x32::from_slice(simd, block::<32>(text, run.start as usize + done));
            let delimiters = bytes.simd_eq(delimiter);
            let swapped = delimiters.select(u8x32::splat(simd, self.delimiter), bytes);
            swapped.store_slice(&mut out.padded_mut()[start + done..][..32]);
            // Line ends can be ignored. One inside a cell always follows a quote, which stops the copy first.
            let between = delimiters | bytes.simd_eq(b'\n') | bytes.simd_eq(b'\r');
            let special = (self.special(bytes) & !between).to_bitmask();
            let stop = done + special.trailing_zeros() as usize;
            if special != 0 && stop < len {
                return Some(run.start as usize + stop);
            }
        }
        out.set_len(start + len);
        None
    }
}
