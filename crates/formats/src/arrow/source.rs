//! A typed input as a source of batches.
//!
//! A batch has the input's columns as text. After those it may have each of the files' own columns again as native
//! bytes, and then the rows' locations. Only the columns that the plan uses are decoded.

use std::sync::Arc;

use keyjoin_columnar::arrow::{ColumnForm, ColumnType};
use keyjoin_runtime::budget::Budget;
use keyjoin_runtime::error::Result;

use super::files::TypedFiles;
use super::scan::scan_row_groups;
use crate::input::partitions::repeated_partitions;
use crate::input::pass::{ScanCounts, ScanPass, VisitorFactory};
use crate::input::scan_plan::{DecodePlan, PageReservation};
use crate::input::source::{BatchSource, DeferredSize, OpenInput};

/// The source of any typed format.
pub(crate) struct ArrowSource<F> {
    pub files: Arc<F>,
    plan: DecodePlan,
}

impl<F> ArrowSource<F> {
    pub fn new(files: F) -> Self {
        Self { files: Arc::new(files), plan: DecodePlan::default() }
    }
}

impl<F: TypedFiles> BatchSource for ArrowSource<F> {
    fn scan(&self, input: &OpenInput, pass: ScanPass, visitors: VisitorFactory) -> Result<ScanCounts> {
        scan_row_groups(&*self.files, &self.plan, input, pass, visitors)
    }

    fn parts_read_to_open(&self) -> (usize, Option<usize>) {
        self.files.parts_read_to_open()
    }

    fn column_type(&self, column: usize) -> Option<ColumnType> {
        Some(self.files.column_type(column))
    }

    fn page_memory(&self, columns: &[usize], budget: &Budget) -> Result<u64> {
        self.files.page_memory(columns, budget)
    }

    fn decoding_memory(&self, spare: u64) -> Option<DeferredSize> {
        let files = self.files.clone();
        Some(Box::new(move || files.enough_memory(spare)))
    }

    fn plan_decoding(
        &self,
        input: &OpenInput,
        mut columns: Vec<usize>,
        pages: PageReservation,
        budget: &mut Budget,
    ) -> DecodePlan {
        let (own, first_native, location) =
            (input.schema.own, input.native_column(0), input.location_column());
        // A column that is also in a folder's name is always read, to check that the two values agree.
        columns.extend(repeated_partitions(input, &input.listing.parts[0]).map(|(column, _)| column));
        columns.sort_unstable();
        columns.dedup();
        let form = |column: usize| match column {
            _ if column < own => Some(ColumnForm::Text(column)),
            _ if column == location => Some(ColumnForm::Location),
            _ => column.checked_sub(first_native).map(ColumnForm::Native),
        };
        let forms = columns.into_iter().filter_map(|column| Some((column, form(column)?))).collect();
        let mut scan = DecodePlan { forms, whole_group: 0, pages };
        let size = self.files.whole_group_memory(&scan.decoded_columns());
        // One group for each thread is decoded ahead, while one or two are visited.
        let held = budget.threads + 2;
        let affordable = (budget.table / 4 / held) as u64;
        scan.whole_group = if size <= affordable { size.saturating_mul(2).min(affordable) } else { 0 };
        // Under a very large limit, unplanned pages may take more than the memory that is set aside for a long
        // record.
        budget.take((budget.for_unplanned() as usize).saturating_sub(2 * budget.written_record));
        budget.take(scan.whole_group as usize * held);
        scan
    }

    fn set_decoding(&mut self, plan: DecodePlan) {
        let mut columns = plan.decoded_columns();
        columns.extend(&plan.pages.columns);
        columns.sort_unstable();
        columns.dedup();
        self.files.set_planned(columns, plan.pages.bytes);
        self.plan = plan;
    }
}
