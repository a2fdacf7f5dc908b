//! The messages for what can be wrong with a record.

use keyjoin_kernel::key::{FIXED_PLACES, OrdinalKind};
use keyjoin_kernel::{MAX_COLUMNS, MAX_DEPTH, Problem};

use crate::error::{Error, StepError};
use crate::words::{counted, grouped, quoted};

/// Describes a problem for the user. `encoding` is the name of the input's text encoding, such as `UTF-8`.
pub fn describe(problem: &Problem, encoding: &str) -> String {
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
        Problem::ZoneMismatch { value, zoned } => {
            let (own, others) = if *zoned { ("a zone", "none") } else { ("no zone", "one") };
            format!(
                "the time {} has {own} and the times that it is compared with have {others}; name the zone of the \
                 times that have none, as in --time-zone UTC",
                quoted(value)
            )
        }
        Problem::NotAnOrdinal(value) => format!(
            "--asof needs a number or an ISO 8601 date or time, not {} (--date-format reads others)",
            quoted(value)
        ),
        Problem::OrdinalOutOfRange(value) => format!(
            "--asof takes numbers of up to 20 digits and {FIXED_PLACES} decimals, not {}",
            quoted(value)
        ),
        Problem::MixedOrdinals { value, kind, first } => {
            let are_times =
                [kind, first].iter().all(|kind| matches!(kind, OrdinalKind::Zoned | OrdinalKind::Unzoned));
            let remedy = if are_times {
                "; name the zone of the times that have none, as in --time-zone UTC"
            } else {
                ""
            };
            let [kind, first] = [kind, first].map(|kind| match kind {
                OrdinalKind::Number => "a number",
                OrdinalKind::Unzoned => "a time without a zone",
                OrdinalKind::Zoned => "a time with a zone",
                OrdinalKind::OfDay => "a time of day",
            });
            format!(
                "--asof cannot compare {}, which is {kind}, with {first} that came before{remedy}",
                quoted(value)
            )
        }
        Problem::TooLongWritten => {
            "escaped for the output, the record is longer than an eighth of --memory, which is the limit; \
             six times the --memory is enough"
                .to_owned()
        }
        Problem::Unwritable(what) => format!("a value holds {what}, which the output format cannot"),
    }
}

/// Wraps the `message` about a problem in the right kind of error. Most problems are errors in the data. A mix of
/// times with and without a zone is a usage error, because both are valid and the options must say how they
/// compare.
pub fn error(problem: &Problem, message: String) -> StepError {
    if matches!(problem, Problem::ZoneMismatch { .. }) { Error::Usage(message) } else { Error::Data(message) }
        .into()
}

/// Returns the error for a problem in an input that is not text, and so has no line numbers. `place` says where the
/// problem is.
pub fn error_at(place: &str, problem: &Problem) -> StepError {
    error(problem, format!("{place}: {}", describe(problem, "UTF-8")))
}
