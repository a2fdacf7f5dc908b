//! `--validate`: refuses keys that repeat, before any row is written.

use std::sync::Mutex;

use keyjoin_formats::input::{OpenInput, ScanPass};
use keyjoin_kernel::key::{KeyReader, Keys};
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Error, Result, StepError};
use keyjoin_runtime::parallel::{locked, unlocked};
use keyjoin_runtime::words::{self, counted, grouped};
use serde::{Deserialize, Serialize};

use super::build_side::{BuildRows, BuildSideLoader};
use super::entries::EntryScan;
use super::key_stats::KeyStats;
use super::reduce_side;
use super::strategy::StrategyChoice;
use crate::options::Validate;
use crate::plan::EntryPlan;

/// How many places of one key a message gives.
const PLACES: usize = 3;

/// How many rows have a key, and where the first few are.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct KeyPlaces {
    count: u64,
    /// Each place is a row's number, with its file and line.
    places: Vec<(u64, String)>,
}

impl KeyPlaces {
    /// Adds the places of the same key among later rows.
    pub fn add(&mut self, later: Self) {
        self.count += later.count;
        self.places.extend(later.places);
        self.places.truncate(PLACES);
    }
}

/// Fails if a key repeats in an input. This builds a table of the keys alone, for an input that has no other.
pub(super) fn check_unique(
    input: &OpenInput,
    keys: &KeyReader,
    rule: Validate,
    context: &Context,
) -> Result<()> {
    check_repeats(&count_repeats(input, keys, context)?, input, keys, rule, context)
}

/// Finds the keys that repeat in an input, on disk if they do not fit in memory.
pub fn count_repeats(input: &OpenInput, keys: &KeyReader, context: &Context) -> Result<KeyStats> {
    let (plan, budget, mut stats) = (EntryPlan::of_equal_keys(keys), &context.budget, KeyStats::of_repeats());
    let start_with = StrategyChoice::worth_trying(&plan, input, budget);
    let loader = BuildSideLoader { start_with, is_forced: false, filter: None, rejects: None };
    match loader.load(&EntryScan::new(&plan, ScanPass::new(context, "checking the keys of")), input)?.0 {
        BuildRows::InTable(mut table) => {
            stats.add_table(&*table.index(&plan, budget), &context.hasher, budget.threads)?
        }
        BuildRows::InPartitions(partitions, sizes) => {
            reduce_side::count_keys(partitions, &plan, sizes, &mut stats, context)?
        }
    }
    Ok(stats)
}

/// Fails if the statistics list any repeated keys, and names some of them with their lines.
pub(super) fn check_repeats(
    stats: &KeyStats,
    input: &OpenInput,
    keys: &KeyReader,
    rule: Validate,
    context: &Context,
) -> Result<()> {
    let Some(examples @ [_, ..]) = stats.repeated.as_deref() else { return Ok(()) };
    Err(refusal(stats, locate(examples, input, keys, context)?, input, keys, rule))
}

/// Scans an input for the rows that have some keys.
pub fn locate(
    examples: &[Vec<u8>],
    input: &OpenInput,
    keys: &KeyReader,
    context: &Context,
) -> Result<Vec<KeyPlaces>> {
    let found = Mutex::new(vec![KeyPlaces::default(); examples.len()]);
    input.scan(ScanPass::new(context, "finding the repeated keys in"), |read: &mut Keys, visit| {
        keys.read(visit.batch, read)?;
        for (row, key) in read.spans.iter().enumerate() {
            if let Some(example) =
                examples.iter().position(|example| *example == visit.batch.text[key.range()])
            {
                let (KeyPlaces { count, places }, number) =
                    (&mut locked(&found)[example], visit.first_row + row as u64);
                *count += 1;
                if places.get(PLACES - 1).is_none_or(|(last, _)| number < *last) {
                    places.push((number, (visit.place_of)(visit.batch, row)));
                    places.sort();
                    places.truncate(PLACES);
                }
            }
        }
        Ok(())
    })?;
    Ok(unlocked(found))
}

/// Returns the error for the repeated keys that the statistics list, given where each of them was `found`.
pub fn refusal(
    stats: &KeyStats,
    found: Vec<KeyPlaces>,
    input: &OpenInput,
    keys: &KeyReader,
    rule: Validate,
) -> StepError {
    let repeats = if stats.duplicate_keys == 1 { "repeats" } else { "repeat" };
    let mut message = format!(
        "--validate {rule} failed: {} {repeats} in {}",
        counted(stats.duplicate_keys, "key"),
        input.name()
    );
    for (key, KeyPlaces { count, places }) in stats.repeated.iter().flatten().zip(found) {
        let more = if count > places.len() as u64 {
            format!(" and {} more", grouped(count - places.len() as u64))
        } else {
            String::new()
        };
        let places: Vec<String> = places.into_iter().map(|(_, place)| place).collect();
        message += &format!("\n  {} at {}{more}", words::quoted_key(&keys.spell(key)), places.join(", "));
    }
    Error::Check(message).into()
}
