//! Shares the memory limit out. Every large allocation is sized from one of these shares, so the limit holds
//! without any being tracked.
//!
//! ```text
//! | program | workers' buffers | spill buffers | one long record, thrice | codecs | table |
//! ```

use std::sync::{Arc, OnceLock};

use keyjoin_storage::RELAY_BYTES;

use crate::error::{Error, Result, usage};
use crate::machine::{AddressSpace, free_memory};
use crate::resources::Resources;
use crate::words;

const MIB: usize = 1 << 20;
const LEAST_MEMORY: u64 = 32 << 20;
const LEAST_PER_JOIN: usize = 4 * MIB;
const LONGEST_RECORD: usize = 64 * MIB;

/// Stacks and small allocations.
const PROGRAM: usize = 8 * MIB;

/// A chunk with its offsets, keys and output stays in a core's own cache at this size.
const USUAL_CHUNK: usize = 256 << 10;
const LEAST_CHUNK: usize = 32 << 10;
const LARGEST_CHUNK: usize = 8 * MIB;

/// What a worker holds for each byte of its chunk when rows are as short as can be.
const WORKER_BYTES_PER_CHUNK_BYTE: usize = 40;

/// An upper bound on what each join will require later, given the memory limit.
type LaterNeed = Arc<dyn Fn(u64) -> u64 + Send + Sync>;

#[derive(Clone)]
pub struct Budget {
    /// The limit on the whole process.
    pub memory: usize,
    /// The longest record allowed.
    pub record: usize,
    /// The longest that it may be with the output's escapes.
    pub written_record: usize,
    pub threads: usize,
    /// What one worker may hold.
    pub worker: usize,
    /// What the partitions being written may hold together.
    pub spill_buffers: usize,
    pub table: usize,
    /// What the decoder of one input may take.
    pub decoder: u64,
    /// How many joins run at once. Every share above is that of one join.
    pub joins: usize,
    /// What this join has been asked for that cannot be divided, and the most that it can give.
    required: u64,
    most_required: u64,
    /// The part of `required` that was asked for while the inputs were opened.
    reserved: u64,
    later_needs: Vec<LaterNeed>,
    /// The first thing that did not fit, in words, and what was then `required`. Clones share it.
    shortfall: Arc<OnceLock<(String, u64)>>,
    address_space: Option<AddressSpace>,
    forced_chunk: Option<usize>,
}

impl Budget {
    pub fn new(resources: &Resources) -> Result<Self> {
        let asked = resources.memory.unwrap_or_else(default_memory);
        if asked < LEAST_MEMORY {
            return usage("--memory must be at least 32M");
        }
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let (mut memory, mut threads) = (asked, resources.threads.unwrap_or_else(cores));
        let address_space = AddressSpace::of_this_process();
        if let Some(space) = address_space {
            if space.free < LEAST_MEMORY * 3 / 2 {
                return Err(Error::Memory(format!(
                    "there is too little memory; {}",
                    space.advice(LEAST_MEMORY)
                ))
                .into());
            }
            (memory, threads) = (memory.min(space.memory().max(LEAST_MEMORY)), threads.min(space.threads()));
        }
        let joins = resources.joins_at_once;
        let budget = Self::divide(memory, joins, threads);
        if usable_per_join(budget.memory, joins) < LEAST_PER_JOIN {
            budget
                .shortfall
                .get_or_init(|| (format!("joining {joins} right inputs takes more than the limit"), 0));
        }
        Ok(Self {
            table: resources.overrides.table_bytes.unwrap_or(budget.table),
            forced_chunk: resources.overrides.chunk_bytes,
            address_space,
            ..budget
        })
    }

    fn divide(memory: u64, joins: usize, threads: usize) -> Self {
        let memory = usize::try_from(memory).unwrap_or(usize::MAX);
        let usable = usable_per_join(memory, joins).max(LEAST_PER_JOIN);
        let affordable = usable / 6 / (LEAST_CHUNK * WORKER_BYTES_PER_CHUNK_BYTE);
        let threads = threads.clamp(1, affordable.clamp(1, 1024));
        let worker = (usable / 6 / threads).min(LARGEST_CHUNK * WORKER_BYTES_PER_CHUNK_BYTE);
        let (record, spill_buffers) =
            ((memory / 8 / joins).min(LONGEST_RECORD), (usable / 16).min(256 * MIB));
        // No escape is more than six times what it stands for.
        let written_record = (memory / 8 / joins).min(6 * LONGEST_RECORD) + 1024;
        let table = (usable - threads * worker - spill_buffers).saturating_sub(3 * written_record).max(MIB);
        Self {
            memory,
            record,
            written_record,
            threads,
            worker,
            spill_buffers,
            table,
            decoder: 0,
            joins,
            required: 0,
            most_required: (table + 2 * written_record).saturating_sub(2 * MIB) as u64,
            reserved: 0,
            later_needs: Vec::new(),
            shortfall: Arc::default(),
            address_space: None,
            forced_chunk: None,
        }
    }

    /// Takes `bytes` from this join for something that cannot be divided, or fails with a limit that is enough.
    /// They come from the table's share, and then from the long record's, since a run seldom needs both.
    pub fn require(&mut self, bytes: u64, what: impl FnOnce() -> String) -> Result<()> {
        self.charge(bytes, bytes, what).map_or(Ok(()), |reason| Err(self.shortage(&reason, 0).into()))
    }

    /// Like [`Self::require`], for use while the inputs are opened. All joins share the cost, and a failure is left
    /// for [`Self::check`] to report.
    pub fn reserve(&mut self, bytes: u64, what: impl FnOnce() -> String) {
        self.charge(bytes.div_ceil(self.joins as u64), bytes, what);
        self.reserved = self.required;
    }

    /// Takes this join's `share` of some `bytes`. If it does not fit, returns the reason in words.
    fn charge(&mut self, share: u64, bytes: u64, what: impl FnOnce() -> String) -> Option<String> {
        self.required = self.required.saturating_add(share);
        if self.required <= self.most_required {
            self.take(share as usize);
            return None;
        }
        let reason = format!("{} takes {} at once", what(), words::size(bytes));
        self.shortfall.get_or_init(|| (reason.clone(), self.required));
        Some(reason)
    }

    pub fn has_shortfall(&self) -> bool {
        self.shortfall.get().is_some()
    }

    /// Fails if something that was reserved does not fit.
    pub fn check(&self) -> Result<()> {
        let Some((reason, required)) = self.shortfall.get() else { return Ok(()) };
        Err(Self { required: self.required.max(*required), ..self.clone() }.shortage(reason, 0).into())
    }

    /// Adds an upper bound on what each join will require later. It takes no memory: `bound` is only called, with a
    /// memory limit, to find the limit that an error should name.
    pub fn expect(&mut self, bound: impl Fn(u64) -> u64 + Send + Sync + 'static) {
        self.later_needs.push(Arc::new(bound));
    }

    /// The error for something that does not fit. It names a limit of `at_least` that is enough for the whole run.
    pub fn shortage(&self, reason: &str, at_least: u64) -> Error {
        let is_enough = |&limit: &u64| {
            // What is known so far counts twice, which leaves room for a table and for JSON names that turn up late.
            let later = self.later_needs.iter().map(|bound| bound(limit)).fold(0, u64::saturating_add);
            let needed =
                self.required.saturating_mul(2).max(later.saturating_add(self.reserved.saturating_mul(2)));
            // More threads leave less for the rest, so this assumes as many as the limit can afford.
            let budget = Self::divide(limit, self.joins, usize::MAX);
            usable_per_join(budget.memory, self.joins) >= LEAST_PER_JOIN && needed <= budget.most_required
        };
        let larger = |limit: &u64| limit.checked_add(limit / 16)?.checked_next_multiple_of(8 << 20);
        let limits = std::iter::successors(Some(at_least.max(self.memory as u64)), larger);
        let Some(limit) = limits.skip(1).find(is_enough) else {
            return Error::Memory(format!("{reason}, which no --memory allows"));
        };
        let ulimit = self.address_space.filter(|space| space.memory() < limit);
        let ulimit = ulimit.map(|space| format!("; also {}", space.advice(limit))).unwrap_or_default();
        Error::Memory(format!("{reason}; that needs {}{ulimit}", words::memory_option(limit)))
    }

    /// The memory limit that allows the longest record there can be, unless this one does already.
    pub fn limit_for_longest_record(&self) -> Option<u64> {
        (self.record < LONGEST_RECORD).then_some(8 * (LONGEST_RECORD * self.joins) as u64)
    }

    /// What a Parquet scan may use for pages and long rows that the plan could not foresee. It is the part of the
    /// long record's share that [`Self::require`] has left, or a sixteenth of a very large limit.
    pub fn for_unplanned(&self) -> u64 {
        let share = (2 * self.written_record).max(self.memory / 16 / self.joins) as u64;
        share.min(self.most_required.saturating_sub(self.required) + self.written_record as u64)
    }

    /// If one join's part of the limit is this large, [`Self::for_unplanned`] is at least `bytes`.
    pub fn memory_for_unplanned(bytes: u64) -> u64 {
        bytes.saturating_mul(if bytes <= 12 * LONGEST_RECORD as u64 { 4 } else { 16 })
    }

    /// Takes `bytes` from the table's share, down to the least that a join can do with.
    pub fn take(&mut self, bytes: usize) {
        self.table = self.table.saturating_sub(bytes).max(self.table.min(MIB));
    }

    /// The size of a chunk of rows up to `longest_row` long, each of which makes a worker hold `growth` times
    /// its own size.
    pub fn chunk(&self, longest_row: usize, growth: f64) -> usize {
        let wanted = (USUAL_CHUNK as f64 / (growth / 4.0).max(1.0)) as usize;
        let chunk = wanted.max(4 * longest_row).max(256).next_multiple_of(256);
        self.forced_chunk.unwrap_or(chunk.min(self.worker / WORKER_BYTES_PER_CHUNK_BYTE))
    }

    /// The growth that gives a small input small chunks, since touching fresh buffers would take most of its time.
    pub fn growth_for_input(&self, bytes: Option<u64>) -> f64 {
        self.growth_for_chunk(bytes.map_or(f64::MAX, |bytes| (bytes / 32).max(LEAST_CHUNK as u64) as f64))
    }

    /// The growth for which [`Self::chunk`] gives `bytes`.
    pub fn growth_for_chunk(&self, bytes: f64) -> f64 {
        4.0 * USUAL_CHUNK as f64 / bytes
    }

    /// How much a worker may hold of each thing that its chunk's size does not bound: rendered pieces,
    /// gathered answers, output.
    pub fn step(&self) -> usize {
        self.forced_chunk.map_or(self.worker / 8, |chunk| 8 * chunk)
    }

    /// The same shares with fewer threads, if each may have to hold `entry` bytes twice over and `spare` is
    /// all that is left for that.
    pub fn for_entries_of(&self, entry: usize, spare: usize) -> Self {
        let affordable = if entry <= self.step() { self.threads } else { 1 + spare / (2 * entry) };
        Self { threads: self.threads.min(affordable), ..self.clone() }
    }

    /// What is free for joining partitions, when no input is being read.
    pub fn for_partitions(&self) -> usize {
        self.table + if self.forced_chunk.is_some() { 0 } else { 3 * self.written_record }
    }
}

/// What is left for each of the joins that run at once.
fn usable_per_join(memory: usize, joins: usize) -> usize {
    (memory - PROGRAM).saturating_sub((joins - 1) * RELAY_BYTES) / joins
}

/// The memory limit when none is given: half of what the machine has free, or the container if that is less.
/// A run lowers any limit, this one too, to what `ulimit -v` and `ulimit -d` allow.
pub fn default_memory() -> u64 {
    (free_memory().unwrap_or(0) / 2).max(LEAST_MEMORY)
}
