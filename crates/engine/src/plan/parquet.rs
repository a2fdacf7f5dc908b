//! What Parquet output needs beyond a layout: each column's type, and where its values come from.

use std::sync::Arc;

use keyjoin_columnar::read::ColumnType;
use keyjoin_columnar::write::OutputField;
use keyjoin_kernel::Column;
use keyjoin_kernel::cell::Syntax;
use keyjoin_kernel::key::KeyReader;

use super::columns::{Columns, OutputColumn};
use super::layout::Sides;
use super::{Formats, OutputFormat};
use crate::How;
use crate::budget::Budget;
use crate::error::Result;
use crate::input::{Input, ParquetFiles};
use crate::side::Side;

/// A share is the memory for one row group. Fewer groups are encoded at once if they would be smaller than
/// `SMALL_SHARE`, because small groups compress badly and make the footer large.
const LEAST_SHARE: usize = 256 << 10;
const SMALL_SHARE: usize = 1 << 20;

/// What encoding one leaf column takes, beside its data.
const LEAF_WRITER: usize = 64 << 10;

#[derive(Clone)]
pub(crate) struct ParquetPlan {
    pub fields: Vec<OutputField>,
    pub fill: Option<String>,
    /// The files that the left's columns are fetched from.
    pub left: Option<Arc<ParquetFiles>>,
    /// The most packed bytes in a row group, and the size of a page.
    pub group_bytes: usize,
    pub page_bytes: usize,
    /// The memory for one row group, and the most groups that may be encoded at once.
    pub share: usize,
    pub encoders: usize,
}

/// The own column of a Parquet input that a column is, whole, and its type.
fn typed(input: &Input, column: &Column) -> Option<(usize, ColumnType)> {
    let index = column.index.filter(|&index| index < input.schema.own)?;
    Some((index, input.as_parquet()?.files.column_type(index)))
}

/// The column that carries a value with its type, if it has one.
fn native(input: &Input, column: &Column) -> Column {
    typed(input, column).map_or_else(|| column.clone(), |(index, _)| input.native_column(index).into())
}

impl ParquetPlan {
    /// Plans the output, and takes the memory for encoding it from the budget.
    pub(super) fn new(
        columns: &Columns,
        sides: Sides,
        how: How,
        fill: Option<&str>,
        self_contained: bool,
        budget: &mut Budget,
    ) -> Self {
        let field = |output: &OutputColumn| {
            let input = sides.of(output.side);
            let (index, column_type) = typed(input, &output.column).unzip();
            let is_left = output.side == Side::Left;
            OutputField {
                name: output.name.clone(),
                column_type: column_type.unwrap_or_else(ColumnType::text),
                // Other parts may allow nulls where the first does not.
                may_be_missing: input.listing.parts.len() > 1
                    || if is_left { how.keeps_right() } else { how.keeps_unmatched_left() },
                is_left,
                from_several_files: input.listing.parts.len() > 1,
                fetched: index.filter(|_| is_left && !self_contained),
            }
        };
        let mut fields: Vec<OutputField> = columns.list.iter().map(field).collect();
        // Each encoder holds a group's rows, the group encoded, and its pages. One more group is pending. The
        // first encoder's writers have been required already.
        let leaves: usize = fields.iter().map(|field| field.column_type.leaves()).sum();
        let (memory, writers) = (budget.table / 2, leaves * LEAF_WRITER);
        let encoders = ((memory + writers) / (3 * SMALL_SHARE + writers)).clamp(1, budget.threads);
        let (shares, other_writers) = (3 * encoders + 2, (encoders - 1) * writers);
        let share = ((memory - other_writers) / shares).clamp(LEAST_SHARE, 512 << 20);
        budget.take(shares * share + other_writers);

        // Fetching reads a left row group from its start, so it is for groups that fit whole.
        let fetched: Vec<usize> = fields.iter().filter_map(|field| field.fetched).collect();
        let files = sides.left.as_parquet().filter(|_| !fetched.is_empty()).map(|parquet| &parquet.files);
        let (left, group_bytes) = match files.map(|files| (files, files.group_size(&fetched))) {
            Some((files, (rows, size))) if size <= share as u64 => {
                let least_packed = rows.saturating_mul(16 + 4 * (fields.len() - fetched.len()));
                (
                    Some(files.clone()),
                    (share as f64 / (size as f64 / least_packed.max(1) as f64).max(1.0)) as usize,
                )
            }
            _ => {
                fields.iter_mut().for_each(|field| field.fetched = None);
                (None, share)
            }
        };
        let page_bytes = (share / 4 / leaves.max(1)).clamp(16 << 10, 1 << 20);
        Self { fields, fill: fill.map(str::to_owned), left, group_bytes, page_bytes, share, encoders }
    }

    /// The least memory in which this many leaf columns can be encoded.
    pub fn least_memory(leaves: usize) -> u64 {
        (2 * leaves * LEAF_WRITER + 8 * LEAST_SHARE) as u64
    }

    /// The columns as rows carry them: with a left row, and without one.
    pub(super) fn packed(&self, columns: &Columns, sides: Sides) -> [Columns; 2] {
        let carried = |output: &OutputColumn| OutputColumn {
            column: native(sides.of(output.side), &output.column),
            ..output.clone()
        };
        let those = |fetched: bool| {
            let pairs = columns.list.iter().zip(&self.fields);
            pairs
                .filter(move |(_, field)| field.fetched.is_some() == fetched)
                .map(|(output, _)| carried(output))
        };
        let location = self
            .left
            .as_ref()
            .map(|_| OutputColumn::new(String::new(), Side::Left, sides.left.location_column().into()));
        [location.into_iter().chain(those(false)).collect(), those(true).chain(those(false)).collect()]
            .map(|list| Columns { list, merged: false, renamed: false })
    }
}

/// The keys as rows carry them. A right key stands in a left column natively if their types agree, else as text.
pub(super) fn packed_keys(keys: &[(Column, Column)], sides: Sides) -> Vec<(Column, Column)> {
    let packed = |(left, right): &(Column, Column)| {
        let alike = typed(sides.left, left)
            .zip(typed(sides.right, right))
            .is_some_and(|((_, a), (_, b))| a.is_like(&b));
        let mut carried = native(sides.left, left);
        if let Some(path) = carried.path.as_mut().filter(|_| sides.left.as_parquet().is_some()) {
            path.head = sides.left.native_column(path.head);
        }
        (carried, if alike { native(sides.right, right) } else { right.clone() })
    };
    keys.iter().map(packed).collect()
}

/// Requires, in one sum so that an error can name a limit that will do, what a join's Parquet cannot divide.
pub(super) fn require_memory(
    columns: &Columns,
    keys: [&KeyReader; 2],
    formats: &Formats,
    sides: Sides,
    budget: &mut Budget,
) -> Result<()> {
    let is_parquet = |format: &OutputFormat| format.syntax == Syntax::Packed;
    let leaves = |side, column: &Column| typed(sides.of(side), column).map_or(1, |(_, typed)| typed.leaves());
    let (mut decoding, mut encoding) = (0, 0);
    if is_parquet(&formats.main) {
        encoding += ParquetPlan::least_memory(
            columns.list.iter().map(|output| leaves(output.side, &output.column)).sum(),
        );
    }
    for ((side, keys), unmatched) in [Side::Left, Side::Right]
        .into_iter()
        .zip(keys)
        .zip([&formats.unmatched_left, &formats.unmatched_right])
    {
        let input = sides.of(side);
        if unmatched.as_ref().is_some_and(is_parquet) {
            encoding += ParquetPlan::least_memory(
                (0..input.schema.names.len()).map(|column| leaves(side, &column.into())).sum(),
            );
        }
        let Some(parquet) = input.as_parquet() else { continue };
        let written = columns.list.iter().filter(|output| output.side == side).map(|output| &output.column);
        let read = written
            .chain(keys.all_columns())
            .flat_map(Column::sources)
            .filter(|&column| column < input.schema.own)
            .chain(0..unmatched.as_ref().map_or(0, |_| input.schema.own));
        let read: Vec<usize> = read.collect::<std::collections::BTreeSet<_>>().into_iter().collect();
        // The two sides are never scanned at once.
        decoding = decoding.max(parquet.files.plan_reading(read, budget.table as u64 / 16, budget)?);
    }
    budget.require(decoding.saturating_add(encoding), || "holding a Parquet page of each column".to_owned())
}
