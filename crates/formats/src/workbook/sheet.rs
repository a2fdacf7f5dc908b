//! Writes one sheet as CSV, and notes what CSV cannot hold: the types of cells, and formulas with no value.
//!
//! Each row of the sheet becomes one CSV row, also if it is empty. Rows and columns are numbered from 0.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::BufReader;
use std::ops::RangeInclusive;

use calamine::{DataRef, Dimensions, Xlsx};
use keyjoin_columnar::Result;
use keyjoin_kernel::Buffer;
use keyjoin_kernel::cell::{Delimiter, Dialect, Syntax, Value};
use keyjoin_storage::read::{Ranged, Spool};

use super::cell::{CellType, SheetCell};

/// Excel's limits. A file that exceeds them is corrupt.
const ROWS: u32 = 1 << 20;
const COLUMNS: u32 = 1 << 14;

/// For each type, the last row in which a column has a cell of that type. Once the header has been found, this
/// shows which types occur below it.
#[derive(Clone, Copy, Default)]
pub(crate) struct LastRows {
    pub number: Option<u32>,
    pub date: Option<u32>,
    pub numeric_text: Option<u32>,
}

/// For each column that has formulas with no saved value, the rows of the first and the last of them.
pub(crate) type UnsavedFormulas = BTreeMap<u32, RangeInclusive<u32>>;

/// A sheet that has been written as CSV.
pub(crate) struct WrittenSheet {
    /// Where its CSV starts in the spool.
    pub start: u64,
    /// The sheet's columns that the CSV has, and the types in each of them. A sheet with no values has none.
    pub columns: Option<RangeInclusive<u32>>,
    pub last_rows: Vec<LastRows>,
    pub unsaved_formulas: UnsavedFormulas,
}

/// Appends a sheet to `csv`, from its first column that holds a value to its last.
pub(crate) fn write_sheet(
    workbook: &mut Workbook,
    name: &str,
    mut merged: Vec<Dimensions>,
    csv: &mut Spool,
) -> Result<WrittenSheet> {
    merged.sort_unstable_by_key(|range| Reverse(range.start));
    // The columns that a sheet claims to use are usually right. If not, it is written again.
    let claimed = workbook.worksheet_cells_reader(name)?.dimensions();
    let mut columns = claimed.start.1..=claimed.end.1.min(claimed.start.1.saturating_add(255));
    loop {
        let start = csv.size();
        let mut rows = SheetCsvWriter::new(columns.clone(), &merged, csv);
        let (used, has_empty_cells) = copy_cells(workbook, name, &mut rows)?;
        let last_rows = rows.finish()?;
        match used {
            Some(used) if used != columns => columns = used,
            columns => {
                let unsaved_formulas =
                    if has_empty_cells { find_unsaved_formulas(workbook, name)? } else { BTreeMap::new() };
                return Ok(WrittenSheet { start, columns, last_rows, unsaved_formulas });
            }
        }
    }
}

/// Gives every cell to `rows`. Returns the columns that hold values, and whether any stored cell has no value.
fn copy_cells(
    workbook: &mut Workbook,
    name: &str,
    rows: &mut SheetCsvWriter,
) -> Result<(Option<RangeInclusive<u32>>, bool)> {
    let mut cells = workbook.worksheet_cells_reader(name)?;
    let (mut previous, mut used, mut has_empty_cells) = (None, None::<RangeInclusive<u32>>, false);
    while let Some((stored, style)) = cells.next_cell_with_style_id()? {
        has_empty_cells |= *stored.get_value() == DataRef::Empty;
        let Some(cell) = SheetCell::new(stored.get_value(), cells.styles().get(style)) else { continue };
        let (row, column) = stored.get_position();
        if row >= ROWS || column >= COLUMNS || previous.replace((row, column)) >= Some((row, column)) {
            return Err("its cells are out of order".into());
        }
        used = Some(used.map_or(column..=column, |used| column.min(*used.start())..=column.max(*used.end())));
        rows.put(row, column, cell)?;
    }
    Ok((used, has_empty_cells))
}

/// Reads the sheet once more, because calamine gives a cell with its style or with its formula, but not with both.
fn find_unsaved_formulas(workbook: &mut Workbook, name: &str) -> Result<UnsavedFormulas> {
    let (mut cells, mut found) = (workbook.worksheet_cells_reader(name)?, UnsavedFormulas::new());
    while let Some(cell) = cells.next_cell_with_formula_metadata()? {
        let (row, column) = cell.pos;
        // A saved empty string is `DataRef::String`.
        if cell.formula.is_some() && cell.value == DataRef::Empty && row < ROWS && column < COLUMNS {
            let rows = found.entry(column).or_insert(row..=row);
            *rows = *rows.start()..=row;
        }
    }
    Ok(found)
}

/// One column's cell in the row that is being put together.
#[derive(Clone, Default)]
struct ColumnState {
    cell: Option<SheetCell>,
    /// The last row that has this cell. It is a later row only in a merged range.
    until: u32,
    last_rows: LastRows,
}

/// Puts cells together into rows, and gives each cell of a merged range the value of the range's first cell.
struct SheetCsvWriter<'a> {
    first_column: u32,
    columns: Vec<ColumnState>,
    row: u32,
    /// The first row from which on no cell has a value yet.
    blank_from: u32,
    /// The ranges that have not begun yet. The next one is last.
    merged: &'a [Dimensions],
    encoded: Buffer,
    csv: &'a mut Spool,
}

impl<'a> SheetCsvWriter<'a> {
    fn new(columns: RangeInclusive<u32>, merged: &'a [Dimensions], csv: &'a mut Spool) -> Self {
        Self {
            first_column: *columns.start(),
            columns: columns.map(|_| ColumnState::default()).collect(),
            row: 0,
            blank_from: 0,
            merged,
            encoded: Buffer::default(),
            csv,
        }
    }

    fn column(&mut self, column: u32) -> Option<&mut ColumnState> {
        self.columns.get_mut(column.checked_sub(self.first_column)? as usize)
    }

    fn put(&mut self, row: u32, column: u32, cell: SheetCell) -> Result<()> {
        while self.row < row {
            self.end_row()?;
        }
        // A merged range hides any value that its other cells have.
        if let Some(state) = self.column(column).filter(|state| state.cell.is_none()) {
            (state.cell, state.until) = (Some(cell), row);
            self.blank_from = self.blank_from.max(row + 1);
        }
        Ok(())
    }

    fn fill(&mut self, range: &Dimensions) {
        let Some(cell) = self.column(range.start.1).and_then(|state| state.cell.clone()) else { return };
        let until = range.end.0.clamp(self.row, ROWS - 1);
        for column in range.start.1..=range.end.1 {
            let Some(state) = self.column(column) else { break };
            (state.cell, state.until) = (Some(cell.clone()), until);
        }
        self.blank_from = self.blank_from.max(until + 1);
    }

    fn end_row(&mut self) -> Result<()> {
        while let [later @ .., range] = self.merged
            && range.start.0 == self.row
        {
            self.merged = later;
            self.fill(range);
        }
        if self.row < self.blank_from {
            self.write_cells()?;
        }
        self.row += 1;
        Ok(self.csv.write(b"\n")?)
    }

    fn write_cells(&mut self) -> Result<()> {
        for (index, state) in self.columns.iter_mut().enumerate() {
            if index > 0 {
                self.csv.write(b",")?;
            }
            let Some(cell) = &state.cell else { continue };
            match cell.cell_type {
                CellType::Number => state.last_rows.number = Some(self.row),
                CellType::Date => state.last_rows.date = Some(self.row),
                CellType::Text if cell.text.trim().parse().is_ok_and(f64::is_finite) => {
                    state.last_rows.numeric_text = Some(self.row);
                }
                CellType::Text | CellType::Error => {}
            }
            self.encoded.clear();
            Syntax::Delimited(Dialect::csv(Delimiter::COMMA))
                .encode(Value::Text(cell.text.as_bytes().into()), &mut self.encoded)
                .expect("quotes hold any text");
            self.csv.write(&self.encoded)?;
            if state.until == self.row {
                state.cell = None;
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Vec<LastRows>> {
        while self.row < self.blank_from {
            self.end_row()?;
        }
        Ok(self.columns.iter().map(|state| state.last_rows).collect())
    }
}

/// An open workbook.
pub(crate) type Workbook = Xlsx<BufReader<Ranged>>;

/// A converted sheet, with its name.
pub(crate) struct Sheet {
    pub name: String,
    /// The names of all the workbook's sheets.
    pub among: Vec<String>,
    pub written: WrittenSheet,
}
