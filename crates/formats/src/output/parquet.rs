//! Parquet output: gathers rows into row groups, which threads encode side by side.

use std::sync::{Arc, Mutex};

use keyjoin_columnar::read::{Location, ReadError, ReadLimits};
use keyjoin_columnar::write::{Encoder, Fetch, FetchError, FileWriter, Group, Work};
use keyjoin_kernel::Buffer;
use keyjoin_runtime::budget::Budget;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Error, Result, StepError};
use keyjoin_runtime::parallel::{self, Permit, Semaphore, Sequencer, locked};
use keyjoin_runtime::resources::TestOverrides;
use keyjoin_runtime::words::printable;
use keyjoin_storage::read::Spool;
use keyjoin_storage::spill::TempSpace;
use keyjoin_storage::write::{Compression, Output, Target};

use super::parquet_plan::ParquetPlan;
use super::sink::{Sink, SinkTurn};
use super::{part_size, write};

/// The left's columns are decoded in slices of this size, which stay in the processor's cache.
const FETCHED_SLICE: usize = 256 << 10;

/// Packed rows of this size make a row group that readers like, and leave enough of them for all threads.
const USUAL_GROUP: usize = 16 << 20;

/// Less than this of a left row group's rows share an output group with the next one's.
const SMALL_GROUP: usize = 256 << 10;

pub(super) struct ParquetSink {
    name: String,
    encoder: Encoder,
    plan: ParquetPlan,
    /// None unless the target is a directory.
    parts: Option<TestOverrides>,
    budget: Budget,
    temp: Arc<TempSpace>,
    encoders: Semaphore,
    pending: Mutex<Pending>,
    /// The memory of an encoded group's rows, which spares the next group its page faults.
    idle_rows: Mutex<Option<Buffer>>,
    file: Sequencer<File>,
}

#[derive(Default)]
struct Pending {
    rows: Buffer,
    /// The left row group of the last rows, if they have one.
    from: Option<(u32, u32)>,
    groups: u64,
}

struct File {
    output: Output,
    /// The writer of the present file, and the footer entries of that file's row groups. The entries wait in a
    /// temporary file, since they grow with the output. This is none before each file's first row group.
    writer: Option<(FileWriter, Spool)>,
    in_file: u64,
    in_all: u64,
}

/// The rows of one row group, which has its place in the output and the right to be encoded.
struct GroupRows<'a> {
    number: u64,
    rows: Buffer,
    permit: Permit<'a>,
}

/// What a thread has made of some rows while it waited for their turn to be written.
enum Prepared {
    Group(Group),
    /// Their left columns take more memory than the plan expected.
    Oversized(Buffer),
}

fn failed(name: &str, error: keyjoin_columnar::Error) -> StepError {
    error
        .downcast()
        .map_or_else(
            |other| Error::Data(format!("{name}: cannot write Parquet: {}", printable(&other.to_string()))),
            |own| *own,
        )
        .into()
}

impl ParquetSink {
    pub fn new(
        target: &Target,
        plan: &ParquetPlan,
        compression: Option<Compression>,
        context: &Context,
    ) -> Result<Self> {
        let encoder = Encoder::new(
            plan.fields.clone(),
            plan.fill.clone(),
            compression,
            plan.page_bytes,
            context.hasher,
        );
        Ok(Self {
            encoder: encoder.map_err(|error| failed(&target.name(), error))?,
            name: target.name(),
            plan: plan.clone(),
            parts: target.is_directory().then_some(context.overrides),
            budget: context.budget.clone(),
            temp: context.temp.clone(),
            encoders: Semaphore::new(plan.encoders),
            pending: Mutex::default(),
            idle_rows: Mutex::default(),
            file: Sequencer::new(File {
                output: Output::create(target)?,
                writer: None,
                in_file: 0,
                in_all: 0,
            }),
        })
    }

    /// Ends the pending row group. This waits if too many groups are being encoded already.
    fn cut(&self, pending: &mut Pending) -> GroupRows<'_> {
        let permit = self.encoders.acquire();
        // The next group is likely as large, and growing to that would copy it over and over.
        let fresh = || Buffer::with_capacity(pending.rows.len() + pending.rows.len() / 8);
        let next = locked(&self.idle_rows).take().unwrap_or_else(fresh);
        pending.groups += 1;
        GroupRows { number: pending.groups - 1, rows: std::mem::replace(&mut pending.rows, next), permit }
    }

    /// Encodes a row group on so many `threads`, and writes it once the groups before it have been written.
    fn write_group(
        &self,
        GroupRows { number, mut rows, permit: _permit }: GroupRows,
        threads: usize,
    ) -> Result<()> {
        let prepare = move || {
            let Some(group) = self.encode(&rows, threads, false)? else {
                return Ok(Prepared::Oversized(rows));
            };
            rows.clear_and_shrink(2 * self.plan.group_bytes);
            *locked(&self.idle_rows) = Some(rows);
            Ok(Prepared::Group(group))
        };
        self.file.run(number, prepare, |file, prepared| match prepared {
            Prepared::Group(group) => self.append(file, group),
            Prepared::Oversized(rows) => self.append_oversized(file, rows),
        })
    }

    /// Encodes rows as one group, unless their left columns take too much memory. Only the thread whose turn it
    /// is to write may use the memory for large pages and long rows.
    fn encode(&self, rows: &Buffer, threads: usize, has_turn: bool) -> Result<Option<Group>> {
        let share = |work: Vec<Work>| {
            let threads = threads.min(work.len()).min(1 + rows.len() / SMALL_GROUP);
            let _ = parallel::for_each(threads, work.into_iter(), |(): &mut (), work| {
                work();
                Ok(())
            });
        };
        let fetch = self.plan.left.as_deref().map(|files| {
            let (limits, own) = (files.limits(FETCHED_SLICE, &self.budget), self.plan.share as u64);
            let limits = ReadLimits { slice: own / 4, ..limits };
            let limits =
                if has_turn { limits } else { ReadLimits { row: own / 2, total: 2 * own, ..limits } };
            Fetch { files, limits, most_bytes: self.plan.share }
        });
        self.encoder.encode(rows, fetch, share).or_else(|error| match error.downcast::<FetchError>() {
            Ok(fetch) if matches!(fetch.error, ReadError::TooLarge) && !has_turn => Ok(None),
            Ok(fetch) => {
                let files = self.plan.left.as_ref().expect("columns were fetched from them");
                Err(files.failure_in(fetch.part, fetch.error, &self.budget))
            }
            Err(other) => Err(failed(&self.name, other)),
        })
    }

    /// Writes rows as several groups, halving them until each group fits.
    fn append_oversized(&self, file: &mut File, rows: Buffer) -> Result<()> {
        let mut pieces = vec![rows];
        while let Some(rows) = pieces.pop() {
            match self.encode(&rows, 1, true)? {
                Some(group) => self.append(file, group)?,
                None => pieces.extend(self.encoder.halves(&rows).into_iter().rev()),
            }
        }
        Ok(())
    }

    fn start_file(&self) -> Result<(FileWriter, Spool)> {
        Ok((self.encoder.file().map_err(|error| failed(&self.name, error))?, Spool::new(&self.temp)))
    }

    fn append(&self, file: &mut File, group: Group) -> Result<()> {
        if file.writer.is_none() && file.in_all > 0 {
            file.output.next_part()?;
        }
        let (mut writer, mut entries) = file.writer.take().map_or_else(|| self.start_file(), Ok)?;
        let (bytes, entry) = writer.append(group).map_err(|error| failed(&self.name, error))?;
        write(&mut file.output, bytes)?;
        entries.write(&entry)?;
        file.in_file += bytes.len() as u64 + 1;
        file.in_all += bytes.len() as u64 + 1;
        bytes.clear();
        if self.parts.is_some_and(|overrides| file.in_file >= part_size(file.in_all, &overrides)) {
            file.in_file = 0;
            return self.end_file(&mut file.output, (writer, entries));
        }
        file.writer = Some((writer, entries));
        Ok(())
    }

    fn end_file(&self, output: &mut Output, (writer, entries): (FileWriter, Spool)) -> Result<()> {
        const BLOCK: usize = 256 << 10;
        let [head, tail] = writer.finish(entries.size()).map_err(|error| failed(&self.name, error))?;
        write(output, &head)?;
        let entries = entries.finish()?;
        for start in (0..entries.size()).step_by(BLOCK) {
            let mut block = vec![0; (entries.size() - start).min(BLOCK as u64) as usize];
            entries.read_at(start, &mut block).map_err(|source| keyjoin_storage::StorageError::Io {
                name: self.name.clone(),
                action: "read its footer back from a temporary file",
                source,
            })?;
            write(output, &block)?;
        }
        write(output, &tail)
    }
}

impl Sink for ParquetSink {
    fn write(&self, rows: &[&[u8]], turn: SinkTurn) -> Result<()> {
        let mut pending = locked(&self.pending);
        // A batch never spans two of the left's row groups, so its first row speaks for all.
        let from = self.encoder.first_location(rows[0]).map(|Location { part, group, .. }| (part, group));
        let (held, most) = (pending.rows.len(), self.plan.group_bytes);
        let is_due = match (std::mem::replace(&mut pending.from, from), from) {
            (Some(before), Some(now)) if before == now => held >= most,
            (Some(_), Some(_)) => held >= most.min(SMALL_GROUP),
            (None, None) => held >= most.min(USUAL_GROUP),
            _ => held > 0,
        };
        let full = is_due.then(|| self.cut(&mut pending));
        rows.iter().for_each(|slice| pending.rows.extend(slice));
        drop(pending);
        turn.pass();
        full.map_or(Ok(()), |group| self.write_group(group, 1))
    }

    fn finish(self: Box<Self>) -> Result<Output> {
        let mut pending = std::mem::take(&mut *locked(&self.pending));
        if !pending.rows.is_empty() {
            self.write_group(self.cut(&mut pending), self.budget.threads)?;
        }
        // Nothing else is being written now, so this takes the next turn at once.
        self.file.run(
            pending.groups,
            || Ok(()),
            |file, ()| match file.writer.take() {
                Some(writer) => self.end_file(&mut file.output, writer),
                None if file.in_all == 0 => self.end_file(&mut file.output, self.start_file()?),
                None => Ok(()),
            },
        )?;
        Ok(self.file.into_inner().output)
    }

    fn needs_order(&self) -> bool {
        self.plan.left.is_some()
    }
}
