//! Which keys are equal and which times are near, for just the spellings that the generator knows.

use keyjoin_engine::options::KeyOptions;
use keyjoin_kernel::matcher::Direction;

/// How one side's keys are read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    /// Made of `%d`, `%m` and `%Y`, with `/` or `-` between them.
    pub date_format: Option<&'static str>,
    pub nulls: Vec<String>,
}

/// One part of a key. None matches nothing.
pub fn key_part(text: &str, rules: KeyOptions, reading: &Reading) -> Option<String> {
    let text = if rules.exact { text.to_owned() } else { composed(text.trim()) };
    if text.is_empty() || reading.nulls.contains(&text) {
        return rules.match_empty.then(String::new);
    }
    let date = reading.date_format.and_then(|format| date(&text, format));
    let text = if rules.ignore_case { folded(&text) } else { text };
    Some(date.or_else(|| number(&text).filter(|_| rules.numeric)).unwrap_or(text))
}

fn composed(text: &str) -> String {
    text.replace("e\u{301}", "é")
}

fn folded(text: &str) -> String {
    composed(&text.to_lowercase()).replace('ß', "ss").replace('ｗ', "w").replace(['\u{a0}', '\u{3000}'], " ")
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A decimal number as its significant digits and a power of ten.
fn number(text: &str) -> Option<String> {
    let (sign, text) = text.strip_prefix('-').map_or(("", text), |rest| ("-", rest));
    let (mantissa, power) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = Some(format!("{whole}{fraction}")).filter(|digits| is_digits(digits))?;
    let zeros = digits.len() - digits.trim_end_matches('0').len();
    let power = power.parse::<i64>().ok()? - fraction.len() as i64 + zeros as i64;
    Some(match digits.trim_matches('0') {
        "" => "the number 0".to_owned(),
        digits => format!("the number {sign}{digits}e{power}"),
    })
}

/// A date in ISO 8601.
fn date(text: &str, format: &str) -> Option<String> {
    let separator = &format[2..3];
    let (fields, values): (Vec<_>, Vec<_>) =
        (format.split(separator).collect(), text.split(separator).collect());
    let value = |field| values[fields.iter().position(|own| *own == field).unwrap()];
    (values.len() == 3 && values.iter().all(|value| is_digits(value)))
        .then(|| format!("{}-{}-{}", value("%Y"), value("%m"), value("%d")))
}

#[derive(Clone, Debug)]
pub struct AsOf {
    /// The left and the right column.
    pub names: (String, String),
    pub direction: Direction,
    /// A number, or minutes and `m`.
    pub tolerance: Option<String>,
}

impl AsOf {
    /// The row to take for `time`, among `rows` with their times.
    pub fn choose(&self, time: f64, rows: impl Iterator<Item = (usize, f64)>) -> Option<usize> {
        let tolerance = self.tolerance.as_deref().unwrap_or("inf").trim_end_matches('m').parse().unwrap();
        let allowed = rows.filter(|&(_, own)| match self.direction {
            _ if (own - time).abs() > tolerance => false,
            Direction::Backward => own <= time,
            Direction::Forward => own >= time,
            Direction::Nearest => true,
        });
        // The nearest, then the one before, then the later row.
        let rank = |&(row, own): &(usize, f64)| ((own - time).abs(), own > time, std::cmp::Reverse(row));
        allowed.min_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap()).map(|(row, _)| row)
    }
}

/// A number, or the minutes since the month began of a time such as `2031-05-02T07:30:00+02:00`.
pub fn time(text: &str) -> Option<f64> {
    if !text.starts_with("2031-05-") {
        return (!text.is_empty()).then(|| text.parse().unwrap());
    }
    let field = |at: usize| text.get(at..at + 2).map_or(0.0, |digits| digits.parse::<f64>().unwrap());
    Some(field(8) * 1440.0 + (field(11) - field(20)) * 60.0 + field(14))
}
