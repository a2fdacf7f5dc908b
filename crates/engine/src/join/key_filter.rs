//! Reads the keys of a small left input into a Bloom filter, so that most rows of a huge right input need be
//! neither held nor spilled.

use keyjoin_formats::input::{OpenInput, ScanPass};
use keyjoin_kernel::key::{KeyFilter, KeyReader, Keys};
use keyjoin_kernel::matcher::Selection;
use keyjoin_runtime::budget::Budget;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;

use crate::plan::JoinPlan;

/// A right input that is smaller than this loads too quickly for a filter to help.
const WORTH_FILTERING: u64 = 4 << 20;

/// Returns the size of the filter, or `None` if a filter would not pay or would change a result.
pub fn key_filter_bytes(
    plan: &JoinPlan,
    left: &OpenInput,
    right: &OpenInput,
    budget: &Budget,
) -> Option<usize> {
    let options = plan.spec.options;
    // These must know about the keys that repeat, even among rows that match nothing.
    let needs_every_key = options.report.is_some()
        || options.validate.is_some()
        || (plan.build.matcher.selection().is_some_and(Selection::discards) && plan.rescans_right());
    let left_bytes = left.stored_bytes().and(left.text_bytes())?;
    // An entry has a cell for every column, even for each member that its JSON record lacks. If the records share
    // few names, the entries are far larger than the text.
    let cell_bytes: u64 = plan.build.pieces.list.iter().map(|piece| piece.overhead() as u64).sum();
    let entry_bytes = right.estimated_rows().filter(|_| right.is_json()).map(|rows| rows * cell_bytes);
    let right_bytes = right.text_bytes().max(entry_bytes).unwrap_or(8 * WORTH_FILTERING);
    let is_lopsided = right_bytes >= 8 * left_bytes
        && (right_bytes > WORTH_FILTERING || options.overrides.table_bytes.is_some());
    let wanted = 2 * left.estimated_rows()? as usize;
    (is_lopsided && !needs_every_key && wanted <= budget.table / 4)
        .then(|| wanted.max(64 << 10).min(budget.table / 4))
}

/// Scans the left input into a filter of about `bytes`.
pub fn read_key_filter(
    reader: &KeyReader,
    left: &OpenInput,
    bytes: usize,
    context: &Context,
) -> Result<KeyFilter> {
    let filter = KeyFilter::new(bytes);
    left.scan(ScanPass::new(context, "reading the keys of"), |keys: &mut Keys, visit| {
        reader.read(visit.batch, keys)?;
        keys.hashes.iter().for_each(|&hash| filter.insert(hash));
        Ok(())
    })?;
    Ok(filter)
}
