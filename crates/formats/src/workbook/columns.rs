//! What is known of a workbook's columns once the header of each sheet has been found.

use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Result, bad_data};
use keyjoin_runtime::words::quoted;
use keyjoin_storage::read::Part;

use super::sheet::Sheet;
use crate::input::facts::WorkbookColumn;
use crate::text::reader::TextReader;

/// Adds what one part's sheet holds below its header to `columns`.
pub(crate) fn add_sheet(
    columns: &mut [WorkbookColumn],
    (part, sheet): (&Part, &Sheet),
    reader: &TextReader,
    context: &Context,
) -> Result<()> {
    let text = reader.text(part, part.peek()?, context)?;
    let Some(records) = reader.format.open(part, text, context)? else { return Ok(()) };
    let first_row = count_rows(&records.text.head[..records.start]);
    let sheet_columns = sheet.written.columns.as_ref().expect("an empty sheet is not chosen");
    let formulas = &sheet.written.unsaved_formulas;
    // A formula in a title does not matter. A formula in the header, or in a column without values, is always an
    // error, because the run cannot tell whether it needs that column.
    let header_row = first_row.saturating_sub(1);
    for (&column, rows) in formulas.iter().filter(|(_, rows)| *rows.end() >= header_row) {
        if (first_row > 0 && *rows.start() == header_row) || !sheet_columns.contains(&column) {
            let row = if *rows.start() >= header_row { rows.start() } else { rows.end() };
            return bad_data(unsaved_formula(part, &sheet.name, *row, column));
        }
    }
    for (index, column) in columns.iter_mut().enumerate() {
        let own = records.order.as_ref().map_or(index, |order| order[index]);
        let Some(last_rows) = sheet.written.last_rows.get(own) else { continue };
        column.has_numbers |= last_rows.number >= Some(first_row);
        column.has_dates |= last_rows.date >= Some(first_row);
        column.has_numeric_text |= last_rows.numeric_text >= Some(first_row);
        let in_sheet = sheet_columns.start() + own as u32;
        let mut ends = formulas.get(&in_sheet).into_iter().flat_map(|rows| [*rows.start(), *rows.end()]);
        if let Some(row) = ends.find(|&row| row >= first_row) {
            column.unsaved_formula.get_or_insert_with(|| unsaved_formula(part, &sheet.name, row, in_sheet));
        }
    }
    Ok(())
}

/// Counts the rows in CSV that was written from a sheet. A line break in quotes belongs to a cell.
fn count_rows(csv: &[u8]) -> u32 {
    let outside_quotes = csv.split(|&byte| byte == b'"').step_by(2);
    outside_quotes.map(|text| memchr::memchr_iter(b'\n', text).count() as u32).sum()
}

/// The message for a formula with no saved value.
pub(crate) fn unsaved_formula(part: &Part, sheet: &str, row: u32, column: u32) -> String {
    // Columns are named A to Z, then AA to ZZ, and so on.
    let digits = std::iter::successors(Some(column), |column| (column / 26).checked_sub(1));
    let mut letters: Vec<char> = digits.map(|digit| char::from(b'A' + (digit % 26) as u8)).collect();
    letters.reverse();
    format!(
        "{}: cell {}{} of sheet {} has a formula with no saved value; open the workbook in Excel or LibreOffice \
         and save it, which calculates its formulas",
        part.name(),
        String::from_iter(letters),
        row + 1,
        quoted(sheet)
    )
}
