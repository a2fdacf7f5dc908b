//! Joins each right partition with the keys of its left partition, and writes the matches to runs.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use keyjoin_kernel::Buffer;
use keyjoin_kernel::key::Hasher;
use keyjoin_kernel::matcher::{LargeKey, RowStatus};
use keyjoin_kernel::table::{TableLoader, TableMemory, entries, table_size};
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;
use keyjoin_runtime::parallel;
use keyjoin_storage::spill::{SpillFile, SpillWriter};

use super::large_key;
use super::match_runs::{MatchRecorder, RunWriters};
use super::memory::PartitionBudget;
use super::partition::{Partition, PartitionPair, block_size, fan_out};
use super::runs::Runs;
use super::stream::{EntryKeys, SpillStream};
use super::subdivide::{PairWorker, process_pair};
use crate::join::entries::EntrySizes;
use crate::join::key_stats::KeyStats;
use crate::join::sample::KeySampler;
use crate::join::table::{build_index, reserve_table};
use crate::plan::EntryPlan;

/// Records are handed to a run once there are this many bytes of them.
const RECORDS_AT_ONCE: usize = 32 << 10;

/// What the joins of all pairs have in common.
#[derive(Clone, Copy)]
pub(super) struct PairJoin<'a> {
    pub build: &'a EntryPlan,
    pub sizes: EntrySizes,
    /// The most bytes of one row's matches that are written into a run. Longer lists are stored apart.
    pub inline_limit: usize,
    /// The join writes its unmatched right rows, so it needs the status of each right row.
    pub wants_statuses: bool,
    pub unmatched: Option<&'a KeySampler>,
    pub context: &'a Context<'a>,
}

/// What is left once all pairs have been joined.
pub(super) struct PairResults {
    /// For each pair, the run of its left rows' matches, and the run of its right rows' statuses.
    pub matches: Vec<SpillStream>,
    pub statuses: Vec<SpillStream>,
    /// The lists of matches that were too long for a run.
    pub lists: Arc<SpillFile>,
    /// The number of distinct right keys.
    pub keys: u64,
}

/// The state that one thread keeps from pair to pair.
struct ThreadState {
    memory: TableMemory,
    lists: SpillWriter,
    stats: KeyStats,
    keys: u64,
    finished: Vec<[SpillStream; 2]>,
}

impl PairJoin<'_> {
    pub fn run(self, pairs: Vec<PartitionPair>, stats: &mut KeyStats) -> Result<PairResults> {
        let (context, budget) =
            (self.context, PartitionBudget::new(&self.context.budget, self.sizes.largest));
        let (runs, lists) = (SpillFile::new(&context.temp)?, SpillFile::new(&context.temp)?);
        let block = |usual: usize| context.overrides.chunk_bytes.unwrap_or(usual);
        let run_block = block(block_size(context.budget.spill_buffers, pairs.len()));
        let right_bytes = pairs.iter().map(|pair| pair.right.bytes()).sum();
        context
            .progress
            .begin("joining partitions".to_owned(), Some(pairs.iter().map(PartitionPair::bytes).sum()));

        let threads = budget.threads.min(pairs.len());
        let states =
            parallel::for_each(threads, pairs.into_iter(), |state: &mut Option<ThreadState>, pair| {
                let state = match state {
                    Some(state) => state,
                    None => state.insert(ThreadState {
                        memory: reserve_table(budget.table)?,
                        lists: lists.writer(block(64 << 10)),
                        stats: stats.empty_like(),
                        keys: 0,
                        finished: Vec::new(),
                    }),
                };
                let (bytes, out) = (pair.bytes(), RunWriters::new(&runs, run_block, self.wants_statuses));
                let mut joiner = PairJoiner { join: self, budget, state, out };
                process_pair(&mut joiner, pair, context.hasher, right_bytes)?;
                joiner.state.finished.push(joiner.out.finish()?);
                context.progress.bytes.fetch_add(bytes, Relaxed);
                Ok(())
            })?;

        let mut results = PairResults { matches: Vec::new(), statuses: Vec::new(), lists, keys: 0 };
        for state in states.into_iter().flatten() {
            state.lists.finish()?;
            stats.merge(state.stats);
            results.keys += state.keys;
            for [matches, statuses] in state.finished {
                results.matches.push(matches);
                results.statuses.push(statuses);
            }
        }
        Ok(results)
    }
}

/// Joins one pair, and whatever it is divided into.
struct PairJoiner<'a> {
    join: PairJoin<'a>,
    budget: PartitionBudget,
    state: &'a mut ThreadState,
    /// The runs that results go to at the moment.
    out: RunWriters,
}

impl PairWorker for PairJoiner<'_> {
    fn resources(&self) -> (PartitionBudget, &Context<'_>) {
        (self.budget, self.join.context)
    }

    fn table_contents<'p>(&self, pair: &'p PartitionPair) -> (Vec<&'p Partition>, usize) {
        (vec![&pair.right], self.join.build.matcher.index_bytes_per_row())
    }

    fn try_in_memory(
        &mut self,
        PartitionPair { left, right }: &PartitionPair,
        hasher: Hasher,
    ) -> Result<bool> {
        let (PairJoin { build, inline_limit, unmatched, context, .. }, state) = (self.join, &mut *self.state);
        let (shape, right_bytes) = (right.shape, right.bytes() as usize);
        let mut loader = TableLoader::new(&mut state.memory, shape, build.matcher.index_bytes_per_row());
        let Some(mut block) = loader.reserve(right_bytes, right.rows) else { return Ok(false) };
        right.stream.clone().read_all(block.entries_mut())?;
        block.hash_entries(shape, &hasher);
        let blocks = loader.finish();
        let index = build_index(&mut state.memory, &blocks, &*build.matcher, 1, &context.budget);

        let mut recorder = MatchRecorder::new(shape, inline_limit, &mut state.lists);
        let (mut read, mut matches, mut records) = (EntryKeys::default(), Vec::new(), Buffer::default());
        let mut reader = left.reader();
        while let Some((padded, len)) = reader.next_entries(left.shape)? {
            read.read(entries(padded, len, left.shape), left.shape, &hasher);
            let lists = index.probe(padded, &read.keys, &mut matches);
            unmatched.inspect(|sampler| {
                sampler.offer_unmatched(padded, &read.keys, |row| read.rows[row], &matches)
            });
            for (&row, &own) in read.rows.iter().zip(&matches) {
                recorder.record(row, own, lists, &mut records)?;
                if records.len() >= RECORDS_AT_ONCE {
                    self.out.matches.write(&records)?;
                    records.clear();
                }
            }
        }
        self.out.matches.write(&records)?;

        // The table has one block, which starts with the right's entries in their order.
        let all = index.table().entries();
        let mut rest =
            entries(all, if self.out.wants_statuses() { right_bytes } else { 0 }, shape).peekable();
        while rest.peek().is_some() {
            let mut statuses = [RowStatus::Unmatched; 1024];
            read.read(rest.by_ref().take(statuses.len()), shape, &hasher);
            index.statuses(all, &read.keys, &|index| read.rows[index], &mut statuses);
            read.rows
                .iter()
                .zip(statuses)
                .try_for_each(|(&row, status)| self.out.write_status(row, status))?;
        }
        state.keys += index.table().keys();
        state.stats.add_table(&*index, &hasher, 1)?;
        Ok(true)
    }

    fn process_large_key(&mut self, key: &[u8], pair: PartitionPair) -> Result<()> {
        let (rows, keys_before) = ([pair.left.rows as u64, pair.right.rows as u64], self.state.keys);
        if let Some(selection) = self.join.build.matcher.selection() {
            large_key::share_matches(&pair, selection, &mut self.state.lists, &mut self.out)?;
            self.state.stats.add_shared_key(key, selection, rows);
        } else {
            // Each part's table would count the key again, so only their matched rows are kept.
            let all_keys = std::mem::take(&mut self.state.stats);
            self.join_divided(pair)?;
            let matched = std::mem::replace(&mut self.state.stats, all_keys).matched;
            self.state.stats.add_key(key, rows[1], matched, 0);
        }
        self.state.keys = keys_before + 1;
        Ok(())
    }

    /// Gives each part runs of its own, and then merges those, so that the pair's runs stay in the order of rows.
    fn for_each_part(
        &mut self,
        parts: Vec<PartitionPair>,
        mut process: impl FnMut(&mut Self, usize, PartitionPair) -> Result<()>,
    ) -> Result<()> {
        let (file, block) =
            (parts[0].right.stream.file.clone(), block_size(self.budget.buffers, parts.len()));
        let (mut matches, mut statuses) = (Vec::new(), Vec::new());
        for (index, part) in parts.into_iter().enumerate() {
            let whole =
                std::mem::replace(&mut self.out, RunWriters::new(&file, block, self.join.wants_statuses));
            process(self, index, part)?;
            let [own_matches, own_statuses] = std::mem::replace(&mut self.out, whole).finish()?;
            matches.push(own_matches);
            statuses.push(own_statuses);
        }
        Runs::new(matches).merge_into(&mut self.out.matches)?;
        Runs::new(statuses).merge_into(&mut self.out.statuses)
    }
}

impl PairJoiner<'_> {
    /// Joins the rows of one key, which the matcher divides until each part fits in a table.
    fn join_divided(&mut self, pair: PartitionPair) -> Result<()> {
        let PairJoin { build, context, .. } = self.join;
        context.progress.check_cancelled()?;
        if pair.left.rows == 0 || self.try_in_memory(&pair, context.hasher)? {
            return Ok(());
        }
        let size =
            table_size(pair.right.bytes() as usize, pair.right.rows, build.matcher.index_bytes_per_row());
        match build.matcher.large_key(pair.right.shape) {
            LargeKey::Divided(mut divider) if pair.right.rows > 1 => {
                let wanted = fan_out(size, self.budget.table, self.budget.buffers);
                let parts = large_key::divide(pair, &mut *divider, 2 * wanted, self.budget.buffers, context)?;
                self.for_each_part(parts, |joiner, _, part| joiner.join_divided(part))
            }
            // One row cannot be divided. The budget holds room for the longest entry beside each table.
            _ => {
                let usual = std::mem::replace(&mut self.state.memory, reserve_table(size)?);
                let has_fitted = self.try_in_memory(&pair, context.hasher)?;
                self.state.memory = usual;
                assert!(has_fitted, "the table was made for this row");
                Ok(())
            }
        }
    }
}
