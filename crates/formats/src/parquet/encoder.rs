//! Parquet output: decides where row groups end, encodes them, and lays them out in files.

use std::any::Any;
use std::sync::{Arc, Mutex};

use keyjoin_columnar::ReadError;
use keyjoin_columnar::arrow::{ReadLimits, RowLocation};
use keyjoin_columnar::parquet::{
    EncodedGroup, EncodingTask, FetchError, FileWriter, LeftFetch, ParquetEncoder, encode_group,
};
use keyjoin_kernel::Buffer;
use keyjoin_runtime::budget::Budget;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Error, Result, StepError};
use keyjoin_runtime::parallel;
use keyjoin_runtime::parallel::locked;
use keyjoin_runtime::resources::TestOverrides;
use keyjoin_runtime::words::printable;
use keyjoin_storage::read::Spool;
use keyjoin_storage::spill::TempSpace;
use keyjoin_storage::write::{Compression, Output, Target};

use super::files::ParquetFiles;
use crate::arrow::files::TypedFiles;
use crate::arrow::plan::GroupPlan;
use crate::arrow::sink::{GroupEncoder, GroupEnd, GroupSink};
use crate::arrow::source::ArrowSource;
use crate::input::source::OpenInput;
use crate::output::sink::Sink;
use crate::output::write::{part_size, write};

/// The left's columns are decoded in slices of this size, which stay in the processor's cache.
const FETCHED_SLICE: usize = 256 << 10;

/// This many bytes of packed rows make a row group that readers handle well, and still give enough groups for all
/// threads.
const USUAL_GROUP: usize = 16 << 20;

/// If a left row group gives fewer bytes than this, its rows share an output group with those of the next one.
const SMALL_GROUP: usize = 256 << 10;

struct RowGroupEncoder {
    name: String,
    encoder: ParquetEncoder,
    /// The memory for one row group, and the most bytes of packed rows in it.
    group_memory: usize,
    group_bytes: usize,
    /// The files that the left's columns are fetched from.
    left: Option<Arc<ParquetFiles>>,
    /// The settings that decide the size of a part. This is `None` unless the target is a directory.
    parts: Option<TestOverrides>,
    budget: Budget,
    temp: Arc<TempSpace>,
    /// The part and the row group of the left input that the latest rows came from, if they have one.
    latest_left_group: Mutex<Option<(u32, u32)>>,
}

struct ParquetOutput {
    output: Output,
    /// The writer of the current file, and the footer entries of that file's row groups. The entries wait in a
    /// temporary file, since they grow with the output. This is `None` before each file's first row group.
    writer: Option<(FileWriter, Spool)>,
    in_file: u64,
    in_all: u64,
}

/// The result of encoding some rows ahead of their turn.
enum PreparedGroup {
    Encoded(EncodedGroup),
    /// The rows are not encoded yet, because their left columns take more memory than the plan expected.
    Oversized(Buffer),
}

fn failed(name: &str, error: keyjoin_columnar::ColumnarError) -> StepError {
    error
        .downcast()
        .map_or_else(
            |other| Error::Data(format!("{name}: cannot write Parquet: {}", printable(&other.to_string()))),
            |own| *own,
        )
        .into()
}

/// Decides whether the sink fetches the left's columns from the left's files, and returns those files if it does.
///
/// Fetching reads a left row group from its start, so it is done only if the left's row groups fit in memory whole.
/// Otherwise the rows carry those columns through the join.
pub(crate) fn plan_fetching(plan: &mut GroupPlan, left: &OpenInput) -> Option<Arc<ParquetFiles>> {
    let fetched: Vec<usize> = plan.fields.iter().filter_map(|field| field.fetched).collect();
    let source = (&*left.source as &dyn Any).downcast_ref::<ArrowSource<ParquetFiles>>();
    if let Some(source) = source.filter(|_| !fetched.is_empty())
        && let (rows, size) = source.files.group_size(&fetched)
        && size <= plan.group_memory as u64
    {
        let least_packed = rows.saturating_mul(16 + 4 * (plan.fields.len() - fetched.len()));
        let growth = (size as f64 / least_packed.max(1) as f64).max(1.0);
        plan.group_bytes = (plan.group_memory as f64 / growth) as usize;
        return Some(source.files.clone());
    }
    plan.fields.iter_mut().for_each(|field| field.fetched = None);
    None
}

/// Starts a Parquet output. `left` is what [`plan_fetching`] has returned.
pub(crate) fn parquet_sink(
    target: &Target,
    plan: &GroupPlan,
    left: Option<Arc<ParquetFiles>>,
    compression: Option<Compression>,
    context: &Context,
) -> Result<Box<dyn Sink>> {
    let encoder = ParquetEncoder::new(
        plan.fields.clone(),
        plan.fill.clone(),
        compression,
        plan.page_bytes,
        context.hasher,
    );
    let encoder = RowGroupEncoder {
        encoder: encoder.map_err(|error| failed(&target.name(), error))?,
        name: target.name(),
        group_memory: plan.group_memory,
        group_bytes: plan.group_bytes,
        left,
        parts: target.is_directory().then_some(context.overrides),
        budget: context.budget.clone(),
        temp: context.temp.clone(),
        latest_left_group: Mutex::default(),
    };
    let file = ParquetOutput { output: Output::create(target)?, writer: None, in_file: 0, in_all: 0 };
    Ok(Box::new(GroupSink::new(encoder, file, plan)))
}

impl GroupEncoder for RowGroupEncoder {
    type Encoded = PreparedGroup;
    type Writer = ParquetOutput;

    /// Row groups end where the left's do, if possible, so that whole column chunks can be copied.
    fn group_end(&self, pending: usize, rows: &[&[u8]]) -> Option<GroupEnd> {
        // A batch never spans two of the left's row groups, so it is enough to look at its first row.
        let from = self.encoder.first_location(rows[0]).map(|RowLocation { part, group, .. }| (part, group));
        let is_due = match (std::mem::replace(&mut *locked(&self.latest_left_group), from), from) {
            (Some(before), Some(now)) if before == now => pending >= self.group_bytes,
            (Some(_), Some(_)) => pending >= self.group_bytes.min(SMALL_GROUP),
            (None, None) => pending >= self.group_bytes.min(USUAL_GROUP),
            _ => pending > 0,
        };
        is_due.then_some(GroupEnd::Before)
    }

    fn encode(&self, rows: &mut Buffer, is_last: bool) -> Result<PreparedGroup> {
        let threads = if is_last { self.budget.threads } else { 1 };
        Ok(match self.try_encode(rows, threads, false)? {
            Some(group) => PreparedGroup::Encoded(group),
            None => PreparedGroup::Oversized(std::mem::take(rows)),
        })
    }

    fn write(&self, file: &mut ParquetOutput, group: PreparedGroup) -> Result<()> {
        match group {
            PreparedGroup::Encoded(group) => self.append(file, group),
            PreparedGroup::Oversized(rows) => self.append_oversized(file, rows),
        }
    }

    fn finish(&self, mut file: ParquetOutput) -> Result<Output> {
        match file.writer.take() {
            Some(writer) => self.end_file(&mut file.output, writer)?,
            None if file.in_all == 0 => self.end_file(&mut file.output, self.start_file()?)?,
            None => {}
        }
        Ok(file.output)
    }

    fn needs_order(&self) -> bool {
        self.left.is_some()
    }
}

impl RowGroupEncoder {
    /// Encodes rows as one group. Returns `None` if their left columns take too much memory. Only the thread whose
    /// turn it is to write may use the memory for large pages and long rows.
    fn try_encode(&self, rows: &Buffer, threads: usize, has_turn: bool) -> Result<Option<EncodedGroup>> {
        let share = |work: Vec<EncodingTask>| {
            let threads = threads.min(work.len()).min(1 + rows.len() / SMALL_GROUP);
            let _ = parallel::for_each(threads, work.into_iter(), |(): &mut (), work| {
                work();
                Ok(())
            });
        };
        let fetch = self.left.as_deref().map(|files| {
            let (limits, own) = (files.limits(FETCHED_SLICE, &self.budget), self.group_memory as u64);
            let limits = ReadLimits { slice: own / 4, ..limits };
            let limits =
                if has_turn { limits } else { ReadLimits { row: own / 2, total: 2 * own, ..limits } };
            LeftFetch { files, limits, most_bytes: self.group_memory }
        });
        encode_group(&self.encoder, rows, fetch, share).or_else(|error| {
            match error.downcast::<FetchError>() {
                Ok(fetch) if matches!(fetch.error, ReadError::TooLarge) && !has_turn => Ok(None),
                Ok(fetch) => {
                    let files = self.left.as_ref().expect("columns were fetched from them");
                    Err(files.error(fetch.part, fetch.error, &self.budget))
                }
                Err(other) => Err(failed(&self.name, other)),
            }
        })
    }

    /// Writes rows as several groups, halving them until each group fits.
    fn append_oversized(&self, file: &mut ParquetOutput, rows: Buffer) -> Result<()> {
        let mut pieces = vec![rows];
        while let Some(rows) = pieces.pop() {
            match self.try_encode(&rows, 1, true)? {
                Some(group) => self.append(file, group)?,
                None => pieces.extend(self.encoder.halves(&rows).into_iter().rev()),
            }
        }
        Ok(())
    }

    fn start_file(&self) -> Result<(FileWriter, Spool)> {
        Ok((
            FileWriter::new(&self.encoder).map_err(|error| failed(&self.name, error))?,
            Spool::new(&self.temp),
        ))
    }

    fn append(&self, file: &mut ParquetOutput, group: EncodedGroup) -> Result<()> {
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
