//! Dates and times: as keys under a format, and as the T of an as-of join.

use std::sync::{Arc, OnceLock};

use jiff::civil::{DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::{DateTimeParser, Pieces};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::number::Number;
use crate::{Buffer, Column, Problem};

/// A strftime format.
#[derive(Clone, Debug)]
pub struct DateFormat(Option<String>);

/// A date and time, in UTC if it is zoned.
#[derive(Debug, PartialEq)]
struct Moment {
    civil: DateTime,
    zoned: bool,
}

impl Moment {
    /// Parses ISO 8601.
    #[inline]
    fn iso(text: &[u8]) -> Option<Self> {
        Self::usual_iso(text).or_else(|| Self::any_iso(text))
    }

    /// `2026-01-31T12:00:00`, perhaps with a fraction and `Z`. Its fixed places are quicker to read.
    #[inline(always)]
    fn usual_iso(text: &[u8]) -> Option<Self> {
        let (head, rest) = text.split_first_chunk::<19>()?;
        let number = |digits: &[u8]| {
            digits
                .iter()
                .try_fold(0, |sum, digit| digit.is_ascii_digit().then(|| 10 * sum + i32::from(digit - b'0')))
        };
        let (rest, zoned) = rest.strip_suffix(b"Z").map_or((rest, false), |rest| (rest, true));
        let nanoseconds = match rest {
            [] => 0,
            [b'.', digits @ ..] if (1..=9).contains(&digits.len()) => {
                number(digits)? * 10_i32.pow(9 - digits.len() as u32)
            }
            _ => return None,
        };
        let two = |at: usize| number(&head[at..at + 2]).map(|number| number as i8);
        let civil = DateTime::new(
            number(&head[..4])? as i16,
            two(5)?,
            two(8)?,
            two(11)?,
            two(14)?,
            two(17)?,
            nanoseconds,
        );
        let is_usual =
            matches!([head[4], head[7], head[10], head[13], head[16]], [b'-', b'-', b'T' | b' ', b':', b':']);
        Some(Self { civil: civil.ok().filter(|_| is_usual)?, zoned })
    }

    fn any_iso(text: &[u8]) -> Option<Self> {
        let pieces = Pieces::parse(text).ok()?;
        let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        let Some(offset) = pieces.to_numeric_offset() else { return Some(Self { civil, zoned: false }) };
        let civil = if offset == Offset::UTC {
            civil
        } else {
            Offset::UTC.to_datetime(offset.to_timestamp(civil).ok()?)
        };
        Some(Self { civil, zoned: true })
    }
}

impl DateFormat {
    /// For a side that has no format when the other has: it reads ISO 8601 alone.
    pub const ISO: Self = Self(None);

    /// Checks that a format can be used to read dates, or says why not.
    pub fn new(format: &str) -> Result<Self, String> {
        let example = Timestamp::constant(981_173_106, 0).to_zoned_datetime(TimeZone::UTC);
        let written = jiff::fmt::strtime::format(format, &example).map_err(|error| error.to_string())?;
        BrokenDownTime::parse(format, &written).map_err(|error| error.to_string())?;
        let format = Self(Some(format.to_owned()));
        if format.parses(written.as_bytes()) {
            Ok(format)
        } else {
            Err("it gives no year and month".to_owned())
        }
    }

    /// Whether a text is a date in this format.
    pub fn parses(&self, text: &[u8]) -> bool {
        self.parse(text).is_some()
    }

    fn parse(&self, text: &[u8]) -> Option<Moment> {
        // `%Y` would take the 24 of 01/02/24 for the year 24.
        let mut fields = BrokenDownTime::parse(self.0.as_ref()?, text)
            .ok()
            .filter(|fields| !matches!(fields.year(), Some(2..100)))?;
        if fields.offset().is_some() || fields.timestamp().is_some() {
            return Some(Moment { civil: Offset::UTC.to_datetime(fields.to_timestamp().ok()?), zoned: true });
        } else if fields.day().is_none() && fields.month().is_some() {
            fields.set_day(Some(1)).ok()?;
        }
        Some(Moment { civil: fields.to_datetime().ok()?, zoned: false })
    }

    /// If `text` parses, by this format or as ISO 8601 with its hyphens, appends the one spelling of its moment.
    pub(super) fn write_iso(&self, text: &[u8], out: &mut Buffer) -> bool {
        let moment =
            self.parse(text).or_else(|| Moment::iso(Some(text).filter(|text| text.get(4) == Some(&b'-'))?));
        let iso = moment.map(|Moment { civil, zoned }| match zoned {
            true => format!("{civil}Z"),
            false if civil.time() == Time::midnight() => civil.date().to_string(),
            false => civil.to_string(),
        });
        iso.inspect(|iso| out.extend(iso.as_bytes())).is_some()
    }
}

/// What the values of an as-of column are. Those of one join must all be of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum TimeKind {
    /// Numbers.
    Number,
    /// Dates, or times without a zone.
    Unzoned,
    /// Times with a zone.
    Zoned,
    /// Times of day without a date.
    OfDay,
}

/// The greatest distance between two times that match.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    /// In the units of [`super::Keys::times`].
    pub distance: u128,
    /// It is a plain number, not a duration.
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

/// Reads one side's as-of column.
#[derive(Clone, Debug)]
pub struct TimeReader {
    /// The column.
    pub column: Column,
    /// The kind of the first value that either side has read.
    pub kind: Arc<OnceLock<TimeKind>>,
}

impl TimeReader {
    /// A value as a number that orders and measures it: nanoseconds, or a fixed-point number.
    #[inline]
    pub(super) fn parse(&self, text: &[u8], format: Option<&DateFormat>) -> Result<i128, Problem> {
        let shown = || String::from_utf8_lossy(&text[..text.len().min(100)]).into_owned();
        let since_epoch = |civil: DateTime| civil.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0));
        let time = |since: SignedDuration, zoned| {
            (since.as_nanos(), if zoned { TimeKind::Zoned } else { TimeKind::Unzoned })
        };
        let (value, kind) = if let Some(moment) = format.and_then(|format| format.parse(text)) {
            time(since_epoch(moment.civil), moment.zoned)
        } else if let Some(number) = Number::parse(text) {
            (number.fixed().ok_or_else(|| Problem::TimeOutOfRange(shown()))?, TimeKind::Number)
        } else if let Some(moment) = Moment::iso(text) {
            time(since_epoch(moment.civil), moment.zoned)
        } else {
            // The parser would drop an offset.
            let of_day = DateTimeParser::new()
                .parse_time(text)
                .ok()
                .filter(|_| !text.iter().any(|byte| b"+-".contains(byte)));
            (
                of_day.ok_or_else(|| Problem::NotATime(shown()))?.duration_since(Time::midnight()).as_nanos(),
                TimeKind::OfDay,
            )
        };
        match *self.kind.get_or_init(|| kind) {
            first if first == kind => Ok(value),
            first => Err(Problem::MixedTimes { value: shown(), kind, first }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Moment;

    #[test]
    fn the_quick_reading_of_a_time_agrees_with_the_general_one() {
        let (mut random, mut read) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..50_000 {
            let mut text = b"2024-02-29T23:59:59.123456789"[..random.usize(19..=29)].to_vec();
            text.extend(random.bool().then_some(b'Z'));
            let at = random.usize(..text.len());
            text[at] = b"0123456789-:T Z.+"[random.usize(..17)];
            if let Some(quick) = Moment::usual_iso(&text) {
                assert_eq!(Some(quick), Moment::any_iso(&text), "{}", text.escape_ascii());
                read += 1;
            }
        }
        assert!(read > 5_000);
    }
}
