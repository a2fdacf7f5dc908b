//! Parquet inputs: row groups are decoded side by side, ahead of the slices that are visited in order.
//!
//! Past the table's columns, which are text, a batch may hold each own column again as its native bytes, and
//! then the rows' locations. Only the columns that a plan reads are decoded.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, OnceLock};

use keyjoin_columnar::read::{ColumnType, Form, Location, ParquetFile, Slice};
use keyjoin_columnar::write::LeftFiles;
use keyjoin_kernel::{Batch, MAX_COLUMNS, Origin};
use keyjoin_storage::read::{Bytes, Listing, Part};

use super::names::align;
use super::open::Opened;
use super::{Input, Kind, Pass, Sample, Scanned, Source, Traits, Visit, text};
use crate::Error;
use crate::budget::Budget;
use crate::context::Context;
use crate::error::{Result, Stop, bad_data};
use crate::guard::guarded;
use crate::parallel::{locked, share};
use crate::words::{counted, grouped, printable, quoted};

/// An open part, and its own index of each of the input's columns.
type OpenFile = (Arc<ParquetFile>, Arc<[usize]>);

/// The parts of an input, which must all have the first one's columns.
pub(crate) struct ParquetFiles {
    parts: Vec<Part>,
    first_part: usize,
    first: Arc<ParquetFile>,
    latest: Mutex<Option<(usize, OpenFile)>>,
}

pub(crate) struct ParquetInput {
    pub files: Arc<ParquetFiles>,
    /// What batches hold, by column.
    forms: Vec<(usize, Form)>,
    /// The bytes that those take for a row.
    row_bytes: f64,
    /// The most bytes to decode at once, and how many such units may be decoded ahead.
    unit_bytes: u64,
    ahead: usize,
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
    context.budget.set_aside(2 * first.footer_size() as u64, || format!("{}: its footer", part.name()))?;
    let (rows, all) = (first.groups().sum::<usize>() as u64, (0..names.len()).collect::<Vec<_>>());
    let bytes = (0..first.groups().len())
        .map(|group| first.decoded_size(group, &all) / 2)
        .fold(0, u64::saturating_add);
    let expansion = (bytes as f64 / part.size().unwrap_or(1) as f64).max(1.0);
    let description =
        format!("Parquet, {} in the first file", counted(first.groups().len() as u64, "row group"));
    let files =
        Arc::new(ParquetFiles { parts: listing.parts.clone(), first_part, first, latest: Mutex::default() });
    Ok(Opened {
        kind: Kind::Parquet,
        names,
        named: true,
        sample: Sample {
            rows,
            bytes,
            longest_row: 0,
            complete: first_part + 1 == listing.parts.len(),
            expansion,
        },
        traits: Traits { description, ..Traits::default() },
        source: Source::Parquet(ParquetInput {
            files,
            forms: Vec::new(),
            row_bytes: 1.0,
            unit_bytes: 0,
            ahead: 0,
        }),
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

    pub fn column_type(&self, column: usize) -> ColumnType {
        self.first.column_type(column)
    }

    /// What decoding some columns takes, in the first file's largest group: its rows, its size and that of the
    /// pages that must be held at once, if the group's own size is more than `ample`.
    pub fn largest_group(&self, columns: &[usize], ample: u64) -> Result<(usize, u64, u64)> {
        let size = |&(group, _): &(usize, usize)| self.first.decoded_size(group, columns);
        let Some(largest @ (group, rows)) = self.first.groups().enumerate().max_by_key(size) else {
            return Ok((0, 0, 0));
        };
        let pages =
            if size(&largest) > ample { guarded(|| self.first.pages_size(group, columns)) } else { Ok(0) };
        Ok((rows, size(&largest), pages.map_err(|error| corrupt(&self.parts[self.first_part], &error))?))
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

    /// Says which columns scans must give, and takes the memory for decoding them from the budget.
    pub fn read_only(&mut self, mut columns: Vec<usize>, budget: &mut Budget) -> Result<()> {
        let (own, first_native, location) = (self.schema.own, self.native_column(0), self.location_column());
        let Source::Parquet(parquet) = &mut self.source else { return Ok(()) };
        columns.sort_unstable();
        columns.dedup();
        let form = |column: usize| match column {
            _ if column < own => Some(Form::Text(column)),
            _ if column == location => Some(Form::Location),
            _ => column.checked_sub(first_native).map(Form::Native),
        };
        parquet.forms = columns.into_iter().filter_map(|column| Some((column, form(column)?))).collect();
        let decoded: Vec<usize> = parquet.forms.iter().filter_map(|(_, form)| form.column()).collect();
        parquet.unit_bytes = (budget.table / 8 / (budget.threads + 2)).clamp(256 << 10, 256 << 20) as u64;
        let (rows, size, pages) = parquet.files.largest_group(&decoded, parquet.unit_bytes)?;
        parquet.row_bytes = 16.0 + size as f64 / rows.max(1) as f64;
        let unit = parquet.unit_bytes + pages;
        let affordable = (budget.table as u64 / 4 / unit) as usize;
        parquet.ahead = affordable.saturating_sub(2).min(budget.threads) * usize::from(budget.threads > 1);
        let held = if parquet.ahead > 0 { parquet.ahead + 2 } else { budget.threads.min(2) };
        budget.set_aside(unit.saturating_mul(held as u64), || {
            format!("{}: decoding its pages", self.listing.name)
        })
    }
}

/// Some rows of a row group, decoded by whichever thread needs them first.
struct Unit {
    file: Arc<ParquetFile>,
    part: usize,
    group: usize,
    rows: Range<usize>,
    /// The rows of the part before this group.
    rows_before: u64,
    forms: Arc<[(usize, Form)]>,
    origins: Arc<[Origin]>,
    slices: OnceLock<std::result::Result<Vec<Slice>, String>>,
}

enum Job {
    Decode(Arc<Unit>),
    Visit { unit: Arc<Unit>, slice: usize, number: u64, first_row: u64 },
}

impl ParquetInput {
    fn units(&self, input: &Input, index: usize, slice_rows: usize, context: &Context) -> Result<Vec<Unit>> {
        let part = &self.files.parts[index];
        let (file, order) = self.files.open_part(index, &context.progress.bytes)?;
        let own = |form: Form| match form {
            Form::Text(column) => Form::Text(order[column]),
            Form::Native(column) => Form::Native(order[column]),
            Form::Location => Form::Location,
        };
        let forms: Arc<[_]> = self.forms.iter().map(|&(column, form)| (column, own(form))).collect();
        let columns: Vec<usize> = forms.iter().filter_map(|(_, form)| form.column()).collect();
        let origins: Arc<[Origin]> = input.origins(part, None)?.into();
        let (mut units, mut rows_before) = (Vec::new(), 0);
        for (group, rows) in file.groups().enumerate() {
            if rows > u32::MAX as usize {
                return Err(corrupt(part, &"a row group claims more than four billion rows"));
            }
            let count = file.decoded_size(group, &columns).div_ceil(self.unit_bytes).max(1) as usize;
            let step = rows.div_ceil(count).max(1).next_multiple_of(slice_rows);
            units.extend((0..rows).step_by(step).map(|first| Unit {
                file: file.clone(),
                part: index,
                group,
                rows: first..rows.min(first + step),
                rows_before,
                forms: forms.clone(),
                origins: origins.clone(),
                slices: OnceLock::new(),
            }));
            rows_before += rows as u64;
        }
        Ok(units)
    }

    pub(super) fn scan<S: Default + Send>(
        &self,
        input: &Input,
        pass: Pass,
        visit: &(impl Fn(&mut S, Visit) -> Result<()> + Sync),
    ) -> Result<Scanned> {
        let context = pass.context;
        let chunk = context.budget.chunk(0, pass.growth);
        let slice_rows = ((chunk as f64 / self.row_bytes) as usize).max(1);
        let mut parts =
            (0..self.files.parts.len()).filter(|&index| self.files.parts[index].size() != Some(0));
        let (mut listed, mut started) = (Vec::new().into_iter(), VecDeque::<Arc<Unit>>::new());
        let (mut slice, mut number, mut rows) = (0, 0, 0);
        let next = |_: &mut (Batch, S)| {
            while started.len() <= self.ahead {
                if let Some(unit) = listed.next().map(Arc::new) {
                    started.push_back(Arc::clone(&unit));
                    return Ok(Some(Job::Decode(unit)));
                }
                let Some(part) = parts.next() else { break };
                listed = self.units(input, part, slice_rows, context)?.into_iter();
            }
            let Some(unit) = started.front().cloned() else { return Ok(None) };
            let len = slice_rows.min(unit.rows.len() - slice * slice_rows);
            let job = Job::Visit { unit: unit.clone(), slice, number, first_row: rows };
            (slice, number, rows) = (slice + 1, number + 1, rows + len as u64);
            if slice * slice_rows >= unit.rows.len() {
                (slice, _) = (0, started.pop_front());
            }
            Ok(Some(job))
        };
        share(input.threads_for(chunk, context), next, |(batch, scratch), job, ticket| {
            let (Job::Decode(unit) | Job::Visit { unit, .. }) = &job;
            let decode =
                || guarded(|| unit.file.decode(unit.group, unit.rows.clone(), &unit.forms, slice_rows));
            let slices = unit.slices.get_or_init(|| decode().map_err(|error| error.to_string()));
            let Job::Visit { slice, number, first_row, .. } = job else { return Ok(()) };
            let (part, row) = (&self.files.parts[unit.part], unit.rows.start + slice * slice_rows);
            let first = Location { part: unit.part as u32, group: unit.group as u32, row: row as u32 };
            let slices = slices.as_ref().map_err(|error| corrupt(part, error))?;
            guarded(|| slices[slice].fill(batch, &unit.forms, first))
                .map_err(|error| corrupt(part, &error))?;
            batch.arrange(&unit.origins);
            let place = |index: usize| {
                format!("{}: row {}", part.name(), unit.rows_before + (row + index + 1) as u64)
            };
            match visit(
                scratch,
                Visit {
                    batch,
                    first_row,
                    ticket: ticket.renumbered(number),
                    place_of: &|_, index| place(index),
                },
            ) {
                Err(Stop::Fault(fault)) => {
                    bad_data(format!("{}: {}", place(fault.at), text::describe(&fault.problem, "UTF-8")))
                }
                visited => visited,
            }
        })?;
        Ok(Scanned { rows, ..Scanned::default() })
    }
}
