//! Sends left rows to their outputs once their matches are known, whichever strategy has found those.

use std::sync::Mutex;

use keyjoin_formats::input::{ScanCounts, ScannedBatch};
use keyjoin_kernel::Batch;
use keyjoin_kernel::matcher::{Match, Selection};
use keyjoin_runtime::error::Result;
use keyjoin_runtime::parallel::{locked, unlocked};

use super::entries::EntrySizes;
use super::running_join::RunningJoin;
use super::stats::{JoinStats, LeftStats};
use crate::custom::Logic;
use crate::emit::{
    ChannelBatch, EmitBuffers, MapperEmitter, MatchStore, MatchedRows, OutputChannel, SpliceEmitter, Wanted,
};
use crate::options::How;
use crate::plan::CustomPlan;

/// The outputs of one scan of the left input.
pub(super) struct LeftRows<'a> {
    main: OutputChannel<'a>,
    unmatched: Option<OutputChannel<'a>>,
    stats: Mutex<LeftStats>,
}

/// One thread's buffers, for the main output and for the file of unmatched rows.
pub(super) type LeftBuffers = [EmitBuffers; 2];

/// The outputs of one batch.
pub(super) struct LeftBatch<'a> {
    stats: &'a Mutex<LeftStats>,
    first_row: u64,
    main: ChannelBatch<'a>,
    unmatched: Option<ChannelBatch<'a>>,
}

impl<'a> LeftRows<'a> {
    /// Chooses the emitter of each output.
    pub fn new(RunningJoin { plan, outputs, context, .. }: RunningJoin<'a>) -> Self {
        let (budget, unordered) = (&context.budget, plan.spec.options.unordered);
        let splice = |layout, wanted, sink| {
            OutputChannel::new(SpliceEmitter { layout, wanted, budget }, sink, unordered, context)
        };
        let main = match (&plan.custom, plan.how) {
            (Some(plan @ CustomPlan { logic: Logic::Map(mapper), .. }), _) => OutputChannel::new(
                MapperEmitter { mapper: *mapper, plan, budget },
                outputs.main,
                unordered,
                context,
            ),
            (_, How::Inner | How::Right | How::Semi) => {
                splice(&plan.main.rows, Wanted::Matched, outputs.main)
            }
            (_, How::Left | How::Full) => splice(&plan.main.rows, Wanted::All, outputs.main),
            (_, How::Anti) => splice(&plan.main.rows, Wanted::Unmatched, outputs.main),
        };
        let unmatched = plan.unmatched_left.as_ref().zip(outputs.unmatched_left);
        let unmatched = unmatched.map(|(file, sink)| splice(&file.rows, Wanted::Unmatched, sink));
        Self { main, unmatched, stats: Mutex::default() }
    }

    pub fn begin<'b, 'v: 'b>(
        &'b self,
        visit: &mut ScannedBatch<'v>,
        [main, unmatched]: &'b mut LeftBuffers,
    ) -> Result<LeftBatch<'b>> {
        Ok(LeftBatch {
            stats: &self.stats,
            first_row: visit.first_row,
            main: self.main.begin(visit, main)?,
            unmatched: self.unmatched.as_ref().map(|channel| channel.begin(visit, unmatched)).transpose()?,
        })
    }

    pub fn finish(self, scanned: ScanCounts, empty_keys: u64, stats: &mut JoinStats) {
        stats.rows_out += self.main.rows_out();
        stats.left = LeftStats { scanned, empty_keys, ..unlocked(self.stats) };
    }
}

impl LeftBatch<'_> {
    /// Counts and writes the batch's rows from index `first` on, given what each of them matches.
    pub fn emit(
        &mut self,
        batch: &Batch,
        first: usize,
        matches: &[Match],
        store: &dyn MatchStore,
    ) -> Result<()> {
        let is_match = |own: &Match| *own != Match::NONE;
        let matched = matches.iter().filter(|own| is_match(own)).count();
        let mut stats = locked(self.stats);
        stats.matched += matched as u64;
        stats.first_row_matched |=
            self.first_row + first as u64 == 0 && matches.first().is_some_and(is_match);
        drop(stats);
        let rows = MatchedRows { batch, first, matches, store };
        self.unmatched.iter_mut().chain([&mut self.main]).try_for_each(|output| output.emit(rows))
    }

    pub fn finish(self) -> Result<()> {
        self.main.finish()?;
        self.unmatched.map_or(Ok(()), ChannelBatch::finish)
    }
}

/// Estimates how many bytes of output each byte of the left input gives, if each row matches one of the right's
/// `keys` distinct keys. The scan makes its chunks smaller by that factor, so that their output stays in the cache.
pub(super) fn output_growth(
    RunningJoin { plan, left, .. }: RunningJoin,
    sizes: EntrySizes,
    keys: u64,
) -> f64 {
    let row = left.sample.row_bytes();
    let matches_all = plan.build.matcher.selection() == Some(Selection::All);
    let matches = if matches_all { sizes.rows.max(1) as f64 / keys.max(1) as f64 } else { 1.0 };
    let each = (row + (plan.main.rows.left.overhead() + sizes.mean()) as f64) / row;
    // One hot key must not make every chunk tiny, unless the left is so small that there are still few chunks.
    let harmless = left.text_bytes().map_or(0.0, |bytes| f64::from(u32::MAX) / bytes as f64);
    (matches * each).min(harmless.max(64.0 * each))
}
