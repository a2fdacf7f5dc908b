//! Deals a split's rows out to the reduce tasks. Every attempt deals alike, since a host may mix their blocks.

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

use super::blocks::{Emit, Outbox};
use crate::protocol::{Deal, Done, broken};

/// Sends each row of a map task to its reduce task.
pub(super) struct Dealer<'a> {
    deal: &'a Deal,
    side: Side,
    /// The hash and the index of each hot key, sorted.
    hot: Vec<(u64, usize)>,
    outbox: Outbox<'a>,
    /// How many left and right rows of each hot key have been sent.
    hot_rows: Vec<[u64; 2]>,
    /// A row without a key matches nothing in any task, so such rows go to the tasks in turn.
    next_for_keyless: usize,
}

impl<'a> Dealer<'a> {
    pub fn new(task: usize, deal: &'a Deal, side: Side, emit: Emit<'a>, context: &Context) -> Self {
        let hash = |key: &[u8]| context.hasher.hash(Buffer::from(key).padded(), Span::new(0, key.len()));
        let mut hot: Vec<_> = deal.hot.iter().map(|hot| hash(&hot.key)).zip(0..).collect();
        hot.sort_unstable();
        let outbox = Outbox::new(side, task, deal.tasks(), context.budget.table / 2, emit);
        Self { deal, side, hot_rows: vec![[0; 2]; hot.len()], hot, outbox, next_for_keyless: task }
    }

    /// Scans an input, and sends its entries. The shipped files are in the folder `files`.
    pub fn send_all(
        mut self,
        (input, plan): (&OpenInput, &EntryPlan),
        keeps_all_rows: bool,
        files: &Path,
        rejects: Option<&Rejects>,
        context: &Context,
    ) -> Result<Done> {
        let filter = self.deal.filter.as_ref().filter(|_| self.side == Side::Right);
        let filter = filter.map(|name| std::fs::read(files.join(name))).transpose();
        let filter = filter.map_err(|error| broken("read the filter of left keys", error))?;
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
        let mut done = Done { hot_rows: self.hot_rows, ..self.outbox.finish()? };
        match self.side {
            Side::Left => {
                (done.stats.left.scanned, done.stats.left.empty_keys) = (counts.scanned, counts.empty_keys)
            }
            Side::Right => {
                (done.stats.right, done.stats.right_empty_keys) = (counts.scanned, counts.empty_keys)
            }
        }
        Ok(done)
    }

    #[inline(always)]
    fn send(&mut self, key: &[u8], hash: u64, entry: &[u8]) -> Result<()> {
        if key.is_empty() {
            self.next_for_keyless += 1;
            return self.outbox.add(self.next_for_keyless % self.deal.hashed, entry);
        }
        let mut alike =
            self.hot[self.hot.partition_point(|hot| hot.0 < hash)..].iter().take_while(|hot| hot.0 == hash);
        let Some(&(_, index)) = alike.find(|&&(_, index)| self.deal.hot[index].key == key) else {
            return self.outbox.add(partition_of(hash, self.deal.hashed), entry);
        };
        let (hot, sent) = (&self.deal.hot[index], &mut self.hot_rows[index][self.side as usize]);
        *sent += 1;
        if hot.spread == self.side {
            self.outbox.add(hot.tasks.start + (*sent - 1) as usize % hot.tasks.len(), entry)
        } else {
            hot.tasks.clone().try_for_each(|partition| self.outbox.add(partition, entry))
        }
    }
}
