//! Reads dates and times, so that they compare by value and not by spelling.

use std::fmt::Write;

use jiff::Timestamp;
use jiff::civil::{DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::{DateTimeParser, Pieces};
use jiff::tz::{Offset, TimeZone};

use crate::{Buffer, Problem};

/// How the dates and times of one column are read. ISO 8601 is always understood.
#[derive(Clone, Debug, Default)]
pub struct TimeRules {
    /// A format that is tried before ISO 8601.
    pub format: Option<DateFormat>,
    /// The zone of the times that do not name one.
    pub zone: Option<Zone>,
    /// The zone of keys that are dates without a time. Both sides of a key share it, so that equal dates stay equal
    /// when the sides' times are in different zones.
    pub date_zone: Option<Zone>,
    /// The other side's format, if it has only digits. An id such as `20240105` can look like such a date, and must
    /// then become one on both sides to still match itself.
    pub shared_format: Option<DateFormat>,
    /// Whether the times that these are compared with have a zone, if their column's type tells. A time of the
    /// other kind is then refused, because it could never match.
    pub must_be_zoned: Option<bool>,
}

/// A strftime format that gives at least a year and a month.
#[derive(Clone, Debug, PartialEq)]
pub struct DateFormat {
    format: String,
    has_only_digits: bool,
}

/// A time zone.
#[derive(Clone, Debug)]
pub struct Zone(TimeZone);

impl Zone {
    /// Parses a name from the IANA database, such as `UTC` or `Europe/Oslo`, or an offset such as `+02:00`.
    pub fn new(name: &str) -> Option<Self> {
        DateTimeParser::new().parse_time_zone(name).ok().map(Self)
    }
}

/// A date with a time of day. If it is zoned, these are in UTC.
#[derive(Debug, PartialEq)]
pub(super) struct Moment {
    pub civil: DateTime,
    pub zoned: bool,
}

impl Moment {
    fn instant(timestamp: Timestamp) -> Self {
        Self { civil: Offset::UTC.to_datetime(timestamp), zoned: true }
    }

    /// Places it in a zone, unless it has one.
    #[inline(always)]
    fn in_zone(self, zone: Option<&Zone>) -> Self {
        match zone {
            // A time so close to the end of the year 9999 that it cannot be shifted stands for itself.
            Some(Zone(zone)) if !self.zoned => {
                zone.to_timestamp(self.civil).map_or(Self { zoned: true, ..self }, Self::instant)
            }
            _ => self,
        }
    }

    #[inline(always)]
    fn parse_iso(text: &[u8]) -> Option<Self> {
        match Self::parse_usual_iso(text) {
            None => Self::parse_any_iso(text),
            usual => usual,
        }
    }

    /// Parses `2026-01-31T12:00:00`, with an optional fraction and `Z`. The fields of this spelling have fixed
    /// positions, which makes it several times faster to read than ISO 8601 in general.
    #[inline(always)]
    fn parse_usual_iso(text: &[u8]) -> Option<Self> {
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

    #[inline(never)]
    fn parse_any_iso(text: &[u8]) -> Option<Self> {
        let pieces = Pieces::parse(text).ok()?;
        let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        match pieces.to_numeric_offset() {
            // The last hours of the year 9999, a common "end of time", are out of range for a timestamp.
            Some(Offset::UTC) => Some(Self { civil, zoned: true }),
            Some(offset) => offset.to_timestamp(civil).ok().map(Self::instant),
            None => match pieces.to_time_zone().ok()? {
                Some(zone) => zone.to_timestamp(civil).ok().map(Self::instant),
                None => Some(Self { civil, zoned: false }),
            },
        }
    }
}

/// Parses a time of day without a date or a zone, such as `10:30`.
pub(super) fn parse_time_of_day(text: &[u8]) -> Option<Time> {
    // The parser would accept an offset or a zone's name, and drop it.
    DateTimeParser::new().parse_time(text).ok().filter(|_| !text.iter().any(|byte| b"+-[".contains(byte)))
}

impl DateFormat {
    /// Checks that dates can be read with a format. The error says why they cannot.
    pub fn new(format: &str) -> Result<Self, String> {
        let example = Timestamp::constant(981_173_106, 0).to_zoned_datetime(TimeZone::UTC);
        let written = jiff::fmt::strtime::format(format, &example).map_err(|error| error.to_string())?;
        BrokenDownTime::parse(format, &written).map_err(|error| error.to_string())?;
        let has_only_digits = written.bytes().all(|byte| byte.is_ascii_digit());
        let format = Self { format: format.to_owned(), has_only_digits };
        if format.parses(written.as_bytes()) {
            Ok(format)
        } else {
            Err("it gives no year and month".to_owned())
        }
    }

    /// Whether its dates look like integers, as those of `%Y%m%d` do.
    pub fn has_only_digits(&self) -> bool {
        self.has_only_digits
    }

    /// Whether a text is a date in this format.
    pub fn parses(&self, text: &[u8]) -> bool {
        self.parse(text).is_some()
    }

    fn parse(&self, text: &[u8]) -> Option<Moment> {
        // `%Y` would take the 24 of 01/02/24 for the year 24.
        let mut fields = BrokenDownTime::parse(&self.format, text)
            .ok()
            .filter(|fields| !matches!(fields.year(), Some(2..100)))?;
        if fields.offset().is_some() || fields.timestamp().is_some() {
            return fields.to_timestamp().ok().map(Moment::instant);
        } else if fields.day().is_none() && fields.month().is_some() {
            fields.set_day(Some(1)).ok()?;
        }
        let civil = fields.to_datetime().ok()?;
        match fields.iana_time_zone() {
            Some(name) => TimeZone::get(name).ok()?.to_timestamp(civil).ok().map(Moment::instant),
            None => Some(Moment { civil, zoned: false }),
        }
    }
}

impl TimeRules {
    /// Parses a text by the user's format, if there is one.
    #[inline]
    pub(super) fn parse_formatted(&self, text: &[u8]) -> Option<Moment> {
        Some(self.format.as_ref()?.parse(text)?.in_zone(self.zone.as_ref()))
    }

    #[inline(always)]
    pub(super) fn parse_iso(&self, text: &[u8]) -> Option<Moment> {
        Some(Moment::parse_iso(text)?.in_zone(self.zone.as_ref()))
    }

    /// Parses a key. A date in ISO 8601 needs its hyphens here, because `20260102` is more likely a number.
    fn parse_key(&self, text: &[u8]) -> Option<Moment> {
        let by_format = |format: &Option<DateFormat>| format.as_ref()?.parse(text);
        let may_be_iso = text.get(4) == Some(&b'-') || matches!(text.get(8), Some(b'T' | b't' | b' '));
        let moment = by_format(&self.format)
            .or_else(|| may_be_iso.then(|| Moment::parse_iso(text))?)
            .or_else(|| by_format(&self.shared_format))?;
        let is_date = moment.civil.time() == Time::midnight() && !text.contains(&b':');
        Some(moment.in_zone(self.date_zone.as_ref().filter(|_| is_date).or(self.zone.as_ref())))
    }

    /// Whether a key is a date or a time under these rules.
    pub fn parses(&self, text: &[u8]) -> bool {
        self.parse_key(text).is_some()
    }

    /// Whether a key is certain to be its own canonical form. That holds for anything shaped like `2026-01-02`,
    /// since a valid date is spelled that way and an invalid one is compared as text.
    #[inline(always)]
    pub(super) fn is_canonical_date(&self, text: &[u8]) -> bool {
        matches!(text, [_, _, _, _, b'-', _, _, b'-', _, _])
            && self.format.is_none()
            && self.zone.is_none()
            && self.date_zone.is_none()
            && self.must_be_zoned != Some(true)
    }

    /// Appends the one spelling that all equal times share. Returns false if the key is no date or time.
    pub(super) fn write_canonical(&self, text: &[u8], out: &mut Buffer) -> Result<bool, Problem> {
        let written = match self.parse_key(text) {
            Some(Moment { zoned, .. }) if self.must_be_zoned == Some(!zoned) => {
                return Err(Problem::ZoneMismatch {
                    value: String::from_utf8_lossy(text).into_owned(),
                    zoned,
                });
            }
            Some(Moment { civil, zoned: true }) => write!(out, "{civil}Z"),
            Some(Moment { civil, .. }) if civil.time() == Time::midnight() => write!(out, "{}", civil.date()),
            Some(Moment { civil, .. }) => write!(out, "{civil}"),
            None if text.get(2) == Some(&b':')
                && let Some(time) = parse_time_of_day(text) =>
            {
                write!(out, "{time}")
            }
            None => return Ok(false),
        };
        written.expect("a buffer takes any text");
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn canonical(rules: &TimeRules, text: &str) -> Result<String, Problem> {
        let mut out = Buffer::default();
        rules.write_canonical(text.as_bytes(), &mut out)?;
        Ok(String::from_utf8(out.to_vec()).unwrap())
    }

    #[test]
    fn equal_times_have_one_spelling() {
        for (text, expected) in [
            ("2026-01-02 00:00:00.000", "2026-01-02"),
            ("2026-01-02 10:00", "2026-01-02T10:00:00"),
            ("2026-01-02T10:00:00.500+01:00", "2026-01-02T09:00:00.5Z"),
            ("2026-01-02T18:00[Asia/Tokyo]", "2026-01-02T09:00:00Z"),
            ("2026-07-02T11:00[Europe/Paris]", "2026-07-02T09:00:00Z"),
            ("10:30", "10:30:00"),
            ("2026-01-02T18:00[Nowhere/Land]", ""),
            ("20260102", ""),
        ] {
            assert_eq!(canonical(&TimeRules::default(), text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn a_zone_applies_to_times_that_have_none() {
        let rules = TimeRules { zone: Zone::new("Europe/Oslo"), ..TimeRules::default() };
        assert_eq!(canonical(&rules, "2026-01-02").unwrap(), "2026-01-01T23:00:00Z");
        assert_eq!(canonical(&rules, "2026-01-02T00:00Z").unwrap(), "2026-01-02T00:00:00Z");
    }

    #[test]
    fn a_time_that_could_never_match_is_refused() {
        let rules = TimeRules { must_be_zoned: Some(true), ..TimeRules::default() };
        assert!(matches!(canonical(&rules, "2026-01-02"), Err(Problem::ZoneMismatch { zoned: false, .. })));
        assert_eq!(canonical(&rules, "unknown").unwrap(), "");
    }

    #[test]
    fn the_quick_reading_of_a_time_agrees_with_the_general_one() {
        let (mut random, mut read) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..50_000 {
            let mut text = b"2024-02-29T23:59:59.123456789"[..random.usize(19..=29)].to_vec();
            text.extend(random.bool().then_some(b'Z'));
            let at = random.usize(..text.len());
            text[at] = b"0123456789-:T Z.+"[random.usize(..17)];
            if let Some(quick) = Moment::parse_usual_iso(&text) {
                assert_eq!(Some(quick), Moment::parse_any_iso(&text), "{}", text.escape_ascii());
                read += 1;
            }
        }
        assert!(read > 5_000);
    }
}
