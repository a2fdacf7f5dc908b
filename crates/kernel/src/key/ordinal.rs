//! Reads the values that a matcher compares by their order, such as the times of an as-of join.
//!
//! An *ordinal* is a number, a date or a time, held as an `i128`. Times are nanoseconds, and numbers are
//! fixed-point with [`FIXED_PLACES`](super::FIXED_PLACES) decimals. So ordinals can be sorted and subtracted
//! exactly, whatever they were read from.

use std::sync::{Arc, OnceLock};

use jiff::civil::{DateTime, Time};

use super::number::Number;
use super::time::{Moment, parse_time_of_day};
use super::{KeyColumn, TimeRules};
use crate::fault::{OrdinalKind, Problem};

/// The greatest distance between two ordinals that match.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    /// The distance, in the units of ordinals.
    pub distance: u128,
    /// It was given as a plain number, not as a duration.
    pub is_number: bool,
}

impl Tolerance {
    /// Parses a number, or a duration such as `5m`, `1h30m`, `2d` or `PT5M`.
    pub fn parse(text: &str) -> Option<Self> {
        let number = Number::parse(text.as_bytes());
        let distance = match &number {
            Some(number) => number.fixed()?,
            None => text
                .parse::<jiff::Span>()
                .ok()?
                .to_duration(jiff::SpanRelativeTo::days_are_24_hours())
                .ok()?
                .as_nanos(),
        };
        Some(Self { distance: distance.try_into().ok()?, is_number: number.is_some() })
    }
}

/// The columns of one side whose values are read as ordinals.
#[derive(Clone, Debug, Default)]
pub struct OrdinalReader {
    /// The columns. Of their rules, only cleaning, nulls and times apply.
    pub columns: Vec<KeyColumn>,
    /// The kind of the first ordinal that was read. Both sides of a join share it, and all others must be of it.
    pub kind: Arc<OnceLock<OrdinalKind>>,
}

impl OrdinalReader {
    /// Parses a cleaned cell that is not null.
    #[inline]
    pub(super) fn parse(&self, text: &[u8], rules: &TimeRules) -> Result<i128, Problem> {
        let shown = || String::from_utf8_lossy(&text[..text.len().min(100)]).into_owned();
        let since_epoch = |Moment { civil, zoned }| {
            let nanoseconds = civil.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0)).as_nanos();
            (nanoseconds, if zoned { OrdinalKind::Zoned } else { OrdinalKind::Unzoned })
        };
        let (value, kind) = if let Some(moment) = rules.parse_formatted(text) {
            since_epoch(moment)
        } else if !matches!(text, [_, _, _, _, b'-', _, _, b'-', ..])
            && let Some(number) = Number::parse(text)
        {
            (number.fixed().ok_or_else(|| Problem::OrdinalOutOfRange(shown()))?, OrdinalKind::Number)
        } else if let Some(moment) = rules.parse_iso(text) {
            since_epoch(moment)
        } else {
            let time = parse_time_of_day(text).ok_or_else(|| Problem::NotAnOrdinal(shown()))?;
            (time.duration_since(Time::midnight()).as_nanos(), OrdinalKind::OfDay)
        };
        match *self.kind.get_or_init(|| kind) {
            first if first == kind => Ok(value),
            first => Err(Problem::MixedOrdinals { value: shown(), kind, first }),
        }
    }
}
