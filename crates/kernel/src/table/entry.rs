//! An *entry* is a stored row. It has the same bytes in a hash table and in a spill file.
//!
//! ```text
//! end of key, end of piece 1, … (u32 each, from the entry's start) | key | piece 1 | …
//! ```
//!
//! A numbered entry has one more part after its pieces: its row number (u64), and then its ordinals (i128 each).

use fearless_simd::{Level, dispatch};

use crate::buffer::{Copier, block, copy_padded, same_bytes};
use crate::key::Keys;
use crate::render::{Piece, Rendered};
use crate::{Batch, Buffer, Span};

/// What all the entries of one table have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EntryShape {
    /// How many pieces of output an entry holds.
    pub pieces: usize,
    /// Whether an entry also holds its row number.
    pub numbered: bool,
    /// How many ordinals follow the row number. Only a numbered entry has any.
    pub ordinals: usize,
}

impl EntryShape {
    /// The shape of entries that hold nothing but a key and pieces.
    #[inline(always)]
    pub const fn bare(pieces: usize) -> Self {
        Self { pieces, numbered: false, ordinals: 0 }
    }

    /// The size of an entry's header.
    #[inline(always)]
    pub fn header(self) -> usize {
        4 * (1 + self.pieces + usize::from(self.numbered))
    }

    /// Builds an entry that has these pieces, an empty key and no row number.
    pub fn constant_entry(pieces: &[Buffer]) -> Buffer {
        let mut entry = Buffer::default();
        let mut end = EntryShape::bare(pieces.len()).header();
        for len in [0].into_iter().chain(pieces.iter().map(Buffer::len)) {
            end += len;
            entry.extend(&(end as u32).to_le_bytes());
        }
        pieces.iter().for_each(|piece| entry.extend(piece));
        // Its pieces are copied in blocks as wide as those of any other entry, so it needs that much padding.
        entry.make_room(entry.len() + Entry::WIDEST_COPY);
        entry
    }
}

/// A padded slice that starts with an entry.
#[derive(Clone, Copy)]
pub struct Entry<'a>(pub &'a [u8]);

impl Entry<'_> {
    /// The widest block that a piece is copied in.
    pub(crate) const WIDEST_COPY: usize = 128;

    #[inline(always)]
    fn end(self, part: usize) -> u32 {
        u32::from_le_bytes(*block(self.0, 4 * part))
    }

    /// The entry's size in bytes. Only its header is read.
    #[inline(always)]
    pub fn size(self, shape: EntryShape) -> usize {
        self.end(shape.header() / 4 - 1) as usize
    }

    /// The span of the key within the entry.
    #[inline(always)]
    pub fn key(self, shape: EntryShape) -> Span {
        Span::new(shape.header(), self.end(0) as usize)
    }

    /// Whether the entry's key equals the span `key` of the padded `text`.
    #[inline(always)]
    pub(super) fn has_key(self, shape: EntryShape, text: &[u8], key: Span) -> bool {
        same_bytes(self.0, self.key(shape), text, key)
    }

    /// The span of piece number `index` within the entry.
    #[inline(always)]
    pub fn piece(self, index: usize) -> Span {
        let start = self.end(index);
        Span { start, len: self.end(index + 1) - start }
    }

    /// The row number of a numbered entry.
    #[inline(always)]
    pub fn number(self, shape: EntryShape) -> u64 {
        u64::from_le_bytes(*block(self.0, self.end(shape.pieces) as usize))
    }

    /// Ordinal number `index` of a numbered entry.
    #[inline(always)]
    pub fn ordinal(self, shape: EntryShape, index: usize) -> i128 {
        i128::from_le_bytes(*block(self.0, self.end(shape.pieces) as usize + 8 + 16 * index))
    }

    /// Appends a copy of the entry that has only its pieces. A row that has been matched is stored in this form.
    #[inline(always)]
    pub fn append_pieces(self, shape: EntryShape, out: &mut Buffer) {
        let pieces = Span::new(self.end(0) as usize, self.end(shape.pieces) as usize);
        let header = EntryShape::bare(shape.pieces).header() as u32;
        for part in 0..=shape.pieces {
            out.extend(&(self.end(part) - pieces.start + header).to_le_bytes());
        }
        out.extend_from(self.0, pieces);
    }
}

/// Iterates over the entries in `padded[..len]`, and gives the offset of each.
#[inline]
pub fn entries(padded: &[u8], len: usize, shape: EntryShape) -> impl Iterator<Item = (usize, Entry<'_>)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let at = next;
        (at < len).then(|| {
            let entry = Entry(&padded[at..]);
            next += entry.size(shape);
            (at, entry)
        })
    })
}

/// Counts the whole entries among the first `len` bytes of a padded slice, whose last entry may be cut off. Returns
/// their number and their size in bytes.
pub fn whole_entries(padded: &[u8], len: usize, shape: EntryShape) -> (u64, usize) {
    let with_headers = entries(padded, (len + 1).saturating_sub(shape.header()), shape);
    let ends = with_headers.map(|(at, entry)| at + entry.size(shape));
    ends.take_while(|&end| end <= len).fold((0, 0), |(count, _), end| (count + 1, end))
}

/// Some rows of a batch, ready to be written as entries.
#[derive(Clone, Copy)]
pub struct NewEntries<'a> {
    /// The batch that holds the rows.
    pub batch: &'a Batch,
    /// The keys of all rows of the batch.
    pub keys: &'a Keys,
    /// The rows to write.
    pub rows: &'a [u32],
    /// The pieces of an entry.
    pub pieces: &'a [Piece],
    /// Those pieces, rendered for `rows`.
    pub rendered: &'a [Rendered],
    /// The shape of the entries.
    pub shape: EntryShape,
    /// The row number that the batch's first row has in its input.
    pub first_number: u64,
}

impl NewEntries<'_> {
    /// The total size of the entries in bytes.
    pub fn size(&self) -> usize {
        let glue: usize = self.pieces.iter().map(|piece| piece.before.len() + piece.after.len()).sum();
        let fixed =
            self.shape.header() + glue + 8 * usize::from(self.shape.numbered) + 16 * self.shape.ordinals;
        let keys = self.rows.iter().map(|&row| &self.keys.spans[row as usize]);
        let pieces = self.rendered.iter().flat_map(|rendered| &rendered.spans);
        fixed * self.rows.len() + keys.chain(pieces).map(|span| span.len as usize).sum::<usize>()
    }

    /// An upper bound on the total size of the rendered pieces of any one entry.
    pub fn largest(&self) -> usize {
        self.rendered
            .iter()
            .map(|rendered| rendered.spans.iter().map(|span| span.len).max().unwrap_or(0) as usize)
            .sum()
    }

    /// Replaces the contents of `out` with the entries.
    pub fn write_to(&self, out: &mut Buffer) {
        out.set_len(self.size());
        dispatch!(Level::new(), _simd => self.write(out.padded_mut(), &[], |_, _| {}));
    }

    /// Writes the entries to a padded slice, and calls `placed` with the hash and the offset of each. `order` lists the
    /// indexes into `rows` in the order to write them. If it is empty, the rows keep their order.
    #[inline(always)]
    pub(super) fn write(&self, out: &mut [u8], order: &[u32], mut placed: impl FnMut(u64, usize)) {
        let (header, text) = (self.shape.header(), self.batch.text.padded());
        let (keys, hashes) = (&self.keys.spans[..], &self.keys.hashes[..]);
        let whole = |bytes: &Buffer| Span::new(0, bytes.len());
        let pieces = self.pieces.iter().zip(self.rendered);
        let mut pieces: Vec<_> = pieces
            .map(|(piece, rendered)| {
                (piece, rendered.source(self.batch), &rendered.spans[..], Copier::default())
            })
            .collect();
        let (mut at, mut key_copier) = (0, Copier::default());
        for position in 0..self.rows.len() {
            let index = order.get(position).map_or(position, |&index| index as usize);
            let (row, start) = (self.rows[index], at);
            let mut part = start;
            let mut close = |out: &mut [u8], end: usize| {
                out[part..part + 4].copy_from_slice(&((end - start) as u32).to_le_bytes());
                part += 4;
            };
            at = key_copier.copy(out, start + header, text, keys[row as usize]);
            close(out, at);
            for (piece, source, spans, copier) in &mut pieces {
                at = copy_padded(out, at, piece.before.padded(), whole(&piece.before));
                at = copier.copy(out, at, source, spans[index]);
                at = copy_padded(out, at, piece.after.padded(), whole(&piece.after));
                close(out, at);
            }
            if self.shape.numbered {
                out[at..at + 8].copy_from_slice(&(self.first_number + u64::from(row)).to_le_bytes());
                at += 8;
                for ordinal in
                    &self.keys.ordinals[row as usize * self.shape.ordinals..][..self.shape.ordinals]
                {
                    out[at..at + 16].copy_from_slice(&ordinal.to_le_bytes());
                    at += 16;
                }
                close(out, at);
            }
            placed(hashes[row as usize], start);
        }
    }
}
