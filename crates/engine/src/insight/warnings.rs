//! What the user should know of a join that succeeded.

use super::{Joined, near_miss};
use crate::Counts;
use crate::input::{Input, Scanned};
use crate::join::{KeySample, NULL_LIKE};
use crate::least::least;
use crate::words::{self, counted, grouped};

/// `left` and `right` are the join's counts, and `rejects` the name of the file that malformed rows went to.
pub(crate) fn warnings(joined: &Joined, left: &Counts, right: &Counts, rejects: Option<&str>) -> Vec<String> {
    let outcome = joined.outcome;
    let first_right_matched =
        outcome.right_first_key.as_ref().is_none_or(|key| outcome.census.has_matched(key));
    let mut warnings = about_reading(joined.left, left, outcome.left.first_row_matched, rejects);
    warnings.extend(about_reading(joined.right, right, first_right_matched, rejects));
    warnings.extend(swallowed_rows(joined.left, &outcome.left.scanned));
    warnings.extend(swallowed_rows(joined.right, &outcome.right));
    if left.matched == 0 && left.unmatched > 0 && right.unmatched > 0 {
        warnings.push(nothing_matched(joined));
    }
    warnings.extend(many_to_many(joined).filter(|_| joined.plan.custom.is_none()));
    warnings.extend(near_miss::hints(joined));
    let rules = &joined.plan.build.keys.rules;
    for text in NULL_LIKE.iter().filter(|text| {
        !rules.nulls.iter().any(|null| null == *text) && outcome.census.has_matched(&rules.canonical(text))
    }) {
        warnings.push(format!("the key {text} matched itself; if it stands for null, say --null '{text}'"));
    }
    warnings
}

fn about_reading(
    input: &Input,
    counts: &Counts,
    first_row_matched: bool,
    rejects: Option<&str>,
) -> Vec<String> {
    let (name, mut warnings) = (input.name(), input.traits.warnings.clone());
    if let Some(file) = rejects.filter(|_| counts.rejected > 0) {
        warnings.push(format!("{name}: set aside {} in {file}", counted(counts.rejected, "malformed row")));
    }
    if input.traits.may_have_header && !first_row_matched && counts.unmatched == 1 && counts.matched > 0 {
        let option = input.side.option("header");
        warnings.push(format!(
            "{name}: its first row alone found no match; if that is a header, say --header or {option}"
        ));
    }
    warnings
}

fn swallowed_rows(input: &Input, scanned: &Scanned) -> Option<String> {
    let ((name, line), option) = (scanned.swallowed_rows.as_ref()?, input.side.option("no-quotes"));
    Some(format!(
        "{name}:{line}: a quoted cell spans lines that each look like a row; if quotes are plain text, say {option}"
    ))
}

fn nothing_matched(Joined { plan, left, right, outcome }: &Joined) -> String {
    if plan.time_names.is_some() {
        return format!(
            "nothing matched: no row of {} has a key and a time that suit one of {}",
            right.name(),
            left.name()
        );
    }
    let examples = |input: &Input, sample: &KeySample| {
        let shown: Vec<String> =
            least(sample.keys(), 2).iter().map(|key| words::key(key, plan.left_keys.rules.numeric)).collect();
        match shown.is_empty() {
            true => format!("{} has only empty or very long keys", input.name()),
            false => format!("{} has keys like {}", input.name(), shown.join(" and ")),
        }
    };
    let is_one_column = |input: &&Input| !input.may_nest() && !input.schema.named && input.schema.own == 1;
    let advice = match [*left, *right].into_iter().find(is_one_column) {
        Some(input) => format!(
            "{} was read as one column, which {} changes",
            input.name(),
            input.side.option("delimiter")
        ),
        None => "leave --on out to have keys suggested".to_owned(),
    };
    format!(
        "nothing matched: {}; {}; {advice}",
        examples(left, &outcome.unmatched_keys),
        examples(right, &outcome.right_keys)
    )
}

fn many_to_many(Joined { plan, right, outcome, .. }: &Joined) -> Option<String> {
    let count = Some(outcome.census.multiplied_keys).filter(|&count| count > 0)?;
    let worst = outcome.census.worst.iter().map(|worst| {
        let key = words::key(&worst.key, plan.left_keys.rules.numeric);
        format!("{key} ({} × {})", grouped(worst.left_rows), grouped(worst.right_rows))
    });
    Some(format!(
        "many-to-many: {} on both sides and so {} rows, most of all {}; --keep first uses one row of {} for each key",
        if count == 1 { "1 key repeats".to_owned() } else { format!("{} keys repeat", grouped(count)) },
        if count == 1 { "multiplies" } else { "multiply" },
        worst.collect::<Vec<_>>().join(", "),
        right.name(),
    ))
}
