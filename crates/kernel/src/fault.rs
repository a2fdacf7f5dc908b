//! What can be wrong with a record, and the limits on one.

use crate::key::OrdinalKind;

/// The most columns that a table may have.
pub const MAX_COLUMNS: usize = 100_000;

/// How deep JSON may nest, counting the record itself.
pub const MAX_DEPTH: usize = 200;

/// A problem, and where in a batch's text it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// An offset on the line to blame.
    pub at: usize,
    /// What is wrong.
    pub problem: Problem,
}

/// What is wrong with a record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Problem {
    /// It has another number of cells than the table has columns.
    Ragged {
        /// The cells found.
        cells: usize,
        /// The table's width.
        width: usize,
    },
    /// A quoted cell is still open at the end of the input.
    UnclosedQuote,
    /// A closing quote is followed by something other than a delimiter or a line end.
    TextAfterQuote,
    /// Its bytes are not UTF-8.
    NotUtf8,
    /// It has more than [`MAX_COLUMNS`] cells or members.
    TooManyColumns,
    /// It is not JSON; the text says what was expected.
    InvalidJson(&'static str),
    /// It nests deeper than [`MAX_DEPTH`].
    TooDeep,
    /// A JSON object holds this member twice, and one value is needed.
    RepeatedMember(String),
    /// The output format cannot hold one of its values; the text says what is in the way.
    Unwritable(&'static str),
    /// Its escapes in the output format make it larger than there is room for.
    TooLongWritten,
    /// Its key is a time with a zone and the other side's times have none, or the other way round.
    ZoneMismatch {
        /// The key.
        value: String,
        /// Whether this key is the one that has a zone.
        zoned: bool,
    },
    /// Its as-of value is neither a number nor a time.
    NotATime(String),
    /// Its as-of value is a number with too many digits.
    TimeOutOfRange(String),
    /// Its as-of value cannot be compared with the first.
    MixedTimes {
        /// The value.
        value: String,
        /// Its kind.
        kind: OrdinalKind,
        /// The first value's kind.
        first: OrdinalKind,
    },
}

impl Problem {
    pub(crate) fn at(self, at: usize) -> Fault {
        Fault { at, problem: self }
    }
}
