//! Gives each key, with its left rows and its right rows, to the user's reducer.

use std::borrow::Cow;

use keyjoin_kernel::key::KeyReader;
use keyjoin_runtime::error::Result;
use keyjoin_runtime::side::Side;

use crate::custom::{Key, Out, Reducer};
use crate::plan::CustomPlan;

/// One thread's calls of the reducer.
pub(crate) struct ReducerEmitter<'a, 'o> {
    pub reducer: Reducer<'a>,
    pub plan: &'a CustomPlan<'a>,
    pub keys: &'a KeyReader,
    pub out: Out<'o>,
}

impl ReducerEmitter<'_, '_> {
    /// Calls the reducer with a key and the entries of its rows.
    pub fn emit_key<'e>(
        &mut self,
        key: &[u8],
        left_rows: impl Iterator<Item = Result<Cow<'e, [u8]>>>,
        right_rows: impl Iterator<Item = Result<Cow<'e, [u8]>>>,
    ) -> Result<()> {
        let (key, [left, right]) = (Key { canonical: key, reader: self.keys }, &self.plan.schemas);
        self.out.call(|out, failure| {
            (self.reducer)(key, left.rows(left_rows, failure), right.rows(right_rows, failure), out)
        })
    }

    /// Does the same for a key that has just one row, without allocating anything.
    pub fn emit_row(&mut self, key: &[u8], entry: &[u8], side: Side) -> Result<()> {
        let (key, schemas) = (Key { canonical: key, reader: self.keys }, &self.plan.schemas);
        self.out.call(|out, failure| {
            let [left, right] =
                Side::BOTH.map(|own| schemas[own as usize].lone_row((own == side).then_some(entry), failure));
            (self.reducer)(key, left, right, out)
        })
    }
}
