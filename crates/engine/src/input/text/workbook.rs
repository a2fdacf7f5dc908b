//! Excel workbooks. A sheet is written out as CSV, and from there on gets the same header rules as any other.

use std::io::BufReader;
use std::ops::RangeInclusive;

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use keyjoin_kernel::Buffer;
use keyjoin_kernel::cell::{Dialect, Syntax, Value};
use keyjoin_storage::read::{Bytes, Listing, Part, Ranged, Spool};

use crate::context::Context;
use crate::error::{Result, bad_data, usage};
use crate::guard::guarded;
use crate::input::Side;
use crate::input::names::{Name, positions};
use crate::input::open::Opened;
use crate::words::{listed, printable, quoted};
use crate::{Error, Format, ReadOptions};

/// Excel's limits, past which a file is corrupt.
const ROWS: u32 = 1 << 20;
const COLUMNS: u32 = 1 << 14;

type Workbook = Xlsx<BufReader<Ranged>>;

pub(in crate::input) fn open_workbook(
    side: Side,
    listing: &mut Listing,
    options: &ReadOptions,
    key: &[Name],
    context: &mut Context,
) -> Result<Opened> {
    let mut sheets = Vec::new();
    // Excel keeps a lock file beside a workbook that is open.
    let is_lock =
        |part: &Part| part.path().file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"~$"));
    for part in &mut listing.parts {
        if is_lock(part) || part.size() == Some(0) {
            part.replace_bytes(Spool::new(&context.temp))?;
            continue;
        }
        context.progress.begin(format!("reading {}", part.name()), None);
        let (sheet, all, csv) = convert(part, options.sheet.as_deref(), side, context)?;
        part.check_unchanged()?;
        part.replace_bytes(csv)?;
        sheets.push((sheet, all));
    }
    let as_csv = ReadOptions { delimiter: Some(b','), encoding: None, no_quotes: false, ..options.clone() };
    let mut opened = super::open(side, listing, &as_csv, Some(Format::Xlsx), key, context)?;
    let Some((sheet, all)) = sheets.first() else { return Ok(opened) };
    let header = opened.traits.description.rsplit(", ").next().unwrap_or_default();
    opened.traits.description = format!("workbook, sheet {}, {header}", quoted(sheet));
    opened.traits.advice = (all.len() > 1).then(|| {
        format!("this is sheet {}, and {} chooses among {}", quoted(sheet), side.option("sheet"), listed(all))
    });
    Ok(opened)
}

/// The sheet that was asked for, or the first that shows data, all the sheets, and its CSV.
fn convert(
    part: &Part,
    wanted: Option<&str>,
    side: Side,
    context: &Context,
) -> Result<(String, Vec<String>, Spool)> {
    let corrupt = |error: keyjoin_columnar::Error| {
        let error = printable(&error.to_string());
        Error::Data(format!(
            "{}: cannot read it as an .xlsx workbook ({error}); if it is a zip archive, unpack it first",
            part.name()
        ))
    };
    let Bytes::Ranged(bytes) = part.peek()? else { unreachable!("a pipe has been spooled") };
    // Its strings are held whole, each in a block of its own, and are freed before the join starts.
    let strings = guarded(|| strings_size(bytes.clone())).map_err(corrupt)?;
    context
        .budget
        .clone()
        .set_aside(strings.saturating_mul(3), || format!("{}: reading the workbook", part.name()))?;
    let mut workbook: Workbook = guarded(|| Ok(Xlsx::new(BufReader::new(bytes))?)).map_err(corrupt)?;
    let mut sheets: Vec<_> =
        workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet).collect();
    sheets.sort_by_key(|sheet| sheet.visible != SheetVisible::Visible);
    let mut names: Vec<String> = sheets.into_iter().map(|sheet| sheet.name.clone()).collect();
    let all = names.clone();
    if let Some(wanted) = wanted {
        let [index] = positions(&names, wanted)[..] else {
            return usage(format!(
                "{}: it has no sheet {} for {}; its sheets are {}",
                part.name(),
                quoted(wanted),
                side.option("sheet"),
                listed(&names)
            ));
        };
        names = vec![names.swap_remove(index)];
    }
    for name in names {
        // The columns that a sheet claims to use are usually right. If not, it is written again.
        let mut columns = None;
        loop {
            let mut csv = Spool::new(&context.temp);
            let written = guarded(|| write_sheet(&mut workbook, &name, columns, &mut csv));
            match written.map_err(|error| error.downcast().map_or_else(corrupt, |spill| Error::Io(*spill)))? {
                (assumed, Some(used)) if assumed == used => return Ok((name, all, csv)),
                (_, None) => break,
                (_, used) => columns = used,
            }
        }
    }
    bad_data(format!("{}: the {} is empty", part.name(), if wanted.is_some() { "sheet" } else { "workbook" }))
}

fn strings_size(bytes: Ranged) -> keyjoin_columnar::Result<u64> {
    let mut archive = zip::ZipArchive::new(BufReader::new(bytes))?;
    Ok(archive.by_name("xl/sharedStrings.xml").map_or(0, |strings| strings.size()))
}

/// Writes a sheet's `columns`, or those that it claims to use. Returns those, and the ones that hold values.
fn write_sheet(
    workbook: &mut Workbook,
    name: &str,
    columns: Option<RangeInclusive<u32>>,
    csv: &mut Spool,
) -> keyjoin_columnar::Result<(RangeInclusive<u32>, Option<RangeInclusive<u32>>)> {
    let mut cells = workbook.worksheet_cells_reader(name)?;
    let claimed = cells.dimensions();
    let columns = columns.unwrap_or(claimed.start.1..=claimed.end.1.min(claimed.start.1.saturating_add(255)));
    let (mut line, mut at, mut used) = (Buffer::default(), None, None::<RangeInclusive<u32>>);
    let repeat = |line: &mut Buffer, byte: u8, times: u32| line.append(times as usize).fill(byte);
    while let Some(cell) = cells.next_cell()? {
        let ((row, column), text) = (cell.get_position(), text_of(cell.get_value()));
        if text.is_empty() {
            continue;
        } else if row >= ROWS || column >= COLUMNS || at.is_some_and(|at| (row, column) <= at) {
            return Err("its cells are out of order".into());
        }
        used = Some(used.map_or(column..=column, |used| column.min(*used.start())..=column.max(*used.end())));
        if !columns.contains(&column) {
            continue;
        }
        let (last_row, mut last_column) = at.unwrap_or((0, *columns.start()));
        if row > last_row {
            repeat(&mut line, b',', at.map_or(0, |_| columns.end() - last_column));
            repeat(&mut line, b'\n', row - last_row);
            csv.write(&line)?;
            line.clear();
            last_column = *columns.start();
        }
        repeat(&mut line, b',', column - last_column);
        Syntax::Delimited(Dialect::csv(b','))
            .encode(Value::Text(text.as_bytes()), &mut line)
            .expect("quotes hold any text");
        at = Some((row, column));
    }
    repeat(&mut line, b',', at.map_or(0, |(_, column)| columns.end() - column));
    csv.write(&line)?;
    Ok((columns, used))
}

fn text_of<'a>(value: &'a DataRef) -> std::borrow::Cow<'a, str> {
    match value {
        DataRef::Empty => "".into(),
        DataRef::SharedString(text) => (*text).into(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.into(),
        DataRef::Int(number) => number.to_string().into(),
        DataRef::Float(number) => number.to_string().into(),
        DataRef::Bool(truth) => if *truth { "TRUE" } else { "FALSE" }.into(),
        DataRef::Error(error) => error.to_string().into(),
        DataRef::DateTime(moment) => iso(moment).into(),
    }
}

/// A date, a time or both in ISO 8601; a duration as hours, minutes and seconds.
fn iso(moment: &ExcelDateTime) -> String {
    let days = moment.as_f64();
    let clock = |hours: u64, minutes: u64, seconds: u64, milliseconds: u64| match milliseconds {
        0 => format!("{hours:02}:{minutes:02}:{seconds:02}"),
        _ => format!("{hours:02}:{minutes:02}:{seconds:02}.{milliseconds:03}"),
    };
    if moment.is_duration() || (0.0..1.0).contains(&days) {
        let all = (days.abs() * 86_400_000.0).round() as u64;
        let sign = if days < 0.0 { "-" } else { "" };
        return format!("{sign}{}", clock(all / 3_600_000, all / 60_000 % 60, all / 1000 % 60, all % 1000));
    } else if !(0.0..2_958_466.0).contains(&days) {
        // Outside 1900 to 9999, Excel shows no date either.
        return days.to_string();
    }
    let (year, month, day, hour, minute, second, millisecond) = moment.to_ymd_hms_milli();
    match clock(hour.into(), minute.into(), second.into(), millisecond.into()).as_str() {
        "00:00:00" => format!("{year:04}-{month:02}-{day:02}"),
        time => format!("{year:04}-{month:02}-{day:02}T{time}"),
    }
}
