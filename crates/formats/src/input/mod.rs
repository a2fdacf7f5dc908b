//! One side of a join: its parts, their format and columns, and a parallel scan of their records.
//!
//! Whatever the format, a scan gives batches in order, and the join sees nothing else.

mod joined;
pub mod names;
mod open;
mod parquet;
mod partitions;
mod pass;
mod portion;
mod reopen;
mod scan_plan;
mod shuffled;
mod survey;
mod text;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use keyjoin_kernel::Origin;
use keyjoin_kernel::cell::Dialect;
use keyjoin_kernel::table::EntryShape;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Result, bad_data};
use keyjoin_runtime::side::Side;
use keyjoin_runtime::words::listed;
use keyjoin_storage::read::{Listing, Part};
use serde::{Deserialize, Serialize};

pub use self::joined::JoinedRows;
pub use self::open::expect_later_files;
pub use self::parquet::{ParquetFiles, ParquetInput};
pub use self::pass::{ScanCounts, ScanPass, ScannedBatch};
pub use self::portion::{ByteRange, RangeEnds, ScanRange};
pub use self::reopen::LearntFacts;
pub use self::scan_plan::ScanPlan;
pub use self::shuffled::Block;
use self::shuffled::Shuffled;
pub use self::survey::WatchedNames;
use self::text::TextInput;
pub use self::text::add_names;

/// What an input turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputKind {
    Delimited(Dialect),
    JsonLines,
    JsonArray,
    Parquet,
    /// The rows that an earlier join hands on.
    Joined,
}

/// An input's columns.
#[derive(Clone, Debug, Default)]
pub struct Schema {
    /// The files' own columns, then those of the `key=value` folders above them.
    pub names: Vec<String>,
    /// How many are the files' own.
    pub own: usize,
    /// The names are the data's or the user's, not made up.
    pub named: bool,
    /// JSON whose later records may have other members.
    pub sampled: bool,
}

/// What the start of an input shows of its size.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct SizeSample {
    pub rows: u64,
    /// The bytes of text that they take.
    pub bytes: u64,
    pub longest_row: usize,
    /// They are all the rows there are.
    pub complete: bool,
    /// About how many bytes of text one stored byte gives.
    pub expansion: f64,
}

impl SizeSample {
    pub fn row_bytes(&self) -> f64 {
        self.bytes.max(1) as f64 / self.rows.max(1) as f64
    }
}

/// What was noticed of an input when it was opened.
#[derive(Clone, Debug, Default)]
pub struct InputNotes {
    /// How it is read, in words.
    pub description: String,
    pub byte_order_mark: bool,
    /// Its first row was taken for data for want of any sign.
    pub may_have_header: bool,
    /// The key of that row, where a scan does not start with it.
    pub first_key: Option<Vec<u8>>,
    /// What the user should know of how it was read.
    pub warnings: Vec<String>,
    /// What else could be why a column is not there.
    pub advice: Option<String>,
}

enum Source {
    Text(Box<TextInput>),
    Parquet(ParquetInput),
    Shuffled(Shuffled),
    Joined(EntryShape),
}

pub struct OpenInput {
    pub side: Side,
    pub listing: Listing,
    pub kind: InputKind,
    pub schema: Schema,
    pub sample: SizeSample,
    pub traits: InputNotes,
    /// What its scans cover: all of it, except on a cluster.
    pub portion: ScanRange,
    pub findings: LearntFacts,
    /// The names that must not turn up late.
    watch: WatchedNames,
    source: Source,
}

impl OpenInput {
    pub fn name(&self) -> &str {
        &self.listing.name
    }

    pub fn is_json(&self) -> bool {
        matches!(self.kind, InputKind::JsonLines | InputKind::JsonArray)
    }

    /// Whether its values may be objects.
    pub fn may_nest(&self) -> bool {
        !matches!(self.kind, InputKind::Delimited(_))
    }

    pub fn as_parquet(&self) -> Option<&ParquetInput> {
        if let Source::Parquet(parquet) = &self.source { Some(parquet) } else { None }
    }

    /// The bytes stored; none for a pipe.
    pub fn stored_bytes(&self) -> Option<u64> {
        self.listing.parts.iter().map(Part::size).sum()
    }

    /// About how much text it holds; none for a long pipe.
    pub fn text_bytes(&self) -> Option<u64> {
        let estimate = || Some((self.stored_bytes()? as f64 * self.sample.expansion) as u64);
        if self.sample.complete { Some(self.sample.bytes) } else { estimate() }
    }

    /// About how many rows it holds; none for a long pipe.
    pub fn estimated_rows(&self) -> Option<u64> {
        Some((self.text_bytes()? as f64 / self.sample.row_bytes()) as u64)
    }

    /// Makes sure that it can be scanned more than once.
    pub fn allow_rescans(&mut self, context: &Context) -> Result<()> {
        spool(&mut self.listing, context)
    }

    /// Calls `visit` on every batch of records, with scratch space that belongs to the thread.
    pub fn scan<S: Default + Send>(
        &self,
        pass: ScanPass,
        visit: impl Fn(&mut S, ScannedBatch) -> Result<()> + Sync,
    ) -> Result<ScanCounts> {
        let visit = |scratch: &mut S, batch: ScannedBatch| {
            pass.context.progress.check_cancelled().and_then(|()| visit(scratch, batch))
        };
        self.reading(pass, || match &self.source {
            Source::Text(text) => text.scan(self, pass, &visit),
            Source::Parquet(parquet) => parquet.scan(self, pass, &visit),
            Source::Shuffled(shuffled) => shuffled.scan(self, pass, &visit),
            Source::Joined(shape) => joined::scan(self, *shape, pass, &visit),
        })
    }

    /// Like [`Self::scan`], but stops as soon as `visit` returns true. Returns whether it has done so.
    pub fn scan_until<S: Default + Send>(
        &self,
        pass: ScanPass,
        visit: impl Fn(&mut S, ScannedBatch) -> Result<bool> + Sync,
    ) -> Result<bool> {
        let has_stopped = AtomicBool::new(false);
        self.scan(pass, |state, batch| {
            let ticket = batch.ticket;
            if !visit(state, batch)? {
                return Ok(());
            }
            has_stopped.store(true, Relaxed);
            ticket.end_pool()
        })?;
        Ok(has_stopped.into_inner())
    }

    /// Fails unless a second scan has seen the same rows as the first.
    pub fn check_same_rows(&self, first: &ScanCounts, second: &ScanCounts) -> Result<()> {
        if first == second {
            Ok(())
        } else {
            bad_data(format!("{}: the input changed during the run", self.name()))
        }
    }

    /// Whether a scan can start in the middle of one of its files.
    pub fn can_split_files(&self) -> bool {
        self.kind != InputKind::Joined
    }

    fn reading<T>(&self, pass: ScanPass, read: impl FnOnce() -> Result<T>) -> Result<T> {
        if pass.glance.is_some() {
            return read();
        }
        pass.context.progress.begin(format!("{} {}", pass.purpose, self.name()), self.stored_bytes());
        let done = read();
        // A change explains any fault that was found.
        self.check_unchanged().and(done)
    }

    /// Fails if its names are garbled by corrupt compression, which is worth a look before they are blamed.
    pub fn check_intact(&self, context: &Context) -> Result<()> {
        if let Source::Text(text) = &self.source {
            text.check_first_block(&self.listing.parts, context)
        } else {
            Ok(())
        }
    }

    /// Fails if a file is not as it was when it was listed.
    pub fn check_unchanged(&self) -> Result<()> {
        Ok(self.listing.parts.iter().try_for_each(Part::check_unchanged)?)
    }

    /// No more threads than there are pieces of `size` bytes.
    fn threads_for(&self, size: usize, context: &Context) -> usize {
        let pieces = self.text_bytes().map_or(u64::MAX, |bytes| bytes / size as u64 + 1);
        (context.budget.threads as u64).min(pieces) as usize
    }

    /// Sets the files' own columns. A folder adds a column unless the files have one of that name.
    fn set_columns(&mut self, own: Vec<String>) {
        self.schema.own = own.len();
        self.schema.names = own;
        for partition in self.listing.parts[0].partitions() {
            if !self.schema.names.contains(&partition.name) {
                self.schema.names.push(partition.name.clone());
            }
        }
    }

    /// Where a part has each of the table's columns; nothing if it has just those, in order.
    fn origins(&self, part: &Part, order: Option<&[usize]>) -> Result<Vec<Origin>> {
        let first = &self.listing.parts[0];
        let folders =
            |part: &Part| part.partitions().iter().map(|folder| folder.name.clone()).collect::<Vec<_>>();
        if folders(part) != folders(first) {
            let (these, those) = (listed(&folders(part)), listed(&folders(first)));
            return bad_data(format!(
                "{}: its key=value folders ({these}) differ from those of {} ({those})",
                part.name(),
                first.name()
            ));
        }
        let Schema { names, own, .. } = &self.schema;
        if order.is_none() && *own == names.len() {
            return Ok(Vec::new());
        }
        let constant = |name: &String| {
            let value = part
                .partitions()
                .iter()
                .rfind(|folder| folder.name == *name)
                .and_then(|folder| folder.value.clone());
            Origin::Constant(serde_json::Value::from(value).to_string().into_bytes())
        };
        let own_origins = (0..*own).map(|column| Origin::Own(order.map_or(column, |order| order[column])));
        Ok(own_origins.chain(names[*own..].iter().map(constant)).collect())
    }
}

fn spool(listing: &mut Listing, context: &Context) -> Result<()> {
    for part in listing.parts.iter_mut().filter(|part| part.size().is_none()) {
        context.progress.begin(format!("copying {}", part.name()), None);
        part.spool(&context.temp, &context.progress.bytes)?;
    }
    Ok(())
}
