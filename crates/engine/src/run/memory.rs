//! Opens a run's inputs so that, if the memory limit is too low, the error names a limit that is enough.
//!
//! Memory is asked for in several steps: as each input is opened, as each join is planned, and as later files are
//! read. An error that knew only of the step that failed would send the user on to the next error. So all inputs are
//! opened before the budget is checked, and the budget is given upper bounds for the later steps.

use std::path::Path;
use std::sync::LazyLock;

use keyjoin_formats::input::OpenInput;
use keyjoin_formats::open::{TypedPlan, expect_later_files, open_input};
use keyjoin_formats::options::{Destination, Format};
use keyjoin_runtime::budget::Budget;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Error, Result, StepError};
use keyjoin_storage::read::Listing;

use super::targets::Targets;
use crate::options::Options;
use crate::plan::JoinSpec;

/// Opens the left input and then the right ones.
pub(super) fn open_inputs(
    specs: &[JoinSpec],
    listings: Vec<Listing>,
    targets: &Targets,
    context: &mut Context,
) -> Result<Vec<OpenInput>> {
    reserve_for_stores(targets, context);
    let (options, mut inputs) = (specs[0].options, Vec::new());
    for (index, listing) in listings.into_iter().enumerate() {
        expect_later_files(&listing, &mut context.budget);
        let (side, key) = JoinSpec::side_and_key(specs, index);
        match open_input(side, listing, options.read_options(index), &key, context) {
            // The budget reports this below, when it also knows what the other inputs need.
            Err(StepError::Failed(Error::Memory(_))) if context.budget.has_shortfall() => {}
            input => inputs.push(input?),
        }
    }
    expect_typed(options, &inputs, &mut context.budget);
    context.budget.check()?;
    Ok(inputs)
}

/// Reserves the buffers for HDFS and S3. They grow with the memory limit, so a larger limit that an error names has
/// to allow for larger buffers.
fn reserve_for_stores(targets: &Targets, context: &mut Context) {
    let (stores, budget) = (context.stores.clone(), &mut context.budget);
    let targets: Vec<_> = targets.all().into_iter().filter(|target| !target.is_stream()).cloned().collect();
    let needed = move |limit| {
        stores.memory(limit) + targets.iter().map(|target| target.upload_memory(limit)).sum::<u64>()
    };
    let (now, joins) = (needed(budget.memory as u64), budget.joins as u64);
    budget.reserve(now, || "reaching HDFS or S3".to_owned());
    budget.expect(move |limit| needed(limit).saturating_sub(now) / joins);
}

/// Gives the budget an upper bound on the memory for Parquet. At worst, a join decodes every column of its Parquet
/// inputs, and encodes all columns for each typed output.
fn expect_typed(options: &Options, inputs: &[OpenInput], budget: &mut Budget) {
    let typed_inputs: Vec<_> =
        inputs.iter().filter_map(|input| input.decoding_memory(budget.for_unplanned())).collect();
    let is_parquet = |format: Option<Format>, path: Option<&Path>| {
        let named = format.or_else(|| Format::by_extension(path?));
        named.map_or(!typed_inputs.is_empty(), |format| format == Format::Parquet)
    };
    let output = &options.output;
    let main = matches!(output.destination, Destination::Batches(_))
        || is_parquet(output.format, output.destination.path());
    let unmatched =
        options.rights.iter().flat_map(|right| [&right.unmatched_left, &right.unmatched_right]).flatten();
    let outputs = usize::from(main) + unmatched.filter(|path| is_parquet(None, Some(path))).count();
    let leaves = inputs.iter().flat_map(|input| {
        (0..input.schema.names.len())
            .map(|column| input.column_type(column).map_or(1, |typed| typed.leaves()))
    });
    let encoding = outputs as u64 * TypedPlan::least_memory(leaves.sum());
    let decoding = LazyLock::new(move || {
        let pages = typed_inputs.iter().map(|measure| measure()).max();
        Budget::memory_for_unplanned(pages.unwrap_or(0))
    });
    budget.expect(move |_| encoding.saturating_add(*decoding));
}
