//! Suggests keys when none is given, by how well the values at the start of each column overlap.

use std::collections::HashSet;

use keyjoin_kernel::key::{KeyReader, KeyRules, Keys};

use crate::context::Context;
use crate::error::{Result, Stop};
use crate::input::names::alike;
use crate::input::{Input, Pass};
use crate::parallel::Turnstile;
use crate::words::{self, shell_word};

const MOST_COLUMNS: usize = 100;
const SUGGESTIONS: usize = 5;

/// The start of one column.
struct Values {
    /// How `--on` would refer to it.
    reference: String,
    name: String,
    /// The hashes of its keys that are not empty.
    rows: Vec<u64>,
}

/// Reads up to `cells` cells of an input.
fn read_columns(input: &mut Input, cells: usize, context: &Context) -> Result<Vec<Values>> {
    let count = input.schema.names.len().min(MOST_COLUMNS);
    input.keep_columns((0..count).collect(), &mut context.budget.clone());
    let reader = |column: usize| KeyReader {
        columns: vec![column.into()],
        rules: KeyRules::default(),
        hasher: context.hasher,
        time: None,
    };
    let (columns, rows) = (Turnstile::new(vec![Vec::new(); count]), cells / count.max(1));
    let scanned = input.scan(Pass::new(context, "sampling"), |keys: &mut Keys, visit| {
        let mut columns = columns.wait(visit.ticket)?;
        let wanted = rows.saturating_sub(visit.first_row as usize);
        for (column, hashes) in columns.iter_mut().enumerate() {
            reader(column).read(visit.batch, keys)?;
            let filled = keys.spans.iter().zip(&keys.hashes).take(wanted).filter(|(key, _)| key.len > 0);
            hashes.extend(filled.map(|(_, hash)| hash));
        }
        if wanted <= visit.batch.rows() {
            return Err(Stop::Enough);
        }
        columns.pass();
        Ok(())
    });
    if !matches!(scanned, Err(Stop::Enough)) {
        scanned?;
    }
    // With no key to look for, the first row has been taken for a header. A number in it suggests otherwise.
    let is_data =
        !input.may_nest() && input.schema.names.iter().any(|name| name.trim().parse::<f64>().is_ok());
    let values = |(column, (name, rows)): (usize, (&String, Vec<u64>))| {
        let needs_quotes = name.contains([',', '=', '"']) || name.bytes().all(|byte| byte.is_ascii_digit());
        let reference = match () {
            () if is_data || !input.schema.named || name.trim().is_empty() => (column + 1).to_string(),
            () if needs_quotes => format!("\"{}\"", name.replace('"', "\"\"")),
            () => name.clone(),
        };
        Values { reference, name: name.clone(), rows }
    };
    Ok(input.schema.names.iter().zip(columns.into_inner()).enumerate().map(values).collect())
}

/// The message for a join without a key.
pub(crate) fn suggest_keys(left: &mut Input, right: &mut Input, context: &Context) -> Result<String> {
    let cells = (context.budget.table / 64).min(2_000_000);
    let (lefts, rights) = (
        read_columns(
            left,
            (cells / 4).min(20_000_000 / right.schema.names.len().clamp(1, MOST_COLUMNS)),
            context,
        )?,
        read_columns(right, cells, context)?,
    );
    let distinct = |values: &Values| values.rows.iter().copied().collect::<HashSet<u64>>();
    let left_distinct: Vec<usize> = lefts.iter().map(|values| distinct(values).len()).collect();
    let mut ranked = Vec::new();
    for partner in &rights {
        let known = distinct(partner);
        let uniqueness = known.len() as f64 / partner.rows.len().max(1) as f64;
        for (column, &variety) in lefts.iter().zip(&left_distinct) {
            let found = column.rows.iter().filter(|hash| known.contains(hash)).count();
            let same_name = alike(&column.name, &partner.name);
            // A key is found often, is unique on the right, and is not a flag whose few values are found anywhere.
            let coverage = (variety as f64 / known.len().max(1) as f64).min(1.0).powf(0.15);
            let score =
                (found as f64 / column.rows.len().max(1) as f64).powi(5) * (0.2 + uniqueness) * coverage;
            if found > 0 || same_name {
                let on = if column.reference == partner.reference {
                    column.reference.clone()
                } else {
                    format!("{}={}", column.reference, partner.reference)
                };
                let (share, unique) = (
                    words::share(found as u64, column.rows.len() as u64),
                    if uniqueness == 1.0 { ", which are unique" } else { "" },
                );
                let bonus = if same_name { 0.1 } else { 0.0 };
                ranked.push((
                    score + bonus,
                    shell_word(&on),
                    format!("{share} of left values are among the right's{unique}"),
                ));
            }
        }
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let best = ranked.first().map_or(0.0, |best| best.0);
    let lines = ranked
        .iter()
        .take(SUGGESTIONS)
        .filter(|(score, ..)| *score >= best / 10.0)
        .map(|(_, on, why)| format!("\n  --on {on}   # {why}"));
    Ok(match lines.collect::<String>() {
        lines if lines.is_empty() => format!(
            "--on is missing, and no two columns share values in their first rows\n  {} has {}\n  {} has {}",
            left.name(),
            words::listed(&left.schema.names),
            right.name(),
            words::listed(&right.schema.names)
        ),
        lines => format!(
            "--on is missing; by their first rows, {} and {} may join on{lines}",
            left.name(),
            right.name()
        ),
    })
}
