//! Divides the memory limit into shares. The code that makes a large allocation sizes it from one of these shares,
//! so the limit holds although no allocation is tracked.
//!
//! ```text
//! | program | workers' buffers | spill buffers | 3 × one long record | codecs | table |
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

/// The memory that is set aside for stacks and small allocations.
const PROGRAM: usize = 8 * MIB;

/// At this size, a chunk of input stays in a core's own cache together with its offsets, keys and output.
const USUAL_CHUNK: usize = 256 << 10;
const LEAST_CHUNK: usize = 32 << 10;
const LARGEST_CHUNK: usize = 8 * MIB;

/// The bytes that a worker thread holds for each byte of its chunk in the worst case, which is very short rows.
const WORKER_BYTES_PER_CHUNK_BYTE: usize = 40;

/// A function that takes a memory limit, and returns an upper bound on what each join will require later.
type LaterNeed = Arc<dyn Fn(u64) -> u64 + Send + Sync>;

/// The shares of the memory limit that one join may use. All sizes are in bytes.
#[derive(Clone)]
pub struct Budget {
    /// The memory limit of the whole process.
    pub memory: usize,
    /// The length of the longest record that an input may have.
    pub record: usize,
    /// The greatest length of a record after it has been escaped for the output.
    pub written_record: usize,
    /// The number of worker threads. It is lower than the user asked for if the limit cannot afford that many.
    pub threads: usize,
    /// The memory that one worker thread may hold.
    pub worker: usize,
    /// The memory for the write buffers of all spill files together.
    pub spill_buffers: usize,
    /// The memory for the hash table. It is what the other shares leave.
    pub table: usize,
    /// The memory that the decompressor of one input may use.
    pub decoder: u64,
    /// The number of joins that run at once. Each of them gets all the shares above.
    pub joins: usize,
    /// `required` is the sum of this join's requests for memory that cannot be divided, such as a decompressor's
    /// window. `most_required` is the largest sum that fits.
    required: u64,
    most_required: u64,
    /// The part of `required` that was requested while the inputs were opened.
    reserved: u64,
    later_needs: Vec<LaterNeed>,
    /// A description of the first request that did not fit, and the value of `required` at that time. All clones of
    /// a budget share it.
    shortfall: Arc<OnceLock<(String, u64)>>,
    address_space: Option<AddressSpace>,
    forced_chunk: Option<usize>,
}

impl Budget {
    /// Divides the limit that `resources` gives, or the default limit. The limit and the number of threads are
    /// first lowered to what `ulimit` allows. Fails if less than 32 MiB is available.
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
        // Escaping makes a byte at most six times as long, as in JSON's `\u0001`.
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

    /// Takes `bytes` from this join for something that cannot be divided. If they do not fit, the error says `what`
    /// needed them and names a limit that is enough.
    ///
    /// The bytes come from the hash table's share first, and then from the share for a long record, because a run
    /// seldom needs both in full.
    pub fn require(&mut self, bytes: u64, what: impl FnOnce() -> String) -> Result<()> {
        self.charge(bytes, bytes, what).map_or(Ok(()), |reason| Err(self.shortage(&reason, 0).into()))
    }

    /// Works like [`Self::require`], but is for use while the inputs are opened. All joins share the cost. If the
    /// bytes do not fit, [`Self::check`] reports that later.
    pub fn reserve(&mut self, bytes: u64, what: impl FnOnce() -> String) {
        self.charge(bytes.div_ceil(self.joins as u64), bytes, what);
        self.reserved = self.required;
    }

    /// Charges this join with `share`, which is its part of a request for `bytes`. If the share does not fit,
    /// returns the reason for the error message.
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

    /// Returns whether a request has failed to fit, in this budget or in one of its clones.
    pub fn has_shortfall(&self) -> bool {
        self.shortfall.get().is_some()
    }

    /// Fails if a request, such as one made with [`Self::reserve`], did not fit.
    pub fn check(&self) -> Result<()> {
        let Some((reason, required)) = self.shortfall.get() else { return Ok(()) };
        Err(Self { required: self.required.max(*required), ..self.clone() }.shortage(reason, 0).into())
    }

    /// Records an upper bound on what each join will require later. This takes no memory. `bound` is called only to
    /// find the limit that an error should name, and its argument is the limit that is being tried.
    pub fn expect(&mut self, bound: impl Fn(u64) -> u64 + Send + Sync + 'static) {
        self.later_needs.push(Arc::new(bound));
    }

    /// Returns the error for something that does not fit. The message gives the `reason`, and names a limit that is
    /// above `at_least` and is enough for the whole run.
    pub fn shortage(&self, reason: &str, at_least: u64) -> Error {
        let is_enough = |&limit: &u64| {
            // The requests so far count twice. That leaves room for a hash table, and for JSON member names that
            // appear after the sample.
            let later = self.later_needs.iter().map(|bound| bound(limit)).fold(0, u64::saturating_add);
            let needed =
                self.required.saturating_mul(2).max(later.saturating_add(self.reserved.saturating_mul(2)));
            // More threads leave less memory for everything else, so assume as many as the limit can afford.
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

    /// Returns the memory limit that allows records of 64 MiB, which is the most that any limit allows. Returns
    /// `None` if the current limit allows them already.
    pub fn limit_for_longest_record(&self) -> Option<u64> {
        (self.record < LONGEST_RECORD).then_some(8 * (LONGEST_RECORD * self.joins) as u64)
    }

    /// Returns the memory that a Parquet scan may use for pages and long rows that the plan could not foresee.
    ///
    /// That is twice [`Self::written_record`], or a sixteenth of this join's part of the limit if that is more. It
    /// is less if [`Self::require`] has taken some of the share for a long record.
    pub fn for_unplanned(&self) -> u64 {
        let share = (2 * self.written_record).max(self.memory / 16 / self.joins) as u64;
        share.min(self.most_required.saturating_sub(self.required) + self.written_record as u64)
    }

    /// Returns how large one join's part of the limit must be for [`Self::for_unplanned`] to be at least `bytes`.
    pub fn memory_for_unplanned(bytes: u64) -> u64 {
        bytes.saturating_mul(if bytes <= 12 * LONGEST_RECORD as u64 { 4 } else { 16 })
    }

    /// Takes `bytes` from the hash table's share, but does not take the last 1 MiB, which a join needs to work.
    pub fn take(&mut self, bytes: usize) {
        self.table = self.table.saturating_sub(bytes).max(self.table.min(MIB));
    }

    /// Returns the size of the chunks in which to read an input whose rows have up to `longest_row` bytes. `growth`
    /// is the number of bytes that a worker holds for each byte of input. A higher growth gives smaller chunks.
    pub fn chunk(&self, longest_row: usize, growth: f64) -> usize {
        let wanted = (USUAL_CHUNK as f64 / (growth / 4.0).max(1.0)) as usize;
        let chunk = wanted.max(4 * longest_row).max(256).next_multiple_of(256);
        self.forced_chunk.unwrap_or(chunk.min(self.worker / WORKER_BYTES_PER_CHUNK_BYTE))
    }

    /// Returns a `growth` for [`Self::chunk`] that gives small chunks to a small input. With large chunks, such an
    /// input would spend most of its time on the page faults of new buffers.
    pub fn growth_for_input(&self, bytes: Option<u64>) -> f64 {
        self.growth_for_chunk(bytes.map_or(f64::MAX, |bytes| (bytes / 32).max(LEAST_CHUNK as u64) as f64))
    }

    /// Returns the `growth` for which [`Self::chunk`] gives `bytes`.
    pub fn growth_for_chunk(&self, bytes: f64) -> f64 {
        4.0 * USUAL_CHUNK as f64 / bytes
    }

    /// Returns how many bytes a worker may put in each buffer whose size does not follow from the chunk's size.
    /// Examples are rendered cells, matches that are read back from disk, and output.
    pub fn step(&self) -> usize {
        self.forced_chunk.map_or(self.worker / 8, |chunk| 8 * chunk)
    }

    /// Returns the same shares, with fewer threads if entries are large. Each thread may have to hold two copies of
    /// an entry of `entry` bytes. If that is more than [`Self::step`], each thread after the first must find room
    /// for its copies in the `spare` bytes.
    pub fn for_entries_of(&self, entry: usize, spare: usize) -> Self {
        let affordable = if entry <= self.step() { self.threads } else { 1 + spare / (2 * entry) };
        Self { threads: self.threads.min(affordable), ..self.clone() }
    }

    /// Returns the memory for joining spilled partitions. No input is being read at that time, so this includes the
    /// share for a long record.
    pub fn for_partitions(&self) -> usize {
        self.table + if self.forced_chunk.is_some() { 0 } else { 3 * self.written_record }
    }
}

/// Returns the memory that is left for each of the joins that run at once, after the program itself and the buffers
/// between the joins have had theirs.
fn usable_per_join(memory: usize, joins: usize) -> usize {
    (memory - PROGRAM).saturating_sub((joins - 1) * RELAY_BYTES) / joins
}

/// Returns the memory limit that applies when the user gives none. It is half of the free memory of the machine, or
/// of the container if that has less.
///
/// A run lowers every limit, including this one, to what `ulimit -v` and `ulimit -d` allow.
pub fn default_memory() -> u64 {
    (free_memory().unwrap_or(0) / 2).max(LEAST_MEMORY)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns budgets for limits from 32 MiB to 64 GiB, with various numbers of joins and threads. It leaves out
    /// those with too little memory for their joins, which [`Budget::new`] reports as a shortfall.
    fn budgets() -> impl Iterator<Item = Budget> {
        let limits = [32, 33, 48, 64, 100, 256, 1024, 3072, 65_536].map(|mib: u64| mib << 20);
        limits
            .into_iter()
            .flat_map(|limit| [1, 2, 3, 8].map(|joins| (limit, joins)))
            .filter(|&(limit, joins)| usable_per_join(limit as usize, joins) >= LEAST_PER_JOIN)
            .flat_map(|(limit, joins)| [1, 2, 16, 5000].map(|threads| Budget::divide(limit, joins, threads)))
    }

    /// Returns the limit in bytes that an error tells the user to give.
    fn named_limit(error: &Error) -> u64 {
        let message = error.to_string();
        let (_, limit) = message.split_once("--memory ").expect(&message);
        limit.trim_end_matches('M').parse::<u64>().expect(&message) << 20
    }

    #[test]
    fn the_shares_never_exceed_the_limit() {
        for Budget { memory, joins, threads, worker, spill_buffers, written_record, table, .. } in budgets() {
            let one_join = threads * worker + spill_buffers + 3 * written_record + table;
            let total = PROGRAM + (joins - 1) * RELAY_BYTES + joins * one_join;
            assert!(total <= memory, "{joins} joins on {threads} threads get {total} of {memory} bytes");
        }
    }

    #[test]
    fn the_limit_that_an_error_names_is_enough() {
        for mut budget in budgets() {
            let bytes = budget.most_required + 1;
            let error = budget.require(bytes, || "a page".to_owned()).unwrap_err().into_error();
            for threads in [1, budget.threads, 5000] {
                let mut larger = Budget::divide(named_limit(&error), budget.joins, threads);
                assert!(larger.require(bytes, String::new).is_ok(), "{error}");
            }
        }
    }

    #[test]
    fn the_named_limit_also_covers_what_is_expected_later() {
        let (now, later) = (100 << 20, 900 << 20);
        let mut budget = Budget::divide(LEAST_MEMORY, 1, 2);
        budget.reserve(now, || "a window".to_owned());
        budget.expect(move |_| later);
        let error = budget.check().unwrap_err().into_error();

        let mut larger = Budget::divide(named_limit(&error), 1, 2);
        larger.reserve(now, String::new);
        assert!(larger.check().is_ok(), "{error}");
        assert!(larger.require(later, String::new).is_ok(), "{error}");
    }
}
