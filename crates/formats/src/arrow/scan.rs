//! Scans the row groups of a typed input.
//!
//! Row groups that fit in memory are decoded in parallel, ahead of their turn. A row group that does not fit is decoded
//! one slice at a time when its turn comes. Either way, the slices are visited in order.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock};

use keyjoin_columnar::ReadError;
use keyjoin_columnar::arrow::{ColumnForm, ReadLimits, RowLocation, Slice, Slices};
use keyjoin_kernel::Origin;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Result, StepError};
use keyjoin_runtime::parallel::{Permit, Semaphore, Ticket, locked, share};
use keyjoin_storage::read::Part;

use super::files::{RowGroupReader, TypedFiles};
use crate::input::partitions::check_partitions;
use crate::input::pass::{ScanCounts, ScanPass, ScanWorker, ScannedBatch, VisitorFactory};
use crate::input::range::ByteRange;
use crate::input::scan_plan::DecodePlan;
use crate::input::source::OpenInput;

/// What the groups of one part share.
struct TypedPart<'a> {
    part: &'a Part,
    index: usize,
    file: Arc<dyn RowGroupReader>,
    /// The memory that the file's footer takes.
    footer: usize,
    forms: Vec<(usize, ColumnForm)>,
    /// The columns that the forms need, in the file's order.
    columns: Arc<[usize]>,
    origins: Vec<Origin>,
    limits: ReadLimits,
    /// The most memory that a group may take if it is decoded whole.
    whole_group: u64,
}

/// All the slices of a row group, or nothing if the group is too large and must be streamed.
type WholeGroup = Result<Option<Vec<Slice>>, ReadError>;

struct RowGroup<'a> {
    of: Arc<TypedPart<'a>>,
    index: usize,
    rows: usize,
    /// The number of rows in the part's earlier row groups.
    rows_before: u64,
    whole: OnceLock<Mutex<WholeGroup>>,
}

impl RowGroup<'_> {
    /// The first thread to call this decodes the group, and any other waits for it.
    fn decode(&self) -> &Mutex<WholeGroup> {
        let TypedPart { file, columns, limits, whole_group, .. } = &*self.of;
        self.whole.get_or_init(|| Mutex::new(file.decode_whole(self.index, columns, limits, *whole_group)))
    }

    /// Takes the group's slices when its turn has come.
    fn take_slices(&self) -> Result<Slices, ReadError> {
        let TypedPart { file, columns, limits, .. } = &*self.of;
        let whole = std::mem::replace(&mut *locked(self.decode()), Ok(None))?;
        match whole {
            Some(slices) => Ok(Box::new(slices.into_iter().map(Ok))),
            None => file.decode_streamed(self.index, columns, limits),
        }
    }
}

/// The work that a thread of the scan does next.
enum ScanTask<'a> {
    /// Decodes a row group ahead of its turn.
    Decode(Arc<RowGroup<'a>>),
    /// Visits a slice. It starts at `row` in its group and at `first_row` in the scan, and is the scan's batch
    /// `number`.
    Visit {
        group: Arc<RowGroup<'a>>,
        row: usize,
        slice: Slice,
        first_row: u64,
        number: u64,
        /// A permit that is held if the slice is a single row too long for a thread's own memory.
        long_row: Option<Permit<'a>>,
    },
}

/// Hands out the tasks of a scan, in order.
struct ScanTasks<'a> {
    input: &'a OpenInput,
    files: &'a dyn TypedFiles,
    plan: &'a DecodePlan,
    context: &'a Context<'a>,
    limits: ReadLimits,
    /// The memory limit has room for only one long row at a time.
    long_rows: &'a Semaphore,
    parts: std::ops::Range<usize>,
    byte_range: Option<&'a ByteRange>,
    whole_group: u64,
    /// The groups of the latest part that have not been started yet.
    listed: std::vec::IntoIter<RowGroup<'a>>,
    /// The groups that are being decoded or visited, in order.
    started: VecDeque<Arc<RowGroup<'a>>>,
    /// The next row of the first started group, and its remaining slices.
    row: usize,
    slices: Option<Slices>,
    rows: u64,
    batches: u64,
}

/// Numbers the plan's columns as one file does.
fn own_forms(plan: &DecodePlan, order: &[usize]) -> Vec<(usize, ColumnForm)> {
    let own = |form: ColumnForm| match form {
        ColumnForm::Text(column) => ColumnForm::Text(order[column]),
        ColumnForm::Native(column) => ColumnForm::Native(order[column]),
        ColumnForm::Location => ColumnForm::Location,
    };
    plan.forms.iter().map(|&(column, form)| (column, own(form))).collect()
}

/// Scans the row groups of an input, and gives each slice to a visitor as a batch.
pub(crate) fn scan_row_groups<'v>(
    files: &dyn TypedFiles,
    plan: &DecodePlan,
    input: &OpenInput,
    pass: ScanPass,
    visitors: VisitorFactory<'v>,
) -> Result<ScanCounts> {
    let (context, chunk) = (pass.context, pass.context.budget.chunk(0, pass.growth));
    let range = pass.sample_of.unwrap_or(&input.range);
    let long_rows = Semaphore::new(1);
    let mut tasks = ScanTasks {
        input,
        files,
        plan,
        context,
        limits: files.limits(chunk, &context.budget),
        long_rows: &long_rows,
        parts: range.parts.clone(),
        byte_range: range.byte_range.as_ref(),
        whole_group: if pass.sample_of.is_some() { 0 } else { plan.whole_group },
        listed: Vec::new().into_iter(),
        started: VecDeque::new(),
        row: 0,
        slices: None,
        rows: 0,
        batches: 0,
    };
    let work = |worker: &mut ScanWorker<'v>, task: ScanTask, ticket: Ticket| {
        let (group, row, slice, first_row, number, long_row) = match task {
            ScanTask::Decode(group) => {
                // A failure is reported when the group's turn comes.
                group.decode();
                return Ok(());
            }
            ScanTask::Visit { group, row, slice, first_row, number, long_row } => {
                (group, row, slice, first_row, number, long_row)
            }
        };
        let TypedPart { part, index, forms, origins, .. } = &*group.of;
        let ScanWorker { batch, visitor } = worker;
        let first = RowLocation { part: *index as u32, group: group.index as u32, row: row as u32 };
        slice.fill(batch, forms, first).map_err(|error| files.error(*index, error, &context.budget))?;
        // The slice keeps its pages in memory, and the visit may wait for its turn.
        drop(slice);
        batch.arrange(origins);
        let place =
            |index: usize| format!("{}: row {}", part.name(), group.rows_before + (row + index + 1) as u64);
        let next = ScannedBatch {
            batch,
            first_row,
            ticket: ticket.renumbered(number),
            place_of: &|_, index| place(index),
        };
        let visited = check_partitions(input, part, next).and_then(|next| visitor.visit(visitors, next));
        if long_row.is_some() {
            *worker = ScanWorker::default();
        }
        match visited {
            Err(StepError::Fault(fault)) => {
                Err(keyjoin_runtime::problem::error_at(&place(fault.at), &fault.problem))
            }
            visited => visited,
        }
    };
    share(input.threads_for(chunk, context), |_| tasks.next(), work)?;
    Ok(ScanCounts { rows: tasks.rows, ..ScanCounts::default() })
}

impl<'a> ScanTasks<'a> {
    fn groups(&self, index: usize) -> Result<Vec<RowGroup<'a>>> {
        let part = &self.input.listing.parts[index];
        if part.size() == Some(0) {
            return Ok(Vec::new());
        }

        let (file, order) = self.files.open_for_scan(index, &self.limits, self.context)?;
        let group_rows = file.group_rows();
        let (forms, origins) = (own_forms(self.plan, &order), self.input.origins(part, None)?);
        let mut columns: Vec<usize> = forms.iter().filter_map(|(_, form)| form.column()).collect();
        columns.sort_unstable();
        columns.dedup();
        let (columns, limits, whole_group) = (columns.into(), self.limits, self.whole_group);
        let of = Arc::new(TypedPart {
            part,
            index,
            footer: file.footer_bytes(),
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
            RowGroup {
                of: of.clone(),
                index,
                rows,
                rows_before: rows_before - rows as u64,
                whole: OnceLock::new(),
            }
        };
        // Byte ranges divide a file's groups in proportion. For example, the second half of the bytes gets the
        // groups that start in the second half of the rows.
        let (all_rows, size) = (
            group_rows.iter().copied().map(|rows| rows as u128).sum::<u128>(),
            u128::from(part.size().unwrap_or(0)),
        );
        let is_own = |group: &RowGroup| {
            self.byte_range.is_none_or(|byte_range| {
                byte_range.bytes.contains(&((u128::from(group.rows_before) * size / all_rows) as u64))
            })
        };
        Ok(group_rows
            .iter()
            .copied()
            .enumerate()
            .filter(|&(_, rows)| rows > 0)
            .map(group)
            .filter(is_own)
            .collect())
    }

    fn next(&mut self) -> Result<Option<ScanTask<'a>>> {
        while self.started.len() <= self.context.budget.threads {
            if let Some(group) = self.listed.next().map(Arc::new) {
                self.started.push_back(group.clone());
                return Ok(Some(ScanTask::Decode(group)));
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
        let failed = |error| self.files.error(group.of.index, error, &self.context.budget);
        let mut slices = self.slices.take().map_or_else(|| group.take_slices(), Ok).map_err(failed)?;
        let slice = slices.next().expect("a group has slices for all its rows").map_err(failed)?;
        let (row, first_row, number) = (self.row, self.rows, self.batches);
        (self.row, self.rows, self.batches) =
            (row + slice.rows(), first_row + slice.rows() as u64, number + 1);
        if self.row == group.rows {
            self.started.pop_front();
            self.row = 0;
        } else {
            self.slices = Some(slices);
        }
        let long_row = (slice.size() > self.limits.slice).then(|| self.long_rows.acquire());
        Ok(Some(ScanTask::Visit { group, row, slice, first_row, number, long_row }))
    }
}
