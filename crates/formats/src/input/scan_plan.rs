//! What a plan asks of an input's scans, and what an input can tell a plan about its columns.

use keyjoin_columnar::ValueType;
use keyjoin_kernel::Column;
use keyjoin_runtime::budget::Budget;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;

use super::parquet::ParquetScan;
use super::text::WorkbookCells;
use super::{OpenInput, Source, WatchedNames};

/// What the scans of one input must provide.
#[derive(Clone, Default)]
pub struct ScanPlan {
    /// The columns that are read. A format that stores columns apart decodes no others.
    columns: Vec<usize>,
    /// The names that would make the plan wrong if a record turned out to have them.
    watch: WatchedNames,
    parquet: ParquetScan,
}

impl ScanPlan {
    /// Plans the scans of some columns, and takes the memory for decoding them ahead from the budget. `page_bytes`
    /// has been taken already, for one Parquet page of each column.
    pub fn new(
        input: &OpenInput,
        columns: Vec<usize>,
        watch: WatchedNames,
        page_bytes: u64,
        budget: &mut Budget,
    ) -> Self {
        Self { parquet: input.plan_parquet_scan(columns.clone(), page_bytes, budget), columns, watch }
    }
}

impl OpenInput {
    /// Makes its scans follow a plan.
    pub fn prepare_scans(&mut self, plan: &ScanPlan, context: &Context) -> Result<()> {
        self.check_formulas(&plan.columns)?;
        if let Source::Parquet(parquet) = &mut self.source {
            parquet.follow(plan.parquet.clone());
        }
        self.watch_for(plan.watch.clone(), context)
    }

    /// Makes its scans decode some columns, for a look at them that needs no plan.
    pub fn decode_only(&mut self, columns: Vec<usize>, budget: &Budget) {
        let scan = self.plan_parquet_scan(columns, 0, &mut budget.clone());
        if let Source::Parquet(parquet) = &mut self.source {
            parquet.follow(scan);
        }
    }

    /// The type of a column's values. Text formats, JSON among them, have no type for a whole column.
    pub fn value_type(&self, column: &Column) -> ValueType {
        let (index, steps) = match column {
            Column { index: Some(index), .. } => (*index, &[][..]),
            Column { path: Some(path), .. } => (path.head, &path.steps[..]),
            _ => return ValueType::Text,
        };
        match (self.as_parquet(), self.workbook_cells(index)) {
            (Some(parquet), _) if index < self.schema.own => {
                parquet.files.column_type(index).value_type(steps)
            }
            (_, Some(WorkbookCells::Numbers)) => ValueType::AnyNumber,
            (_, Some(WorkbookCells::Times)) => ValueType::AnyUnzonedTime,
            _ => ValueType::Text,
        }
    }
}
