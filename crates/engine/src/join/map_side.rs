//! The map-side join: the left input streams past one table that holds the whole right input.
//!
//! On one machine these steps run one after another. On a cluster, each task probes its own copy of the table,
//! and the coordinator does the other steps.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use keyjoin_formats::input::ScanPass;
use keyjoin_kernel::key::Keys;
use keyjoin_kernel::matcher::{Match, MatchIndex};
use keyjoin_runtime::error::Result;
use keyjoin_runtime::side::Side;

use super::entries::EntrySizes;
use super::key_stats::KeyStats;
use super::left_rows::{LeftBuffers, LeftRows, output_growth};
use super::right_rows::write_unmatched_right;
use super::running_join::RunningJoin;
use super::sample::{KeySampler, LEFT_SAMPLE};
use super::stats::JoinStats;
use super::validate;
use crate::options::Validate;

/// Fails if a key repeats in the table.
pub fn validate_right(join: RunningJoin, index: &dyn MatchIndex, rule: Validate) -> Result<()> {
    let mut repeats = KeyStats::of_repeats();
    if index.table().has_repeats() {
        repeats.add_table(index, &join.context.hasher, join.context.budget.threads)?;
    }
    validate::check_repeats(&repeats, join.right, &join.plan.build.keys, rule, join.context)
}

/// Probes the table with every left row, and writes the rows that come of that.
pub fn probe_left(
    join: RunningJoin,
    index: &dyn MatchIndex,
    sizes: EntrySizes,
    stats: &mut JoinStats,
) -> Result<()> {
    let (output, empty_keys) = (LeftRows::new(join), AtomicU64::new(0));
    let unmatched = KeySampler::new(LEFT_SAMPLE, Side::Left);
    let pass =
        ScanPass { growth: output_growth(join, sizes, index.table().keys()), ..join.first_pass("joining") };
    let scanned = join.left.scan(
        pass,
        |(keys, matches, buffers): &mut (Keys, Vec<Match>, LeftBuffers), mut visit| {
            join.plan.left_keys.read(visit.batch, keys)?;
            empty_keys.fetch_add(keys.count_empty(), Relaxed);
            let lists = index.probe(visit.batch.text.padded(), keys, matches);
            unmatched.offer_unmatched(&visit.batch.text, keys, |row| visit.first_row + row as u64, matches);
            let mut rows = output.begin(&mut visit, buffers)?;
            rows.emit(visit.batch, 0, matches, &lists)?;
            rows.finish()
        },
    )?;
    output.finish(scanned, empty_keys.into_inner(), stats);
    stats.unmatched_sample = unmatched.finish();
    Ok(())
}

/// Counts the right rows that the probes have matched, and writes the others if the join asks for them.
pub fn finish_right(join: RunningJoin, index: &dyn MatchIndex, stats: &mut JoinStats) -> Result<()> {
    stats.keys.add_table(index, &join.context.hasher, join.context.budget.threads)?;
    write_unmatched_right(join, stats, |keys: &mut Keys, visit, statuses| {
        join.plan.build.keys.read(visit.batch, keys)?;
        index.statuses(visit.batch.text.padded(), keys, &|row| visit.first_row + row as u64, statuses);
        Ok(())
    })
}
