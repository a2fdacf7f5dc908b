//! The problems that a record can have, and the limits on a record's width and depth.

/// The most columns that a table may have.
pub const MAX_COLUMNS: usize = 100_000;

/// How deep JSON may nest, counting the record itself.
pub const MAX_DEPTH: usize = 200;

/// A problem, and where in a batch's text it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// An offset within the line that the error message should name.
    pub at: usize,
    /// What is wrong.
    pub problem: Problem,
}

/// What an ordinal was read from. Ordinals of different kinds cannot be compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum OrdinalKind {
    /// A number.
    Number,
    /// A date, or a time without a zone.
    Unzoned,
    /// A time with a zone.
    Zoned,
    /// A time of day without a date.
    OfDay,
}

/// What is wrong with a record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Problem {
    /// The record has more or fewer cells than the table has columns.
    Ragged {
        /// The number of cells in the record.
        cells: usize,
        /// The number of columns in the table.
        width: usize,
    },
    /// A quoted cell is still open at the end of the input.
    UnclosedQuote,
    /// A closing quote is followed by something other than a delimiter or a line end.
    TextAfterQuote,
    /// The record is not valid UTF-8.
    NotUtf8,
    /// The record has more than [`MAX_COLUMNS`] cells or members.
    TooManyColumns,
    /// The record is not valid JSON. The text says what was expected.
    InvalidJson(&'static str),
    /// The record nests deeper than [`MAX_DEPTH`].
    TooDeep,
    /// A JSON object has this member twice, and the join needs a single value for it.
    RepeatedMember(String),
    /// The output format cannot represent one of the record's values. The text names the cause, such as "a line break".
    Unwritable(&'static str),
    /// The escapes that the output format needs would make the record longer than the limit.
    TooLongWritten,
    /// The record's key is a time with a zone while the other side's times have none, or the other way round.
    ZoneMismatch {
        /// The key.
        value: String,
        /// Whether this key is the one that has a zone.
        zoned: bool,
    },
    /// The record's ordinal, such as its as-of value, is neither a number nor a time.
    NotAnOrdinal(String),
    /// The record's ordinal is a number with too many digits.
    OrdinalOutOfRange(String),
    /// The record's ordinal is of another kind than the first one that was read, so they cannot be compared.
    MixedOrdinals {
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
