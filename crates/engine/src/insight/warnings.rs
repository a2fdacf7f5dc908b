//! The warnings about a join that has succeeded.

use keyjoin_formats::input::{OpenInput, ScanCounts};
use keyjoin_runtime::words::{self, counted, grouped};

use super::finished::FinishedJoin;
use super::near_miss;
use crate::join::{KeySample, NULL_LIKE};
use crate::least::least;
use crate::options::How;
use crate::report::Counts;

/// Returns the warnings about a join. `left` and `right` are its counts, and `rejects` is the name of the file that
/// malformed rows went to.
pub(crate) fn warnings(
    joined: &FinishedJoin,
    left: &Counts,
    right: &Counts,
    rejects: Option<&str>,
) -> Vec<String> {
    let stats = joined.stats;
    let first_right_matched = stats.right_first_key.as_ref().is_none_or(|key| stats.keys.has_matched(key));
    let mut warnings = about_reading(joined.left, left, stats.left.first_row_matched, rejects);
    warnings.extend(about_reading(joined.right, right, first_right_matched, rejects));
    warnings.extend(swallowed_rows(joined.left, &stats.left.scanned));
    warnings.extend(swallowed_rows(joined.right, &stats.right));
    // An anti join looks for rows without a match, so it needs no warning if no row has one.
    if joined.plan.how != How::Anti && left.matched == 0 && left.unmatched > 0 && right.unmatched > 0 {
        warnings.push(nothing_matched(joined));
    }
    warnings.extend(many_to_many(joined).filter(|_| joined.plan.custom.is_none()));
    warnings.extend(near_miss::hints(joined));
    warnings.extend(null_like_keys(joined));
    warnings
}

/// Warns about each key that usually means null, such as `NULL`, but has matched as ordinary text.
fn null_like_keys(FinishedJoin { plan, stats, .. }: &FinishedJoin) -> Vec<String> {
    let Some(rules) = plan.build.keys.columns.first().map(|key| &key.rules) else { return Vec::new() };
    let is_listed = |text: &str| rules.nulls.iter().any(|null| null == text);
    let matched = NULL_LIKE
        .into_iter()
        .filter(|text| !is_listed(text) && stats.keys.has_matched(&rules.canonical(text)));
    let mut matched: Vec<&str> = matched.collect();
    // Under --ignore-case, NULL and null are one key.
    matched.dedup_by_key(|text| rules.canonical(text).to_vec());
    let warning = |text| format!("the key {text} matched itself; if it stands for null, say --null '{text}'");
    matched.into_iter().map(warning).collect()
}

fn about_reading(
    input: &OpenInput,
    counts: &Counts,
    first_row_matched: bool,
    rejects: Option<&str>,
) -> Vec<String> {
    let (name, mut warnings) = (input.name(), input.notes.warnings.clone());
    if let Some(file) = rejects.filter(|_| counts.rejected > 0) {
        warnings.push(format!("{name}: set aside {} in {file}", counted(counts.rejected, "malformed row")));
    }
    if input.notes.may_have_header && !first_row_matched && counts.unmatched == 1 && counts.matched > 0 {
        let option = input.side.option("header");
        warnings.push(format!(
            "{name}: its first row alone found no match; if that is a header, say --header or {option}"
        ));
    }
    warnings
}

fn swallowed_rows(input: &OpenInput, scanned: &ScanCounts) -> Option<String> {
    let ((name, line), option) = (scanned.swallowed_rows.as_ref()?, input.side.option("no-quotes"));
    Some(format!(
        "{name}:{line}: a quoted cell spans lines that each look like a row; if quotes are plain text, say {option}"
    ))
}

fn nothing_matched(FinishedJoin { plan, left, right, stats }: &FinishedJoin) -> String {
    if plan.has_ordinals() {
        return format!(
            "nothing matched: no row of {} has a key and a time that suit one of {}",
            right.name(),
            left.name()
        );
    }
    let examples = |input: &OpenInput, sample: &KeySample| {
        let shown: Vec<String> =
            least(sample.keys(), 2).iter().map(|key| words::quoted_key(&plan.left_keys.spell(key))).collect();
        match shown.is_empty() {
            true => format!("{} has only empty or very long keys", input.name()),
            false => format!("{} has keys like {}", input.name(), shown.join(" and ")),
        }
    };
    let is_one_column =
        |input: &&OpenInput| !input.may_nest() && !input.schema.named && input.schema.own == 1;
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
        examples(left, &stats.unmatched_sample),
        examples(right, &stats.right_sample)
    )
}

fn many_to_many(FinishedJoin { plan, right, stats, .. }: &FinishedJoin) -> Option<String> {
    let count = Some(stats.keys.multiplying_keys).filter(|&count| count > 0)?;
    let worst = stats.keys.worst.iter().map(|worst| {
        let key = words::quoted_key(&plan.left_keys.spell(&worst.key));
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
