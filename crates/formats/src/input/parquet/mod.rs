//! Parquet inputs.
//!
//! Past the table's columns, which are text, a batch may hold each own column again as its native bytes, and
//! then the rows' locations. Only the columns that a plan reads are decoded.

mod memory;
mod scan;

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, OnceLock};

use keyjoin_columnar::read::{ColumnType, Form, ParquetFile, ReadError};
use keyjoin_columnar::write::LeftFiles;
use keyjoin_kernel::MAX_COLUMNS;
use keyjoin_runtime::budget::Budget;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Error, Result, StepError, bad_data};
use keyjoin_runtime::parallel::locked;
use keyjoin_runtime::words::{counted, grouped, printable, quoted};
use keyjoin_storage::read::{Bytes, Listing, Part, Ranged};

use self::memory::ReadPlan;
use super::names::align;
use super::open::Opened;
use super::{InputKind, InputNotes, OpenInput, SizeSample, Source};

/// An open part, and its own index of each of the input's columns.
type OpenFile = (Arc<ParquetFile>, Arc<[usize]>);

/// The parts of an input, which must all have the first one's columns.
pub struct ParquetFiles {
    parts: Vec<Part>,
    first_part: usize,
    first: Arc<ParquetFile>,
    /// The largest part, by which memory is planned.
    largest: (usize, OpenFile),
    latest: Mutex<Option<(usize, OpenFile)>>,
    plan: Mutex<ReadPlan>,
    /// The result of `enough_memory`, which is slow to work out.
    enough: OnceLock<u64>,
}

pub struct ParquetInput {
    pub files: Arc<ParquetFiles>,
    scan: ParquetScan,
}

/// What the scans of a Parquet input decode.
#[derive(Clone, Default)]
pub(super) struct ParquetScan {
    /// What batches hold, by column.
    forms: Vec<(usize, Form)>,
    /// The largest row group that is decoded whole, ahead of its turn. A larger one is streamed.
    whole_group: u64,
    /// The memory for one page of each column.
    page_bytes: u64,
}

/// A failed read stays an I/O error, so that a cluster tries the task again.
fn failure(part: &Part, error: ReadError) -> StepError {
    match error {
        ReadError::Io(source) => part.read_error(source).into(),
        other => {
            let reason = printable(&other.to_string());
            Error::Data(format!("{}: cannot read it as Parquet: {reason}", part.name())).into()
        }
    }
}

fn ranged(part: &Part, counter: &Arc<AtomicU64>) -> Result<Ranged> {
    let Bytes::Ranged(bytes) = part.open(counter)? else { unreachable!("a pipe has been spooled") };
    Ok(bytes)
}

/// Fails if a part's footer would not fit, before it is read.
fn check_footer(part: &Part, budget: &Budget) -> Result<()> {
    let size =
        ParquetFile::memory_to_open(&ranged(part, &Arc::default())?).map_err(|error| failure(part, error))?;
    budget.clone().require(size, || format!("{}: its footer", part.name()))
}

fn open_file(part: &Part, counter: &Arc<AtomicU64>) -> Result<Arc<ParquetFile>> {
    ParquetFile::open(ranged(part, counter)?).map(Arc::new).map_err(|error| failure(part, error))
}

pub(super) fn open(listing: &Listing, context: &mut Context) -> Result<Opened> {
    let Some(first_part) = listing.parts.iter().position(|part| part.size() != Some(0)) else {
        return bad_data(format!("{}: the input is empty", listing.name));
    };
    let part = &listing.parts[first_part];
    check_footer(part, &context.budget)?;
    let first = open_file(part, &Arc::default())?;
    let names = first.names();
    if names.len() > MAX_COLUMNS {
        return bad_data(format!(
            "{}: more than {} columns, which is the limit",
            part.name(),
            grouped(MAX_COLUMNS as u64)
        ));
    }
    let all: Vec<usize> = (0..names.len()).collect();
    let largest = (first_part, (first.clone(), all.clone().into()));
    let mut files = ParquetFiles {
        parts: listing.parts.clone(),
        first_part,
        first,
        largest,
        latest: Mutex::default(),
        plan: Mutex::new(ReadPlan { columns: all.clone(), pages: 0 }),
        enough: OnceLock::new(),
    };
    let sizes = listing.parts.iter().map(Part::size).enumerate();
    if let Some((largest, _)) = sizes.max_by_key(|&(_, size)| size).filter(|&(index, _)| index != first_part)
    {
        check_footer(&listing.parts[largest], &context.budget)?;
        files.largest = (largest, files.open_part(largest, &Arc::default())?);
    }
    let (part, (file, _)) = (&listing.parts[files.largest.0], &files.largest.1);
    context.budget.reserve(2 * file.footer_size() as u64, || format!("{}: its footer", part.name()));
    let rows = file.groups().fold(0, usize::saturating_add) as u64;
    let bytes =
        (0..file.groups().len()).map(|group| file.decoded_size(group, &all) / 2).fold(0, u64::saturating_add);
    let expansion = (bytes as f64 / part.size().unwrap_or(1) as f64).max(1.0);
    let description = format!(
        "Parquet, {} in {}",
        counted(file.groups().len() as u64, "row group"),
        if listing.parts.len() > 1 { "the largest file" } else { "all" }
    );
    let files = Arc::new(files);
    Ok(Opened {
        kind: InputKind::Parquet,
        names,
        named: true,
        sample: SizeSample { rows, bytes, longest_row: 0, complete: listing.parts.len() == 1, expansion },
        traits: InputNotes { description, ..InputNotes::default() },
        source: Source::Parquet(ParquetInput { files, scan: ParquetScan::default() }),
    })
}

impl ParquetFiles {
    /// The error for a part that could not be read.
    fn failure(&self, part: &Part, error: ReadError, budget: &Budget) -> StepError {
        match error {
            ReadError::TooLarge => self.too_large(part, budget),
            other => failure(part, other),
        }
    }

    /// The same for a part that is given by its index.
    pub fn failure_in(&self, part: usize, error: ReadError, budget: &Budget) -> StepError {
        self.failure(&self.parts[part], error, budget)
    }

    /// The footers of the first and the largest part stay in memory.
    fn already_open(&self, index: usize) -> Option<&ParquetFile> {
        let open = [(self.first_part, &self.first), (self.largest.0, &self.largest.1.0)];
        open.into_iter().find(|&(open, _)| open == index).map(|(_, file)| &**file)
    }

    fn open_part(&self, index: usize, counter: &Arc<AtomicU64>) -> Result<OpenFile> {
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

    pub(super) fn telling_parts(&self) -> (usize, Option<usize>) {
        (self.first_part, Some(self.largest.0))
    }

    pub fn column_type(&self, column: usize) -> ColumnType {
        self.first.column_type(column)
    }

    /// The largest file's largest group for some columns: the group, the file's own indices of the columns, and
    /// their decoded size.
    fn largest_group(&self, columns: &[usize]) -> Option<(usize, Vec<usize>, u64)> {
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
    fn open(&self, part: usize) -> keyjoin_columnar::Result<OpenFile> {
        let mut latest = locked(&self.latest);
        let file = match latest.take().filter(|(index, _)| *index == part) {
            Some((_, file)) => file,
            None => self.open_part(part, &Arc::default()).map_err(StepError::into_error)?,
        };
        Ok(latest.insert((part, file)).1.clone())
    }
}

impl OpenInput {
    /// The column of a Parquet input's batches that holds an own column's native bytes.
    pub fn native_column(&self, column: usize) -> usize {
        self.schema.names.len() + column
    }

    /// The column that holds each row's location.
    pub fn location_column(&self) -> usize {
        self.native_column(self.schema.own)
    }

    /// Plans scans that give some columns. If whole row groups of those fit, this takes their memory from the budget.
    pub(super) fn plan_parquet_scan(
        &self,
        mut columns: Vec<usize>,
        page_bytes: u64,
        budget: &mut Budget,
    ) -> ParquetScan {
        let Some(ParquetInput { files, .. }) = self.as_parquet() else { return ParquetScan::default() };
        let (own, first_native, location) = (self.schema.own, self.native_column(0), self.location_column());
        // A column that a folder's name gives too is always read, to check that the two agree.
        columns.extend(self.repeated_partitions(&self.listing.parts[0]).map(|(column, _)| column));
        columns.sort_unstable();
        columns.dedup();
        let form = |column: usize| match column {
            _ if column < own => Some(Form::Text(column)),
            _ if column == location => Some(Form::Location),
            _ => column.checked_sub(first_native).map(Form::Native),
        };
        let forms = columns.into_iter().filter_map(|column| Some((column, form(column)?))).collect();
        let mut scan = ParquetScan { forms, whole_group: 0, page_bytes };
        let largest = files.largest_group(&scan.decoded_columns());
        let size = largest.map_or(0, |(group, own, _)| files.largest.1.0.whole_memory(group, &own));
        // One group for each thread is decoded ahead, while one or two are visited.
        let held = budget.threads + 2;
        let affordable = (budget.table / 4 / held) as u64;
        scan.whole_group = if size <= affordable { size.saturating_mul(2).min(affordable) } else { 0 };
        // Under a very large limit, the memory for unplanned pages is more than the long record's share.
        budget.take((budget.for_unplanned() as usize).saturating_sub(2 * budget.written_record));
        budget.take(scan.whole_group as usize * held);
        scan
    }
}

impl ParquetInput {
    pub(super) fn follow(&mut self, scan: ParquetScan) {
        let mut columns = scan.decoded_columns();
        columns.sort_unstable();
        columns.dedup();
        *locked(&self.files.plan) = ReadPlan { columns, pages: scan.page_bytes };
        self.scan = scan;
    }
}

impl ParquetScan {
    fn decoded_columns(&self) -> Vec<usize> {
        self.forms.iter().filter_map(|(_, form)| form.column()).collect()
    }
}
