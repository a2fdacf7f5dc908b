//! What another process needs, beside an input's first files, to open the input with the same result.

use keyjoin_kernel::Path;
use serde::{Deserialize, Serialize};

/// Facts that were found by reading more of an input than its start.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LearntFacts {
    /// The types of the columns, if the parts are sheets of workbooks that were converted to CSV.
    pub(crate) workbook_columns: Option<Vec<WorkbookColumn>>,
    /// All column names of a JSON input, once it has been read to its end.
    pub(crate) names: Option<Vec<String>>,
    /// Paths that were searched for, and whether any record has each.
    pub(crate) paths: Vec<(Path, bool)>,
}

/// What the cells below one column's header hold, in all the files of an input.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct WorkbookColumn {
    pub has_numbers: bool,
    pub has_dates: bool,
    /// Some cell is text that reads as a number, such as `007`. Comparing by value would confuse that with 7.
    pub has_numeric_text: bool,
    /// The error for a run that uses this column, if it has a formula with no saved value.
    pub unsaved_formula: Option<String>,
}
