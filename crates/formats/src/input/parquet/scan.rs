//! Scans a Parquet input. Row groups that fit are decoded side by side, ahead of the slices that are visited in
//! order; one that does not is decoded slice by slice as its turn comes.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock};

use keyjoin_columnar::read::{Form, Location, ParquetFile, ReadError, ReadLimits, Slice, Slices};
use keyjoin_kernel::{Batch, Origin};
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Result, StepError};
use keyjoin_runtime::parallel::{Permit, Semaphore, Ticket, locked, share};
use keyjoin_storage::read::Part;

use super::{ParquetInput, failure, ranged};
use crate::input::{ByteRange, OpenInput, ScanCounts, ScanPass, ScannedBatch};

/// What the groups of one part share.
struct OpenPart<'a> {
    part: &'a Part,
    index: usize,
    file: Arc<ParquetFile>,
    /// The size of its footer in memory.
    footer: usize,
    forms: Vec<(usize, Form)>,
    /// The columns that the forms need, in the file's order.
    columns: Arc<[usize]>,
    origins: Vec<Origin>,
    limits: ReadLimits,
    /// The most memory that a group may take if it is decoded whole.
    whole_group: u64,
}

/// All the slices of a row group, or nothing if the group is too large and must be streamed.
type WholeGroup = Result<Option<Vec<Slice>>, ReadError>;

struct Group<'a> {
    of: Arc<OpenPart<'a>>,
    index: usize,
    /// The part's rows before it.
    rows_before: u64,
    whole: OnceLock<Mutex<WholeGroup>>,
}

impl Group<'_> {
    /// The first thread to call this decodes the group, and any other waits for it.
    fn decode(&self) -> &Mutex<WholeGroup> {
        let OpenPart { file, columns, limits, whole_group, .. } = &*self.of;
        self.whole.get_or_init(|| Mutex::new(file.whole_group(self.index, columns, limits, *whole_group)))
    }

    /// Takes its slices, when its turn has come.
    fn take_slices(&self) -> Result<Slices, ReadError> {
        let OpenPart { file, columns, limits, .. } = &*self.of;
        let whole = std::mem::replace(&mut *locked(self.decode()), Ok(None))?;
        match whole {
            Some(slices) => Ok(Box::new(slices.into_iter().map(Ok))),
            None => file.slices(self.index, 0..file.rows_in(self.index), columns, limits),
        }
    }
}

enum Job<'a> {
    Decode(Arc<Group<'a>>),
    /// The rows of a group from `row` on, which are the scan's from `first_row` on, as its batch `number`.
    ScannedBatch {
        group: Arc<Group<'a>>,
        row: usize,
        slice: Slice,
        first_row: u64,
        number: u64,
        /// Held if the slice is one row that is too long for a worker's own memory.
        long_row: Option<Permit<'a>>,
    },
}

/// Deals out a scan's jobs.
struct Jobs<'a> {
    input: &'a OpenInput,
    parquet: &'a ParquetInput,
    context: &'a Context<'a>,
    limits: ReadLimits,
    /// The memory limit allows for one long row at a time.
    long_rows: &'a Semaphore,
    parts: std::ops::Range<usize>,
    stretch: Option<&'a ByteRange>,
    whole_group: u64,
    /// The groups of the latest part that are not yet started, and those that are.
    listed: std::vec::IntoIter<Group<'a>>,
    started: VecDeque<Arc<Group<'a>>>,
    /// The next row of the first started group, and its remaining slices.
    row: usize,
    slices: Option<Slices>,
    rows: u64,
    batches: u64,
}

impl ParquetInput {
    fn own_forms(&self, order: &[usize]) -> Vec<(usize, Form)> {
        let own = |form: Form| match form {
            Form::Text(column) => Form::Text(order[column]),
            Form::Native(column) => Form::Native(order[column]),
            Form::Location => Form::Location,
        };
        self.scan.forms.iter().map(|&(column, form)| (column, own(form))).collect()
    }

    pub(in crate::input) fn scan<S: Default + Send>(
        &self,
        input: &OpenInput,
        pass: ScanPass,
        visit: &(impl Fn(&mut S, ScannedBatch) -> Result<()> + Sync),
    ) -> Result<ScanCounts> {
        let (context, chunk) = (pass.context, pass.context.budget.chunk(0, pass.growth));
        let portion = pass.glance.unwrap_or(&input.portion);
        let long_rows = Semaphore::new(1);
        let mut jobs = Jobs {
            input,
            parquet: self,
            context,
            limits: self.files.limits(chunk, &context.budget),
            long_rows: &long_rows,
            parts: portion.parts.clone(),
            stretch: portion.stretch.as_ref(),
            whole_group: if pass.glance.is_some() { 0 } else { self.scan.whole_group },
            listed: Vec::new().into_iter(),
            started: VecDeque::new(),
            row: 0,
            slices: None,
            rows: 0,
            batches: 0,
        };
        let work = |(batch, scratch): &mut (Batch, S), job: Job, ticket: Ticket| {
            let (group, row, slice, first_row, number, long_row) = match job {
                Job::Decode(group) => {
                    // A failure is reported when the group's turn comes.
                    group.decode();
                    return Ok(());
                }
                Job::ScannedBatch { group, row, slice, first_row, number, long_row } => {
                    (group, row, slice, first_row, number, long_row)
                }
            };
            let OpenPart { part, index, forms, origins, .. } = &*group.of;
            let first = Location { part: *index as u32, group: group.index as u32, row: row as u32 };
            slice.fill(batch, forms, first).map_err(|error| failure(part, error))?;
            // The slice keeps its pages in memory, and the visit may wait for its turn.
            drop(slice);
            batch.arrange(origins);
            let place = |index: usize| {
                format!("{}: row {}", part.name(), group.rows_before + (row + index + 1) as u64)
            };
            let next = ScannedBatch {
                batch,
                first_row,
                ticket: ticket.renumbered(number),
                place_of: &|_, index| place(index),
            };
            let visited = input.check_partitions(part, next).and_then(|next| visit(scratch, next));
            if long_row.is_some() {
                (*batch, *scratch) = Default::default();
            }
            match visited {
                Err(StepError::Fault(fault)) => {
                    Err(keyjoin_runtime::problem::error_at(&place(fault.at), &fault.problem))
                }
                visited => visited,
            }
        };
        share(input.threads_for(chunk, context), |_| jobs.next(), work)?;
        Ok(ScanCounts { rows: jobs.rows, ..ScanCounts::default() })
    }
}

impl<'a> Jobs<'a> {
    fn groups(&self, index: usize) -> Result<Vec<Group<'a>>> {
        let part = &self.parquet.files.parts[index];
        if part.size() == Some(0) {
            return Ok(Vec::new());
        }
        let files = &self.parquet.files;
        // The footer of a small file fits in any case.
        if files.already_open(index).is_none()
            && part.size().is_some_and(|size| size > self.limits.total / 16)
        {
            let footer = ParquetFile::memory_to_open(&ranged(part, &Arc::default())?);
            if footer.map_err(|error| failure(part, error))? > self.limits.total {
                return Err(files.too_large(part, &self.context.budget));
            }
        }
        let (file, order) = files.open_part(index, &self.context.progress.bytes)?;
        if file.groups().any(|rows| rows > u32::MAX as usize) {
            return Err(failure(
                part,
                ReadError::Invalid("a row group claims more than four billion rows".into()),
            ));
        }
        let (forms, origins) = (self.parquet.own_forms(&order), self.input.origins(part, None)?);
        let mut columns: Vec<usize> = forms.iter().filter_map(|(_, form)| form.column()).collect();
        columns.sort_unstable();
        columns.dedup();
        let (columns, limits, whole_group) = (columns.into(), self.limits, self.whole_group);
        let of = Arc::new(OpenPart {
            part,
            index,
            footer: file.footer_size(),
            file,
            forms,
            columns,
            origins,
            limits,
            whole_group,
        });
        let mut rows_before = 0;
        let group = |(index, rows): (usize, usize)| {
            rows_before += rows as u64;
            Group { of: of.clone(), index, rows_before: rows_before - rows as u64, whole: OnceLock::new() }
        };
        // A stretch has the groups whose first rows are as far into the rows as it is into the bytes.
        let (all_rows, size) =
            (of.file.groups().map(|rows| rows as u128).sum::<u128>(), u128::from(part.size().unwrap_or(0)));
        let is_own = |group: &Group| {
            self.stretch.is_none_or(|stretch| {
                stretch.bytes.contains(&((u128::from(group.rows_before) * size / all_rows) as u64))
            })
        };
        Ok(of.file.groups().enumerate().filter(|&(_, rows)| rows > 0).map(group).filter(is_own).collect())
    }

    fn next(&mut self) -> Result<Option<Job<'a>>> {
        while self.started.len() <= self.context.budget.threads {
            if let Some(group) = self.listed.next().map(Arc::new) {
                self.started.push_back(group.clone());
                return Ok(Some(Job::Decode(group)));
            }
            // Each part that is opened ahead of its turn holds a footer.
            let footers: usize = self.started.iter().map(|group| group.of.footer).sum();
            if footers as u64 > self.limits.row / 2 {
                break;
            }
            let Some(part) = self.parts.next() else { break };
            self.listed = self.groups(part)?.into_iter();
        }
        let Some(group) = self.started.front().cloned() else { return Ok(None) };
        let failed = |error| self.parquet.files.failure(group.of.part, error, &self.context.budget);
        let mut slices = self.slices.take().map_or_else(|| group.take_slices(), Ok).map_err(failed)?;
        let slice = slices.next().expect("a group has slices for all its rows").map_err(failed)?;
        let (row, first_row, number) = (self.row, self.rows, self.batches);
        (self.row, self.rows, self.batches) =
            (row + slice.rows(), first_row + slice.rows() as u64, number + 1);
        if self.row == group.of.file.rows_in(group.index) {
            self.started.pop_front();
            self.row = 0;
        } else {
            self.slices = Some(slices);
        }
        let long_row = (slice.size() > self.limits.slice).then(|| self.long_rows.acquire());
        Ok(Some(Job::ScannedBatch { group, row, slice, first_row, number, long_row }))
    }
}
