//! The blocks in which rows cross a shuffle: some entries, then a label.
//!
//! Blocks arrive in any order. Their labels put them back in the input's, on which `--keep` and as-of ties depend.

use std::sync::Arc;

use keyjoin_formats::input::{Block, OpenInput};
use keyjoin_kernel::table::EntryShape;
use keyjoin_runtime::error::Result;
use keyjoin_runtime::side::Side;
use keyjoin_storage::read::Spool;
use keyjoin_storage::spill::TempSpace;

use crate::protocol::{Done, broken};

/// Takes a block for the reduce task of some index.
pub(super) type Emit<'a> = &'a mut (dyn FnMut(usize, &[u8]) -> std::io::Result<()> + Send);

/// Its side, its map task, its number among that task's blocks, and its number of rows.
type Label = [u32; 4];
const LABEL: usize = size_of::<Label>();

/// Larger blocks save the host little, and it holds many at once.
const LARGEST: usize = 256 << 10;

/// The blocks that a map task is filling.
pub(super) struct Outbox<'a> {
    side: Side,
    task: usize,
    block_size: usize,
    /// For each reduce task, some entries and their number.
    filling: Vec<(Vec<u8>, u32)>,
    blocks: u32,
    sent: Done,
    emit: Emit<'a>,
}

impl<'a> Outbox<'a> {
    pub fn new(side: Side, task: usize, partitions: usize, memory: usize, emit: Emit<'a>) -> Self {
        let block_size = (memory / partitions).min(LARGEST);
        Self {
            side,
            task,
            block_size,
            filling: vec![Default::default(); partitions],
            blocks: 0,
            sent: Done::default(),
            emit,
        }
    }

    #[inline]
    pub fn add(&mut self, partition: usize, entry: &[u8]) -> Result<()> {
        let (block, _) = &self.filling[partition];
        if block.len() + entry.len() + LABEL > block.capacity() {
            self.send(partition)?;
            self.filling[partition].0.reserve_exact(self.block_size.max(entry.len() + LABEL));
        }
        let (block, rows) = &mut self.filling[partition];
        block.extend_from_slice(entry);
        *rows += 1;
        // A long row does not stay, or every partition could come to hold one.
        if entry.len() > self.block_size { self.send(partition) } else { Ok(()) }
    }

    #[cold]
    fn send(&mut self, partition: usize) -> Result<()> {
        let (block, rows @ 1..) = &mut self.filling[partition] else { return Ok(()) };
        let label: Label = [self.side as u32, self.task as u32, self.blocks, *rows];
        block.extend(label.iter().flat_map(|field| field.to_le_bytes()));
        (self.emit)(partition, block).map_err(|error| broken("send rows to the shuffle", error))?;
        self.blocks += 1;
        self.sent.shuffled_rows[self.side as usize] += u64::from(std::mem::take(rows));
        self.sent.sent_bytes += block.len() as u64;
        block.clear();
        block.shrink_to(self.block_size);
        Ok(())
    }

    /// Returns the counts of what has been sent.
    pub fn finish(mut self) -> Result<Done> {
        (0..self.filling.len()).try_for_each(|partition| self.send(partition))?;
        Ok(self.sent)
    }
}

/// The blocks that a reduce task has been sent.
pub(super) struct Inbox {
    temp: Arc<TempSpace>,
    spool: Spool,
    blocks: Vec<(Label, Block)>,
}

impl Inbox {
    pub fn new() -> Self {
        let temp = TempSpace::new(keyjoin_storage::default_temp_dir());
        Self { spool: Spool::new(&temp), temp, blocks: Vec::new() }
    }

    pub fn add(&mut self, block: &[u8]) -> Result<()> {
        let (entries, label) = block
            .split_last_chunk::<LABEL>()
            .ok_or_else(|| broken("read a shuffled block", "it is cut off"))?;
        let label: Label = std::array::from_fn(|field| u32::from_le_bytes(label.as_chunks().0[field]));
        self.blocks
            .push((label, Block { offset: self.spool.size(), len: entries.len(), rows: label[3] as usize }));
        Ok(self.spool.write(entries)?)
    }

    /// Has each input give the entries of its side, and returns the counts of what has been received.
    pub fn deliver<const N: usize>(mut self, inputs: [(&mut OpenInput, EntryShape); N]) -> Result<Done> {
        self.blocks.sort_unstable_by_key(|&(label, _)| label);
        let (bytes, mut received) = (self.spool.finish()?, Done::default());
        for (input, shape) in inputs {
            let own = self.blocks.iter().filter(|(label, _)| label[0] == input.side as u32);
            input.replace_rows(bytes.clone(), own.map(|&(_, block)| block).collect(), shape);
            received.shuffled_rows[input.side as usize] = input.sample.rows;
        }
        Ok(Done { spilled_bytes: self.temp.written(), ..received })
    }
}
