//! Plans typed output: which type each column has, and how its values travel through the join.
//!
//! A value from a typed input travels as its *native* bytes, which give it back exactly. The left's values need
//! not travel at all if the sink can fetch them from the left's files. Each row then carries only its location.

use keyjoin_columnar::arrow::{ColumnType, OutputField};
use keyjoin_formats::input::{OpenInput, PageReservation};
use keyjoin_formats::open::TypedPlan;
use keyjoin_kernel::Column;
use keyjoin_runtime::budget::Budget;
use keyjoin_runtime::error::Result;

use super::catalog::{InputColumn, NamedColumn};
use super::columns::{ColumnRole, OutputColumn, OutputColumns};
use super::spec::JoinSpec;

/// The index and the type of a column, if it is a whole column of a typed input.
fn typed(source: &InputColumn, inputs: &[OpenInput]) -> Option<(usize, ColumnType)> {
    let input = &inputs[source.input];
    let index = source.column.index?;
    Some((index, input.column_type(index)?))
}

/// The batch column that holds a column's values with their type, if they have one.
fn native(source: &InputColumn, inputs: &[OpenInput]) -> InputColumn {
    let column = typed(source, inputs).map(|(index, _)| inputs[source.input].native_column(index).into());
    column.map_or_else(|| source.clone(), |column| InputColumn::new(source.input, column))
}

/// How the values of `guest` are written in the output column of `host`. They keep their native bytes if the two
/// types agree. Otherwise they go as text, which the sink converts if no value changes by it.
fn encoded_for_column(guest: &InputColumn, host: &InputColumn, inputs: &[OpenInput]) -> Column {
    let is_alike =
        typed(guest, inputs).zip(typed(host, inputs)).is_some_and(|((_, a), (_, b))| a.is_like(&b));
    if is_alike { native(guest, inputs).column } else { guest.column.clone() }
}

/// A left key as typed rows carry it, and the right key as it stands in that column where there is no left row.
pub(super) fn stand_in_keys(
    left: &InputColumn,
    right: &InputColumn,
    inputs: &[OpenInput],
) -> (InputColumn, Column) {
    let (mut carried, input) = (native(left, inputs), &inputs[left.input]);
    if let Some(path) = carried.column.path.as_mut().filter(|path| input.column_type(path.head).is_some()) {
        path.head = input.native_column(path.head);
    }
    (carried, encoded_for_column(right, left, inputs))
}

/// The columns of a typed output.
pub(super) struct TypedColumns<'a> {
    pub columns: &'a OutputColumns,
    pub inputs: &'a [OpenInput],
    /// The input that its rows start from, and the joins that they then pass through.
    pub first_input: usize,
    pub joins: &'a [JoinSpec<'a>],
}

impl TypedColumns<'_> {
    /// Plans the sink. Rows that are `self_contained` carry all their values.
    pub fn plan(&self, fill: Option<&str>, self_contained: bool, budget: &mut Budget) -> TypedPlan {
        let first = &self.inputs[self.first_input];
        let field = |output: &OutputColumn| {
            let (index, column_type) = typed(&output.source, self.inputs).unzip();
            let from_several_files = self.inputs[output.source.input].listing.parts.len() > 1;
            let is_left = output.source.input == self.first_input;
            OutputField {
                name: output.name.clone(),
                column_type: column_type.unwrap_or_else(ColumnType::text),
                // Other files may allow nulls where the first does not.
                may_be_missing: from_several_files || self.may_lack(output.source.input),
                is_left,
                from_several_files,
                fetched: index.filter(|_| is_left && !self_contained),
            }
        };

        TypedPlan::new(self.columns.list.iter().map(field).collect(), fill, first, budget)
    }

    /// Whether some rows may have no row of an input.
    fn may_lack(&self, input: usize) -> bool {
        let (before, after) = self.joins.split_at(input - self.first_input);
        before.last().is_some_and(|own| own.right.how.keeps_unmatched_left())
            || after.iter().any(|later| later.right.how.keeps_right())
    }

    /// Returns the columns as rows carry them: first for rows that have a left row, then for those that have none.
    pub fn packed(&self, plan: &TypedPlan) -> [OutputColumns; 2] {
        let carried = |output: &OutputColumn| {
            let own_value = |column: &Column| InputColumn::new(0, column.clone());
            let fallback = output
                .fallback
                .as_ref()
                .map(|column| encoded_for_column(&own_value(column), &output.source, self.inputs));
            OutputColumn { source: native(&output.source, self.inputs), fallback, ..output.clone() }
        };
        let those = |fetched: bool| {
            let pairs = self.columns.list.iter().zip(plan.fields());
            pairs
                .filter(move |(_, field)| field.fetched.is_some() == fetched)
                .map(|(output, _)| carried(output))
        };
        // A row without a left row has a null in place of its location, and carries the columns that others fetch.
        let location = plan.fetches().then(|| {
            let source =
                InputColumn::new(self.first_input, self.inputs[self.first_input].location_column().into());
            OutputColumn { role: ColumnRole::Location, ..NamedColumn { name: String::new(), source }.into() }
        });
        let with_left = location.iter().cloned().chain(those(false)).collect();
        let without = location.into_iter().chain(those(true)).chain(those(false)).collect();
        [with_left, without].map(|list| OutputColumns { list, keeps_record_order: false, renamed: false })
    }
}

/// Takes from a join's budget what its typed inputs and outputs cannot do without. It is taken in one sum, so that
/// an error can name a limit that is enough. `read` has each input of the join with the columns that are used, and
/// `written` has its typed outputs. Returns for each of those inputs the memory for one page of each column.
pub(super) fn require_memory<'a>(
    read: impl Iterator<Item = (&'a OpenInput, Vec<usize>)>,
    written: impl Iterator<Item = &'a OutputColumns>,
    inputs: &[OpenInput],
    budget: &mut Budget,
) -> Result<Vec<PageReservation>> {
    let leaves = |output: &OutputColumn| typed(&output.source, inputs).map_or(1, |(_, typed)| typed.leaves());
    let encoding: u64 =
        written.map(|columns| TypedPlan::least_memory(columns.list.iter().map(leaves).sum())).sum();
    let pages = read.map(|(input, mut columns)| {
        columns.retain(|&column| column < input.schema.own);
        Ok(PageReservation { bytes: input.page_memory(&columns, budget)?, columns })
    });
    let pages = pages.collect::<Result<Vec<_>>>()?;
    // The two sides are never scanned at once.
    let decoding = pages.iter().map(|pages| pages.bytes).max().unwrap_or(0);
    budget
        .require(decoding.saturating_add(encoding), || "holding a Parquet page of each column".to_owned())?;
    Ok(pages)
}
