//! The map side of a shuffle: partitions a split's rows among the reduce tasks.
//!
//! Every attempt at a task must send each row to the same reduce task, because different reduce tasks may get their
//! blocks from different attempts.

use std::path::Path;

use keyjoin_engine::join::EntryScan;
use keyjoin_engine::plan::EntryPlan;
use keyjoin_formats::input::{OpenInput, ScanPass};
use keyjoin_formats::rejects::Rejects;
use keyjoin_kernel::key::{KeyFilter, partition_of};
use keyjoin_kernel::table::entries;
use keyjoin_kernel::{Buffer, Span};
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;
use keyjoin_runtime::side::Side;

use super::blocks::{BlockSender, SendBlock};
use crate::error::cluster_error;
use crate::protocol::{ShufflePlan, TaskOutput};

/// Sends each row of a map task to its reduce task.
pub(super) struct ShuffleWriter<'a> {
    shuffle: &'a ShufflePlan,
    side: Side,
    /// The hash and the index of each hot key, sorted.
    hot: Vec<(u64, usize)>,
    sender: BlockSender<'a>,
    /// For each hot key, the numbers of left and right rows that have been sent.
    hot_rows: Vec<[u64; 2]>,
    /// A counter that sends rows with an empty key to the tasks in turn. They match nothing, so any task will do.
    next_for_keyless: usize,
}

impl<'a> ShuffleWriter<'a> {
    pub fn new(
        task: usize,
        shuffle: &'a ShufflePlan,
        side: Side,
        send_block: SendBlock<'a>,
        context: &Context,
    ) -> Self {
        let hash = |key: &[u8]| context.hasher.hash(Buffer::from(key).padded(), Span::new(0, key.len()));
        let mut hot: Vec<_> = shuffle.hot.iter().map(|hot| hash(&hot.key)).zip(0..).collect();
        hot.sort_unstable();
        let sender = BlockSender::new(side, task, shuffle.tasks(), context.budget.table / 2, send_block);
        Self { shuffle, side, hot_rows: vec![[0; 2]; hot.len()], hot, sender, next_for_keyless: task }
    }

    /// Scans an input, and sends its entries. The shipped files are in the folder `files`.
    pub fn send_all(
        mut self,
        (input, plan): (&OpenInput, &EntryPlan),
        keeps_all_rows: bool,
        files: &Path,
        rejects: Option<&Rejects>,
        context: &Context,
    ) -> Result<TaskOutput> {
        let filter = self.shuffle.filter.as_ref().filter(|_| self.side == Side::Right);
        let filter = filter.map(|name| std::fs::read(files.join(name))).transpose();
        let filter = filter.map_err(|error| cluster_error("read the filter of left keys", error))?;
        let filter = filter.as_deref().map(KeyFilter::from_bytes);
        let (pass, shape) = (ScanPass { rejects, ..ScanPass::new(context, "shuffling") }, plan.shape());
        let scan = EntryScan { filter: filter.as_ref(), keeps_all_rows, ..EntryScan::new(plan, pass) };
        let counts = scan.run(input, |pending| {
            let (new, encoded) = (pending.new, pending.encoded());
            for ((_, entry), &row) in entries(encoded.padded(), encoded.len(), shape).zip(new.rows) {
                let (key, hash) = (&entry.0[entry.key(shape).range()], new.keys.hashes[row as usize]);
                self.send(key, hash, &entry.0[..entry.size(shape)])?;
            }
            Ok(None)
        })?;
        let mut output = TaskOutput { hot_rows: self.hot_rows, ..self.sender.finish()? };
        match self.side {
            Side::Left => {
                (output.stats.left.scanned, output.stats.left.empty_keys) =
                    (counts.scanned, counts.empty_keys)
            }
            Side::Right => {
                (output.stats.right, output.stats.right_empty_keys) = (counts.scanned, counts.empty_keys)
            }
        }
        Ok(output)
    }

    #[inline(always)]
    fn send(&mut self, key: &[u8], hash: u64, entry: &[u8]) -> Result<()> {
        if key.is_empty() {
            self.next_for_keyless += 1;
            return self.sender.add(self.next_for_keyless % self.shuffle.hashed_tasks, entry);
        }
        let mut alike =
            self.hot[self.hot.partition_point(|hot| hot.0 < hash)..].iter().take_while(|hot| hot.0 == hash);
        let Some(&(_, index)) = alike.find(|&&(_, index)| self.shuffle.hot[index].key == key) else {
            return self.sender.add(partition_of(hash, self.shuffle.hashed_tasks), entry);
        };
        let (hot, sent) = (&self.shuffle.hot[index], &mut self.hot_rows[index][self.side as usize]);
        *sent += 1;
        if hot.spread == self.side {
            self.sender.add(hot.tasks.start + (*sent - 1) as usize % hot.tasks.len(), entry)
        } else {
            hot.tasks.clone().try_for_each(|partition| self.sender.add(partition, entry))
        }
    }
}
