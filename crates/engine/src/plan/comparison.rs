//! Settles how the columns of one part of a key are compared, from the options and the columns' types.

use keyjoin_columnar::ValueType;
use keyjoin_formats::options::ReadOptions;
use keyjoin_kernel::key::{DateFormat, KeyRules, TimeRules, Zone};
use keyjoin_runtime::error::{Result, usage};
use keyjoin_runtime::words::{printable, quoted};

use crate::options::KeyOptions;

/// The value of `--date-format` that stands for ISO 8601, which needs no format.
pub(crate) const ISO_FORMAT: &str = "iso";

/// A column whose values are compared with those of other columns.
#[derive(Clone)]
pub(super) struct ComparedColumn<'a> {
    /// What messages call it.
    pub name: String,
    pub value_type: ValueType,
    /// The options of the input that it comes from.
    pub read: &'a ReadOptions,
}

impl ComparedColumn<'_> {
    /// Whether the column's times have a zone, or `None` if only its values can tell. `--time-zone` gives a zone to
    /// its own side, and also to a date column of the other side.
    fn is_zoned(&self, some_side_has_zone: bool) -> Option<bool> {
        if self.read.time_zone.is_some() || (some_side_has_zone && self.value_type == ValueType::Date) {
            return Some(true);
        }
        self.value_type.is_zoned()
    }
}

/// How some columns are compared with each other.
pub(super) struct Comparison {
    options: KeyOptions,
    /// A typed number is compared with text, or with numbers that are spelled in another way.
    has_numbers: bool,
    /// The columns hold numbers of more than one type.
    mixes_number_types: bool,
    has_times: bool,
    is_zoned: Option<bool>,
    date_zone: Option<Zone>,
    /// The date formats of either side that have only digits, such as `%Y%m%d`.
    digit_formats: Vec<DateFormat>,
    /// Some column is binary, so all are compared byte for byte.
    pub is_binary: bool,
}

impl Comparison {
    /// Fails if one column's times have a zone and another's have none, since no two of them could be equal.
    pub fn new(columns: &[ComparedColumn], options: KeyOptions) -> Result<Self> {
        let types = || columns.iter().map(|column| column.value_type);
        let is_binary = types().any(|value_type| value_type == ValueType::Binary);
        let by_value = !options.exact && !is_binary;
        // Equal values of one type mostly have equal text already, and comparing that is faster.
        let needs_parsing =
            by_value && !types().all(|own| own == columns[0].value_type && own.has_one_spelling());
        let times: Vec<TimeRules> =
            columns.iter().map(|column| time_rules(column.read)).collect::<Result<_>>()?;
        let date_zone = times.iter().find_map(|times| times.zone.clone());
        let zoned = |wanted| {
            columns.iter().find(|column| by_value && column.is_zoned(date_zone.is_some()) == Some(wanted))
        };
        if let (Some(with), Some(without)) = (zoned(true), zoned(false)) {
            return usage(format!(
                "the times in {} have a zone and those in {} have none, so they cannot be compared; name the zone \
                 of the latter, as in --time-zone UTC",
                with.name, without.name
            ));
        }
        let numbers = || types().filter(|own| own.is_number());
        Ok(Self {
            options,
            has_numbers: needs_parsing && types().any(ValueType::is_number),
            mixes_number_types: numbers().any(|own| Some(own) != numbers().next()),
            has_times: columns.iter().any(|column| reads_times(column.read))
                || (needs_parsing && types().any(ValueType::is_time)),
            is_zoned: [true, false].into_iter().find(|&wanted| zoned(wanted).is_some()),
            date_zone,
            digit_formats: times
                .into_iter()
                .filter_map(|times| times.format)
                .filter(DateFormat::has_only_digits)
                .collect(),
            is_binary,
        })
    }

    /// The rules for one of the columns of a key that must be equal.
    pub fn key_rules(&self, column: &ComparedColumn) -> Result<KeyRules> {
        let KeyOptions { exact, ignore_case, numeric, match_empty } = self.options;
        let literal =
            KeyRules { exact: true, nulls: column.read.nulls.clone(), match_empty, ..KeyRules::default() };
        if self.is_binary {
            return Ok(KeyRules { escapes_backslashes: column.value_type != ValueType::Binary, ..literal });
        }
        let own = time_rules(column.read)?;
        let times = TimeRules {
            date_zone: self.date_zone.clone(),
            shared_format: self
                .digit_formats
                .iter()
                .find(|&format| Some(format) != own.format.as_ref())
                .cloned(),
            // Only text must be checked row by row, because `new` has checked the zones of typed columns.
            must_be_zoned: self.is_zoned.filter(|_| column.is_zoned(self.date_zone.is_some()).is_none()),
            ..own
        };
        Ok(KeyRules {
            exact,
            ignore_case,
            numeric: numeric || self.has_numbers,
            float: column.value_type.float_width().filter(|_| self.mixes_number_types),
            times: self.has_times.then_some(times),
            ..literal
        })
    }

    /// The rules for a column that is compared by order.
    pub fn ordinal_rules(&self, column: &ComparedColumn) -> Result<KeyRules> {
        let times = reads_times(column.read).then(|| time_rules(column.read));
        Ok(KeyRules {
            exact: self.options.exact,
            nulls: column.read.nulls.clone(),
            times: times.transpose()?,
            ..KeyRules::default()
        })
    }
}

/// The rules for sampling a column before it is known which column of the `other` input it will be compared with.
/// Text is read as numbers or times if it could meet a typed column of that kind.
pub(crate) fn sampling_rules(
    options: KeyOptions,
    (value_type, read): (ValueType, &ReadOptions),
    (other_types, other_read): (&[ValueType], &ReadOptions),
) -> Result<KeyRules> {
    let is_kind = |test: fn(ValueType) -> bool| {
        let meets_typed = value_type == ValueType::Text && other_types.iter().copied().any(test);
        !options.exact && (test(value_type) || meets_typed)
    };
    let comparison = Comparison {
        options,
        has_numbers: is_kind(ValueType::is_number),
        mixes_number_types: true,
        has_times: is_kind(ValueType::is_time) || reads_times(read) || reads_times(other_read),
        is_zoned: None,
        date_zone: None,
        digit_formats: Vec::new(),
        is_binary: value_type == ValueType::Binary,
    };
    comparison.key_rules(&ComparedColumn { name: String::new(), value_type, read })
}

fn reads_times(read: &ReadOptions) -> bool {
    read.date_format.is_some() || read.time_zone.is_some()
}

fn time_rules(read: &ReadOptions) -> Result<TimeRules> {
    let format = read.date_format.as_deref().filter(|&format| format != ISO_FORMAT).map(|format| {
        DateFormat::new(format).or_else(|why| {
            let (format, why) = (quoted(format), printable(&why));
            usage(format!("--date-format: {format} will not do, as {why}; try one like %d/%m/%Y"))
        })
    });
    let zone = read.time_zone.as_deref().map(|name| match Zone::new(name) {
        Some(zone) => Ok(zone),
        None => {
            usage(format!("--time-zone: {} is not a zone such as UTC, Europe/Oslo or +08:00", quoted(name)))
        }
    });
    Ok(TimeRules { format: format.transpose()?, zone: zone.transpose()?, ..TimeRules::default() })
}

#[cfg(test)]
mod tests {
    use keyjoin_kernel::key::FloatWidth;

    use super::*;

    /// Whether two values are equal as keys, if their columns have these types.
    fn are_equal(options: KeyOptions, values: [(ValueType, &str); 2]) -> Result<bool> {
        let read = ReadOptions::default();
        let columns =
            values.map(|(value_type, _)| ComparedColumn { name: "k".to_owned(), value_type, read: &read });
        let comparison = Comparison::new(&columns, options)?;
        let canonical = |side: usize| {
            Ok::<_, keyjoin_runtime::error::StepError>(
                comparison.key_rules(&columns[side])?.canonical(values[side].1).to_vec(),
            )
        };
        Ok(canonical(0)? == canonical(1)?)
    }

    #[test]
    fn typed_keys_compare_by_value_unless_they_are_exact() {
        use ValueType::*;
        for values in [
            [(Integer, "1"), (Float(FloatWidth::Double), "1.0")],
            [(Decimal { scale: 2 }, "1.00"), (Decimal { scale: 1 }, "1.0")],
            [(Integer, "7"), (Text, "007")],
            [(Float(FloatWidth::Double), "-0.0"), (Float(FloatWidth::Double), "0.0")],
            [(Float(FloatWidth::Single), "1073741800.0"), (Float(FloatWidth::Double), "1073741824.0")],
            [(Date, "2026-01-02"), (Timestamp { zoned: false }, "2026-01-02T00:00:00")],
            [(Timestamp { zoned: true }, "2026-01-02T09:00:00Z"), (Text, "2026-01-02 10:00+01")],
        ] {
            assert!(are_equal(KeyOptions::default(), values).unwrap(), "{values:?}");
            assert!(
                !are_equal(KeyOptions { exact: true, ..KeyOptions::default() }, values).unwrap(),
                "{values:?}"
            );
        }
        assert!(!are_equal(KeyOptions::default(), [(Text, "7"), (Text, "007")]).unwrap());
    }

    #[test]
    fn no_option_relaxes_a_binary_key() {
        let options = KeyOptions { ignore_case: true, numeric: true, ..KeyOptions::default() };
        for [a, b] in [["a", "A"], ["07", "7"]] {
            assert!(!are_equal(options, [(ValueType::Binary, a), (ValueType::Binary, b)]).unwrap());
        }
    }

    #[test]
    fn a_binary_key_equals_text_of_the_same_bytes_and_its_own_text() {
        for [binary, text] in [[r"DOM\x5Cann", r"DOM\ann"], [r"\xFF\x5C", r"\xFF\x5C"]] {
            let values = [(ValueType::Binary, binary), (ValueType::Text, text)];
            assert!(are_equal(KeyOptions::default(), values).unwrap(), "{text}");
        }
    }

    #[test]
    fn zoned_against_unzoned_is_refused() {
        let values = [(ValueType::Timestamp { zoned: true }, ""), (ValueType::Date, "")];
        assert!(are_equal(KeyOptions::default(), values).is_err());
    }
}
