//! Checks a column that a file has twice: in its rows, and in the name of a `key=value` folder above it.
//!
//! If the two disagree, the file was probably put in the wrong folder. Other tools differ in which value they use,
//! so neither can be trusted.

use keyjoin_kernel::Buffer;
use keyjoin_kernel::cell::Value;
use keyjoin_kernel::key::{KeyRules, TimeRules};
use keyjoin_runtime::error::{Result, bad_data};
use keyjoin_runtime::words::quoted;
use keyjoin_storage::read::{Part, PartitionFolder};

use super::pass::ScannedBatch;
use super::source::OpenInput;

/// Returns each of the part's partition folders that has the name of one of the files' own columns, with the index
/// of that column.
pub(crate) fn repeated_partitions<'p>(
    input: &OpenInput,
    part: &'p Part,
) -> impl Iterator<Item = (usize, &'p PartitionFolder)> {
    let own = &input.schema.names[..input.schema.own];
    part.partitions()
        .iter()
        .filter_map(|folder| Some((own.iter().position(|name| *name == folder.name)?, folder)))
}

/// Returns the batch unchanged, or fails if a row's value differs from the value in the folder's name.
pub(crate) fn check_partitions<'v>(
    input: &OpenInput,
    part: &Part,
    visit: ScannedBatch<'v>,
) -> Result<ScannedBatch<'v>> {
    for (column, folder) in repeated_partitions(input, part) {
        let (column, mut scratch) = (column.into(), Buffer::default());
        let wanted = folder.value.as_deref().unwrap_or_default();
        // A file nearly always spells the value in one way, so each row costs one comparison of bytes.
        let mut accepted = wanted.as_bytes().to_vec();
        for row in 0..visit.batch.rows() {
            let found = match visit.batch.value(row, &column, &mut scratch)? {
                Value::Text(text) | Value::Json(text) => text.bytes(),
                Value::Null => &[],
            };
            if found == accepted {
                continue;
            } else if !str::from_utf8(found).is_ok_and(|found| is_same_value(found, wanted)) {
                return bad_data(format!(
                    "{}: the column {} holds {}, but the file's folder says {}; move the file or rename the folder",
                    (visit.place_of)(visit.batch, row),
                    quoted(&folder.name),
                    described(&String::from_utf8_lossy(found)),
                    described(wanted)
                ));
            }
            accepted = found.to_vec();
        }
    }
    Ok(visit)
}

/// Writers spell a typed value differently in a folder's name: `month=01` for 1, `day=2026-01-02` for a timestamp at
/// midnight, or `ok=True`.
fn is_same_value(a: &str, b: &str) -> bool {
    let ignore_case = ["true", "false"].iter().any(|boolean| a.eq_ignore_ascii_case(boolean));
    let rules =
        KeyRules { ignore_case, numeric: true, times: Some(TimeRules::default()), ..KeyRules::default() };
    rules.canonical(a)[..] == rules.canonical(b)[..]
}

fn described(value: &str) -> String {
    if value.is_empty() { "no value".to_owned() } else { quoted(value) }
}
