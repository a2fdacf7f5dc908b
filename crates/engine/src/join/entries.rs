//! Scans an input into entries, which go to a table, to partitions on disk, or to a cluster's shuffle.

use keyjoin_formats::input::{OpenInput, ScanCounts, ScanPass};
use keyjoin_kernel::Buffer;
use keyjoin_kernel::key::{KeyFilter, Keys};
use keyjoin_kernel::render::Rendered;
use keyjoin_kernel::table::{NewEntries, ReservedBlock};
use keyjoin_runtime::error::Result;
use keyjoin_runtime::parallel::Sequencer;

use super::sample::{KeySample, KeySampler};
use crate::plan::EntryPlan;

/// How large some entries are.
#[derive(Clone, Copy, Default)]
pub struct EntrySizes {
    pub(super) rows: u64,
    pub(super) bytes: u64,
    /// The pieces of no entry are longer than this.
    pub(super) largest: usize,
}

impl EntrySizes {
    pub(super) fn mean(self) -> usize {
        (self.bytes / self.rows.max(1)) as usize
    }

    fn add(&mut self, more: Self) {
        self.rows += more.rows;
        self.bytes += more.bytes;
        self.largest = self.largest.max(more.largest);
    }
}

/// One scan of an input into entries.
pub struct EntryScan<'a> {
    /// How rows become entries.
    pub plan: &'a EntryPlan,
    /// The scan.
    pub pass: ScanPass<'a>,
    /// Rows whose key it does not hold are dropped.
    pub filter: Option<&'a KeyFilter>,
    /// Every row becomes an entry, even one that has no key and so cannot match.
    pub keeps_all_rows: bool,
    /// The size of the sample of keys that is taken, if one is.
    pub sample_bytes: Option<usize>,
}

/// What a scan into entries has seen.
#[derive(Default)]
pub struct EntryCounts {
    /// The rows.
    pub scanned: ScanCounts,
    /// How many of them have no key.
    pub empty_keys: u64,
    pub(super) sizes: EntrySizes,
    /// The key of the first row, if that row may be a header.
    pub(super) first_key: Option<Vec<u8>>,
    pub(super) sample: KeySample,
}

/// Some entries that wait for their place.
pub struct PendingEntries<'a> {
    /// The rows and their pieces.
    pub new: NewEntries<'a>,
    pub(super) sizes: EntrySizes,
    encoded: &'a mut Buffer,
    is_encoded: bool,
}

impl PendingEntries<'_> {
    /// Returns the bytes of the entries.
    pub fn encoded(&mut self) -> &Buffer {
        if !std::mem::replace(&mut self.is_encoded, true) {
            self.new.write_to(self.encoded);
        }
        self.encoded
    }
}

/// One thread's buffers.
#[derive(Default)]
struct EntryBuffers {
    keys: Keys,
    rows: Vec<u32>,
    rendered: Vec<Rendered>,
    encoded: Buffer,
    /// The last entries had to be encoded, so the next are encoded before their turn, in parallel.
    encodes_early: bool,
}

impl<'a> EntryScan<'a> {
    /// A scan that makes an entry of each row that has a key.
    pub fn new(plan: &'a EntryPlan, pass: ScanPass<'a>) -> Self {
        Self { plan, pass, filter: None, keeps_all_rows: false, sample_bytes: None }
    }

    /// Makes the entries on all threads, and calls `place` with them in the input's order. `place` either takes
    /// their bytes, or reserves a block of a table. A block is filled after the turn has been passed on.
    pub fn run<'m>(
        &self,
        input: &OpenInput,
        place: impl FnMut(&mut PendingEntries) -> Result<Option<ReservedBlock<'m>>> + Send,
    ) -> Result<EntryCounts> {
        let (plan, budget, shape) = (self.plan, &self.pass.context.budget, self.plan.shape());
        let sampler = self.sample_bytes.map(|bytes| KeySampler::new(bytes, input.side));
        let order = Sequencer::new((place, EntryCounts::default()));
        let scanned = input.scan(self.pass, |buffers: &mut EntryBuffers, visit| {
            let EntryBuffers { keys, rows, rendered, encoded, encodes_early } = buffers;
            plan.keys.read(visit.batch, keys)?;
            plan.pieces.prepare(visit.batch)?;
            let (batch, first_number, empty_keys) = (&*visit.batch, visit.first_row, keys.count_empty());
            if let Some(sampler) = &sampler {
                sampler.offer(&batch.text, keys, |row| first_number + row as u64, |_| true);
            }
            if self.keeps_all_rows {
                rows.splice(.., 0..batch.rows() as u32);
            } else {
                keys.select(rows, |hash| self.filter.is_none_or(|filter| filter.may_hold(hash)));
            }

            // A batch whose pieces are large is rendered in several steps, and keeps its turn between them.
            let (step, mut rest, mut held) = (plan.pieces.rows_at_once(budget), &rows[..], None);
            loop {
                let rows = rest.split_off(..step.min(rest.len())).unwrap_or_default();
                plan.pieces.render(batch, rows, rendered, budget.written_record)?;
                let new = NewEntries {
                    batch,
                    keys,
                    rows,
                    pieces: &plan.pieces.list,
                    rendered,
                    shape,
                    first_number,
                };
                let sizes =
                    EntrySizes { rows: rows.len() as u64, bytes: new.size() as u64, largest: new.largest() };
                let mut pending = PendingEntries { new, sizes, encoded, is_encoded: false };
                if *encodes_early {
                    pending.encoded();
                }
                let mut turn = held.take().map_or_else(|| order.wait(visit.ticket), Ok)?;
                let (place, counts) = &mut *turn;
                let block = if rows.is_empty() { None } else { place(&mut pending)? };
                *encodes_early = pending.is_encoded;
                counts.sizes.add(sizes);
                if rest.is_empty() {
                    counts.empty_keys += empty_keys;
                    if first_number == 0 && input.notes.may_have_header {
                        counts.first_key = keys.spans.first().map(|key| batch.text[key.range()].to_vec());
                    }
                    turn.pass();
                } else {
                    held = Some(turn);
                }
                if let Some(block) = block {
                    block.write(&new);
                }
                if held.is_none() {
                    return Ok(());
                }
            }
        })?;
        let sample = sampler.map(KeySampler::finish).unwrap_or_default();
        Ok(EntryCounts { scanned, sample, ..order.into_inner().1 })
    }
}
