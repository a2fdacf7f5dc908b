//! What kind of values a column holds, as far as that matters for comparing them as keys.

use arrow_schema::{DataType, Field};
use keyjoin_kernel::key::FloatWidth;

use super::column_type::ColumnType;

/// The type of a key column. It tells how the text of its cells is to be understood.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueType {
    /// Text, or any type whose values are compared as text.
    Text,
    /// Bytes that need not be text.
    Binary,
    /// Integers of any width.
    Integer,
    /// Decimal numbers.
    Decimal {
        /// The number of decimal places.
        scale: i8,
    },
    /// Binary floating-point numbers.
    Float(FloatWidth),
    /// Numbers with or without a fraction, as a workbook has them.
    AnyNumber,
    /// Dates.
    Date,
    /// Dates with a time of day.
    Timestamp {
        /// Whether they are instants.
        zoned: bool,
    },
    /// Times of day without a date.
    TimeOfDay,
    /// Dates with or without a time of day, as a workbook has them.
    AnyUnzonedTime,
}

impl ValueType {
    /// Whether the values are numbers.
    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::Decimal { .. } | Self::Float(_) | Self::AnyNumber)
    }

    /// Whether the values are dates or times.
    pub fn is_time(self) -> bool {
        self == Self::TimeOfDay || self.is_zoned().is_some()
    }

    /// Whether the values are instants, if they are dates or timestamps at all.
    pub fn is_zoned(self) -> Option<bool> {
        match self {
            Self::Timestamp { zoned } => Some(zoned),
            Self::Date | Self::AnyUnzonedTime => Some(false),
            _ => None,
        }
    }

    /// The width of the values, if they are floats.
    pub fn float_width(self) -> Option<FloatWidth> {
        if let Self::Float(width) = self { Some(width) } else { None }
    }

    /// Whether two equal values of this type always have the same text. Floats do not, because of `-0.0`.
    pub fn has_one_spelling(self) -> bool {
        !matches!(self, Self::Float(_) | Self::AnyNumber | Self::AnyUnzonedTime)
    }

    fn of(field: &Field, data_type: &DataType, steps: &[String]) -> Self {
        use DataType::*;
        match (data_type, steps) {
            (Dictionary(_, values), _) => Self::of(field, values, steps),
            (Struct(fields), [step, rest @ ..]) if let Some((_, member)) = fields.find(step) => {
                Self::of(member, member.data_type(), rest)
            }
            (Map(entries, _), [_, rest @ ..]) if let Struct(pair) = entries.data_type() => {
                Self::of(&pair[1], pair[1].data_type(), rest)
            }
            // A UUID is spelled in hexadecimal digits, which are text.
            (FixedSizeBinary(16), _) if field.extension_type_name() == Some("arrow.uuid") => Self::Text,
            (Binary | LargeBinary | BinaryView | FixedSizeBinary(_), _) => Self::Binary,
            (integer, _) if integer.is_integer() => Self::Integer,
            (Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale), _) => {
                Self::Decimal { scale: *scale }
            }
            (Float16 | Float32, _) => Self::Float(FloatWidth::Single),
            (Float64, _) => Self::Float(FloatWidth::Double),
            (Date32, _) => Self::Date,
            (Date64, _) => Self::AnyUnzonedTime,
            (Timestamp(_, zone), _) => Self::Timestamp { zoned: zone.is_some() },
            (Time32(_) | Time64(_), _) => Self::TimeOfDay,
            _ => Self::Text,
        }
    }
}

impl ColumnType {
    /// The type of the values that are at a path inside this column, or of the column itself if `steps` is empty.
    pub fn value_type(&self, steps: &[String]) -> ValueType {
        ValueType::of(&self.decoded, self.decoded.data_type(), steps)
    }
}
