//! Finds unmatched keys that would match under a looser rule, by trying each rule on samples of both sides.

use std::collections::{HashMap, HashSet};

use keyjoin_kernel::key::{DateFormat, KeyRules, PART_END};
use keyjoin_kernel::{Buffer, Span};

use super::Joined;
use crate::join::KeySample;
use crate::words::{self, counted, shell_word};

const ISO: &str = "%Y-%m-%d";
const DATE_FORMATS: [&str; 11] = [
    ISO,
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%Y/%m/%d",
    "%Y%m%d",
    "%d/%m/%y",
    "%m/%d/%y",
    "%Y-%m-%d %H:%M:%S",
];

/// What one looser rule would gain.
struct Gain<'a> {
    /// Sampled left rows that would match.
    rows: u64,
    example: (&'a [u8], &'a [u8]),
}

pub(super) fn hints(joined: &Joined) -> Vec<String> {
    let (left, right) = (&joined.outcome.unmatched_keys, &joined.outcome.right_keys);
    let rules = &joined.plan.left_keys.rules;
    if left.keys().next().is_none() {
        return Vec::new();
    }
    let both = |rules: KeyRules| gain(left, right, &rules, &rules);
    let mut gains = Vec::new();
    if !rules.ignore_case {
        gains.extend(
            both(KeyRules { ignore_case: true, ..KeyRules::default() })
                .map(|gain| (gain, "--ignore-case".to_owned())),
        );
    }
    if !rules.numeric {
        gains.extend(
            both(KeyRules { numeric: true, ..KeyRules::default() })
                .map(|gain| (gain, "--numeric".to_owned())),
        );
    }
    gains.extend(best_dates(left, right));
    let hint = |(gain, option): (Gain, String)| {
        let unmatched = joined.outcome.left.scanned.rows - joined.outcome.left.matched;
        let rows = gain.rows.saturating_mul(left.stride * right.stride).min(unmatched);
        let about = if left.stride * right.stride > 1 { "about " } else { "" };
        let [from, to] = [gain.example.0, gain.example.1].map(|key| words::key(key, rules.numeric));
        format!(
            "{about}{} of {} would match with {option}, such as {from} and {to}",
            counted(rows, "unmatched row"),
            joined.left.name()
        )
    };
    gains.into_iter().map(hint).collect()
}

/// The pair of date formats that gains most. A side that is in ISO 8601 needs no option.
fn best_dates<'a>(left: &'a KeySample, right: &'a KeySample) -> Option<(Gain<'a>, String)> {
    let formats_of = |sample: &KeySample| -> Vec<(&str, KeyRules)> {
        // Only keys that start with a digit and are as long as a date are worth parsing.
        let parts = sample.keys().flat_map(|key| key.split(|&byte| byte == PART_END));
        let likely: Vec<&[u8]> = parts
            .filter(|part| (6..=19).contains(&part.len()) && part[0].is_ascii_digit())
            .take(50)
            .collect();
        let formats = DATE_FORMATS
            .iter()
            .filter(|_| !likely.is_empty())
            .filter_map(|text| Some((*text, DateFormat::new(text).ok()?)));
        let suited = formats.filter(|(_, format)| likely.iter().any(|part| format.parses(part)));
        suited
            .map(|(text, format)| (text, KeyRules { date_format: Some(format), ..KeyRules::default() }))
            .collect()
    };
    let (left_formats, mut best) = (formats_of(left), None::<(Gain, String)>);
    let right_formats = if left_formats.is_empty() { Vec::new() } else { formats_of(right) };
    for ((left_text, left_rules), (right_text, right_rules)) in
        left_formats.iter().flat_map(|left| right_formats.iter().map(move |right| (left, right)))
    {
        if let Some(gain) = gain(left, right, left_rules, right_rules)
            .filter(|gain| best.as_ref().is_none_or(|(best, _)| gain.rows >= best.rows))
        {
            let option = match (&*shell_word(left_text), &*shell_word(right_text)) {
                (left, right) if left == right => format!("--date-format {left}"),
                (left, ISO) => format!("--left-date-format {left}"),
                (ISO, right) => format!("--right-date-format {right}"),
                (left, right) => format!("--left-date-format {left} --right-date-format {right}"),
            };
            best = match best.take() {
                // Day-first and month-first can both fit, and only the user knows which is meant.
                Some((tied, other)) if tied.rows == gain.rows => {
                    Some((tied, format!("{other} or just as well with {option}")))
                }
                _ => Some((gain, option)),
            };
        }
    }
    best
}

fn gain<'a>(
    left: &'a KeySample,
    right: &'a KeySample,
    left_rules: &KeyRules,
    right_rules: &KeyRules,
) -> Option<Gain<'a>> {
    let (mut padded, mut relaxed) = (Buffer::default(), Buffer::default());
    let mut relax = |key: &[u8], rules: &KeyRules, relaxed: &mut Buffer| {
        relaxed.clear();
        for part in key.split(|&byte| byte == PART_END) {
            padded.clear();
            padded.extend(part);
            rules.relax(padded.padded(), Span::new(0, part.len()), relaxed);
            relaxed.push(PART_END);
        }
    };
    let mut wanted: HashMap<Vec<u8>, Vec<&[u8]>> = HashMap::new();
    for key in left.keys() {
        relax(key, left_rules, &mut relaxed);
        wanted.entry(relaxed.to_vec()).or_default().push(key);
    }
    let (mut pairs, mut equal) = (Vec::new(), HashSet::new());
    for partner in right.keys() {
        relax(partner, right_rules, &mut relaxed);
        if let Some(keys) = wanted.get_mut(&relaxed[..]) {
            pairs.extend(keys.drain(..).map(|key| (key, partner)));
            equal.insert(partner);
        }
    }
    // In an as-of join, a key that is on both sides can still go unmatched.
    pairs.retain(|(key, _)| !equal.contains(key));
    Some(Gain { rows: pairs.len() as u64, example: pairs.into_iter().min()? })
}
