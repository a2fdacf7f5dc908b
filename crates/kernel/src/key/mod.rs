//! Each record's canonical key and its hash.

mod canonical;
mod filter;
mod hash;
mod plain;

use fearless_simd::{Level, Simd, dispatch};

pub use self::canonical::KeyRules;
pub use self::filter::KeyFilter;
pub use self::hash::{Hasher, partition_of};
use self::plain::PlainCells;
use crate::cell::Syntax;
use crate::{Batch, Buffer, Column, Fault, Span};

/// Stands between the parts of a composite key. UTF-8 never holds it.
pub const PART_SEPARATOR: u8 = 0xff;

/// The keys of a batch, row by row.
#[derive(Debug, Default)]
pub struct Keys {
    /// Where each canonical key is in the batch's text. An empty one matches nothing.
    pub spans: Vec<Span>,
    /// Each key's hash.
    pub hashes: Vec<u64>,
    parts: Vec<Vec<Span>>,
    decoded: Buffer,
    derived: Buffer,
}

impl Keys {
    /// How many are empty.
    pub fn empty(&self) -> u64 {
        self.spans.iter().filter(|key| key.len == 0).count() as u64
    }

    /// Replaces `rows` with those whose key is not empty and whose hash is `wanted`. Returns [`Self::empty`].
    #[inline]
    pub fn select(&self, rows: &mut Vec<u32>, wanted: impl Fn(u64) -> bool) -> u64 {
        rows.resize(self.spans.len(), 0);
        let mut count = 0;
        for (row, (key, &hash)) in (0..).zip(self.spans.iter().zip(&self.hashes)) {
            rows[count] = row;
            count += usize::from((key.len > 0) & wanted(hash));
        }
        rows.truncate(count);
        self.empty()
    }
}

/// Finds one side's keys.
#[derive(Clone)]
pub struct KeyReader {
    /// The key's columns.
    pub columns: Vec<Column>,
    /// How they compare.
    pub rules: KeyRules,
    /// The hash, which both sides must share.
    pub hasher: Hasher,
}

impl KeyReader {
    /// Fills `keys` for every record. Keys that differ from their cells are added to the batch's text.
    pub fn read(&self, batch: &mut Batch, keys: &mut Keys) -> Result<(), Fault> {
        dispatch!(Level::new(), simd => self.read_with(simd, batch, keys))
    }

    #[inline(always)]
    fn read_with<S: Simd>(&self, simd: S, batch: &mut Batch, keys: &mut Keys) -> Result<(), Fault> {
        keys.parts.resize_with(self.columns.len(), Vec::new);
        for (column, part) in self.columns.iter().zip(&mut keys.parts) {
            batch.cells(column, part)?;
            let syntax = batch.syntax_of(column);
            let cells = PlainCells::of(syntax);
            let (text, len) = (batch.text.padded(), batch.text.len());
            keys.derived.clear();
            for cell in part {
                *cell = match cells.as_canonical(simd, text, *cell) {
                    Some(key) => key,
                    None => {
                        self.derive(syntax, &text[cell.range()], len, &mut keys.decoded, &mut keys.derived)
                    }
                };
            }
            batch.text.extend(&keys.derived);
        }
        if let [only] = &mut keys.parts[..] {
            std::mem::swap(&mut keys.spans, only);
        } else {
            join_parts(batch, keys);
        }
        let (text, hasher) = (batch.text.padded(), self.hasher);
        keys.hashes.resize(keys.spans.len(), 0);
        for (hash, &key) in keys.hashes.iter_mut().zip(&keys.spans) {
            *hash = hasher.hash(text, key);
        }
        Ok(())
    }

    /// Appends a cell's canonical form to `derived`, and returns where it will be once that follows `len` bytes.
    #[inline(never)]
    fn derive(
        &self,
        syntax: Syntax,
        cell: &[u8],
        len: usize,
        decoded: &mut Buffer,
        derived: &mut Buffer,
    ) -> Span {
        let start = len + derived.len();
        self.rules.canonicalize(syntax.decode(cell, decoded), derived);
        Span::new(start, len + derived.len())
    }
}

#[inline(always)]
fn join_parts(batch: &mut Batch, keys: &mut Keys) {
    keys.spans.clear();
    keys.derived.clear();
    let len = batch.text.len();
    for row in 0..batch.rows() {
        let start = keys.derived.len();
        if keys.parts.iter().all(|part| part[row].len > 0) {
            for part in &keys.parts {
                keys.derived.extend_from(batch.text.padded(), part[row]);
                keys.derived.push(PART_SEPARATOR);
            }
        }
        keys.spans.push(Span::new(len + start, len + keys.derived.len()));
    }
    batch.text.extend(&keys.derived);
}
