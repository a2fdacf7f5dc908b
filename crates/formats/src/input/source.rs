//! An open input, and the trait through which it reaches its format.

use std::any::Any;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use aho_corasick::AhoCorasick;
use keyjoin_columnar::ValueType;
use keyjoin_columnar::arrow::ColumnType;
use keyjoin_kernel::{Column, Origin, Path};
use keyjoin_runtime::budget::Budget;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Result, bad_data};
use keyjoin_runtime::side::Side;
use keyjoin_runtime::words::{counted, listed};
use keyjoin_storage::read::{Listing, Part};

use super::description::{InputKind, InputNotes, Schema, SizeSample};
use super::facts::LearntFacts;
use super::pass::{BatchVisitor, ScanCounts, ScanPass, ScannedBatch, VisitorFactory};
use super::range::ScanRange;
use super::scan_plan::{DecodePlan, PageReservation, ScanPlan};
use super::watch::WatchedNames;

/// Gives the rows of an input as batches. Each format implements this, and only `scan` has no default.
pub(crate) trait BatchSource: Any + Send + Sync {
    /// Gives each batch to a visitor, on several threads. The batches' tickets are in the order of the rows.
    fn scan(&self, input: &OpenInput, pass: ScanPass, visitors: VisitorFactory) -> Result<ScanCounts>;

    /// The last of the leading parts that opening has read, and one later part if it has read that too.
    fn parts_read_to_open(&self) -> (usize, Option<usize>) {
        (0, None)
    }

    /// Fails if corrupt compression has garbled the columns' names.
    fn check_intact(&self, _parts: &[Part], _context: &Context) -> Result<()> {
        Ok(())
    }

    /// Fails if one of the `used` columns cannot be read correctly.
    fn check_columns(&self, _input: &OpenInput, _used: &[usize]) -> Result<()> {
        Ok(())
    }

    /// The type of one of the files' own columns, if the format stores one.
    fn column_type(&self, _column: usize) -> Option<ColumnType> {
        None
    }

    /// The type of the values at a path inside one of the files' own columns.
    fn value_type(&self, _input: &OpenInput, column: usize, steps: &[String]) -> ValueType {
        self.column_type(column).map_or(ValueType::Text, |column| column.value_type(steps))
    }

    /// Whether any record has a value at a path. Returns `None` if only a scan can tell.
    fn has_path(&self, path: &Path) -> Option<bool> {
        Some(self.column_type(path.head)?.has_member(&path.steps))
    }

    /// The memory for one page of each of some columns, in a format that stores its columns apart.
    fn page_memory(&self, _columns: &[usize], _budget: &Budget) -> Result<u64> {
        Ok(0)
    }

    /// See [`OpenInput::decoding_memory`].
    fn decoding_memory(&self, _spare: u64) -> Option<DeferredSize> {
        None
    }

    /// Plans how some columns are decoded, and takes the memory for that from the budget.
    fn plan_decoding(
        &self,
        _input: &OpenInput,
        _columns: Vec<usize>,
        _pages: PageReservation,
        _budget: &mut Budget,
    ) -> DecodePlan {
        DecodePlan::default()
    }

    /// Makes later scans decode what a plan says.
    fn set_decoding(&mut self, _plan: DecodePlan) {}

    /// Replaces the files' own columns. This is called only if they were taken from a sample.
    fn set_names(&mut self, _names: &[String], _parts: &[Part], _context: &Context) -> Result<()> {
        Ok(())
    }

    /// Whether the unparsed text holds one of the searcher's patterns. This too is called only if the columns
    /// were taken from a sample.
    fn contains(&self, _input: &OpenInput, _searcher: &AhoCorasick, _context: &Context) -> Result<bool> {
        Ok(false)
    }
}

/// Works out a number of bytes when it is called. That is slow, so it is done only for an error message.
pub type DeferredSize = Box<dyn Fn() -> u64 + Send + Sync>;

/// The memory that planning takes for each column: its name, its lookups and its layouts.
pub(crate) const BYTES_PER_COLUMN: u64 = 700;

/// What a format has found out by opening an input, and the source that will read it.
pub(crate) struct OpenedSource<S> {
    pub kind: InputKind,
    pub names: Vec<String>,
    /// Whether the names come from the data or from the user.
    pub named: bool,
    pub sample: SizeSample,
    pub notes: InputNotes,
    pub source: S,
}

/// One input of a join, whose format and columns are known.
pub struct OpenInput {
    /// The side of the join that it is on.
    pub side: Side,
    /// Its parts.
    pub listing: Listing,
    /// The kind of data that it holds.
    pub kind: InputKind,
    /// Its columns.
    pub schema: Schema,
    /// The sizes of its first rows.
    pub sample: SizeSample,
    /// What messages and the output need to know about it.
    pub notes: InputNotes,
    /// What its scans cover. This is the whole input, except in a cluster's task.
    pub range: ScanRange,
    /// What has been found out by reading more than its start.
    pub learnt_facts: LearntFacts,
    /// The names that stop a scan if a record has one of them.
    pub(crate) watch: WatchedNames,
    pub(crate) source: Box<dyn BatchSource>,
}

impl OpenInput {
    pub(crate) fn new<S: BatchSource>(
        side: Side,
        listing: Listing,
        OpenedSource { kind, names, named, sample, mut notes, source }: OpenedSource<S>,
    ) -> Self {
        if listing.parts.len() > 1 {
            notes.description += &format!(", {}", counted(listing.parts.len() as u64, "file"));
        }
        let mut input = Self {
            side,
            range: ScanRange::new(0..listing.parts.len(), None),
            learnt_facts: LearntFacts::default(),
            listing,
            kind,
            schema: Schema::default(),
            sample,
            notes,
            watch: WatchedNames::default(),
            source: Box::new(source),
        };
        input.schema.named = named;
        input.schema.sampled = input.is_json() && !sample.complete;
        input.set_columns(names);
        input
    }

    /// Takes the memory for planning `count` more columns from the budget.
    pub(crate) fn reserve_for_columns(&self, count: usize, context: &mut Context) -> Result<()> {
        context.budget.require(count as u64 * BYTES_PER_COLUMN, || self.planning())
    }

    pub(crate) fn planning(&self) -> String {
        format!("{}: planning for its {}", self.name(), counted(self.schema.names.len() as u64, "column"))
    }

    /// Sets the names to watch for. Names that the files' own columns have already are left out.
    fn watch_for(&mut self, mut watch: WatchedNames, context: &Context) -> Result<()> {
        if self.schema.sampled {
            watch.names.extend(self.schema.names[self.schema.own..].iter().cloned());
            self.schema.names[..self.schema.own].iter().for_each(|name| _ = watch.names.remove(name));
            if !watch.is_empty() {
                self.allow_rescans(context)?;
            }
            self.watch = watch;
        }
        Ok(())
    }

    /// The index of the batch column that holds the native bytes of one of a typed input's own columns.
    pub fn native_column(&self, column: usize) -> usize {
        self.schema.names.len() + column
    }

    /// The index of the batch column that holds each row's location in a typed input.
    pub fn location_column(&self) -> usize {
        self.native_column(self.schema.own)
    }

    /// The type of one of its columns, if its format stores types and the column is not from a folder's name.
    pub fn column_type(&self, column: usize) -> Option<ColumnType> {
        (column < self.schema.own).then(|| self.source.column_type(column))?
    }

    /// The type of a column's values. Text formats, JSON among them, have no type for a whole column.
    pub fn value_type(&self, column: &Column) -> ValueType {
        let (index, steps) = match column {
            Column { index: Some(index), .. } => (*index, &[][..]),
            Column { path: Some(path), .. } => (path.head, &path.steps[..]),
            _ => return ValueType::Text,
        };
        if index < self.schema.own { self.source.value_type(self, index, steps) } else { ValueType::Text }
    }

    /// The memory for one page of each of some of the files' own columns. A format without pages needs none.
    pub fn page_memory(&self, columns: &[usize], budget: &Budget) -> Result<u64> {
        self.source.page_memory(columns, budget)
    }

    /// Returns a function that measures the memory for decoding any row group of any part. Measuring takes at most
    /// `spare` bytes. Returns `None` if the format has no row groups.
    pub fn decoding_memory(&self, spare: u64) -> Option<DeferredSize> {
        self.source.decoding_memory(spare)
    }

    /// Plans the scans of some columns, and takes the memory for decoding them ahead from the budget. The memory
    /// for `pages` has been taken already.
    pub fn plan_scans(
        &self,
        columns: Vec<usize>,
        watch: WatchedNames,
        pages: PageReservation,
        budget: &mut Budget,
    ) -> ScanPlan {
        ScanPlan { decoding: self.source.plan_decoding(self, columns.clone(), pages, budget), columns, watch }
    }

    /// Makes its scans follow a plan.
    pub fn prepare_scans(&mut self, plan: &ScanPlan, context: &Context) -> Result<()> {
        self.source.check_columns(self, &plan.columns)?;
        self.source.set_decoding(plan.decoding.clone());
        self.watch_for(plan.watch.clone(), context)
    }

    /// Makes its scans decode some columns. This is for taking a sample before there is a plan.
    pub fn decode_only(&mut self, columns: Vec<usize>, budget: &Budget) {
        let plan = self.source.plan_decoding(self, columns, PageReservation::default(), &mut budget.clone());
        self.source.set_decoding(plan);
    }

    /// The parts that another process needs in order to open the input with the same result: a number of leading
    /// parts, and perhaps the index of one more.
    pub fn parts_needed_to_open(&self) -> (usize, Option<usize>) {
        let (last_leading, later) = self.source.parts_read_to_open();
        // One more part shows that the input has several.
        ((last_leading + 2).min(self.listing.parts.len()), later)
    }

    /// Fails if corrupt compression has garbled the columns' names. Call it before reporting an unknown name.
    pub fn check_intact(&self, context: &Context) -> Result<()> {
        self.source.check_intact(&self.listing.parts, context)
    }

    /// The name that messages use.
    pub fn name(&self) -> &str {
        &self.listing.name
    }

    /// Whether its records are JSON objects.
    pub fn is_json(&self) -> bool {
        matches!(self.kind, InputKind::JsonLines | InputKind::JsonArray)
    }

    /// Whether its values may be objects.
    pub fn may_nest(&self) -> bool {
        !matches!(self.kind, InputKind::Delimited(_))
    }

    /// The size of its files, or `None` for a pipe.
    pub fn stored_bytes(&self) -> Option<u64> {
        self.listing.parts.iter().map(Part::size).sum()
    }

    /// An estimate of its size as text, or `None` for a pipe that is longer than the sample.
    pub fn text_bytes(&self) -> Option<u64> {
        let estimate = || Some((self.stored_bytes()? as f64 * self.sample.expansion) as u64);
        if self.sample.complete { Some(self.sample.bytes) } else { estimate() }
    }

    /// An estimate of its number of rows, or `None` for a pipe that is longer than the sample.
    pub fn estimated_rows(&self) -> Option<u64> {
        Some((self.text_bytes()? as f64 / self.sample.row_bytes()) as u64)
    }

    /// Copies a pipe to a temporary file, so that the input can be scanned more than once.
    pub fn allow_rescans(&mut self, context: &Context) -> Result<()> {
        spool(&mut self.listing, context)
    }

    /// Calls `visit` on every batch of records, with scratch space that belongs to the thread.
    pub fn scan<S: Default + Send>(
        &self,
        pass: ScanPass,
        visit: impl Fn(&mut S, ScannedBatch) -> Result<()> + Sync,
    ) -> Result<ScanCounts> {
        let visit = &visit;
        let visitors = || -> BatchVisitor {
            let mut scratch = S::default();
            Box::new(move |batch| {
                pass.context.progress.check_cancelled()?;
                visit(&mut scratch, batch)
            })
        };
        self.with_progress(pass, || self.source.scan(self, pass, &visitors))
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

    pub(crate) fn with_progress<T>(&self, pass: ScanPass, read: impl FnOnce() -> Result<T>) -> Result<T> {
        if pass.sample_of.is_some() {
            return read();
        }
        pass.context.progress.begin(format!("{} {}", pass.purpose, self.name()), self.stored_bytes());
        let done = read();
        // If a file has changed, that is the likely cause of any other error, so it is reported instead.
        self.check_unchanged().and(done)
    }

    /// Fails if a file is not as it was when it was listed.
    pub fn check_unchanged(&self) -> Result<()> {
        Ok(self.listing.parts.iter().try_for_each(Part::check_unchanged)?)
    }

    /// The number of threads for a scan. It is at most the number of chunks of `size` bytes.
    pub(crate) fn threads_for(&self, size: usize, context: &Context) -> usize {
        let pieces = self.text_bytes().map_or(u64::MAX, |bytes| bytes / size as u64 + 1);
        (context.budget.threads as u64).min(pieces) as usize
    }

    /// Sets the files' own columns. A folder adds a column unless the files have one of that name.
    pub(crate) fn set_columns(&mut self, own: Vec<String>) {
        self.schema.own = own.len();
        self.schema.names = own;
        for partition in self.listing.parts[0].partitions() {
            if !self.schema.names.contains(&partition.name) {
                self.schema.names.push(partition.name.clone());
            }
        }
    }

    /// Says where each of the input's columns comes from in a part: one of its own columns, or a folder's name. The
    /// list is empty if the part has exactly the input's columns, in the same order.
    pub(crate) fn origins(&self, part: &Part, order: Option<&[usize]>) -> Result<Vec<Origin>> {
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

pub(crate) fn spool(listing: &mut Listing, context: &Context) -> Result<()> {
    for part in listing.parts.iter_mut().filter(|part| part.size().is_none()) {
        context.progress.begin(format!("copying {}", part.name()), None);
        part.spool(&context.temp, &context.progress.bytes)?;
    }
    Ok(())
}
