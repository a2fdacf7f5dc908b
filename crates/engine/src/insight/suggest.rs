//! Suggests keys when the user gives none. A good key has values that occur on both sides, and is unique on one.

use keyjoin_columnar::ValueType;
use keyjoin_formats::input::OpenInput;
use keyjoin_formats::input::names::alike;
use keyjoin_kernel::key::{KeyColumn, KeyReader, KeyRules};
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;
use keyjoin_runtime::words::{self, shell_word};

use super::estimate::{KeyCounts, MatchEstimate, most_hashes, rows_in_words};
use super::row_sample::{NO_KEY, RowSample};
use crate::plan::{JoinSpec, sampling_rules};

const MOST_COLUMNS: usize = 100;
/// A limit on the work of comparing columns: the most lookups of a left value in a right column.
const MOST_LOOKUPS: usize = 10_000_000;
/// How many of the best single-column keys are combined into keys of two columns.
const PAIRED: usize = 12;
const SUGGESTIONS: usize = 5;
/// A key counts as unique if, on average, fewer than this many rows have the same key as a given row.
const NEARLY_UNIQUE: f64 = 1.05;

/// A key that could be suggested.
struct KeyCandidate {
    /// The left column and the right column of each part of the key.
    parts: Vec<(usize, usize)>,
    /// How strongly the values and the names suggest that both sides hold the same thing.
    likeness: f64,
    /// How many left rows, and how many right rows, have the key of a typical row.
    repeats: (f64, f64),
    matches: MatchEstimate,
    /// The number of sampled left rows whose key is not empty.
    keyed_rows: u64,
}

impl KeyCandidate {
    fn new(parts: Vec<(usize, usize)>, left: &KeyCounts, right: &KeyCounts, same_names: bool) -> Self {
        let matches = left.matches(right);
        let found = matches.sampled_rows as f64 / left.rows.max(1) as f64;
        // A column with few values, such as a flag or a month, matches almost any column of numbers. It covers few
        // of that column's values, so low coverage lowers the likeness.
        let coverage = (left.distinct() as f64 / right.distinct().max(1) as f64).min(1.0).powf(0.15);
        let likeness = found.powi(5) * coverage + if same_names { 0.1 } else { 0.0 };
        Self { parts, likeness, repeats: (left.repeats, right.repeats), matches, keyed_rows: left.rows }
    }

    /// Ranks the candidate. A key that repeats on both sides multiplies rows, so it scores lower. A key that is
    /// unique on the right scores higher than one that is unique on the left, because that is more usual.
    fn score(&self) -> f64 {
        self.likeness / self.repeats.1.min(2.0 * self.repeats.0)
    }
}

/// The inputs, and a sample of the first columns of each.
struct CandidateKeys<'a> {
    inputs: [&'a OpenInput; 2],
    left: RowSample,
    right: RowSample,
}

impl CandidateKeys<'_> {
    fn have_same_names(&self, parts: &[(usize, usize)]) -> bool {
        let [left_names, right_names] = self.inputs.map(|input| &input.schema.names);
        parts.iter().all(|&(left, right)| alike(&left_names[left], &right_names[right]))
    }

    /// Compares every left column with every right column.
    fn single_columns(&self) -> Vec<KeyCandidate> {
        let lefts: Vec<_> = self
            .left
            .hashes
            .iter()
            .map(|hashes| KeyCounts::new(&self.left, hashes.iter().copied()))
            .collect();
        let mut candidates = Vec::new();
        for (right_column, hashes) in self.right.hashes.iter().enumerate() {
            let right = KeyCounts::new(&self.right, hashes.iter().copied());
            for (left_column, left) in lefts.iter().enumerate() {
                let parts = vec![(left_column, right_column)];
                let same_names = self.have_same_names(&parts);
                candidates.push(KeyCandidate::new(parts, left, &right, same_names));
            }
        }
        candidates.retain(|candidate| candidate.likeness > 0.0);
        candidates
    }

    /// Combines the best of the `singles` that are not unique into keys of two columns. Returns those that are
    /// closer to unique than either of their columns.
    fn pairs_of_columns(&self, singles: &[KeyCandidate]) -> Vec<KeyCandidate> {
        let mut likeliest: Vec<_> = singles
            .iter()
            .filter(|single| single.repeats.1 >= NEARLY_UNIQUE && single.matches.sampled_rows > 0)
            .collect();
        // Columns with the same name come first, because many columns of small numbers match each other by chance.
        let same_names = |single: &KeyCandidate| self.have_same_names(&single.parts);
        likeliest.sort_by(|a, b| same_names(b).cmp(&same_names(a)).then(b.likeness.total_cmp(&a.likeness)));
        likeliest.truncate(PAIRED);
        let mut candidates = Vec::new();
        for (index, first) in likeliest.iter().enumerate() {
            for second in &likeliest[index + 1..] {
                let mut parts = vec![first.parts[0], second.parts[0]];
                parts.sort_unstable();
                let (a, b) = (parts[0], parts[1]);
                if a.0 == b.0 || a.1 == b.1 {
                    continue;
                }
                let (left, right) = (count_pairs(&self.left, a.0, b.0), count_pairs(&self.right, a.1, b.1));
                // If one of the columns is unique on the left, it is a key without the other.
                let is_needed = first.repeats.0.min(second.repeats.0) >= NEARLY_UNIQUE
                    && right.repeats * NEARLY_UNIQUE < first.repeats.1.min(second.repeats.1);
                let same_names = self.have_same_names(&parts);
                let pair = KeyCandidate::new(parts, &left, &right, same_names);
                // A column that is mostly empty would leave most rows without a key.
                let keeps_rows = 2 * pair.keyed_rows >= first.keyed_rows.max(second.keyed_rows);
                if is_needed && keeps_rows && pair.matches.sampled_rows > 0 {
                    candidates.push(pair);
                }
            }
        }
        candidates
    }

    fn is_exact(&self) -> bool {
        self.left.is_complete() && self.right.is_complete()
    }

    /// Returns the line of the message that suggests this key.
    fn describe(&self, candidate: &KeyCandidate) -> String {
        let part = |&(left, right): &(usize, usize)| {
            let (left, right) = (reference(self.inputs[0], left), reference(self.inputs[1], right));
            if left == right { left } else { format!("{left}={right}") }
        };
        let on = shell_word(&candidate.parts.iter().map(part).collect::<Vec<_>>().join(","));
        let share = words::share(candidate.matches.sampled_rows, candidate.keyed_rows);
        let mut line = format!("\n  --on {on}   # {share} of left keys match");
        if self.left.input_rows.is_some() && self.right.input_rows.is_some() {
            line += &format!(", giving {}", rows_in_words(candidate.matches.pairs, self.is_exact()));
        }
        if candidate.repeats.0.min(candidate.repeats.1) >= NEARLY_UNIQUE {
            line += " (many-to-many)";
        }
        line
    }
}

/// Counts the values of a key that is made of two columns.
fn count_pairs(sample: &RowSample, first: usize, second: usize) -> KeyCounts<'_> {
    let combine =
        |(&a, &b): (&u64, &u64)| if a == NO_KEY || b == NO_KEY { NO_KEY } else { a.rotate_left(21) ^ b };
    KeyCounts::new(sample, sample.hashes[first].iter().zip(&sample.hashes[second]).map(combine))
}

/// Returns how to write a column in `--on`: by its name, quoted if necessary, or else by its position.
fn reference(input: &OpenInput, column: usize) -> String {
    let (names, name) = (&input.schema.names, &input.schema.names[column]);
    // Without a key to look for, the first row was assumed to be a header. A number in it suggests that it is data.
    let is_data = !input.may_nest() && names.iter().any(|name| name.trim().parse::<f64>().is_ok());
    if is_data || !input.schema.named || name.trim().is_empty() {
        (column + 1).to_string()
    } else if name.contains([',', '=', '"']) || name.bytes().all(|byte| byte.is_ascii_digit()) {
        format!("\"{}\"", name.replace('"', "\"\""))
    } else {
        name.clone()
    }
}

/// The types of the columns that are tried as keys.
fn column_types(input: &OpenInput) -> Vec<ValueType> {
    (0..input.schema.names.len().min(MOST_COLUMNS)).map(|column| input.value_type(&column.into())).collect()
}

/// Samples an input's first columns by their `rules`, up to `cells` cells in all.
fn sample_columns(
    input: &mut OpenInput,
    rules: Vec<KeyRules>,
    cells: usize,
    context: &Context,
) -> Result<RowSample> {
    input.decode_only((0..rules.len()).collect(), &context.budget);
    let reader = |(column, rules): (usize, KeyRules)| {
        KeyReader::new(vec![KeyColumn { column: column.into(), rules }], context.hasher)
    };
    let keys: Vec<KeyReader> = rules.into_iter().enumerate().map(reader).collect();
    RowSample::take(input, &keys, cells / keys.len().max(1), context)
}

/// Returns the error message for a join without `--on`, which suggests some keys.
pub(crate) fn suggest_keys(
    spec: &JoinSpec,
    left: &mut OpenInput,
    right: &mut OpenInput,
    context: &Context,
) -> Result<String> {
    let sides = [(column_types(left), &spec.options.left_read), (column_types(right), &spec.right.read)];
    let [left_rules, right_rules] =
        [(&sides[0], &sides[1]), (&sides[1], &sides[0])].map(|((types, read), other)| {
            let rules = |&own| sampling_rules(spec.options.keys, (own, read), (&other.0, other.1));
            types.iter().map(rules).collect::<Result<Vec<_>>>()
        });
    let cells = most_hashes(context);
    let left_cells = (cells / 4).min(MOST_LOOKUPS / right.schema.names.len().clamp(1, MOST_COLUMNS));
    let comparison = CandidateKeys {
        left: sample_columns(left, left_rules?, left_cells, context)?,
        right: sample_columns(right, right_rules?, cells, context)?,
        inputs: [left, right],
    };
    let mut candidates = comparison.single_columns();
    candidates.extend(comparison.pairs_of_columns(&candidates));
    candidates.sort_by(|a, b| b.score().total_cmp(&a.score()));
    let Some(best) = candidates.first() else {
        return Ok(format!(
            "--on is missing, and no two columns share values in the rows that were sampled\n  {} has {}\n  {} has {}",
            left.name(),
            words::listed(&left.schema.names),
            right.name(),
            words::listed(&right.schema.names)
        ));
    };
    let offered =
        candidates.iter().take(SUGGESTIONS).filter(|candidate| candidate.score() >= best.score() / 5.0);
    let lines: String = offered.map(|candidate| comparison.describe(candidate)).collect();
    let basis =
        if comparison.is_exact() { "" } else { "\n  These figures are estimates from a sample of the rows." };
    Ok(format!("--on is missing; {} and {} may join on{lines}{basis}", left.name(), right.name()))
}
