//! Scans a Parquet input. Row groups that fit are decoded side by side, ahead of the slices that are visited in
//! order; one that does not is decoded slice by slice as its turn comes.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use keyjoin_columnar::read::{Form, Location, ParquetFile, Slice};
use keyjoin_kernel::{Batch, Origin};
use keyjoin_storage::read::Part;

use super::{ParquetInput, corrupt};
use crate::context::Context;
use crate::error::{Result, Stop, bad_data};
use crate::guard::guarded;
use crate::input::{Input, Pass, Scanned, Stretch, Visit};
use crate::parallel::{Ticket, share};

/// What the groups of one part share.
struct OpenPart<'a> {
    part: &'a Part,
    index: usize,
    file: Arc<ParquetFile>,
    forms: Vec<(usize, Form)>,
    origins: Vec<Origin>,
    slice_rows: usize,
}

struct Group<'a> {
    of: Arc<OpenPart<'a>>,
    index: usize,
    /// The part's rows before it.
    rows_before: u64,
    /// Its slices, decoded by whichever thread needs them first; none if it is streamed.
    whole: Option<OnceLock<Result<Vec<Slice>, String>>>,
}

type Slices = Box<dyn Iterator<Item = keyjoin_columnar::Result<Slice>> + Send>;

impl Group<'_> {
    fn slices(&self) -> keyjoin_columnar::Result<Slices> {
        self.of.file.slices(self.index, &self.of.forms, self.of.slice_rows)
    }

    fn decoded(&self) -> Result<&[Slice]> {
        let decode = || guarded(|| self.slices()?.collect()).map_err(|error| error.to_string());
        let whole = self.whole.as_ref().map_or(Ok(&[][..]), |whole| whole.get_or_init(decode).as_deref());
        whole.map_err(|error| corrupt(self.of.part, error))
    }
}

enum Job<'a> {
    Decode(Arc<Group<'a>>),
    /// The rows of a group from `row` on, which are the scan's from `first_row` on, as its batch `number`.
    Visit {
        group: Arc<Group<'a>>,
        row: usize,
        streamed: Option<Slice>,
        first_row: u64,
        number: u64,
    },
}

/// Deals out a scan's jobs.
struct Jobs<'a> {
    input: &'a Input,
    parquet: &'a ParquetInput,
    context: &'a Context<'a>,
    slice_rows: usize,
    parts: std::ops::Range<usize>,
    stretch: Option<&'a Stretch>,
    whole_group: u64,
    /// The groups of the latest part that are not yet started, and those that are.
    listed: std::vec::IntoIter<Group<'a>>,
    started: VecDeque<Arc<Group<'a>>>,
    /// The next row of the first started group, and its reader if it is streamed.
    row: usize,
    stream: Option<Slices>,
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
        self.forms.iter().map(|&(column, form)| (column, own(form))).collect()
    }

    /// About how many bytes a row takes in a batch.
    fn row_bytes(&self, context: &Context) -> u64 {
        const SAMPLE: usize = 64;
        let (rows, size) = self.files.group_size(&self.decoded_columns());
        let (file, order) = &self.files.largest.1;
        // The footer gives a string in a dictionary no more than its index. Where that matters, look.
        let sampled = || {
            let (forms, mut batch) = (self.own_forms(order), Batch::default());
            let slice = file.slices(0, &forms, SAMPLE)?.next().ok_or("there are no rows")??;
            slice.fill(&mut batch, &forms, Location::default())?;
            Ok((batch.text.len() / batch.rows()) as u64)
        };
        let is_tight = rows > 0 && context.budget.worker < 64 << 20;
        16 + (size / rows.max(1) as u64).max(if is_tight { guarded(sampled).unwrap_or(0) } else { 0 })
    }

    pub(in crate::input) fn scan<S: Default + Send>(
        &self,
        input: &Input,
        pass: Pass,
        visit: &(impl Fn(&mut S, Visit) -> Result<()> + Sync),
    ) -> Result<Scanned> {
        let (context, chunk) = (pass.context, pass.context.budget.chunk(0, pass.growth));
        let portion = pass.glance.unwrap_or(&input.portion);
        let mut jobs = Jobs {
            input,
            parquet: self,
            context,
            slice_rows: (chunk as u64 / self.row_bytes(context)).max(1) as usize,
            parts: portion.parts.clone(),
            stretch: portion.stretch.as_ref(),
            whole_group: if pass.glance.is_some() { 0 } else { self.whole_group },
            listed: Vec::new().into_iter(),
            started: VecDeque::new(),
            row: 0,
            stream: None,
            rows: 0,
            batches: 0,
        };
        let work = |(batch, scratch): &mut (Batch, S), job: Job, ticket: Ticket| {
            let (group, row, streamed, first_row, number) = match job {
                Job::Decode(group) => {
                    // The first of its slices reports a failure, in its turn.
                    let _ = group.decoded();
                    return Ok(());
                }
                Job::Visit { group, row, streamed, first_row, number } => {
                    (group, row, streamed, first_row, number)
                }
            };
            let OpenPart { part, index, forms, origins, slice_rows, .. } = &*group.of;
            let slice =
                streamed.as_ref().map_or_else(|| Ok::<_, Stop>(&group.decoded()?[row / slice_rows]), Ok)?;
            let first = Location { part: *index as u32, group: group.index as u32, row: row as u32 };
            guarded(|| slice.fill(batch, forms, first)).map_err(|error| corrupt(part, &error))?;
            batch.arrange(origins);
            let place = |index: usize| {
                format!("{}: row {}", part.name(), group.rows_before + (row + index + 1) as u64)
            };
            let next = Visit {
                batch,
                first_row,
                ticket: ticket.renumbered(number),
                place_of: &|_, index| place(index),
            };
            match input.check_partitions(part, next).and_then(|next| visit(scratch, next)) {
                Err(Stop::Fault(fault)) => bad_data(format!(
                    "{}: {}",
                    place(fault.at),
                    crate::problem::describe(&fault.problem, "UTF-8")
                )),
                visited => visited,
            }
        };
        share(input.threads_for(chunk, context), |_| jobs.next(), work)?;
        Ok(Scanned { rows: jobs.rows, ..Scanned::default() })
    }
}

impl<'a> Jobs<'a> {
    fn groups(&self, index: usize) -> Result<Vec<Group<'a>>> {
        let part = &self.parquet.files.parts[index];
        if part.size() == Some(0) {
            return Ok(Vec::new());
        }
        let (file, order) = self.parquet.files.open_part(index, &self.context.progress.bytes)?;
        if file.groups().any(|rows| rows > u32::MAX as usize) {
            return Err(corrupt(part, &"a row group claims more than four billion rows"));
        }
        let (forms, origins) = (self.parquet.own_forms(&order), self.input.origins(part, None)?);
        let columns: Vec<usize> = forms.iter().filter_map(|(_, form)| form.column()).collect();
        let (of, mut rows_before) =
            (Arc::new(OpenPart { part, index, file, forms, origins, slice_rows: self.slice_rows }), 0);
        let group = |(index, rows): (usize, usize)| {
            rows_before += rows as u64;
            let whole = (of.file.decoded_size(index, &columns) <= self.whole_group).then(OnceLock::new);
            Group { of: of.clone(), index, rows_before: rows_before - rows as u64, whole }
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
            let Some(part) = self.parts.next() else { break };
            self.listed = self.groups(part)?.into_iter();
        }
        let Some(group) = self.started.front().cloned() else { return Ok(None) };
        let next_slice = || match &mut self.stream {
            Some(stream) => stream.next().transpose(),
            None => self.stream.insert(group.slices()?).next().transpose(),
        };
        let streamed = if group.whole.is_none() {
            guarded(next_slice).map_err(|error| corrupt(group.of.part, &error))?
        } else {
            None
        };
        let (row, first_row, number, all) =
            (self.row, self.rows, self.batches, group.of.file.rows_in(group.index));
        let len = self.slice_rows.min(all - row);
        (self.row, self.rows, self.batches) = (row + len, first_row + len as u64, number + 1);
        if self.row == all {
            self.started.pop_front();
            (self.row, self.stream) = (0, None);
        }
        Ok(Some(Job::Visit { group, row, streamed, first_row, number }))
    }
}
