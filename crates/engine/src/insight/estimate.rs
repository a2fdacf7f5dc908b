//! Estimates the number of rows that a join gives, from a sample of each side's keys.

use keyjoin_formats::input::OpenInput;
use keyjoin_kernel::matcher::Selection;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Error, Result, StepError};
use keyjoin_runtime::words::counted;

use super::row_sample::{NO_KEY, RowSample};
use crate::options::How;
use crate::plan::JoinPlan;

/// Returns how many hashes a sample may hold. Each takes up to 64 bytes while the keys are counted.
pub(super) fn most_hashes(context: &Context) -> usize {
    (context.budget.table / 64).min(2_000_000)
}

struct KeyCount {
    hash: u64,
    rows: u32,
    /// Whether the sample shows how often this key occurs in the whole input. It does if the key fills more than
    /// about 1% of the sample, or was seen at several places. Any other key may be in the sample by chance.
    is_common: bool,
}

/// How often each value of one key occurs in a sample.
pub(super) struct KeyCounts<'a> {
    sample: &'a RowSample,
    /// The count of each key except the empty one, sorted by hash.
    counts: Vec<KeyCount>,
    /// The number of sampled rows whose key is not empty.
    pub rows: u64,
    /// About how many of the input's rows have the key of a typical row. It is 1 for a unique key.
    pub repeats: f64,
}

impl<'a> KeyCounts<'a> {
    /// Counts the `hashes`, of which there is one for each row of the sample.
    pub fn new(sample: &'a RowSample, hashes: impl Iterator<Item = u64>) -> Self {
        let mut rows: Vec<(u64, u8)> =
            hashes.zip(sample.places.iter().copied()).filter(|&(hash, _)| hash != NO_KEY).collect();
        rows.sort_unstable();
        let pairs = |rows: &[(u64, u8)]| rows.len() as f64 * (rows.len() - 1) as f64;
        let (mut counts, mut others) = (Vec::new(), 0.0);
        for same_key in rows.chunk_by(|a, b| a.0 == b.0) {
            // Estimate how many other rows share each row's key, by counting pairs of rows. Two rows from one place
            // were read together, so such a pair represents fewer pairs of the input than two distant rows do.
            let near: f64 = same_key.chunk_by(|a, b| a.1 == b.1).map(pairs).sum();
            let far = pairs(same_key) - near;
            others += near * sample.weight_in_place() + far * sample.weight();
            let is_common = sample.is_complete() || far > 0.0 || same_key.len() > 8 + rows.len() / 100;
            counts.push(KeyCount { hash: same_key[0].0, rows: same_key.len() as u32, is_common });
        }
        Self { sample, counts, rows: rows.len() as u64, repeats: 1.0 + others / rows.len().max(1) as f64 }
    }

    pub fn distinct(&self) -> usize {
        self.counts.len()
    }

    /// Estimates how these keys match those of `other`.
    pub fn matches(&self, other: &Self) -> MatchEstimate {
        // Count the sampled rows that have a match, and the pairs that they make. Keys that are common in `other`
        // are counted separately from those that are rare.
        let (mut common, mut rare) = ((0.0, 0.0), (0.0, 0.0));
        for own in &self.counts {
            let Ok(index) = other.counts.binary_search_by_key(&own.hash, |key| key.hash) else { continue };
            let found = &other.counts[index];
            let (rows, pairs) = if found.is_common { &mut common } else { &mut rare };
            *rows += f64::from(own.rows);
            *pairs += f64::from(own.rows) * f64::from(found.rows) * other.sample.weight();
        }
        // Most rare keys are missing from the other sample, so each one that is found represents many. If both
        // files are in the same order, that estimate is far too high. So it is capped at the rows that remain.
        let remaining = self.rows as f64 - common.0;
        let rare_pairs = rare.1.min(remaining * other.repeats);
        let rows = common.0 + (rare_pairs / other.repeats).max(rare.0);
        MatchEstimate {
            sampled_rows: rows.round() as u64,
            rows: rows * self.sample.weight(),
            pairs: (common.1 + rare_pairs) * self.sample.weight(),
        }
    }
}

pub(super) struct MatchEstimate {
    /// The number of this side's sampled rows that have a match. `rows` is the estimate for the whole input.
    pub sampled_rows: u64,
    pub rows: f64,
    /// The estimated number of matching pairs, which is the number of rows of an inner join.
    pub pairs: f64,
}

/// Writes a number of rows. An estimate is rounded to two significant digits, as in "about 1,200 rows".
pub(super) fn rows_in_words(rows: f64, is_exact: bool) -> String {
    let rows = rows.round() as u64;
    let unit = if is_exact { 1 } else { 10_u64.pow(rows.max(10).ilog10() - 1) };
    let rounded = counted(rows.saturating_add(unit / 2) / unit * unit, "row");
    if is_exact { rounded } else { format!("about {rounded}") }
}

/// Says how many rows a join will give, for `--explain`.
pub(crate) fn expected_rows(
    plan: &JoinPlan,
    left: &OpenInput,
    right: &OpenInput,
    context: &Context,
) -> Result<String> {
    if plan.custom.is_some() {
        return Ok("not estimated, because a mapper or a reducer writes them".to_owned());
    }
    // Do not sample a pipe, because reading more of it could block for ever.
    if let Some(pipe) = [left, right].into_iter().find(|input| input.text_bytes().is_none()) {
        return Ok(format!("not estimated, because the size of {} is not known", pipe.name()));
    }
    let take =
        |input, key| RowSample::take(input, std::slice::from_ref(key), most_hashes(context) / 2, context);
    let samples = take(left, &plan.left_keys).and_then(|left| Ok([left, take(right, &plan.build.keys)?]));
    let samples = match samples {
        Err(StepError::Failed(Error::Data(fault))) => {
            return Ok(format!("not estimated, because of {}", fault.lines().next().unwrap_or_default()));
        }
        samples => samples?,
    };
    let [lefts, rights] =
        samples.each_ref().map(|sample| KeyCounts::new(sample, sample.hashes[0].iter().copied()));
    let is_exact = samples.iter().all(RowSample::is_complete);
    let matches = lefts.matches(&rights);
    if matches.sampled_rows == 0 && !is_exact {
        return Ok("not estimated, because no keys match in a sample of the rows".to_owned());
    }
    let unmatched =
        |sample: &RowSample, matched: f64| (sample.input_rows.unwrap_or(0) as f64 - matched).max(0.0);
    let mut rows = match (plan.how, plan.build.matcher.selection()) {
        (How::Anti, _) => 0.0,
        (How::Semi, _) => matches.rows,
        (_, Some(Selection::All)) => matches.pairs,
        _ => matches.rows,
    };
    if plan.how.keeps_unmatched_left() {
        rows += unmatched(&samples[0], matches.rows);
    }
    if plan.how.keeps_right() {
        rows += unmatched(&samples[1], rights.matches(&lefts).rows);
    }
    // The times of an as-of join are not sampled, and they can leave a row without a match.
    let bound = if plan.has_ordinals() && plan.how == How::Inner { "at most " } else { "" };
    let basis = if is_exact { "counted from all the keys" } else { "estimated from a sample of the keys" };
    Ok(format!("{bound}{}, {basis}", rows_in_words(rows, is_exact)))
}
