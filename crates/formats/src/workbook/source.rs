//! A workbook as a source of batches.

use keyjoin_columnar::ValueType;
use keyjoin_runtime::error::{Result, bad_data};

use crate::input::facts::WorkbookColumn;
use crate::input::pass::{ScanCounts, ScanPass, VisitorFactory};
use crate::input::source::{BatchSource, OpenInput};
use crate::text::source::TextSource;

/// Reads the CSV that the sheets were converted to. What CSV cannot hold is in the input's learnt facts.
pub(crate) struct WorkbookSource(pub TextSource);

fn column_facts(input: &OpenInput, column: usize) -> Option<&WorkbookColumn> {
    input.learnt_facts.workbook_columns.as_ref()?.get(column)
}

impl BatchSource for WorkbookSource {
    fn scan(&self, input: &OpenInput, pass: ScanPass, visitors: VisitorFactory) -> Result<ScanCounts> {
        self.0.scan(input, pass, visitors)
    }

    fn parts_read_to_open(&self) -> (usize, Option<usize>) {
        self.0.parts_read_to_open()
    }

    /// Fails if a used column has a formula with no saved value.
    fn check_columns(&self, input: &OpenInput, used: &[usize]) -> Result<()> {
        let error = used.iter().find_map(|&column| column_facts(input, column)?.unsaved_formula.clone());
        error.map_or(Ok(()), bad_data)
    }

    fn value_type(&self, input: &OpenInput, column: usize, _steps: &[String]) -> ValueType {
        match column_facts(input, column) {
            Some(WorkbookColumn { has_dates: true, .. }) => ValueType::AnyUnzonedTime,
            Some(WorkbookColumn { has_numbers: true, has_numeric_text: false, .. }) => ValueType::AnyNumber,
            _ => ValueType::Text,
        }
    }
}
