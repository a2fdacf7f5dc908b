//! What can be wrong with a record, in words.

use keyjoin_kernel::key::{FIXED_PLACES, TimeKind};
use keyjoin_kernel::{MAX_COLUMNS, MAX_DEPTH, Problem};

use crate::words::{counted, grouped, quoted};

/// What is wrong with a record in text of some encoding.
pub(crate) fn describe(problem: &Problem, encoding: &str) -> String {
    match problem {
        Problem::Ragged { cells, width } => {
            format!(
                "the row has {}, but the table has {}",
                counted(*cells as u64, "cell"),
                counted(*width as u64, "column")
            )
        }
        Problem::UnclosedQuote => "a quote opens a cell here and is never closed".to_owned(),
        Problem::TextAfterQuote => {
            "a quote opens a cell here, and text follows the quote that closes it".to_owned()
        }
        Problem::NotUtf8 => format!("the text is not valid {encoding}"),
        Problem::TooManyColumns => {
            format!("more than {} columns, which is the limit", grouped(MAX_COLUMNS as u64))
        }
        Problem::InvalidJson(expected) => format!("invalid JSON: expected {expected}"),
        Problem::TooDeep => format!("the JSON is nested more than {MAX_DEPTH} deep, which is the limit"),
        Problem::RepeatedMember(name) => format!("the object has two members named {}", quoted(name)),
        Problem::NotATime(value) => format!(
            "--asof needs a number or an ISO 8601 date or time, not {} (--date-format reads others)",
            quoted(value)
        ),
        Problem::TimeOutOfRange(value) => format!(
            "--asof takes numbers of up to 20 digits and {FIXED_PLACES} decimals, not {}",
            quoted(value)
        ),
        Problem::MixedTimes { value, kind, first } => {
            let [kind, first] = [kind, first].map(|kind| match kind {
                TimeKind::Number => "a number",
                TimeKind::Unzoned => "a time without a zone",
                TimeKind::Zoned => "a time with a zone",
                TimeKind::OfDay => "a time of day",
            });
            format!("--asof cannot compare {}, which is {kind}, with {first} that came before", quoted(value))
        }
        Problem::TooLongWritten => {
            "escaped for the output, the record is longer than an eighth of --memory, which is the limit; \
             six times the --memory is enough"
                .to_owned()
        }
        Problem::Unwritable(what) => format!("a value holds {what}, which the output format cannot"),
    }
}
