//! Writes output rows by copying rendered pieces together.
//!
//! A row alternates between the pieces of a left (probe) row and those of a right (build) entry: left piece 0, right
//! piece 0, left piece 1, and so on. Each piece takes one copy.

use std::hint::select_unpredictable;

use fearless_simd::{Level, Simd, dispatch};

use crate::cell::Syntax;
use crate::matcher::{Match, MatchPairs};
use crate::prefetch::{AHEAD, CACHED_BYTES, prefetch};
use crate::render::Rendered;
use crate::table::{Entry, EntryShape};
use crate::{Batch, Buffer, PADDING, Span, copy_padded};

/// The copy width that means "exactly the length of the piece". Every other width copies a whole block of that size,
/// which needs no call of `memcpy` and no branch on the piece's length.
const EXACT: usize = usize::MAX;

/// What must be added to a row's pieces, or changed in them, to make a valid output row.
#[derive(Clone, Debug)]
pub struct RowFrame {
    /// Every JSON member is written after a comma, and the row's first comma becomes its opening brace.
    braces: bool,
    /// The length of a row that consists only of its ending, such as a line break.
    bare_len: usize,
    /// The text that is written in place of such a row, such as `{}` and a line break in JSON.
    empty_row: Vec<u8>,
    /// If rows are written as entries for the next join of a chain, this says for each pair of a left and a right
    /// piece whether it ends one of the entry's pieces. Otherwise it is empty.
    ends_piece: Vec<bool>,
}

impl RowFrame {
    /// The frame for rows in `syntax` that end with `row_end`.
    pub fn new(syntax: Syntax, row_end: &[u8]) -> Self {
        let opening: &[u8] = match syntax {
            Syntax::Json => b"{",
            // A row with one empty cell would be a blank line, which readers skip. So that cell is quoted.
            Syntax::Delimited(dialect) if dialect.quoting => b"\"\"",
            _ => b"",
        };
        Self {
            braces: syntax == Syntax::Json,
            bare_len: row_end.len(),
            empty_row: [opening, row_end].concat(),
            ends_piece: Vec::new(),
        }
    }

    /// The frame for rows that are written as entries without a key. `ends_piece` has an element for each pair of
    /// a left and a right piece, which is true if that pair is the last in one of the entry's pieces.
    pub fn of_entries(ends_piece: Vec<bool>) -> Self {
        Self { braces: false, bare_len: 0, empty_row: Vec::new(), ends_piece }
    }
}

/// The piece with one particular index, for every left row.
#[derive(Clone, Copy)]
struct LeftPieces<'a> {
    source: &'a [u8],
    spans: &'a [Span],
}

/// Combines rendered left rows with right entries into output rows.
pub struct Splicer<'a> {
    left: Vec<LeftPieces<'a>>,
    frame: &'a RowFrame,
    /// The lengths of the longest left piece and the longest right piece that [`Self::push`] has seen. They decide the
    /// widths of the copies in [`Self::splice`].
    longest: [u32; 2],
    /// The size of the header of each row, if rows are written as entries.
    entry_header: usize,
}

impl<'a> Splicer<'a> {
    /// Creates a splicer for the left pieces in `rendered`. In the output, each left piece is followed by the entry's
    /// piece with the same index.
    pub fn new(batch: &'a Batch, rendered: &'a [Rendered], frame: &'a RowFrame) -> Self {
        let pieces =
            |rendered: &'a Rendered| LeftPieces { source: rendered.source(batch), spans: &rendered.spans };
        let entry_header = EntryShape::bare(frame.ends_piece.iter().filter(|&&ends| ends).count()).header();
        Self { left: rendered.iter().map(pieces).collect(), frame, longest: [0; 2], entry_header }
    }

    /// Appends one output row for each pair, starting at index `from`. Returns the index of the first pair that it has
    /// not written. A row that has no match is combined with the entry `blank`.
    ///
    /// This is the fast path. It stops at a row that matches a list of entries, and at a row that needs [`Self::push`]:
    /// one that is empty, has a piece too long for the current copy widths, or would make `out` grow or exceed `full`
    /// bytes.
    pub fn splice(
        &self,
        pairs: MatchPairs,
        from: usize,
        entries: &[u8],
        blank: Entry,
        out: &mut Buffer,
        full: usize,
    ) -> usize {
        if !self.frame.ends_piece.is_empty() {
            return self.splice_entries(pairs, from, entries, blank, out, full);
        }
        let job = SpliceLoop { left: &self.left, frame: self.frame, pairs, from, entries, blank, full };
        dispatch!(Level::new(), simd => match self.longest[0] {
            ..=32 => job.with_left_width::<_, 32>(simd, self.longest[1], out),
            33..=64 => job.with_left_width::<_, 64>(simd, self.longest[1], out),
            65..=128 => job.with_left_width::<_, 128>(simd, self.longest[1], out),
            129..=192 => job.with_left_width::<_, 192>(simd, self.longest[1], out),
            _ => job.with_left_width::<_, EXACT>(simd, self.longest[1], out),
        })
    }

    /// Does the work of [`Self::splice`] for rows that are written as entries.
    fn splice_entries(
        &self,
        pairs: MatchPairs,
        from: usize,
        entries: &[u8],
        blank: Entry,
        out: &mut Buffer,
        full: usize,
    ) -> usize {
        for (next, &this) in pairs.matches.iter().enumerate().skip(from) {
            if this.as_list().is_some() || out.len() >= full {
                return next;
            }
            if let Some(later) = pairs.matches.get(next + AHEAD) {
                prefetch(entries, later.offset());
            }
            let entry = this.as_one().map_or(blank, |offset| Entry(&entries[offset..]));
            self.write_entry(pairs.row(next), entry, out);
        }
        pairs.matches.len()
    }

    #[inline(always)]
    fn write_entry(&self, row: usize, right: Entry, out: &mut Buffer) {
        let (start, header) = (out.len(), self.entry_header);
        let sizes =
            self.left.iter().enumerate().map(|(index, left)| left.spans[row].len + right.piece(index).len);
        out.set_len(start + header + sizes.sum::<u32>() as usize);
        let bytes = &mut out.padded_mut()[start..];
        bytes[..4].copy_from_slice(&(header as u32).to_le_bytes());
        let (mut end, mut in_header) = (header, 4);
        for (index, (left, &ends_piece)) in self.left.iter().zip(&self.frame.ends_piece).enumerate() {
            end = copy_padded(bytes, end, left.source, left.spans[row]);
            end = copy_padded(bytes, end, right.0, right.piece(index));
            if ends_piece {
                bytes[in_header..in_header + 4].copy_from_slice(&(end as u32).to_le_bytes());
                in_header += 4;
            }
        }
    }

    /// Appends the output row for one left row and one entry. If that row has more than `full` bytes, nothing is
    /// appended and the result is false.
    #[inline]
    pub fn push(&mut self, row: usize, entry: Entry, out: &mut Buffer, full: usize) -> bool {
        if !self.frame.ends_piece.is_empty() {
            self.write_entry(row, entry, out);
            return true;
        }
        let (start, mut size) = (out.len(), 0);
        for (index, pieces) in self.left.iter().enumerate() {
            let (left, right) = (pieces.spans[row].len, entry.piece(index).len);
            self.longest = [self.longest[0].max(left), self.longest[1].max(right)];
            size += left as usize + right as usize;
        }
        if size == self.frame.bare_len {
            out.extend(&self.frame.empty_row);
        } else if size <= full {
            out.set_len(start + size);
            let room = &mut out.padded_mut()[start..];
            write_row::<EXACT, EXACT>(&self.left, self.frame.braces, row, entry.0, 0, room)
                .expect("it has room");
        }
        size <= full.max(self.frame.bare_len)
    }

    /// Returns the slices that make up an output row. This is for a row that is too long to be worth copying.
    pub fn slices<'e>(&self, row: usize, entry: Entry<'e>) -> Vec<&'e [u8]>
    where
        'a: 'e,
    {
        let pair = |(index, left): (usize, &LeftPieces<'a>)| {
            [&left.source[left.spans[row].range()], &entry.0[entry.piece(index).range()]]
        };
        let mut slices: Vec<&[u8]> =
            self.left.iter().enumerate().flat_map(pair).filter(|slice| !slice.is_empty()).collect();
        if self.frame.braces {
            slices.splice(..1, [b"{", &slices[0][1..]]);
        }
        slices
    }
}

#[derive(Clone, Copy)]
struct SpliceLoop<'a> {
    left: &'a [LeftPieces<'a>],
    frame: &'a RowFrame,
    pairs: MatchPairs<'a>,
    from: usize,
    entries: &'a [u8],
    blank: Entry<'a>,
    full: usize,
}

impl SpliceLoop<'_> {
    #[inline(always)]
    fn with_left_width<S: Simd, const LEFT: usize>(self, simd: S, longest: u32, out: &mut Buffer) -> usize {
        match longest {
            ..=32 => self.with_widths::<S, LEFT, 32>(simd, out),
            33..=64 => self.with_widths::<S, LEFT, 64>(simd, out),
            65..=128 => self.with_widths::<S, LEFT, { Entry::WIDEST_COPY }>(simd, out),
            _ => self.with_widths::<S, LEFT, EXACT>(simd, out),
        }
    }

    /// Each pair of widths gets a function that is not inlined, so that its loop can use all the registers.
    #[inline(never)]
    fn with_widths<S: Simd, const LEFT: usize, const RIGHT: usize>(self, simd: S, out: &mut Buffer) -> usize {
        // When the number of pieces is known at compile time, the loop over them is unrolled.
        simd.vectorize(
            #[inline(always)]
            || match *self.left {
                [only] => self.run::<LEFT, RIGHT>(&[only], out),
                [first, second] => self.run::<LEFT, RIGHT>(&[first, second], out),
                _ => self.run::<LEFT, RIGHT>(self.left, out),
            },
        )
    }

    #[inline(always)]
    fn run<const LEFT: usize, const RIGHT: usize>(self, left: &[LeftPieces], out: &mut Buffer) -> usize {
        let Self { pairs, entries, blank, from: mut next, .. } = self;
        let (braces, bare_len, found) = (self.frame.braces, self.frame.bare_len, pairs.matches);
        let ahead = found.get(AHEAD..).filter(|_| entries.len() >= CACHED_BYTES).unwrap_or_default();
        let (start, end) = (out.len(), (out.padded().len() - PADDING).min(self.full));
        let mut room = out.padded_mut().get_mut(start..end).unwrap_or_default();
        let room_at_first = room.len();
        while let Some(&this) = found.get(next) {
            if let Some(later) = ahead.get(next) {
                // Prefetch all that the copy will read: the entry's header and key, and then a whole block.
                let reach = if RIGHT == EXACT { 128 } else { RIGHT } + 32;
                for line in 0..=reach.div_ceil(64) {
                    prefetch(entries, later.offset().wrapping_add((64 * line).min(reach - 1)));
                }
            }
            if this.as_list().is_some() {
                break;
            }
            let (entries, entry) = (
                select_unpredictable(this == Match::NONE, blank.0, entries),
                select_unpredictable(this == Match::NONE, 0, this.offset()),
            );
            match write_row::<LEFT, RIGHT>(left, braces, pairs.row(next), entries, entry, room) {
                Some(size) if size != bare_len => room = &mut room[size..],
                _ => break,
            }
            next += 1;
        }
        let written = room_at_first - room.len();
        out.set_len(start + written);
        next
    }
}

/// Writes a row at the start of `out` and returns its size. Returns `None` if a piece is longer than its copy width, or
/// if a copy would pass the end of a slice.
#[inline(always)]
fn write_row<const LEFT: usize, const RIGHT: usize>(
    left: &[LeftPieces],
    braces: bool,
    row: usize,
    entries: &[u8],
    entry: usize,
    out: &mut [u8],
) -> Option<usize> {
    let (entry, mut end) = (Entry(entries.get(entry..)?), 0);
    let ends = entry.0.get(..4 * (left.len() + 1))?;
    for (index, pieces) in left.iter().enumerate() {
        end += copy::<LEFT>(out.get_mut(end..)?, pieces.source, *pieces.spans.get(row)?)?;
        end += copy::<RIGHT>(out.get_mut(end..)?, entry.0, Entry(ends).piece(index))?;
    }
    if braces {
        *out.first_mut()? = b'{';
    }
    Some(end)
}

#[inline(always)]
fn copy<const WIDTH: usize>(target: &mut [u8], source: &[u8], span: Span) -> Option<usize> {
    let (start, len) = (span.start as usize, span.len as usize);
    let width = if WIDTH == EXACT { len } else { (len <= WIDTH).then_some(WIDTH)? };
    target.get_mut(..width)?.copy_from_slice(source.get(start..start + width)?);
    Some(len)
}
