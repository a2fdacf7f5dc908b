//! Chooses a sheet of each workbook, converts it to CSV and opens that.

use std::io::BufReader;

use calamine::{Reader, SheetType, SheetVisible, Xlsx};
use keyjoin_columnar::guard::guarded;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Error, Result, bad_data, usage};
use keyjoin_runtime::side::Side;
use keyjoin_runtime::words::{listed, printable, quoted};
use keyjoin_storage::read::{Bytes, Listing, Part, Ranged, Spool};

use super::columns::{add_sheet, unsaved_formula};
use super::sheet::{Sheet, Workbook, write_sheet};
use super::source::WorkbookSource;
use crate::delimited::read::detect_delimited;
use crate::input::facts::WorkbookColumn;
use crate::input::names::{ColumnName, positions};
use crate::input::source::OpenedSource;
use crate::options::read::{Format, ReadOptions};
use crate::text::open::open_text;

/// Replaces each part's bytes with the CSV of one sheet, and opens that. Also returns what each column holds.
pub(crate) fn open_workbook(
    side: Side,
    listing: &mut Listing,
    options: &ReadOptions,
    key: &[ColumnName],
    context: &mut Context,
) -> Result<(OpenedSource<WorkbookSource>, Vec<WorkbookColumn>)> {
    // Excel keeps a lock file beside a workbook that is open.
    let is_lock =
        |part: &Part| part.path().file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"~$"));
    let (mut csv, mut ranges, mut sheets) = (Spool::new(&context.temp), Vec::new(), Vec::new());
    for (index, part) in listing.parts.iter().enumerate() {
        if is_lock(part) || part.size() == Some(0) {
            ranges.push(0..0);
            continue;
        }
        context.progress.begin(format!("reading {}", part.name()), None);
        let sheet = convert(part, options.sheet.as_deref(), side, &mut csv, context)?;
        part.check_unchanged()?;
        ranges.push(sheet.written.start..csv.size());
        sheets.push((index, sheet));
    }
    let csv = csv.finish()?;
    listing.parts.iter_mut().zip(ranges).for_each(|(part, range)| part.replace_bytes(csv.slice(range)));
    let mut opened = open_sheets(side, listing, options, key, context)?;
    let reader = &opened.source.0.reader;
    let mut columns = vec![WorkbookColumn::default(); opened.names.len()];
    for (index, sheet) in &sheets {
        add_sheet(&mut columns, (&listing.parts[*index], sheet), reader, context)?;
    }
    if let Some((_, Sheet { name, among, .. })) = sheets.into_iter().next() {
        opened.notes.description = format!("workbook, sheet {}", quoted(&name));
        opened.notes.advice = (among.len() > 1).then(|| {
            format!(
                "this is sheet {}, and {} chooses among {}",
                quoted(&name),
                side.option("sheet"),
                listed(&among)
            )
        });
    }
    Ok((opened, columns))
}

/// Opens sheets that have been converted to CSV.
pub(crate) fn open_sheets(
    side: Side,
    listing: &Listing,
    options: &ReadOptions,
    key: &[ColumnName],
    context: &mut Context,
) -> Result<OpenedSource<WorkbookSource>> {
    let as_csv = ReadOptions { delimiter: Some(b','), encoding: None, no_quotes: false, ..options.clone() };
    let OpenedSource { kind, names, named, sample, notes, source } =
        open_text(side, listing, &as_csv, Some(Format::Xlsx), detect_delimited, key, context)?;
    Ok(OpenedSource { kind, names, named, sample, notes, source: WorkbookSource(source) })
}

/// Appends the sheet that the user asked for to `csv`. The default is the first sheet that has data, and visible
/// sheets come first.
fn convert(
    part: &Part,
    wanted: Option<&str>,
    side: Side,
    csv: &mut Spool,
    context: &Context,
) -> Result<Sheet> {
    let corrupt = |error: keyjoin_columnar::ColumnarError| {
        let error = printable(&error.to_string());
        Error::Data(format!(
            "{}: cannot read it as an .xlsx workbook ({error}); if it is a zip archive, unpack it first",
            part.name()
        ))
    };
    let Bytes::Ranged(bytes) = part.peek()? else { unreachable!("a pipe has been spooled") };
    // The strings and the merged ranges are held whole. They are freed before the join starts, so they are taken
    // from a copy of the budget.
    let mut budget = context.budget.clone();
    let mut require = |bytes| budget.require(bytes, || format!("{}: reading the workbook", part.name()));
    let strings = guarded(|| strings_size(bytes.clone())).map_err(corrupt)?;
    require(strings.saturating_mul(3))?;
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
        let merged = guarded(|| Ok(workbook.merge_cells_by_sheet_name(&name)?)).map_err(corrupt)?;
        require(size_of_val(&merged[..]) as u64)?;
        let written = guarded(|| write_sheet(&mut workbook, &name, merged, csv))
            .map_err(|error| error.downcast().map_or_else(corrupt, |spill| Error::Io(*spill)))?;
        if written.columns.is_some() {
            return Ok(Sheet { name, among: all, written });
        } else if let Some((&column, rows)) = written.unsaved_formulas.first_key_value() {
            return bad_data(unsaved_formula(part, &name, *rows.start(), column));
        }
    }
    bad_data(format!("{}: the {} is empty", part.name(), if wanted.is_some() { "sheet" } else { "workbook" }))
}

fn strings_size(bytes: Ranged) -> keyjoin_columnar::Result<u64> {
    let mut archive = zip::ZipArchive::new(BufReader::new(bytes))?;
    Ok(archive.by_name("xl/sharedStrings.xml").map_or(0, |strings| strings.size()))
}

/// The memory that a workbook's shared strings take while it is read. Returns `None` if the part is not a workbook.
pub(crate) fn workbook_memory(part: &Part) -> Option<u64> {
    let Ok(Bytes::Ranged(bytes)) = part.peek() else { return None };
    Some(guarded(|| strings_size(bytes)).ok()?.saturating_mul(3))
}
