//! Makes entries the rows of a batch. Rows that have crossed a shuffle, or that an earlier join has handed on, are
//! then joined like any others.

use super::{EntryShape, entries};
use crate::batch::{ENTRY_KEY, ENTRY_ORDINALS, FIRST_PIECE};
use crate::cell::Syntax;
use crate::render::Item;
use crate::{Batch, Column, Span};

impl Column {
    /// The column of a batch of entries that holds their piece number `index`.
    pub fn of_piece(index: usize) -> Self {
        (FIRST_PIECE + index).into()
    }
}

impl Item {
    /// The item that writes a piece of a batch of entries as it is.
    pub fn ready_piece(index: usize) -> Self {
        Self::Columns(FIRST_PIECE + index..FIRST_PIECE + index + 1)
    }
}

impl Batch {
    /// Finds the entries that have been appended to the text since [`Self::start_columns`]. If they `has_keys`, a
    /// key reader takes each entry's key as it is, and does not read its own columns.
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
