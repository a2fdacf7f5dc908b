//! Writing output rows: a left piece, a right piece, and so on, each one copy.

use fearless_simd::{Level, dispatch};

use crate::buffer::copy_padded;
use crate::cell::Syntax;
use crate::prefetch::prefetch;
use crate::render::Rendered;
use crate::table::{Entry, Found};
use crate::{Batch, Buffer, Span};

/// How many rows ahead entries are asked for.
const AHEAD: usize = 16;

/// What a row needs beyond its pieces.
#[derive(Clone, Debug)]
pub struct RowFrame {
    /// Every JSON member is written after a comma, and the row's first comma becomes its opening brace.
    braces: bool,
    /// The length of a row that holds nothing but its end.
    bare_len: usize,
    /// What such a row is written as instead.
    empty_row: Vec<u8>,
}

impl RowFrame {
    /// The frame for rows in `syntax` that end with `row_end`.
    pub fn new(syntax: Syntax, row_end: &[u8]) -> Self {
        let opening: &[u8] = match syntax {
            Syntax::Json => b"{",
            // A lone empty cell would be a blank line, which readers pass over.
            Syntax::Delimited(dialect) if dialect.quoting => b"\"\"",
            Syntax::Delimited(_) => b"",
        };
        Self {
            braces: syntax == Syntax::Json,
            bare_len: row_end.len(),
            empty_row: [opening, row_end].concat(),
        }
    }
}

/// One piece of each left row.
#[derive(Clone, Copy)]
struct LeftPieces<'a> {
    source: &'a [u8],
    spans: &'a [Span],
}

/// Joins rendered left rows with entries.
pub struct Splicer<'a> {
    left: Vec<LeftPieces<'a>>,
    frame: &'a RowFrame,
}

impl<'a> Splicer<'a> {
    /// A splicer of rows with these left pieces, each followed by an entry's piece of the same index.
    pub fn new(batch: &'a Batch, rendered: &'a [Rendered], frame: &'a RowFrame) -> Self {
        let pieces =
            |rendered: &'a Rendered| LeftPieces { source: rendered.source(batch), spans: &rendered.spans };
        Self { left: rendered.iter().map(pieces).collect(), frame }
    }

    /// Appends the rows from `from` on, with their one entry in `entries` or else with `blank`. Stops at a
    /// row with several entries, or once `out` holds `full` bytes, and returns the row that is next.
    pub fn splice(
        &self,
        found: &[Found],
        from: usize,
        entries: &[u8],
        blank: Entry,
        out: &mut Buffer,
        full: usize,
    ) -> usize {
        let job = Job { found, entries, blank, frame: self.frame, full };
        // A number of pieces known when compiling unrolls the loop over them.
        dispatch!(Level::new(), _simd => match self.left[..] {
            [only] => job.run(&[only], from, out),
            [first, second] => job.run(&[first, second], from, out),
            _ => job.run(&self.left, from, out),
        })
    }

    /// Appends one row with one entry.
    #[inline(always)]
    pub fn push(&self, row: usize, entry: Entry, out: &mut Buffer) {
        let end = push(&self.left, self.frame, row, entry, out, out.len());
        out.set_len(end);
    }
}

struct Job<'a> {
    found: &'a [Found],
    entries: &'a [u8],
    blank: Entry<'a>,
    frame: &'a RowFrame,
    full: usize,
}

impl Job<'_> {
    #[inline(always)]
    fn run(&self, left: &[LeftPieces], mut row: usize, out: &mut Buffer) -> usize {
        let mut end = out.len();
        while row < self.found.len() && end < self.full {
            if let Some(later) = self.found.get(row + AHEAD).and_then(|found| found.as_one()) {
                prefetch(self.entries, later);
                prefetch(self.entries, later + 64);
            }
            let entry = match self.found[row].as_one() {
                Some(offset) => Entry(&self.entries[offset..]),
                None if self.found[row] == Found::NOTHING => self.blank,
                None => break,
            };
            end = push(left, self.frame, row, entry, out, end);
            row += 1;
        }
        out.set_len(end);
        row
    }
}

/// Writes a row at `start`, and returns its end.
#[inline(always)]
fn push(
    left: &[LeftPieces],
    frame: &RowFrame,
    row: usize,
    entry: Entry,
    out: &mut Buffer,
    start: usize,
) -> usize {
    let mut end = start;
    for (index, pieces) in left.iter().enumerate() {
        let (left, right) = (pieces.spans[row], entry.piece(index));
        out.make_room(end + left.len as usize + right.len as usize);
        let bytes = out.padded_mut();
        end = copy_padded(bytes, end, pieces.source, left);
        end = copy_padded(bytes, end, entry.0, right);
    }
    if end - start == frame.bare_len {
        out.set_len(start);
        out.extend(&frame.empty_row);
        return out.len();
    }
    if frame.braces {
        out.padded_mut()[start] = b'{';
    }
    end
}
