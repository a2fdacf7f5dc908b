//! `--validate`: refuses keys that repeat, before any row is written.

use std::sync::Mutex;

use keyjoin_kernel::key::{KeyReader, Keys};

use super::load::{Loading, Stored};
use super::{Census, build, reduce};
use crate::context::Context;
use crate::error::Result;
use crate::input::{Input, Pass};
use crate::parallel::{locked, unlocked};
use crate::plan::Build;
use crate::words::{self, counted, grouped};
use crate::{Error, Validate};

/// How many places of one key a message gives.
const PLACES: usize = 3;

/// Fails if a key repeats in an input that no table is made of otherwise.
pub(super) fn check_unique(input: &Input, keys: &KeyReader, rule: Validate, context: &Context) -> Result<()> {
    let spec = Build::of_keys(keys);
    let loading = Loading::unforced(&spec, input, Pass::new(context, "checking the keys of"));
    let (loaded, mut census) = (loading.run(input)?, Census::new(std::iter::empty(), true));
    match loaded.stored {
        Stored::Table(mut region, blocks) => {
            let threads = context.budget.threads;
            census.add_table(&build(&mut region, &blocks, &spec, threads)?, &context.hasher, threads)?;
        }
        Stored::Partitions(partitions) => {
            reduce::take_census(partitions, &spec, loaded.sizes, &mut census, context)?
        }
    }
    check_census(&census, input, keys, rule, context)
}

/// Fails if a census that lists repeated keys has any, naming some with their lines.
pub(super) fn check_census(
    census: &Census,
    input: &Input,
    keys: &KeyReader,
    rule: Validate,
    context: &Context,
) -> Result<()> {
    let Some(examples @ [_, ..]) = census.repeated.as_deref() else { return Ok(()) };
    let found = Mutex::new(vec![(0, Vec::new()); examples.len()]);
    input.scan(Pass::new(context, "finding the repeated keys in"), |read: &mut Keys, visit| {
        keys.read(visit.batch, read)?;
        for (row, key) in read.spans.iter().enumerate() {
            if let Some(example) =
                examples.iter().position(|example| *example == visit.batch.text[key.range()])
            {
                let ((count, places), number) = (&mut locked(&found)[example], visit.first_row + row as u64);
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
    let repeats = if census.duplicate_keys == 1 { "repeats" } else { "repeat" };
    let mut message = format!(
        "--validate {rule} failed: {} {repeats} in {}",
        counted(census.duplicate_keys, "key"),
        input.name()
    );
    for (key, (count, places)) in examples.iter().zip(unlocked(found)) {
        let more = if count > places.len() as u64 {
            format!(" and {} more", grouped(count - places.len() as u64))
        } else {
            String::new()
        };
        let places: Vec<String> = places.into_iter().map(|(_, place)| place).collect();
        message += &format!("\n  {} at {}{more}", words::key(key, keys.rules.numeric), places.join(", "));
    }
    Err(Error::Check(message).into())
}
