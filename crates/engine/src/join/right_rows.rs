//! Writes the right rows that matched nothing. They come from a second scan of the right input, so they take no
//! memory and keep their order.

use keyjoin_formats::input::{ScanPass, ScannedBatch};
use keyjoin_kernel::matcher::{Match, MatchLists, RowStatus};
use keyjoin_runtime::error::Result;

use super::running_join::RunningJoin;
use super::stats::JoinStats;
use crate::emit::{EmitBuffers, MatchedRows, OutputChannel, SpliceEmitter, Wanted};

/// One thread's buffers. `State` is whatever the strategy needs to find the statuses.
#[derive(Default)]
struct RightBuffers<State> {
    state: State,
    statuses: Vec<RowStatus>,
    matches: Vec<Match>,
    outputs: [EmitBuffers; 2],
}

/// `find_statuses` is given a batch with a status for each row, and changes those of the rows that are not unmatched.
pub(super) fn write_unmatched_right<State: Default + Send>(
    RunningJoin { plan, right, outputs, context, .. }: RunningJoin,
    stats: &mut JoinStats,
    find_statuses: impl Fn(&mut State, &mut ScannedBatch, &mut [RowStatus]) -> Result<()> + Sync,
) -> Result<()> {
    if !plan.rescans_right() || stats.keys.matched == stats.right.rows {
        return Ok(());
    }
    let channel = |layout, sink| {
        let emitter = SpliceEmitter { layout, wanted: Wanted::Unmatched, budget: &context.budget };
        OutputChannel::new(emitter, sink, plan.spec.options.unordered, context)
    };
    let main = plan.main.right_only.as_ref().map(|layout| channel(layout, outputs.main));
    let side_file = plan.unmatched_right.as_ref().zip(outputs.unmatched_right);
    let side_file = side_file.map(|(file, sink)| channel(&file.rows, sink));
    let pass = ScanPass::new(context, "writing the unmatched rows of");
    let scanned = right.scan(pass, |buffers: &mut RightBuffers<State>, mut visit| {
        let RightBuffers { state, statuses, matches, outputs } = buffers;
        statuses.clear();
        statuses.resize(visit.batch.rows(), RowStatus::Unmatched);
        find_statuses(state, &mut visit, statuses)?;
        // A row that `--keep` has discarded counts as unmatched, but the join itself does not write it.
        for ((channel, takes_discarded), buffers) in
            [(&main, false), (&side_file, true)].into_iter().zip(outputs)
        {
            let Some(channel) = channel else { continue };
            let is_written = |status| {
                status == RowStatus::Unmatched || (status == RowStatus::Discarded && takes_discarded)
            };
            // The emitter writes the rows that have no match, so any other value skips a row.
            matches.clear();
            matches.extend(
                statuses.iter().map(|&status| if is_written(status) { Match::NONE } else { Match::one(0) }),
            );
            let mut output = channel.begin(&mut visit, buffers)?;
            output.emit(MatchedRows {
                batch: visit.batch,
                first: 0,
                matches,
                store: &MatchLists::default(),
            })?;
            output.finish()?;
        }
        Ok(())
    })?;
    stats.rows_out += main.map_or(0, |channel| channel.rows_out());
    right.check_same_rows(&stats.right, &scanned)
}
