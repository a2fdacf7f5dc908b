//! Parquet inputs.
//!
//! Past the table's columns, which are text, a batch may hold each own column again as its native bytes, and
//! then the rows' locations. Only the columns that a plan reads are decoded.

mod scan;

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use keyjoin_columnar::read::{ColumnType, Form, ParquetFile};
use keyjoin_columnar::write::LeftFiles;
use keyjoin_kernel::MAX_COLUMNS;
use keyjoin_storage::read::{Bytes, Listing, Part};

use super::names::align;
use super::open::Opened;
use super::{Input, Kind, Sample, Source, Traits};
use crate::Error;
use crate::budget::Budget;
use crate::context::Context;
use crate::error::{Result, Stop, bad_data};
use crate::guard::guarded;
use crate::parallel::locked;
use crate::words::{counted, grouped, printable, quoted};

/// An open part, and its own index of each of the input's columns.
type OpenFile = (Arc<ParquetFile>, Arc<[usize]>);

/// The parts of an input, which must all have the first one's columns.
pub(crate) struct ParquetFiles {
    parts: Vec<Part>,
    first_part: usize,
    first: Arc<ParquetFile>,
    /// The largest part, by which memory is planned.
    largest: (usize, OpenFile),
    latest: Mutex<Option<(usize, OpenFile)>>,
}

pub(crate) struct ParquetInput {
    pub files: Arc<ParquetFiles>,
    /// What batches hold, by column.
    forms: Vec<(usize, Form)>,
    /// The largest row group that is decoded whole, ahead of its turn. A larger one is streamed.
    whole_group: u64,
}

fn corrupt(part: &Part, error: &dyn std::fmt::Display) -> Stop {
    Error::Data(format!("{}: cannot read it as Parquet: {}", part.name(), printable(&error.to_string())))
        .into()
}

fn open_file(part: &Part, counter: &Arc<AtomicU64>) -> Result<Arc<ParquetFile>> {
    let Bytes::Ranged(bytes) = part.open(counter)? else { unreachable!("a pipe has been spooled") };
    guarded(|| ParquetFile::open(bytes)).map(Arc::new).map_err(|error| corrupt(part, &error))
}

pub(super) fn open(listing: &Listing, context: &mut Context) -> Result<Opened> {
    let Some(first_part) = listing.parts.iter().position(|part| part.size() != Some(0)) else {
        return bad_data(format!("{}: the input is empty", listing.name));
    };
    let part = &listing.parts[first_part];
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
    let mut files =
        ParquetFiles { parts: listing.parts.clone(), first_part, first, largest, latest: Mutex::default() };
    let sizes = listing.parts.iter().map(Part::size).enumerate();
    if let Some((largest, _)) = sizes.max_by_key(|&(_, size)| size).filter(|&(index, _)| index != first_part)
    {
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
        kind: Kind::Parquet,
        names,
        named: true,
        sample: Sample { rows, bytes, longest_row: 0, complete: listing.parts.len() == 1, expansion },
        traits: Traits { description, ..Traits::default() },
        source: Source::Parquet(ParquetInput { files, forms: Vec::new(), whole_group: 0 }),
    })
}

impl ParquetFiles {
    fn open_part(&self, index: usize, counter: &Arc<AtomicU64>) -> Result<OpenFile> {
        let (part, first_name) = (&self.parts[index], self.parts[self.first_part].name());
        let (file, names) = (open_file(part, counter)?, self.first.names());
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

    /// The least memory in which some columns can be decoded. It is not worked out if a whole group is `ample`.
    pub fn least_memory(&self, columns: &[usize], ample: u64) -> Result<u64> {
        match self.largest_group(columns) {
            Some((group, own, size)) if size > ample => guarded(|| self.largest.1.0.pages_size(group, &own))
                .map_err(|error| corrupt(&self.parts[self.largest.0], &error)),
            _ => Ok(0),
        }
    }
}

impl LeftFiles for ParquetFiles {
    fn open(&self, part: usize) -> keyjoin_columnar::Result<OpenFile> {
        let mut latest = locked(&self.latest);
        let file = match latest.take().filter(|(index, _)| *index == part) {
            Some((_, file)) => file,
            None => self.open_part(part, &Arc::default()).map_err(Stop::into_error)?,
        };
        Ok(latest.insert((part, file)).1.clone())
    }
}

impl Input {
    /// The column of a Parquet input's batches that holds an own column's native bytes.
    pub fn native_column(&self, column: usize) -> usize {
        self.schema.names.len() + column
    }

    /// The column that holds each row's location.
    pub fn location_column(&self) -> usize {
        self.native_column(self.schema.own)
    }

    /// Says which columns scans must give. If whole row groups of them fit, takes their memory from the budget.
    pub fn keep_columns(&mut self, mut columns: Vec<usize>, budget: &mut Budget) {
        let (own, first_native, location) = (self.schema.own, self.native_column(0), self.location_column());
        columns.extend(
            self.listing
                .parts
                .iter()
                .take(1)
                .flat_map(|part| self.repeated_partitions(part))
                .map(|(column, _)| column),
        );
        let Source::Parquet(parquet) = &mut self.source else { return };
        columns.sort_unstable();
        columns.dedup();
        let form = |column: usize| match column {
            _ if column < own => Some(Form::Text(column)),
            _ if column == location => Some(Form::Location),
            _ => column.checked_sub(first_native).map(Form::Native),
        };
        parquet.forms = columns.into_iter().filter_map(|column| Some((column, form(column)?))).collect();
        let (_, size) = parquet.files.group_size(&parquet.decoded_columns());
        // One group for each thread is decoded ahead, while one or two are visited.
        let held = budget.threads + 2;
        let affordable = (budget.table / 4 / held) as u64;
        parquet.whole_group = if size <= affordable { size.saturating_mul(2).min(affordable) } else { 0 };
        budget.take(parquet.whole_group as usize * held);
    }
}

impl ParquetInput {
    fn decoded_columns(&self) -> Vec<usize> {
        self.forms.iter().filter_map(|(_, form)| form.column()).collect()
    }
}
