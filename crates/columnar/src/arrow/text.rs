//! A column's values as text: for keys, and for CSV and JSON output.

use std::fmt::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, GenericListViewArray, OffsetSizeTrait, make_array};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, Field, TimeUnit};
use keyjoin_kernel::cell::Syntax;
use keyjoin_kernel::escape::extend_string;
use keyjoin_kernel::{Buffer, Span};

use crate::error::Result;

/// Appends the text of a value that is not null.
type ValuePrinter<'a> = Box<dyn Fn(usize, &mut Buffer) -> Result<()> + 'a>;

/// The syntax in which a type's values are printed: JSON, or plain text without quotes and escapes.
pub(crate) fn syntax_of(data_type: &DataType) -> Syntax {
    match data_type {
        DataType::Dictionary(_, values) => syntax_of(values),
        DataType::Boolean | DataType::Null => Syntax::Json,
        other if other.is_numeric() || other.is_nested() => Syntax::Json,
        _ => Syntax::Raw,
    }
}

/// Appends every value to `text`, and replaces `cells` with the values' positions.
pub(crate) fn cells(field: &Field, array: &ArrayRef, text: &mut Buffer, cells: &mut Vec<Span>) -> Result<()> {
    let null = match syntax_of(array.data_type()) {
        Syntax::Json => {
            text.extend(b"null");
            Span::new(text.len() - 4, text.len())
        }
        _ => Span::NULL,
    };
    // The most common types avoid a dynamic call for each value.
    match array.data_type() {
        DataType::Int64 => fill(array, null, text, cells, integers::<Int64Type>(array)),
        DataType::Int32 => fill(array, null, text, cells, integers::<Int32Type>(array)),
        DataType::Utf8View => fill(array, null, text, cells, views(array)),
        _ => fill(array, null, text, cells, printer(field, array)?),
    }
}

#[inline(always)]
pub(crate) fn fill(
    array: &dyn Array,
    null: Span,
    text: &mut Buffer,
    cells: &mut Vec<Span>,
    print: impl Fn(usize, &mut Buffer) -> Result<()>,
) -> Result<()> {
    let nulls = array.logical_nulls();
    cells.clear();
    cells.resize(array.len(), null);
    for (row, cell) in cells.iter_mut().enumerate() {
        if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
            let start = text.len();
            print(row, text)?;
            *cell = Span::new(start, text.len());
        }
    }
    if text.len() > u32::MAX as usize / 2 {
        Err("some neighbouring rows hold more than 2 GiB".into())
    } else {
        Ok(())
    }
}

fn integers<T: ArrowPrimitiveType<Native: itoa::Integer>>(
    array: &dyn Array,
) -> impl Fn(usize, &mut Buffer) -> Result<()> {
    let values = array.as_primitive::<T>().values();
    #[inline(always)]
    |row, out| {
        out.extend(itoa::Buffer::new().format(values[row]).as_bytes());
        Ok(())
    }
}

pub(crate) fn views(array: &dyn Array) -> impl Fn(usize, &mut Buffer) -> Result<()> {
    let strings = array.as_string_view();
    #[inline(always)]
    |row, out| {
        let view = strings.views()[row];
        match view as u32 as usize {
            // A short value lies in its view, and is copied as one block.
            len @ ..=12 => {
                out.extend(&(view >> 32).to_le_bytes());
                out.set_len(out.len() - 16 + len);
            }
            _ => out.extend(strings.value(row).as_bytes()),
        }
        Ok(())
    }
}

fn printer<'a>(field: &'a Field, array: &'a dyn Array) -> Result<ValuePrinter<'a>> {
    fn plain<'a>(print: impl Fn(usize, &mut Buffer) + 'a) -> Result<ValuePrinter<'a>> {
        Ok(Box::new(move |row, out| {
            print(row, out);
            Ok(())
        }))
    }
    match array.data_type() {
        DataType::Utf8 => plain(|row, out| out.extend(array.as_string::<i32>().value(row).as_bytes())),
        DataType::FixedSizeBinary(16) if field.extension_type_name() == Some("arrow.uuid") => {
            plain(|row, out| uuid(array.as_fixed_size_binary().value(row), out))
        }
        DataType::FixedSizeBinary(_) => plain(|row, out| bytes(array.as_fixed_size_binary().value(row), out)),
        DataType::Binary => plain(|row, out| bytes(array.as_binary::<i32>().value(row), out)),
        DataType::LargeBinary => plain(|row, out| bytes(array.as_binary::<i64>().value(row), out)),
        DataType::BinaryView => plain(|row, out| bytes(array.as_binary_view().value(row), out)),
        &DataType::Decimal128(_, scale @ 0..) => {
            let values = array.as_primitive::<Decimal128Type>().values();
            plain(move |row, out| decimal(values[row], scale as usize, out))
        }
        DataType::Date32 => {
            let (days, otherwise) = (array.as_primitive::<Date32Type>().values(), formatted(array)?);
            Ok(Box::new(move |row, out| {
                if date(days[row], out) || infinity(days[row].into(), i32::MAX.into(), out) {
                    Ok(())
                } else {
                    otherwise(row, out)
                }
            }))
        }
        &DataType::Timestamp(unit, ref zone) => {
            // An instant is written in UTC, whatever time zone its column has.
            let in_utc = DataType::Timestamp(unit, zone.as_ref().map(|_| "+00:00".into()));
            let data = array.to_data().into_builder().data_type(in_utc).build()?;
            Ok(Box::new(move |row, out| {
                if timestamp(data.buffer::<i64>(0)[row], unit, out) {
                    out.extend(if zone.is_some() { b"Z" } else { b"" });
                    return Ok(());
                }
                if infinity(data.buffer::<i64>(0)[row], i64::MAX, out) {
                    Ok(())
                } else {
                    formatted(&make_array(data.clone()))?(row, out)
                }
            }))
        }
        DataType::Float64 => plain(|row, out| float(array.as_primitive::<Float64Type>().value(row), out)),
        DataType::Float32 => plain(|row, out| float(array.as_primitive::<Float32Type>().value(row), out)),
        DataType::Float16 => {
            plain(|row, out| float(array.as_primitive::<Float16Type>().value(row).to_f32(), out))
        }
        nested if nested.is_nested() => container(array),
        _ => formatted(array),
    }
}

fn formatted(array: &dyn Array) -> Result<ValuePrinter<'_>> {
    struct BufferWriter<'a>(&'a mut Buffer);
    impl Write for BufferWriter<'_> {
        fn write_str(&mut self, text: &str) -> std::fmt::Result {
            self.0.extend(text.as_bytes());
            Ok(())
        }
    }
    const OPTIONS: FormatOptions = FormatOptions::new();
    let formatter = ArrayFormatter::try_new(array, &OPTIONS)?;
    Ok(Box::new(move |row, out| Ok(formatter.value(row).write(&mut BufferWriter(out))?)))
}

/// Prints any value as JSON, including null. If `quoted` is true, every value but null becomes a string.
fn json<'a>(field: &'a Field, array: &'a dyn Array, quoted: bool) -> Result<ValuePrinter<'a>> {
    let (print, nulls) = (printer(field, array)?, array.logical_nulls());
    let quoted = quoted || syntax_of(array.data_type()) == Syntax::Raw;
    Ok(Box::new(move |row, out| {
        let start = out.len();
        if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            out.extend(b"null");
            return Ok(());
        }
        print(row, out)?;
        if quoted {
            let text = out[start..].to_vec();
            out.set_len(start);
            extend_string(out, &text[..]);
        }
        Ok(())
    }))
}

fn container(array: &dyn Array) -> Result<ValuePrinter<'_>> {
    fn sequence<'a>(
        [open, close]: [u8; 2],
        items: impl Fn(usize) -> std::ops::Range<usize> + 'a,
        item: impl Fn(usize, usize, &mut Buffer) -> Result<()> + 'a,
    ) -> Result<ValuePrinter<'a>> {
        Ok(Box::new(move |row, out| {
            out.push(open);
            for index in items(row) {
                item(row, index, out)?;
                out.push(b',');
            }
            out.set_len(out.len() - usize::from(!items(row).is_empty()));
            out.push(close);
            Ok(())
        }))
    }
    fn list<'a>(
        field: &'a Field,
        values: &'a dyn Array,
        offset: impl Fn(usize) -> usize + 'a,
    ) -> Result<ValuePrinter<'a>> {
        let value = json(field, values, false)?;
        sequence(*b"[]", move |row| offset(row)..offset(row + 1), move |_, index, out| value(index, out))
    }
    fn viewed<'a, O: OffsetSizeTrait>(
        field: &'a Field,
        views: &'a GenericListViewArray<O>,
    ) -> Result<ValuePrinter<'a>> {
        let value = json(field, views.values(), false)?;
        let items = |row: usize| {
            views.offsets()[row].as_usize()..(views.offsets()[row] + views.sizes()[row]).as_usize()
        };
        sequence(*b"[]", items, move |_, index, out| value(index, out))
    }
    match array.data_type() {
        DataType::List(field) => {
            list(field, array.as_list::<i32>().values(), |row| array.as_list::<i32>().offsets()[row] as usize)
        }
        DataType::LargeList(field) => {
            list(field, array.as_list::<i64>().values(), |row| array.as_list::<i64>().offsets()[row] as usize)
        }
        DataType::FixedSizeList(field, len) => {
            list(field, array.as_fixed_size_list().values(), |row| row * *len as usize)
        }
        DataType::ListView(field) => viewed(field, array.as_list_view::<i32>()),
        DataType::LargeListView(field) => viewed(field, array.as_list_view::<i64>()),
        DataType::Struct(fields) => {
            let members = fields
                .iter()
                .zip(array.as_struct().columns())
                .map(|(field, values)| json(field, values, false));
            let members = members.collect::<Result<Vec<_>>>()?;
            sequence(
                *b"{}",
                |_| 0..fields.len(),
                move |row, index, out| {
                    extend_string(out, fields[index].name().as_bytes());
                    out.push(b':');
                    members[index](row, out)
                },
            )
        }
        DataType::Map(..) => {
            let (map, fields) = (array.as_map(), array.as_map().entries().fields());
            let (key, value) = (json(&fields[0], map.keys(), true)?, json(&fields[1], map.values(), false)?);
            sequence(
                *b"{}",
                |row| map.offsets()[row] as usize..map.offsets()[row + 1] as usize,
                move |_, index, out| {
                    key(index, out)?;
                    out.push(b':');
                    value(index, out)
                },
            )
        }
        other => Err(format!("the type {other} cannot be written as text").into()),
    }
}

/// Writes bytes as text. A backslash, and each byte that is not valid UTF-8, is written as `\xNN`.
fn bytes(value: &[u8], out: &mut Buffer) {
    for chunk in value.utf8_chunks() {
        out.extend(chunk.valid().replace('\\', "\\x5C").as_bytes());
        chunk.invalid().iter().for_each(|byte| out.extend(format!("\\x{byte:02X}").as_bytes()));
    }
}

/// Writes the shortest text that parses to the same number. JSON has no numbers for NaN and infinity, so those
/// become strings.
#[inline]
fn float(value: impl zmij::Float, out: &mut Buffer) {
    match zmij::Buffer::new().format(value).as_bytes() {
        number @ [.., b'0'..=b'9'] => out.extend(number),
        word => extend_string(out, word),
    }
}

fn uuid(value: &[u8], out: &mut Buffer) {
    for (index, byte) in value.iter().enumerate() {
        out.extend(if matches!(index, 4 | 6 | 8 | 10) { b"-" } else { b"" });
        out.extend(&[byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[digit as usize]));
    }
}

/// Writes a decimal. Decimals, dates and times are formatted here, because Arrow's formatting of them would take
/// most of a join's time.
fn decimal(value: i128, scale: usize, out: &mut Buffer) {
    let mut digits = itoa::Buffer::new();
    let digits = match u64::try_from(value.unsigned_abs()) {
        Ok(small) => digits.format(small),
        Err(_) => digits.format(value.unsigned_abs()),
    };
    let (whole, fraction) = digits.as_bytes().split_at(digits.len().saturating_sub(scale));
    if value < 0 {
        out.push(b'-');
    }
    out.extend(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        (fraction.len()..scale).for_each(|_| out.push(b'0'));
        out.extend(fraction);
    }
}

/// DuckDB and PostgreSQL use the greatest value and its negative for infinity. This writes those two values, and
/// returns false for any other.
fn infinity(value: i64, greatest: i64, out: &mut Buffer) -> bool {
    let text =
        (value.saturating_abs() == greatest).then_some(if value < 0 { "-infinity" } else { "infinity" });
    text.inspect(|text| out.extend(text.as_bytes())).is_some()
}

/// Writes a date. Returns false if its year does not have four digits.
fn date(days: i32, out: &mut Buffer) -> bool {
    let text = Date32Type::to_naive_date_opt(days).and_then(|date| {
        use chrono::Datelike;
        let (year, month, day) =
            (u32::try_from(date.year()).ok().filter(|&year| year < 10_000)?, date.month(), date.day());
        let mut text = [year / 1000, year / 100, year / 10, year, 0, month / 10, month, 0, day / 10, day]
            .map(|digit| b'0' + (digit % 10) as u8);
        (text[4], text[7]) = (b'-', b'-');
        Some(text)
    });
    text.inspect(|text| out.extend(text)).is_some()
}

/// Writes a date and a time, with 0, 3, 6 or 9 decimal places. Returns false if [`date`] cannot write the date.
fn timestamp(ticks: i64, unit: TimeUnit, out: &mut Buffer) -> bool {
    let per_second = 1000_i64.pow(unit as u32);
    let (seconds, nanoseconds) =
        (ticks.div_euclid(per_second), ticks.rem_euclid(per_second) * (1_000_000_000 / per_second));
    if !i32::try_from(seconds.div_euclid(86_400)).is_ok_and(|days| date(days, out)) {
        return false;
    }
    let of_day = seconds.rem_euclid(86_400);
    for (mark, part) in [(b'T', of_day / 3600), (b':', of_day / 60 % 60), (b':', of_day % 60)] {
        out.extend(&[mark, b'0' + (part / 10) as u8, b'0' + (part % 10) as u8]);
    }
    if let Some(zeros) =
        [6, 3, 0].into_iter().find(|&zeros| nanoseconds > 0 && nanoseconds % 10_i64.pow(zeros) == 0)
    {
        out.push(b'.');
        out.extend(
            &itoa::Buffer::new().format(1_000_000_000 + nanoseconds).as_bytes()[1..10 - zeros as usize],
        );
    }
    true
}
