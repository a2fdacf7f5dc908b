//! Finds hot keys in samples of both inputs. A hot key has so many rows that one reduce task would take much longer
//! than the others, so its rows are spread over several tasks.

use std::collections::HashMap;
use std::sync::Mutex;

use keyjoin_engine::plan::JoinPlan;
use keyjoin_formats::input::{OpenInput, ScanPass, ScanRange};
use keyjoin_kernel::key::{KeyReader, Keys};
use keyjoin_kernel::matcher::Selection;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Result, StepError};
use keyjoin_runtime::parallel::{self, locked, unlocked};
use keyjoin_runtime::side::Side;

use super::splits;
use crate::protocol::HotKey;

/// An input is sampled at about `PLACES` places, and up to `ROWS` rows are read at each.
const PLACES: usize = 64;
const ROWS: usize = 512;
/// A key that occurs less often than this in the sample is not treated as common, because that may be chance.
const MIN_OCCURRENCES: u32 = 8;
/// The most threads that read samples. This can exceed the cores, because remote reads mostly wait.
const THREADS: usize = 8;

/// Returns the keys of the first rows in a range of an input. A malformed row only ends the sample. The task that
/// reads that row later reports it.
fn sample_keys(
    input: &OpenInput,
    reader: &KeyReader,
    range: &ScanRange,
    context: &Context,
) -> Result<Vec<Vec<u8>>> {
    let mut context = context.clone();
    context.budget.threads = 1;
    let (pass, seen) = (
        ScanPass { sample_of: Some(range), growth: 16.0, ..ScanPass::new(&context, "sampling") },
        Mutex::new(Vec::new()),
    );
    let scanned = input.scan_until(pass, |keys: &mut Keys, visit| {
        reader.read(visit.batch, keys)?;
        locked(&seen).extend(keys.spans.iter().take(ROWS).map(|key| visit.batch.text[key.range()].to_vec()));
        Ok(!keys.spans.is_empty())
    });
    match scanned {
        Ok(_)
        | Err(StepError::Failed(
            keyjoin_runtime::error::Error::Data(_) | keyjoin_runtime::error::Error::Usage(_),
        )) => Ok(unlocked(seen)),
        Err(stop) => Err(stop),
    }
}

/// Returns the key of an input's first row, if that row may be a header.
pub(super) fn first_key(input: &OpenInput, reader: &KeyReader, context: &Context) -> Result<Option<Vec<u8>>> {
    let keys = input.notes.may_have_header.then(|| sample_keys(input, reader, &input.range, context));
    Ok(keys.transpose()?.and_then(|keys| keys.into_iter().next()))
}

/// Returns the keys that are common in a sample of an input, each with its estimated number of rows.
fn common_keys(input: &OpenInput, reader: &KeyReader, context: &Context) -> Result<HashMap<Vec<u8>, f64>> {
    let least = context.overrides.chunk_bytes.map_or(64 << 10, |chunk| 4 * chunk as u64);
    let size = (input.text_bytes().unwrap_or(0) / PLACES as u64).max(least);
    let splits = splits::divide(&input.into(), size);
    let threads = (context.budget.table / (context.budget.decoder as usize).max(context.budget.worker))
        .clamp(1, THREADS);
    let places = splits.iter().step_by(splits.len().div_ceil(2 * PLACES));
    let samples = parallel::for_each(threads, places, |samples: &mut Vec<_>, split| {
        samples.push(sample_keys(input, reader, &split.scan_range(), context)?);
        Ok(())
    })?;
    // For each key, count its rows, and note the first place that had it and whether another place had it too.
    let (mut seen, mut rows, mut places) = (HashMap::<&[u8], (u32, usize, bool)>::new(), 0, 0);
    for sample in samples.iter().flatten().filter(|sample| !sample.is_empty()) {
        for key in sample.iter().filter(|key| !key.is_empty()) {
            let (count, place, is_scattered) = seen.entry(key).or_insert((0, places, false));
            (*count, *is_scattered) = (*count + 1, *is_scattered || *place != places);
        }
        (rows, places) = (rows + sample.len(), places + 1);
    }
    // In sorted data, even a rare key can fill the sample at one place. So a common key must be seen at two.
    let common = seen
        .into_iter()
        .filter(|&(_, (count, _, is_scattered))| count >= MIN_OCCURRENCES && (is_scattered || places == 1));
    let scale = input.estimated_rows().unwrap_or(0) as f64 / rows as f64;
    Ok(common.map(|(key, (count, ..))| (key.to_vec(), f64::from(count) * scale)).collect())
}

/// Returns the keys that are more work than an average reduce task has. The tasks `0..hashed_tasks` take the
/// ordinary keys, and each hot key gets a range of the tasks after those.
pub(super) fn find(
    plan: &JoinPlan,
    inputs: [&OpenInput; 2],
    hashed_tasks: usize,
    context: &Context,
) -> Result<Vec<HotKey>> {
    let common = [
        common_keys(inputs[0], &plan.left_keys, context)?,
        common_keys(inputs[1], &plan.build.keys, context)?,
    ];
    // In an as-of join, the left rows of one key match different right rows. If the key were spread over tasks, the
    // matched right rows could not be counted. The sampling above is still useful: it has shown whether the join's
    // ordinals are numbers or times, which saves a round.
    let Some(selection) = plan.build.matcher.selection() else { return Ok(Vec::new()) };
    let usual =
        inputs.iter().map(|input| input.text_bytes().unwrap_or(0) as f64).sum::<f64>() / hashed_tasks as f64;
    let (pairs_all, row_bytes) = (selection == Selection::All, inputs.map(|input| input.sample.row_bytes()));
    let weigh = |key: &'_ Vec<u8>| {
        let rows = common.each_ref().map(|common| common.get(key).copied().unwrap_or(1.0));
        let [left, right] = [rows[0] * row_bytes[0], rows[1] * row_bytes[1]];
        // To choose one right row for a key, as `--keep` does, a task needs all the key's right rows.
        let spread = if pairs_all && right > left { Side::Right } else { Side::Left };
        let work = if pairs_all { rows[0] * rows[1] * row_bytes[spread as usize] } else { left };
        ((work / usual).ceil() as usize, key.clone(), spread)
    };
    let keys = common[0].keys().chain(common[1].keys().filter(|key| !common[0].contains_key(*key)));
    let mut heavy: Vec<_> = keys.map(weigh).filter(|&(tasks, ..)| tasks > 1).collect();
    heavy.sort_unstable_by(|a, b| (b.0, &b.1).cmp(&(a.0, &a.1)));

    let (mut hot, mut next, end) = (Vec::new(), hashed_tasks, 4 * hashed_tasks + 16);
    for (tasks, key, spread) in heavy {
        let tasks = tasks.min((end - next) / 2);
        if tasks > 1 {
            hot.push(HotKey { key, spread, tasks: next..next + tasks });
            next += tasks;
        }
    }
    Ok(hot)
}
