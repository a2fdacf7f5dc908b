//! The files of a Parquet input.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, OnceLock};

use keyjoin_columnar::ReadError;
use keyjoin_columnar::parquet::{LeftFiles, ParquetFile};
use keyjoin_runtime::error::{Error, Result, StepError, bad_data};
use keyjoin_runtime::parallel::locked;
use keyjoin_runtime::words::{printable, quoted};
use keyjoin_storage::read::{Bytes, Part, Ranged};

use crate::input::names::align;

/// An open file, and its own index of each of the input's columns.
type FileWithOrder = (Arc<ParquetFile>, Arc<[usize]>);

/// The parts of an input. All must have the same columns as the first.
pub(crate) struct ParquetFiles {
    pub parts: Vec<Part>,
    pub first_part: usize,
    pub first: Arc<ParquetFile>,
    /// The index and the file of the largest part. Memory is planned from it.
    pub largest: (usize, FileWithOrder),
    pub latest: Mutex<Option<(usize, FileWithOrder)>>,
    pub plan: Mutex<ReadPlan>,
    /// The result of `measure_all_parts`, which is slow to work out.
    pub enough: OnceLock<u64>,
}

/// The error for a part that could not be read. A failure of the storage stays an I/O error, so that a cluster
/// tries the task again.
pub(crate) fn failure(part: &Part, error: ReadError) -> StepError {
    match error {
        ReadError::Io(source) => part.read_error(source).into(),
        other => {
            let reason = printable(&other.to_string());
            Error::Data(format!("{}: cannot read it as Parquet: {reason}", part.name())).into()
        }
    }
}

pub(crate) fn ranged(part: &Part, counter: &Arc<AtomicU64>) -> Result<Ranged> {
    let Bytes::Ranged(bytes) = part.open(counter)? else { unreachable!("a pipe has been spooled") };
    Ok(bytes)
}

pub(crate) fn open_file(part: &Part, counter: &Arc<AtomicU64>) -> Result<Arc<ParquetFile>> {
    ParquetFile::open(ranged(part, counter)?).map(Arc::new).map_err(|error| failure(part, error))
}

impl ParquetFiles {
    /// Returns the file if it is the first or the largest part, whose footers stay in memory.
    pub fn already_open(&self, index: usize) -> Option<&ParquetFile> {
        let open = [(self.first_part, &self.first), (self.largest.0, &self.largest.1.0)];
        open.into_iter().find(|&(open, _)| open == index).map(|(_, file)| &**file)
    }

    pub fn open_part(&self, index: usize, counter: &Arc<AtomicU64>) -> Result<FileWithOrder> {
        let (part, first_name) = (&self.parts[index], self.parts[self.first_part].name());
        let file = match self.already_open(index) {
            Some(file) => Arc::new(file.reopened(ranged(part, counter)?)),
            None => open_file(part, counter)?,
        };
        let names = self.first.names();
        let order =
            align(part, &file.names(), &first_name, &names)?.unwrap_or_else(|| (0..names.len()).collect());
        for (column, &own) in order.iter().enumerate() {
            let (wanted, found) = (self.first.column_type(column), file.column_type(own));
            if !wanted.is_like(&found) {
                let (name, types) = (quoted(&names[column]), printable(&format!("{found}, but {wanted}")));
                return bad_data(format!(
                    "{}: the column {name} is of type {types} in {first_name}",
                    part.name()
                ));
            }
        }
        Ok((file, order.into()))
    }

    /// Finds the row group of the largest file in which some columns are largest. Returns its index, the file's own
    /// indices of the columns, and their decoded size.
    pub fn largest_group(&self, columns: &[usize]) -> Option<(usize, Vec<usize>, u64)> {
        let (file, order) = &self.largest.1;
        let own: Vec<usize> = columns.iter().filter_map(|&column| order.get(column).copied()).collect();
        let (size, group) =
            (0..file.groups().len()).map(|group| (file.decoded_size(group, &own), group)).max()?;
        Some((group, own, size))
    }

    /// The number of rows in the largest row group, and the decoded size of some of its columns.
    pub fn group_size(&self, columns: &[usize]) -> (usize, u64) {
        self.largest_group(columns).map_or((0, 0), |(group, _, size)| (self.largest.1.0.rows_in(group), size))
    }
}

impl LeftFiles for ParquetFiles {
    fn open(&self, part: usize) -> keyjoin_columnar::Result<FileWithOrder> {
        let mut latest = locked(&self.latest);
        let file = match latest.take().filter(|(index, _)| *index == part) {
            Some((_, file)) => file,
            None => self.open_part(part, &Arc::default()).map_err(StepError::into_error)?,
        };
        Ok(latest.insert((part, file)).1.clone())
    }
}

/// What a plan has decided for one input.
pub(crate) struct ReadPlan {
    pub columns: Vec<usize>,
    /// The memory that was taken from the budget for pages.
    pub pages: u64,
}
