//! Finds the keys' columns, and settles how keys compare and which of a key's rows are used.

use std::sync::Arc;

use keyjoin_kernel::key::{DateFormat, Hasher, KeyReader, KeyRules, TimeReader};
use keyjoin_kernel::table::{self, AsOf};

use super::Step;
use super::lookup::Lookup;
use crate::error::{Result, usage};
use crate::input::names::Name;
use crate::words::{printable, quoted};
use crate::{How, Keep, KeyOptions, ReadOptions};

pub(super) struct ResolvedKeys {
    pub left: KeyReader,
    pub right: KeyReader,
    pub names: Vec<(String, String)>,
    pub time_names: Option<(String, String)>,
    pub keep: table::Keep,
}

pub(super) fn resolve(
    step: &Step,
    left: &mut Lookup,
    right: &mut Lookup,
    hasher: Hasher,
) -> Result<ResolvedKeys> {
    let mut find = |(in_left, in_right): &(Name, Name)| -> Result<_> {
        let (left, right) = (left.find(in_left)?, right.find(in_right)?);
        Ok(((left.column, right.column), (left.name, right.name)))
    };
    let (columns, names): (Vec<_>, _) = step.keys.iter().map(&mut find).collect::<Result<_>>()?;
    let (times, time_names) = step.time.as_ref().map(find).transpose()?.unzip();
    let ((left_columns, right_columns), (left_time, right_time)) =
        (columns.into_iter().unzip(), times.unzip());
    let (options, kind) = (step.options, Arc::default());
    let reader = |columns, time: Option<_>, read| -> Result<_> {
        let time = time.map(|column| TimeReader { column, kind: Arc::clone(&kind) });
        let mut rules = rules(&options.keys, read)?;
        if options.left_read.date_format.is_some() || step.right.read.date_format.is_some() {
            rules.date_format.get_or_insert(DateFormat::ISO);
        }
        Ok(KeyReader { columns, rules, hasher, time })
    };
    let keep = match (options.keep, step.right.how) {
        _ if step.time.is_some() => table::Keep::AsOf(AsOf {
            direction: options.direction.unwrap_or_default(),
            tolerance: step.tolerance.map_or(u128::MAX, |tolerance| tolerance.distance),
        }),
        (Some(Keep::First), _) => table::Keep::First,
        (Some(Keep::Last), _) => table::Keep::Last,
        (None, How::Semi | How::Anti) => table::Keep::Any,
        (None, _) => table::Keep::All,
    };
    let (left, right) = (
        reader(left_columns, left_time, &options.left_read)?,
        reader(right_columns, right_time, &step.right.read)?,
    );
    Ok(ResolvedKeys { left, right, names, time_names, keep })
}

fn rules(
    &KeyOptions { exact, ignore_case, numeric, match_empty }: &KeyOptions,
    read: &ReadOptions,
) -> Result<KeyRules> {
    let date_format = read.date_format.as_deref().map(|format| {
        DateFormat::new(format).or_else(|why| {
            usage(format!(
                "--date-format: {} will not do, as {}; try one like %d/%m/%Y",
                quoted(format),
                printable(&why)
            ))
        })
    });
    Ok(KeyRules {
        exact,
        ignore_case,
        numeric,
        match_empty,
        date_format: date_format.transpose()?,
        nulls: read.nulls.clone(),
    })
}
