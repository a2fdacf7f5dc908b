//! Turns the value of a workbook's cell into text.

use std::rc::Rc;

use calamine::{DataRef, ExcelDateTime, Style};

/// The type that a cell has in the workbook.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CellType {
    Number,
    /// A date, with or without a time of day.
    Date,
    /// Text, or a value that is compared as text: a truth value, a duration or a time of day.
    Text,
    /// An error such as `#N/A`, which can stand in a column of any type.
    Error,
}

/// A cell that is not empty. The cells of a merged range share one text.
#[derive(Clone)]
pub(crate) struct SheetCell {
    pub text: Rc<str>,
    pub cell_type: CellType,
}

impl SheetCell {
    /// Returns `None` if the cell is empty.
    pub fn new(value: &DataRef, style: Option<&Style>) -> Option<Self> {
        let cell = |text: &str, cell_type| (!text.is_empty()).then(|| Self { text: text.into(), cell_type });
        match value {
            DataRef::Empty => None,
            DataRef::SharedString(text) => cell(text, CellType::Text),
            DataRef::DateTimeIso(text) if text.as_bytes().get(4) == Some(&b'-') => cell(text, CellType::Date),
            DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
                cell(text, CellType::Text)
            }
            DataRef::Int(number) => cell(&number.to_string(), CellType::Number),
            DataRef::Float(number) => cell(&number.to_string(), CellType::Number),
            DataRef::Bool(truth) => cell(if *truth { "TRUE" } else { "FALSE" }, CellType::Text),
            DataRef::Error(error) => cell(&error.to_string(), CellType::Error),
            DataRef::DateTime(moment) => {
                let (text, cell_type) = iso(moment, style);
                cell(&text, cell_type)
            }
        }
    }
}

/// Writes a date, a time or both in ISO 8601, and a duration as hours, minutes and seconds.
fn iso(moment: &ExcelDateTime, style: Option<&Style>) -> (String, CellType) {
    let days = moment.as_f64();
    let clock = |hours: u64, minutes: u64, seconds: u64, milliseconds: u64| match milliseconds {
        0 => format!("{hours:02}:{minutes:02}:{seconds:02}"),
        _ => format!("{hours:02}:{minutes:02}:{seconds:02}.{milliseconds:03}"),
    };
    if moment.is_duration() || (0.0..1.0).contains(&days) {
        let all = (days.abs() * 86_400_000.0).round() as u64;
        let sign = if days < 0.0 { "-" } else { "" };
        let time = clock(all / 3_600_000, all / 60_000 % 60, all / 1000 % 60, all % 1000);
        return (format!("{sign}{time}"), CellType::Text);
    } else if !(0.0..2_958_466.0).contains(&days) {
        // Outside 1900 to 9999, Excel shows no date either.
        return (days.to_string(), CellType::Number);
    }
    let (year, month, day, hour, minute, second, millisecond) = moment.to_ymd_hms_milli();
    let time = clock(hour.into(), minute.into(), second.into(), millisecond.into());
    // A date and its midnight are stored as the same number. Only the cell's format tells them apart.
    let format = style.and_then(|style| style.number_format.as_ref());
    let text = if time == "00:00:00" && !format.is_some_and(|format| shows_time(&format.format_code)) {
        format!("{year:04}-{month:02}-{day:02}")
    } else {
        format!("{year:04}-{month:02}-{day:02}T{time}")
    };
    (text, CellType::Date)
}

/// Whether a number format, such as `yyyy-mm-dd hh:mm`, shows hours or seconds.
fn shows_time(format: &str) -> bool {
    let mut codes = format.chars();
    while let Some(code) = codes.next() {
        match code {
            'h' | 'H' | 's' | 'S' => return true,
            // Letters are not codes in quotes, in brackets (a colour or a locale) or after an escape.
            '"' => _ = codes.find(|&code| code == '"'),
            '[' => _ = codes.find(|&code| code == ']'),
            '\\' | '_' | '*' => _ = codes.next(),
            _ => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::shows_time;

    #[test]
    fn only_codes_show_a_time() {
        for format in ["m/d/yy h:mm", "YYYY-MM-DD HH:MM:SS", r#"yyyy"年"m"月"d"日" h"时""#, r"d\Thh"] {
            assert!(shows_time(format), "{format}");
        }
        for format in ["yyyy-mm-dd", "[$-x-sysdate]dddd, mmmm dd", r#"d"th" mmm"#, r"d\t\h mmm;@"] {
            assert!(!shows_time(format), "{format}");
        }
    }
}
