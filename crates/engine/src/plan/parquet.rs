//! What Parquet output needs beyond a layout: each column's type, and where its values come from.

use std::sync::Arc;

use keyjoin_columnar::read::ColumnType;
use keyjoin_columnar::write::OutputField;
use keyjoin_kernel::Column;

use super::columns::{Columns, OutputColumn};
use super::layout::Sides;
use crate::How;
use crate::budget::Budget;
use crate::error::Result;
use crate::input::{Input, ParquetFiles, Side};

#[derive(Clone)]
pub(crate) struct ParquetPlan {
    pub fields: Vec<OutputField>,
    pub fill: Option<String>,
    /// The files that the left's columns are fetched from.
    pub left: Option<Arc<ParquetFiles>>,
    /// The most packed bytes in a row group, and the size of a page.
    pub group_bytes: usize,
    pub page_bytes: usize,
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
        budget: &mut Budget,
    ) -> Result<Self> {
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
                fetched: index.filter(|_| is_left),
            }
        };
        let fields: Vec<OutputField> = columns.list.iter().map(field).collect();
        let fetched: Vec<usize> = fields.iter().filter_map(|field| field.fetched).collect();
        let left =
            sides.left.as_parquet().filter(|_| !fetched.is_empty()).map(|parquet| parquet.files.clone());

        // Each thread holds a group's rows, the group encoded, and its encoders' pages; and one group is pending.
        let shares = 3 * budget.threads + 2;
        let share = (budget.table / 2 / shares).clamp(256 << 10, 512 << 20);
        let (mut group_bytes, mut pages) = (share, 0);
        if let Some(files) = &left {
            let (rows, size, _) = files.largest_group(&fetched, u64::MAX)?;
            let least_packed = 16 + 4 * (fields.len() - fetched.len());
            group_bytes =
                (share as f64 / (size as f64 / (rows * least_packed).max(1) as f64).max(1.0)) as usize;
            for &column in &fetched {
                pages = pages.max(files.largest_group(&[column], share as u64)?.2);
            }
        }
        let encoders = (fields.len() as u64) << 16;
        let needed = (shares * share) as u64 + budget.threads as u64 * (pages + encoders);
        budget.set_aside(needed, || "encoding the Parquet output".to_owned())?;
        let page_bytes = (share / 4 / fields.len().max(1)).clamp(16 << 10, 1 << 20);
        Ok(Self { fields, fill: fill.map(str::to_owned), left, group_bytes, page_bytes })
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
