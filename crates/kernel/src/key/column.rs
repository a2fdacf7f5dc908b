//! Brings the cells of one key column to their canonical form.

use fearless_simd::{Level, Simd, dispatch};

use super::KeyRules;
use super::plain::PlainCells;
use crate::cell::Syntax;
use crate::{Batch, Buffer, Column, Fault, Span, Text};

/// One column of a key, and the rules by which its values compare.
#[derive(Clone, Debug)]
pub struct KeyColumn {
    /// Where the values are in a batch.
    pub column: Column,
    /// How they are brought to their canonical form.
    pub rules: KeyRules,
}

/// Buffers that are reused from batch to batch.
#[derive(Debug, Default)]
pub(super) struct KeyBuffers {
    /// The value of one cell that had escapes.
    unescaped: Buffer,
    /// Keys that differ from their cells, until they are appended to the batch's text.
    pub derived: Buffer,
}

impl KeyColumn {
    /// Replaces `keys` with where each row's cleaned text is in the batch. Text that differs from its cell is
    /// appended to the batch's text.
    #[inline(always)]
    pub(super) fn clean<S: Simd>(
        &self,
        simd: S,
        batch: &mut Batch,
        keys: &mut Vec<Span>,
        buffers: &mut KeyBuffers,
    ) -> Result<(), Fault> {
        batch.cells(&self.column, keys)?;
        let syntax = batch.syntax_of(&self.column);
        let (cells, text, len) = (PlainCells::of(syntax), batch.text.padded(), batch.text.len());
        buffers.derived.clear();
        let already_clean = cells.count_clean_prefix(simd, text, keys);
        for cell in &mut keys[already_clean..] {
            *cell = match cells.as_clean(simd, text, *cell) {
                Some(key) => key,
                None => self.clean_one(syntax, Text::at(text, *cell), len, buffers),
            };
        }
        batch.text.extend(&buffers.derived);
        Ok(())
    }

    /// Appends one cell's cleaned text to the derived keys. Returns where it will be once those have been
    /// appended to a text of `len` bytes.
    #[inline(never)]
    fn clean_one(&self, syntax: Syntax, cell: Text, len: usize, buffers: &mut KeyBuffers) -> Span {
        let KeyBuffers { unescaped, derived } = buffers;
        let start = len + derived.len();
        self.rules.clean(syntax.decode(cell, unescaped), derived);
        Span::new(start, len + derived.len())
    }

    /// Like [`Self::clean`], but gives each row's canonical form.
    #[inline(always)]
    pub(super) fn read<S: Simd>(
        &self,
        simd: S,
        batch: &mut Batch,
        keys: &mut Vec<Span>,
        buffers: &mut KeyBuffers,
    ) -> Result<(), Fault> {
        self.clean(simd, batch, keys, buffers)?;
        if !self.rules.relaxes() {
            return Ok(());
        }
        let (text, len, derived) = (batch.text.padded(), batch.text.len(), &mut buffers.derived);
        derived.clear();
        for (row, key) in keys.iter_mut().enumerate() {
            if let Some(within) = self.rules.relax_in_place(text, *key) {
                *key = within;
                continue;
            }
            let start = len + derived.len();
            self.rules.relax(text, *key, derived).map_err(|problem| problem.at(batch.offset(row)))?;
            *key = Span::new(start, len + derived.len());
        }
        batch.text.extend(derived);
        Ok(())
    }

    /// Makes each row's canonical form the batch's derived column number `index`.
    pub fn derive(&self, batch: &mut Batch, index: usize) -> Result<(), Fault> {
        let (mut keys, mut buffers) = (std::mem::take(batch.derived_mut(index)), KeyBuffers::default());
        dispatch!(Level::new(), simd => self.read(simd, batch, &mut keys, &mut buffers))?;
        *batch.derived_mut(index) = keys;
        Ok(())
    }
}
