//! Reads what rows are matched on: each row's canonical key with its hash, and its ordinals.

mod column;
mod filter;
mod hash;
mod number;
mod ordinal;
mod plain;
mod rules;
mod time;

use fearless_simd::{Level, Simd, dispatch};

use self::column::KeyBuffers;
pub use self::column::KeyColumn;
pub use self::filter::KeyFilter;
pub use self::hash::{Hasher, partition_of};
pub use self::number::{FIXED_PLACES, FloatWidth};
pub use self::ordinal::{OrdinalReader, Tolerance};
pub use self::rules::{EMPTY_KEY, KeyRules, is_ignored_at_ends};
pub use self::time::{DateFormat, TimeRules, Zone};
use crate::batch::{ENTRY_KEY, ENTRY_ORDINALS};
use crate::buffer::copy_padded;
pub use crate::fault::OrdinalKind;
use crate::{Batch, Buffer, Column, Fault, Span};

/// The byte that follows each part of a composite key. It never occurs in UTF-8.
pub const PART_END: u8 = 0xff;

/// The keys of some rows.
#[derive(Debug, Default)]
pub struct Keys {
    /// Where each row's canonical key is in the rows' text. An empty key matches nothing.
    pub spans: Vec<Span>,
    /// The hash of each row's key.
    pub hashes: Vec<u64>,
    /// The ordinals of the first row, then those of the second, and so on.
    pub ordinals: Vec<i128>,
    /// For each column of the key, where each row's part is.
    parts: Vec<Vec<Span>>,
    buffers: KeyBuffers,
}

impl Keys {
    /// Counts the keys that are empty.
    pub fn count_empty(&self) -> u64 {
        self.spans.iter().filter(|key| key.len == 0).count() as u64
    }

    /// Replaces `rows` with the rows whose key is not empty and whose hash is `wanted`.
    #[inline]
    pub fn select(&self, rows: &mut Vec<u32>, wanted: impl Fn(u64) -> bool) {
        rows.resize(self.spans.len(), 0);
        let (selected, mut count) = (&mut rows[..], 0);
        for (row, (key, &hash)) in (0..).zip(self.spans.iter().zip(&self.hashes)) {
            selected[count] = row;
            count += usize::from((key.len > 0) & wanted(hash));
        }
        rows.truncate(count);
    }
}

/// Reads the keys of one side of a join.
#[derive(Clone)]
pub struct KeyReader {
    /// The columns that must be equal. If there are none, all rows have the same key.
    pub columns: Vec<KeyColumn>,
    /// The columns that are compared by order. A row in which one of them is null gets an empty key.
    pub ordinals: OrdinalReader,
    /// The hash function, which both sides must share.
    pub hasher: Hasher,
    /// Long keys stay whole, because they are shown to the user's own code. See [`shorten`].
    pub keeps_long_keys: bool,
}

impl KeyReader {
    /// Creates a reader of a key that has no ordinals.
    pub fn new(columns: Vec<KeyColumn>, hasher: Hasher) -> Self {
        Self { columns, ordinals: OrdinalReader::default(), hasher, keeps_long_keys: false }
    }

    /// All the columns of a batch that it reads.
    pub fn all_columns(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().chain(&self.ordinals.columns).map(|key| &key.column)
    }

    /// Returns the text of each part of a canonical key, to be shown to a person.
    pub fn spell(&self, key: &[u8]) -> Vec<String> {
        let parts = key.strip_suffix(&[PART_END]).unwrap_or(key).split(|&byte| byte == PART_END);
        let spell = |(index, part): (usize, &[u8])| {
            let text = String::from_utf8_lossy(if part == [EMPTY_KEY] { &[] } else { part });
            let is_numeric = self.columns.get(index).is_some_and(|key| key.rules.numeric);
            if is_numeric { number::as_decimal(&text) } else { text.into_owned() }
        };
        parts.enumerate().map(spell).collect()
    }

    /// Fills `keys` for every row of a batch. Keys that differ from their cells are appended to the batch's text.
    pub fn read(&self, batch: &mut Batch, keys: &mut Keys) -> Result<(), Fault> {
        dispatch!(Level::new(), simd => self.read_with(simd, batch, keys))
    }

    #[inline(always)]
    fn read_with<S: Simd>(&self, simd: S, batch: &mut Batch, keys: &mut Keys) -> Result<(), Fault> {
        if batch.has_ready_keys {
            self.take_ready_keys(batch, keys)?;
        } else {
            self.make_keys(simd, batch, keys)?;
        }
        let (text, hasher) = (batch.text.padded(), self.hasher);
        keys.hashes.resize(keys.spans.len(), 0);
        for (hash, &key) in keys.hashes.iter_mut().zip(&keys.spans) {
            *hash = hasher.hash(text, key);
        }
        Ok(())
    }

    /// Takes the keys of rows that have crossed a shuffle. The task that sent them has read those already.
    fn take_ready_keys(&self, batch: &Batch, keys: &mut Keys) -> Result<(), Fault> {
        keys.ordinals.clear();
        for row in (0..batch.rows()).take_while(|_| !self.ordinals.columns.is_empty()) {
            let bytes = &batch.text[batch.column_cell(row, ENTRY_ORDINALS).range()];
            keys.ordinals.extend(bytes.as_chunks().0.iter().map(|ordinal| i128::from_le_bytes(*ordinal)));
        }
        batch.cells(&ENTRY_KEY.into(), &mut keys.spans)
    }

    #[inline(always)]
    fn make_keys<S: Simd>(&self, simd: S, batch: &mut Batch, keys: &mut Keys) -> Result<(), Fault> {
        let Keys { spans, ordinals, parts, buffers, .. } = keys;
        parts.resize_with(self.columns.len() + self.ordinals.columns.len(), Vec::new);
        let (parts, ordinal_cells) = parts.split_at_mut(self.columns.len());
        for (column, part) in self.columns.iter().zip(&mut *parts) {
            column.read(simd, batch, part, buffers)?;
            if !self.keeps_long_keys {
                shorten(batch, part);
            }
        }
        match parts {
            [only] => std::mem::swap(spans, only),
            parts => concatenate(batch, parts, spans, &mut buffers.derived),
        }
        ordinals.resize(batch.rows() * ordinal_cells.len(), 0);
        for (index, (column, cells)) in self.ordinals.columns.iter().zip(ordinal_cells).enumerate() {
            column.clean(simd, batch, cells, buffers)?;
            self.parse_ordinals(index, batch, cells, spans, ordinals)?;
        }
        Ok(())
    }

    /// Parses the cleaned `cells` of ordinal column number `index`, and empties the key of each row without one.
    #[inline(never)]
    fn parse_ordinals(
        &self,
        index: usize,
        batch: &Batch,
        cells: &[Span],
        keys: &mut [Span],
        ordinals: &mut [i128],
    ) -> Result<(), Fault> {
        let (rules, per_row) = (&self.ordinals.columns[index].rules, self.ordinals.columns.len());
        let times = rules.times.clone().unwrap_or_default();
        for (row, cell) in cells.iter().enumerate() {
            let text = batch.text[cell.range()].trim_ascii();
            if rules.is_null(text) {
                keys[row].len = 0;
            } else {
                ordinals[row * per_row + index] =
                    self.ordinals.parse(text, &times).map_err(|problem| problem.at(batch.offset(row)))?;
            }
        }
        Ok(())
    }
}

/// Replaces each key of more than 1 KiB with its first bytes and its BLAKE3 hash. Keys are copied into tables,
/// spill files and samples, and this bounds the memory that they take there.
#[inline(always)]
fn shorten(batch: &mut Batch, keys: &mut [Span]) {
    const LONGEST: u32 = 1024;
    if keys.iter().fold(0, |longest, key| key.len.max(longest)) <= LONGEST {
        return;
    }
    for key in keys.iter_mut().filter(|key| key.len > LONGEST) {
        let text = &batch.text[key.range()];
        // No other key has this byte after its first, so a shortened key cannot equal a short one.
        let short = [&text[..256], &[EMPTY_KEY], blake3::hash(text).to_hex().as_bytes()].concat();
        *key = Span::new(batch.text.len(), batch.text.len() + short.len());
        batch.text.extend(&short);
    }
}

/// Makes each row's key of its `parts`. The key is empty if any part is.
#[inline(always)]
fn concatenate(batch: &mut Batch, parts: &[Vec<Span>], keys: &mut Vec<Span>, derived: &mut Buffer) {
    let (len, text) = (batch.text.len(), batch.text.padded());
    let bytes: usize = parts.iter().flatten().map(|part| part.len as usize).sum();
    derived.set_len(bytes + parts.len().max(1) * batch.rows());
    keys.resize(batch.rows(), Span::NULL);
    let (joined, mut end) = (derived.padded_mut(), 0);
    for (row, key) in keys.iter_mut().enumerate() {
        let (start, mut has_all) = (end, true);
        if parts.is_empty() {
            (joined[end], end) = (EMPTY_KEY, end + 1);
        }
        for part in parts {
            has_all &= part[row].len > 0;
            end = copy_padded(joined, end, text, part[row]) + 1;
            joined[end - 1] = PART_END;
        }
        *key = Span::new(len + start, len + if has_all { end } else { start });
    }
    batch.text.extend(derived);
}
