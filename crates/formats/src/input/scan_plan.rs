//! What a plan asks of the scans of an input.

use keyjoin_columnar::arrow::ColumnForm;

use super::watch::WatchedNames;

/// What the scans of one input must provide.
#[derive(Clone, Default)]
pub struct ScanPlan {
    /// The columns that are read. A format that stores columns apart decodes no others.
    pub(crate) columns: Vec<usize>,
    /// The names that would make the plan wrong if a record turned out to have them.
    pub(crate) watch: WatchedNames,
    pub(crate) decoding: DecodePlan,
}

/// What the scans of a typed input decode. Other inputs ignore it.
#[derive(Clone, Default)]
pub(crate) struct DecodePlan {
    /// The index of each column of a batch, with the values that it holds.
    pub forms: Vec<(usize, ColumnForm)>,
    /// The most memory for a row group that is decoded whole, ahead of its turn. A larger group is streamed.
    pub whole_group: u64,
    pub pages: PageReservation,
}

/// The memory that a budget has set aside for reading a typed input.
#[derive(Clone, Default)]
pub struct PageReservation {
    /// The files' own columns that are read, either by a scan or by a sink that fetches them later.
    pub columns: Vec<usize>,
    /// The memory for one page of each of them.
    pub bytes: u64,
}

impl DecodePlan {
    pub fn decoded_columns(&self) -> Vec<usize> {
        self.forms.iter().filter_map(|(_, form)| form.column()).collect()
    }
}
