//! Finds, in samples of both inputs, the keys that would hold one reduce task up, and gives each several.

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

/// How many places of an input are looked at, and how many rows at each.
const PLACES: usize = 64;
const ROWS: usize = 512;
/// Fewer sightings than this say nothing of how common a key is.
const TELLING: u32 = 8;
/// Remote reads mostly wait.
const THREADS: usize = 8;

/// The keys of the first rows of a portion. A fault is left for the task that meets it.
fn glance(
    input: &OpenInput,
    reader: &KeyReader,
    portion: &ScanRange,
    context: &Context,
) -> Result<Vec<Vec<u8>>> {
    let mut context = context.clone();
    context.budget.threads = 1;
    let (pass, seen) = (
        ScanPass { glance: Some(portion), growth: 16.0, ..ScanPass::new(&context, "sampling") },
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

/// The key of an input's first row, if that row may be a header.
pub(super) fn first_key(input: &OpenInput, reader: &KeyReader, context: &Context) -> Result<Option<Vec<u8>>> {
    let keys = input.traits.may_have_header.then(|| glance(input, reader, &input.portion, context));
    Ok(keys.transpose()?.and_then(|keys| keys.into_iter().next()))
}

/// About how many rows have each key that is common.
fn common_keys(input: &OpenInput, reader: &KeyReader, context: &Context) -> Result<HashMap<Vec<u8>, f64>> {
    let least = context.overrides.chunk_bytes.map_or(64 << 10, |chunk| 4 * chunk as u64);
    let size = (input.text_bytes().unwrap_or(0) / PLACES as u64).max(least);
    let cuts = splits::cut(&input.into(), size);
    let threads = (context.budget.table / (context.budget.decoder as usize).max(context.budget.worker))
        .clamp(1, THREADS);
    let places = cuts.iter().step_by(cuts.len().div_ceil(2 * PLACES));
    let samples = parallel::for_each(threads, places, |samples: &mut Vec<_>, cut| {
        samples.push(glance(input, reader, &cut.portion(), context)?);
        Ok(())
    })?;
    // For each key: its rows, the last place that had it, and whether another had it too.
    let (mut seen, mut rows, mut places) = (HashMap::<&[u8], (u32, usize, bool)>::new(), 0, 0);
    for sample in samples.iter().flatten().filter(|sample| !sample.is_empty()) {
        for key in sample.iter().filter(|key| !key.is_empty()) {
            let (count, place, is_scattered) = seen.entry(key).or_insert((0, places, false));
            (*count, *is_scattered) = (*count + 1, *is_scattered || *place != places);
        }
        (rows, places) = (rows + sample.len(), places + 1);
    }
    // In sorted data any key fills the place where it is seen.
    let common = seen
        .into_iter()
        .filter(|&(_, (count, _, is_scattered))| count >= TELLING && (is_scattered || places == 1));
    let scale = input.estimated_rows().unwrap_or(0) as f64 / rows as f64;
    Ok(common.map(|(key, (count, ..))| (key.to_vec(), f64::from(count) * scale)).collect())
}

/// The keys that are more work than one of `hashed` tasks should have, with the tasks after those that each gets.
pub(super) fn find(
    plan: &JoinPlan,
    inputs: [&OpenInput; 2],
    hashed: usize,
    context: &Context,
) -> Result<Vec<HotKey>> {
    let common = [
        common_keys(inputs[0], &plan.left_keys, context)?,
        common_keys(inputs[1], &plan.build.keys, context)?,
    ];
    // If a key's left rows match different right rows, the matched ones could not be counted across tasks. The
    // samples have still shown the kind of the join's ordinals, which saves a round.
    let Some(selection) = plan.build.matcher.selection() else { return Ok(Vec::new()) };
    let usual =
        inputs.iter().map(|input| input.text_bytes().unwrap_or(0) as f64).sum::<f64>() / hashed as f64;
    let (pairs_all, row_bytes) = (selection == Selection::All, inputs.map(|input| input.sample.row_bytes()));
    let weigh = |key: &'_ Vec<u8>| {
        let rows = common.each_ref().map(|common| common.get(key).copied().unwrap_or(1.0));
        let [left, right] = [rows[0] * row_bytes[0], rows[1] * row_bytes[1]];
        // Choosing one right row of a key takes all of them.
        let spread = if pairs_all && right > left { Side::Right } else { Side::Left };
        let work = if pairs_all { rows[0] * rows[1] * row_bytes[spread as usize] } else { left };
        ((work / usual).ceil() as usize, key.clone(), spread)
    };
    let keys = common[0].keys().chain(common[1].keys().filter(|key| !common[0].contains_key(*key)));
    let mut heavy: Vec<_> = keys.map(weigh).filter(|&(tasks, ..)| tasks > 1).collect();
    heavy.sort_unstable_by(|a, b| (b.0, &b.1).cmp(&(a.0, &a.1)));

    let (mut hot, mut next, end) = (Vec::new(), hashed, 4 * hashed + 16);
    for (tasks, key, spread) in heavy {
        let tasks = tasks.min((end - next) / 2);
        if tasks > 1 {
            hot.push(HotKey { key, spread, tasks: next..next + tasks });
            next += tasks;
        }
    }
    Ok(hot)
}
