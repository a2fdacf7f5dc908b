//! Writing output rows: a left piece, a right piece, and so on, each one copy.

use std::hint::select_unpredictable;

use fearless_simd::{Level, Simd, dispatch};

use crate::cell::Syntax;
use crate::matcher::{Match, MatchPairs};
use crate::prefetch::{AHEAD, CACHED_BYTES, prefetch};
use crate::render::Rendered;
use crate::table::{Entry, EntryShape};
use crate::{Batch, Buffer, PADDING, Span, copy_padded};

/// The width of a copy that moves a piece's own bytes and no more. Other widths move a whole block, which takes
/// no call and no branch on the piece's length.
const EXACT: usize = usize::MAX;

/// What a row needs beyond its pieces.
#[derive(Clone, Debug)]
pub struct RowFrame {
    /// Every JSON member is written after a comma, and the row's first comma becomes its opening brace.
    braces: bool,
    /// The length of a row that holds nothing but its end.
    bare_len: usize,
    /// What such a row is written as instead.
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
            // A lone empty cell would be a blank line, which readers pass over.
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

/// One piece of each left row.
#[derive(Clone, Copy)]
struct Pieces<'a> {
    source: &'a [u8],
    spans: &'a [Span],
}

/// Joins rendered left rows with entries.
pub struct Splicer<'a> {
    left: Vec<Pieces<'a>>,
    frame: &'a RowFrame,
    /// The longest left and right piece that has been pushed. Copies are as wide as those need.
    longest: [u32; 2],
    /// The size of the header of each row, if rows are written as entries.
    entry_header: usize,
}

impl<'a> Splicer<'a> {
    /// A splicer of rows with these left pieces, each followed by an entry's piece of the same index.
    pub fn new(batch: &'a Batch, rendered: &'a [Rendered], frame: &'a RowFrame) -> Self {
        let pieces =
            |rendered: &'a Rendered| Pieces { source: rendered.source(batch), spans: &rendered.spans };
        let entry_header = EntryShape::bare(frame.ends_piece.iter().filter(|&&ends| ends).count()).header();
        Self { left: rendered.iter().map(pieces).collect(), frame, longest: [0; 2], entry_header }
    }

    /// Appends the matches from `from` on, each row with its one entry in `entries` or else with `blank`, and
    /// returns the match that is next. It stops at a row with several entries, and at any other that is for
    /// [`Self::push`]: one with a longer piece than any so far, or for which `out` must grow or pass `full` bytes.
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

    /// Appends one row with one entry, unless it has more than `full` bytes.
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

    /// A row that is too long to be worth copying, as the slices that make it up.
    pub fn slices<'e>(&self, row: usize, entry: Entry<'e>) -> Vec<&'e [u8]>
    where
        'a: 'e,
    {
        let pair = |(index, left): (usize, &Pieces<'a>)| {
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
    left: &'a [Pieces<'a>],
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

    /// A function of its own for each pair of widths, so that its loop has the registers to itself.
    #[inline(never)]
    fn with_widths<S: Simd, const LEFT: usize, const RIGHT: usize>(self, simd: S, out: &mut Buffer) -> usize {
        // A number of pieces known when compiling unrolls the loop over them.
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
    fn run<const LEFT: usize, const RIGHT: usize>(self, left: &[Pieces], out: &mut Buffer) -> usize {
        let Self { pairs, entries, blank, from: mut next, .. } = self;
        let (braces, bare_len, found) = (self.frame.braces, self.frame.bare_len, pairs.matches);
        let ahead = found.get(AHEAD..).filter(|_| entries.len() >= CACHED_BYTES).unwrap_or_default();
        let (start, end) = (out.len(), (out.padded().len() - PADDING).min(self.full));
        let mut room = out.padded_mut().get_mut(start..end).unwrap_or_default();
        let room_at_first = room.len();
        while let Some(&this) = found.get(next) {
            if let Some(later) = ahead.get(next) {
                // The copy of a piece reads a whole block, after the entry's header and key.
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

/// Writes a row at the start of `out`, and returns its size; none if a copy does not fit.
#[inline(always)]
fn write_row<const LEFT: usize, const RIGHT: usize>(
    left: &[Pieces],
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
