//! Rows cross a shuffle in blocks. A block holds some entries (encoded rows), followed by a label.
//!
//! Blocks arrive in any order. Sorting them by label restores the order of the input, which `--keep` and ties in an
//! as-of join depend on.

use std::sync::Arc;

use keyjoin_formats::entries::{ShuffleBlock, replace_rows};
use keyjoin_formats::input::OpenInput;
use keyjoin_kernel::table::EntryShape;
use keyjoin_runtime::error::Result;
use keyjoin_runtime::side::Side;
use keyjoin_storage::read::Spool;
use keyjoin_storage::spill::TempSpace;

use crate::error::cluster_error;
use crate::protocol::TaskOutput;

/// The host's function that takes a block for the reduce task with a given index.
pub(super) type SendBlock<'a> = &'a mut (dyn FnMut(usize, &[u8]) -> std::io::Result<()> + Send);

/// A block's side, its map task, its number among that task's blocks, and its number of rows.
type BlockLabel = [u32; 4];
const LABEL: usize = size_of::<BlockLabel>();

/// The largest usual size of a block. Larger blocks would save the host little work, and it holds many at once.
const LARGEST: usize = 256 << 10;

/// Collects a map task's entries in one block for each reduce task, and sends a block when it is full.
pub(super) struct BlockSender<'a> {
    side: Side,
    task: usize,
    block_size: usize,
    /// For each reduce task, the block that is being filled and its number of rows.
    filling: Vec<(Vec<u8>, u32)>,
    blocks: u32,
    sent: TaskOutput,
    send_block: SendBlock<'a>,
}

impl<'a> BlockSender<'a> {
    pub fn new(side: Side, task: usize, partitions: usize, memory: usize, send_block: SendBlock<'a>) -> Self {
        let block_size = (memory / partitions).min(LARGEST);
        Self {
            side,
            task,
            block_size,
            filling: vec![Default::default(); partitions],
            blocks: 0,
            sent: TaskOutput::default(),
            send_block,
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
        // Send an oversized row at once. Otherwise the block of every partition could end up holding one.
        if entry.len() > self.block_size { self.send(partition) } else { Ok(()) }
    }

    #[cold]
    fn send(&mut self, partition: usize) -> Result<()> {
        let (block, rows @ 1..) = &mut self.filling[partition] else { return Ok(()) };
        let label: BlockLabel = [self.side as u32, self.task as u32, self.blocks, *rows];
        block.extend(label.iter().flat_map(|field| field.to_le_bytes()));
        (self.send_block)(partition, block)
            .map_err(|error| cluster_error("send rows to the shuffle", error))?;
        self.blocks += 1;
        self.sent.shuffled_rows[self.side as usize] += u64::from(std::mem::take(rows));
        self.sent.sent_bytes += block.len() as u64;
        block.clear();
        block.shrink_to(self.block_size);
        Ok(())
    }

    /// Sends the blocks that are not yet full, and returns the counts of all that was sent.
    pub fn finish(mut self) -> Result<TaskOutput> {
        (0..self.filling.len()).try_for_each(|partition| self.send(partition))?;
        Ok(self.sent)
    }
}

/// Stores the blocks that a reduce task receives, until it has them all.
pub(super) struct BlockReceiver {
    temp: Arc<TempSpace>,
    spool: Spool,
    blocks: Vec<(BlockLabel, ShuffleBlock)>,
}

impl BlockReceiver {
    pub fn new() -> Self {
        let temp = TempSpace::new(keyjoin_storage::default_temp_dir());
        Self { spool: Spool::new(&temp), temp, blocks: Vec::new() }
    }

    pub fn add(&mut self, block: &[u8]) -> Result<()> {
        let (entries, label) = block
            .split_last_chunk::<LABEL>()
            .ok_or_else(|| cluster_error("read a shuffled block", "it is cut off"))?;
        let label: BlockLabel = std::array::from_fn(|field| u32::from_le_bytes(label.as_chunks().0[field]));
        self.blocks.push((
            label,
            ShuffleBlock { offset: self.spool.size(), len: entries.len(), rows: label[3] as usize },
        ));
        Ok(self.spool.write(entries)?)
    }

    /// Replaces the rows of each input with the entries that were received for its side, and returns their counts.
    pub fn deliver<const N: usize>(
        mut self,
        inputs: [(&mut OpenInput, EntryShape); N],
    ) -> Result<TaskOutput> {
        self.blocks.sort_unstable_by_key(|&(label, _)| label);
        let (bytes, mut received) = (self.spool.finish()?, TaskOutput::default());
        for (input, shape) in inputs {
            let own = self.blocks.iter().filter(|(label, _)| label[0] == input.side as u32);
            replace_rows(input, bytes.clone(), own.map(|&(_, block)| block).collect(), shape);
            received.shuffled_rows[input.side as usize] = input.sample.rows;
        }
        Ok(TaskOutput { spilled_bytes: self.temp.written(), ..received })
    }
}
