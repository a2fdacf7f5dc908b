//! Sorts records that do not fit in memory. Only an as-of join of one huge key needs that.

use std::sync::Arc;

use keyjoin_kernel::Buffer;
use keyjoin_storage::spill::SpillFile;

use super::runs::{self, Record, Runs, Tag};
use super::stream::Stream;
use crate::error::Result;

const BLOCK: usize = 16 << 10;

/// What records are sorted by.
pub(super) type Order = fn(Record) -> (i128, u64);

pub(super) struct Sorter {
    file: Arc<SpillFile>,
    order: Order,
    memory: usize,
    records: Buffer,
    /// Each held record's place in the order, and in `records`.
    index: Vec<((i128, u64), usize)>,
    /// Sorted runs by how many times they have been merged, so that few are ever open and none is merged often.
    levels: Vec<Vec<Stream>>,
    largest: usize,
}

impl Sorter {
    pub fn new(file: &Arc<SpillFile>, order: Order, memory: usize) -> Self {
        Self {
            file: file.clone(),
            order,
            memory,
            records: Buffer::default(),
            index: Vec::new(),
            levels: Vec::new(),
            largest: 0,
        }
    }

    /// Adds a record whose bytes `fill` appends.
    pub fn add(&mut self, row: u64, tag: Tag, fill: impl FnOnce(&mut Buffer)) -> Result<()> {
        let at = self.records.len();
        runs::append(&mut self.records, row, tag, fill);
        self.largest = self.largest.max(self.records.len() - at);
        self.index.push(((self.order)(Record::at(&self.records.padded()[at..])), at));
        if self.records.len() + size_of_val(&self.index[..]) > self.memory / 2 {
            self.spill()
        } else {
            Ok(())
        }
    }

    fn spill(&mut self) -> Result<()> {
        self.index.sort_unstable();
        let mut writer = self.file.writer(BLOCK);
        for (_, at) in self.index.drain(..) {
            writer.write(&self.records[at..][..Record::at(&self.records.padded()[at..]).size])?;
        }
        self.records.clear();
        let (mut run, fan_in) =
            (Stream::new(&self.file, writer.finish()?), (self.memory / 2 / (BLOCK + self.largest)).max(2));
        for level in 0.. {
            self.levels.resize_with(self.levels.len().max(level + 1), Vec::new);
            self.levels[level].push(run);
            if self.levels[level].len() < fan_in {
                break;
            }
            let full = std::mem::take(&mut self.levels[level]);
            run = self.merge(full)?;
        }
        Ok(())
    }

    fn merge(&self, runs: Vec<Stream>) -> Result<Stream> {
        if let [only] = &runs[..] {
            return Ok(only.clone());
        }
        let mut writer = self.file.writer(BLOCK);
        Runs::new(runs).merge_by(self.order, &mut writer)?;
        Ok(Stream::new(&self.file, writer.finish()?))
    }

    /// All the records as one run.
    pub fn finish(mut self) -> Result<Stream> {
        self.spill()?;
        let mut merged = None;
        for level in std::mem::take(&mut self.levels).into_iter().filter(|level| !level.is_empty()) {
            merged = Some(self.merge(level.into_iter().chain(merged).collect())?);
        }
        merged.map_or_else(|| self.merge(Vec::new()), Ok)
    }
}
