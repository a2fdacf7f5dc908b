//! Joins a right partition with its left keys, in a bounded memory whatever their size.
//!
//! A partition that fits becomes a table. One that does not is partitioned again under a fresh hash, and the
//! runs of its parts are merged. If that has stopped helping, one key is to blame: it gets a partition to
//! itself, which needs no table, since all its left rows match all its right rows.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use keyjoin_kernel::key::Hasher;
use keyjoin_kernel::table::{Entry, Fate, Keep, Loader, Region, Shape, entries};
use keyjoin_kernel::{Buffer, Span};
use keyjoin_storage::spill::{SpillFile, SpillWriter};

use super::LEFT_KEY;
use super::answers::{Answerer, store};
use super::partition::{Partition, Partitioner, block_size, fan_out};
use super::runs::{self, Runs, Tag};
use super::stream::{Reader, Stream};
use crate::budget::Budget;
use crate::context::Context;
use crate::error::Result;
use crate::join::load::Sizes;
use crate::join::{Census, build, region};
use crate::parallel;
use crate::plan::Plan;

/// Records are handed to a run once there are this many bytes of them.
const RECORDS_AT_ONCE: usize = 32 << 10;

pub(super) struct Pair {
    pub right: Partition,
    pub left: Partition,
}

/// What joining all the pairs leaves.
pub(super) struct Joined {
    /// Runs about left rows.
    pub answers: Vec<Stream>,
    /// Runs about right rows, if the join writes the unmatched ones.
    pub fates: Vec<Stream>,
    /// The matches that were too large for a run.
    pub groups: Arc<SpillFile>,
    /// The number of distinct right keys.
    pub keys: u64,
}

/// How the memory for partitions is divided among threads, and within each.
pub(super) struct Shares {
    threads: usize,
    pub table: usize,
    buffers: usize,
}

impl Shares {
    pub fn new(budget: &Budget, largest_entry: usize) -> Self {
        let all = budget.for_partitions();
        let threads = budget.threads.min(all / (4 * largest_entry + (4 << 20))).max(1);
        let own = (all / threads).saturating_sub(3 * largest_entry).max(all / threads / 4);
        // The rest is for the hashes of a table being built, and the list of its stored groups.
        Self { threads, table: own / 8 * 5, buffers: own / 8 }
    }
}

/// The runs that a pair's results go to.
struct RunWriters {
    answers: SpillWriter,
    fates: SpillWriter,
}

impl RunWriters {
    fn new(file: &Arc<SpillFile>, block_size: usize) -> Self {
        Self { answers: file.writer(block_size), fates: file.writer(block_size) }
    }

    fn finish(self, file: &Arc<SpillFile>) -> Result<(Stream, Stream)> {
        Ok((Stream::new(file, self.answers.finish()?), Stream::new(file, self.fates.finish()?)))
    }
}

/// One thread's means of joining pairs.
struct Joiner<'a> {
    plan: &'a Plan,
    shape: Shape,
    context: &'a Context<'a>,
    buffers: usize,
    inline: usize,
    region: Region,
    groups: SpillWriter,
    census: Census,
    keys: u64,
    runs: Vec<(Stream, Stream)>,
}

pub(super) fn join_pairs(
    pairs: Vec<Pair>,
    plan: &Plan,
    sizes: Sizes,
    inline: usize,
    census: &mut Census,
    context: &Context,
) -> Result<Joined> {
    let shares = Shares::new(&context.budget, sizes.largest);
    let (runs, groups) = (SpillFile::new(&context.temp)?, SpillFile::new(&context.temp)?);
    let run_block =
        context.strain.chunk_bytes.unwrap_or(block_size(context.budget.spill_buffers, pairs.len()));
    let bytes = |pair: &Pair| pair.right.stream.len() + pair.left.stream.len();
    context.progress.begin("joining partitions".to_owned(), Some(pairs.iter().map(bytes).sum()));
    // A table of less than half of all is a sign that partitioning works.
    let all_tables = pairs.iter().map(|pair| pair.right.table_size()).sum();
    let joiners = parallel::for_each(
        shares.threads.min(pairs.len()),
        pairs.into_iter(),
        |joiner: &mut Option<Joiner>, pair| {
            let joiner = match joiner {
                Some(joiner) => joiner,
                None => joiner.insert(Joiner {
                    plan,
                    shape: plan.shape(),
                    context,
                    buffers: shares.buffers,
                    inline,
                    region: region(shares.table)?,
                    groups: groups.writer(context.strain.chunk_bytes.unwrap_or(64 << 10)),
                    census: Census::new(census.unmatched_first_key.clone()),
                    keys: 0,
                    runs: Vec::new(),
                }),
            };
            let (mut out, done) = (RunWriters::new(&runs, run_block), bytes(&pair));
            joiner.join(pair, context.hasher, all_tables, &mut out)?;
            joiner.runs.push(out.finish(&runs)?);
            context.progress.bytes.fetch_add(done, Relaxed);
            Ok(())
        },
    )?;
    let mut joined = Joined { answers: Vec::new(), fates: Vec::new(), groups, keys: 0 };
    for joiner in joiners.into_iter().flatten() {
        joiner.groups.finish()?;
        census.merge(joiner.census);
        joined.keys += joiner.keys;
        for (answers, fates) in joiner.runs {
            joined.answers.push(answers);
            joined.fates.push(fates);
        }
    }
    Ok(joined)
}

/// The keys of some numbered entries.
#[derive(Default)]
struct NumberedKeys {
    spans: Vec<Span>,
    hashes: Vec<u64>,
    rows: Vec<u64>,
}

impl NumberedKeys {
    fn read<'e>(&mut self, entries: impl Iterator<Item = (usize, Entry<'e>)>, shape: Shape, hasher: &Hasher) {
        self.spans.clear();
        self.hashes.clear();
        self.rows.clear();
        for (offset, entry) in entries {
            let key = entry.key(shape);
            self.spans.push(Span { start: key.start + offset as u32, ..key });
            self.hashes.push(hasher.hash(entry.0, key));
            self.rows.push(entry.number(shape));
        }
    }
}

fn drain(records: &mut Buffer, at_least: usize, run: &mut SpillWriter) -> Result<()> {
    if records.len() >= at_least {
        run.write(records)?;
        records.clear();
    }
    Ok(())
}

impl Joiner<'_> {
    /// Joins a pair that `hasher` has parted from others whose tables took `parent` bytes with its own.
    fn join(&mut self, pair: Pair, hasher: Hasher, parent: usize, out: &mut RunWriters) -> Result<()> {
        if pair.right.rows == 0 || self.join_in_memory(&pair, hasher, out)? {
            return Ok(());
        }
        let (size, hasher) = (pair.right.table_size(), hasher.next());
        let lone_key = if size > parent / 2 { Some(self.heaviest_key(&pair.right)?) } else { None };
        let count = fan_out(size, self.region.size(), self.buffers) + usize::from(lone_key.is_some());
        let split = |partition: Partition, shape: Shape| {
            let partitioner = Partitioner::new(count, shape, hasher, self.buffers, self.context)?;
            let (mut partitioner, mut reader) =
                (partitioner.with_lone_key(lone_key.clone()), Reader::new(partition.stream));
            while let Some((padded, len)) = reader.next_entries(shape)? {
                partitioner.add(padded, len)?;
            }
            partitioner.finish()
        };
        let (rights, lefts) = (split(pair.right, self.shape)?, split(pair.left, LEFT_KEY)?);
        let (file, mut runs) = (rights[0].stream.file.clone(), Vec::new());
        for (index, (right, left)) in rights.into_iter().zip(lefts).enumerate() {
            let mut part_out = RunWriters::new(&file, block_size(self.buffers, count));
            match lone_key.as_ref().filter(|_| index + 1 == count) {
                Some(key) => self.join_one_key(key, Pair { right, left }, &mut part_out)?,
                None => self.join(Pair { right, left }, hasher, size, &mut part_out)?,
            }
            runs.push(part_out.finish(&file)?);
        }
        let (answers, fates) = runs.into_iter().unzip();
        Runs::new(answers).merge_into(&mut out.answers)?;
        Runs::new(fates).merge_into(&mut out.fates)
    }

    /// Builds and probes, unless the table would not fit.
    fn join_in_memory(
        &mut self,
        Pair { right, left }: &Pair,
        hasher: Hasher,
        out: &mut RunWriters,
    ) -> Result<bool> {
        let mut loader = Loader::new(&mut self.region);
        let Some(mut block) = loader.reserve(right.stream.len() as usize, right.rows) else {
            return Ok(false);
        };
        right.stream.clone().read_all(block.entries_mut())?;
        block.hash_entries(self.shape, &hasher);
        let loaded = loader.finish();
        let table = build(&mut self.region, &loaded, self.plan, 1)?;

        let (shape, inline, groups) = (self.shape, self.inline, &mut self.groups);
        let mut answerer = Answerer { table: &table, shape, inline, groups, stored: HashMap::new() };
        let (mut keys, mut found, mut records) = (NumberedKeys::default(), Vec::new(), Buffer::default());
        let mut reader = Reader::new(left.stream.clone());
        while let Some((padded, len)) = reader.next_entries(LEFT_KEY)? {
            keys.read(entries(padded, len, LEFT_KEY), LEFT_KEY, &hasher);
            table.probe(padded, &keys.spans, &keys.hashes, &mut found);
            for (&row, &found) in keys.rows.iter().zip(&found) {
                answerer.answer(row, found, &mut records)?;
                drain(&mut records, RECORDS_AT_ONCE, &mut out.answers)?;
            }
        }
        drain(&mut records, 0, &mut out.answers)?;

        // The table's one block starts with the right's entries.
        let mut all =
            entries(table.entries(), if shape.numbered { right.stream.len() as usize } else { 0 }, shape)
                .peekable();
        while all.peek().is_some() {
            let mut fates = [Fate::LeftOver; 1024];
            keys.read(all.by_ref().take(fates.len()), shape, &hasher);
            table.judge(table.entries(), &keys.spans, &keys.hashes, |index| keys.rows[index], &mut fates);
            keys.rows
                .iter()
                .zip(fates)
                .try_for_each(|(&row, fate)| note_fate(row, fate, &mut records, out))?;
        }
        self.keys += table.keys();
        self.census.add_table(&table, &hasher, 1)?;
        Ok(true)
    }

    /// The key that holds most of a partition's bytes if one does, else any: Boyer and Moore's vote.
    fn heaviest_key(&self, partition: &Partition) -> Result<Vec<u8>> {
        let (mut leader, mut lead) = (Vec::new(), 0);
        Reader::new(partition.stream.clone()).for_each_entry(self.shape, |entry| {
            let (key, weight) = (&entry.0[entry.key(self.shape).range()], entry.size(self.shape));
            if leader == key {
                lead += weight;
            } else if weight > lead {
                (lead, leader) = (weight - lead, key.to_vec());
            } else {
                lead -= weight;
            }
            Ok(())
        })?;
        Ok(leader)
    }

    fn join_one_key(&mut self, key: &[u8], Pair { right, left }: Pair, out: &mut RunWriters) -> Result<()> {
        let (shape, keep, mut records) = (self.shape, self.plan.keep, Buffer::default());
        let used = match keep {
            Keep::All => 0..right.rows,
            Keep::First | Keep::Any => 0..1,
            Keep::Last => right.rows - 1..right.rows,
        };
        let mut index = 0;
        let matches = store(&mut self.groups, shape, |write| {
            Reader::new(right.stream).for_each_entry(shape, |entry| {
                let is_used = used.contains(&index);
                index += 1;
                if shape.numbered {
                    let unless_set_aside = if left.rows > 0 { Fate::Matched } else { Fate::LeftOver };
                    let fate = if !is_used && keep.sets_aside() { Fate::SetAside } else { unless_set_aside };
                    note_fate(entry.number(shape), fate, &mut records, out)?;
                }
                if is_used && left.rows > 0 { write(entry) } else { Ok(()) }
            })
        })?;
        Reader::new(left.stream).for_each_entry(LEFT_KEY, |entry| {
            runs::append(&mut records, entry.number(LEFT_KEY), Tag::Stored, |out| {
                out.extend(&matches.to_bytes())
            });
            drain(&mut records, 0, &mut out.answers)
        })?;
        let matched = if left.rows == 0 {
            0
        } else if keep.sets_aside() {
            1
        } else {
            right.rows
        };
        self.keys += 1;
        self.census.add_key(key, right.rows as u64, matched as u64);
        Ok(())
    }
}

/// A right row of which no run says anything is left over.
fn note_fate(row: u64, fate: Fate, records: &mut Buffer, out: &mut RunWriters) -> Result<()> {
    match fate {
        Fate::LeftOver => {}
        Fate::Matched => runs::append(records, row, Tag::Matched, |_| {}),
        Fate::SetAside => runs::append(records, row, Tag::SetAside, |_| {}),
    }
    drain(records, 0, &mut out.fates)
}
