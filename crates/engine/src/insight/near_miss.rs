//! Finds unmatched keys that would match under a looser rule, by trying each rule on samples of both sides.

use std::collections::{HashMap, HashSet};

use keyjoin_kernel::key::{DateFormat, Hasher, KeyFilter, KeyRules, PART_END, TimeRules, Zone};
use keyjoin_kernel::{Buffer, Span};
use keyjoin_runtime::words::{self, counted, shell_word};

use super::finished::FinishedJoin;
use crate::join::KeySample;
use crate::least::least;
use crate::plan::ISO_FORMAT;

const DATE_FORMATS: [&str; 9] = [
    "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y/%m/%d", "%Y%m%d", "%d/%m/%y", "%m/%d/%y",
];

/// The matches that one looser rule would add.
struct Gain<'a> {
    /// The number of sampled left rows that would match.
    rows: u64,
    example: (&'a [u8], &'a [u8]),
}

pub(super) fn hints(joined: &FinishedJoin) -> Vec<String> {
    let (left, right) = (&joined.stats.unmatched_sample, &joined.stats.right_sample);
    let rules = joined.plan.spec.options.keys;
    if left.keys().next().is_none() || joined.plan.has_binary_key {
        return Vec::new();
    }
    let both = |ignore_case, numeric| {
        let rules = KeyRules { ignore_case, numeric, ..KeyRules::default() };
        gain(left, right, &rules, &rules)
    };
    let mut gains = Vec::new();
    // Try both rules together first. Usually that adds no matches, and then neither rule alone can add any.
    if !(rules.ignore_case && rules.numeric) && both(true, true).is_some() {
        let options = [
            (rules.ignore_case, "--ignore-case", (true, false)),
            (rules.numeric, "--numeric", (false, true)),
        ];
        for (_, option, (ignore_case, numeric)) in options.into_iter().filter(|(is_given, ..)| !is_given) {
            gains.extend(both(ignore_case, numeric).map(|gain| (gain, option.to_owned())));
        }
    }
    gains.extend(best_dates(left, right).or_else(|| with_zone(left, right)));
    let hint = |(gain, option): (Gain, String)| {
        let unmatched = joined.stats.left.scanned.rows - joined.stats.left.matched;
        let rows = gain.rows.saturating_mul(left.stride * right.stride).min(unmatched);
        let about = if left.stride * right.stride > 1 { "about " } else { "" };
        let [from, to] =
            [gain.example.0, gain.example.1].map(|key| words::quoted_key(&joined.plan.left_keys.spell(key)));
        format!(
            "{about}{} of {} would match with {option}, such as {from} and {to}",
            counted(rows, "unmatched row"),
            joined.left.name()
        )
    };
    gains.into_iter().map(hint).collect()
}

/// Returns the date formats that fit some keys of a sample. Each is given as its value for `--date-format`, with
/// the rules that parse it.
fn formats_of(sample: &KeySample) -> Vec<(&'static str, KeyRules)> {
    // Only keys that start with a digit and are about as long as a date are worth parsing.
    let parts = sample
        .ranked_keys()
        .flat_map(|(rank, key)| key.split(|&byte| byte == PART_END).map(move |part| (rank, part)));
    let likely =
        least(parts.filter(|(_, part)| (6..=64).contains(&part.len()) && part[0].is_ascii_digit()), 50);
    let formats = DATE_FORMATS
        .iter()
        .filter(|_| !likely.is_empty())
        .filter_map(|text| Some((*text, DateFormat::new(text).ok()?)));
    let suited = formats.filter(|(_, format)| likely.iter().any(|(_, part)| format.parses(part)));
    let iso = likely.iter().any(|(_, part)| TimeRules::default().parses(part)).then_some((ISO_FORMAT, None));
    let rules = |format| KeyRules {
        times: Some(TimeRules { format, ..TimeRules::default() }),
        ..KeyRules::default()
    };
    iso.into_iter()
        .chain(suited.map(|(text, format)| (text, Some(format))))
        .map(|(text, format)| (text, rules(format)))
        .collect()
}

/// Returns the matches that would be added if the times without a zone were in UTC, and the option for that.
fn with_zone<'a>(left: &'a KeySample, right: &'a KeySample) -> Option<(Gain<'a>, String)> {
    let rules = KeyRules {
        times: Some(TimeRules { zone: Zone::new("UTC"), ..TimeRules::default() }),
        ..KeyRules::default()
    };
    let has_iso_times = formats_of(left).first().is_some_and(|(format, _)| *format == ISO_FORMAT);
    Some((has_iso_times.then(|| gain(left, right, &rules, &rules))??, "--time-zone UTC".to_owned()))
}

/// Returns the pair of date formats that adds the most matches, and the options for it. A side in ISO 8601 needs no
/// option if the other side has one.
fn best_dates<'a>(left: &'a KeySample, right: &'a KeySample) -> Option<(Gain<'a>, String)> {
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
                (left, ISO_FORMAT) => format!("--left-date-format {left}"),
                (ISO_FORMAT, right) => format!("--right-date-format {right}"),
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
    let (wanted, offered) = (Relaxed::new(left, left_rules), Relaxed::new(right, right_rules));
    // Most samples have no key in common, and a filter shows that faster than a map would.
    let filter = KeyFilter::new(4 * wanted.spans.len());
    wanted.hashes().for_each(|hash| filter.insert(hash));
    let (mut partners, mut equal) = (HashMap::new(), HashSet::new());
    for ((partner, relaxed), hash) in right.keys().zip(offered.keys()).zip(offered.hashes()) {
        if filter.may_hold(hash) {
            // The sample has no fixed order. Taking the smallest matching key gives the same example on every run.
            partners.entry(relaxed).and_modify(|least| *least = partner.min(*least)).or_insert(partner);
            equal.insert(partner);
        }
    }
    let pairs: Vec<(&[u8], &[u8])> = left
        .keys()
        .zip(wanted.keys())
        .filter_map(|(key, relaxed)| Some((key, *partners.get(relaxed)?)))
        // In an as-of join, a key that is on both sides can still go unmatched.
        .filter(|(key, _)| !equal.contains(key))
        .collect();
    Some(Gain { rows: pairs.len() as u64, example: pairs.into_iter().min()? })
}

/// The keys of a sample after some looser rules have been applied to them.
struct Relaxed {
    text: Buffer,
    spans: Vec<Span>,
}

impl Relaxed {
    fn new(sample: &KeySample, rules: &KeyRules) -> Self {
        let (mut key, mut text, mut spans) = (Buffer::default(), Buffer::default(), Vec::new());
        for whole in sample.keys() {
            let start = text.len();
            for (index, part) in whole.split(|&byte| byte == PART_END).enumerate() {
                text.extend(if index > 0 { &[PART_END] } else { &[] });
                key.clear();
                key.extend(part);
                rules
                    .relax(key.padded(), Span::new(0, part.len()), &mut text)
                    .expect("these rules refuse no key");
            }
            spans.push(Span::new(start, text.len()));
        }
        Self { text, spans }
    }

    fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.spans.iter().map(|span| &self.text[span.range()])
    }

    fn hashes(&self) -> impl Iterator<Item = u64> {
        let hasher = Hasher::new(0);
        self.spans.iter().map(move |&span| hasher.hash(self.text.padded(), span))
    }
}
