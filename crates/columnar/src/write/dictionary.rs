//! Which columns are worth a dictionary, and the gathering of a column of strings into one.
//!
//! Left to itself, the library starts a dictionary for every column of every group, and compares every string
//! with the least and the greatest. Given a dictionary, it does either once for each distinct value.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, DictionaryArray, UInt32Array};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use hashbrown::HashTable;
use keyjoin_kernel::key::Hasher;
use keyjoin_kernel::{Buffer, Span, same_bytes};

use crate::{Result, native};

/// Whether a column's first values repeat so seldom that it has too many distinct ones for a dictionary.
pub(super) fn seems_unique(array: &dyn Array) -> bool {
    const SAMPLE: usize = 2048;
    const DISTINCT: usize = 60_000;
    let (data, width) = (array.to_data(), array.data_type().primitive_width());
    let bytes = |row: usize| match array.data_type() {
        DataType::Binary => Some(array.as_binary::<i32>().value(row)),
        DataType::Utf8View => Some(array.as_string_view().value(row).as_bytes()),
        _ => width.map(|width| &data.buffers()[0][(data.offset() + row) * width..][..width]),
    };
    let values: Vec<&[u8]> =
        (0..array.len().min(SAMPLE)).filter(|&row| array.is_valid(row)).map_while(bytes).collect();
    let repeats = values.len() - values.iter().collect::<HashSet<_>>().len();
    // Of n values drawn from d, about n² / 2d are repeats.
    (repeats + 1) * 2 * DISTINCT < values.len().pow(2)
}

/// The strings of one column of a group.
pub(super) struct Strings {
    hasher: Hasher,
    /// Each distinct value in `text`, and its key.
    table: HashTable<(Span, u32)>,
    text: Buffer,
    values: Vec<Span>,
    keys: Vec<u32>,
    has_nulls: bool,
}

const NULL_KEY: u32 = u32::MAX;

impl Strings {
    pub fn new(hasher: Hasher) -> Self {
        // The first byte keeps an empty value from looking like a null.
        let text = Buffer::from(&[0][..]);
        Self { hasher, table: HashTable::new(), text, values: Vec::new(), keys: Vec::new(), has_nulls: false }
    }

    /// Adds cells of the padded `rows`, and returns the size of the dictionary's page.
    pub fn add(&mut self, rows: &[u8], cells: &[Span]) -> usize {
        let (hasher, first) = (self.hasher, self.keys.len());
        let hashes: Vec<u64> = cells.iter().map(|&cell| hasher.hash(rows, cell)).collect();
        self.keys.resize(first + cells.len(), NULL_KEY);
        for (row, (&cell, hash)) in (first..).zip(cells.iter().zip(hashes)) {
            if cell == Span::NULL {
                self.has_nulls = true;
                continue;
            }
            let known =
                self.table.find(hash, |&(known, _)| same_bytes(self.text.padded(), known, rows, cell));
            self.keys[row] = known.map(|&(_, key)| key).unwrap_or_else(|| self.insert(rows, cell, hash));
        }
        self.text.len() + 4 * self.values.len()
    }

    #[inline(never)]
    fn insert(&mut self, rows: &[u8], cell: Span, hash: u64) -> u32 {
        let (value, key) = (Span { start: self.text.len() as u32, ..cell }, self.values.len() as u32);
        self.text.extend_from(rows, cell);
        self.values.push(value);
        self.table
            .insert_unique(hash, (value, key), |&(known, _)| self.hasher.hash(self.text.padded(), known));
        key
    }

    pub fn finish(self) -> Result<ArrayRef> {
        let nulls =
            self.has_nulls.then(|| self.keys.iter().map(|&key| key != NULL_KEY).collect::<NullBuffer>());
        let values = native::array(&DataType::Utf8, self.text.padded(), &self.values)?;
        Ok(Arc::new(DictionaryArray::try_new(UInt32Array::new(self.keys.into(), nulls), values)?))
    }
}
