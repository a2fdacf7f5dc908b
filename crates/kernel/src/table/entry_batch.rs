//! Turns entries into the rows of a batch. Rows that come from a shuffle, or from an earlier join of a chain, can then
//! be joined like any other rows.

use super::{EntryShape, entries};
use crate::batch::{ENTRY_KEY, ENTRY_ORDINALS, FIRST_PIECE};
use crate::cell::Syntax;
use crate::render::Item;
use crate::{Batch, Column, Span};

impl Column {
    /// The column that holds piece number `index` in a batch of entries.
    pub fn of_piece(index: usize) -> Self {
        (FIRST_PIECE + index).into()
    }
}

impl Item {
    /// The item that writes piece number `index` of a batch of entries unchanged.
    pub fn ready_piece(index: usize) -> Self {
        Self::Columns(FIRST_PIECE + index..FIRST_PIECE + index + 1)
    }
}

impl Batch {
    /// Finds the entries that have been appended to the text since [`Self::start_columns`]. If `has_keys` is true, a
    /// key reader uses the key that is stored in each entry, and does not compute one from the key columns.
    pub fn find_entries(&mut self, shape: EntryShape, has_keys: bool) {
        let mut columns: Vec<_> = (0..FIRST_PIECE + shape.pieces)
            .map(|index| std::mem::take(self.column_mut(index, Syntax::Packed).1))
            .collect();
        columns.iter_mut().for_each(Vec::clear);
        for (offset, entry) in entries(&self.text.padded()[1..], self.text.len() - 1, shape) {
            let placed = |span: Span| Span { start: 1 + offset as u32 + span.start, ..span };
            columns[ENTRY_KEY].push(placed(entry.key(shape)));
            if shape.ordinals > 0 {
                let end = entry.size(shape);
                columns[ENTRY_ORDINALS]
                    .push(placed(Span::new(end - shape.ordinals * size_of::<i128>(), end)));
            }
            for (index, column) in columns[FIRST_PIECE..].iter_mut().enumerate() {
                column.push(placed(entry.piece(index)));
            }
        }
        let rows = columns[ENTRY_KEY].len();
        for (index, column) in columns.into_iter().enumerate() {
            *self.column_mut(index, Syntax::Packed).1 = column;
        }
        (self.rows, self.has_ready_keys) = (rows, has_keys);
    }
}
