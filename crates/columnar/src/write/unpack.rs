//! From rows of packed cells to columns.

use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Field};
use keyjoin_kernel::cell::unpack;
use keyjoin_kernel::{Buffer, Span};

use super::Writers;
use super::dictionary::{Strings, seems_unique};
use crate::read::Location;
use crate::{Result, native, text};

/// How many cells are turned into arrays at a time.
const CELLS_AT_ONCE: usize = 32 << 10;

/// Some cells of one column.
#[derive(Default)]
struct Cells {
    spans: Vec<Span>,
    /// Those that are text in a column of another type: a fill, or the key of a right-only row.
    texts: Vec<usize>,
    /// The column's earlier cells, while they are strings that fit a dictionary.
    gathered: Option<Strings>,
}

/// Writes the columns that the rows have cells for, and returns the rows' locations if they have any.
pub(super) fn columns(rows: &Buffer, writers: &mut Writers) -> Result<Vec<Location>> {
    let encoder = writers.encoder;
    let (fetches, has_left) = (encoder.fetches(), encoder.first_location(rows).is_some());
    let (fetched, packed): (Vec<usize>, Vec<usize>) =
        (0..encoder.fields.len()).partition(|&column| encoder.fields[column].fetched.is_some());
    let order = fetched.into_iter().filter(|_| !has_left).chain(packed);
    let mut columns: Vec<_> = order
        .map(|column| (column, !encoder.working[column].data_type().is_string(), Cells::default()))
        .collect();
    let (mut at, mut locations) = (0, Vec::new());
    let rows_at_once = (CELLS_AT_ONCE / columns.len().max(1)).max(64);
    while at < rows.len() {
        let (mut row, end) = (0, rows.len().min(at + (1 << 20)));
        while row < rows_at_once && at < end {
            if fetches && let Some((cell, _)) = unpack(rows, at, &mut at) {
                locations.push(Location::from_bytes(&rows[cell.range()]));
            }
            for (_, is_typed, cells) in &mut columns {
                let (cell, is_native) = unpack(rows, at, &mut at).unwrap_or((Span::NULL, true));
                cells.spans.push(cell);
                if *is_typed && !is_native {
                    cells.texts.push(row);
                }
            }
            row += 1;
        }
        columns.iter_mut().try_for_each(|(column, _, cells)| cells.flush(*column, rows, writers))?;
    }
    for (column, _, cells) in columns {
        cells.gathered.map_or(Ok(()), |strings| writers.write(column, &strings.finish()?))?;
    }
    Ok(locations)
}

impl Cells {
    /// Writes the cells, or adds them to the dictionary.
    fn flush(&mut self, column: usize, rows: &Buffer, writers: &mut Writers) -> Result<()> {
        let (encoder, field) = (writers.encoder, &writers.encoder.working[column]);
        if !writers.started[column] && self.gathered.is_none() && field.data_type().is_string() {
            let is_unique = seems_unique(&native::array(field.data_type(), rows.padded(), &self.spans)?);
            self.gathered = (!is_unique).then(|| Strings::new(encoder.hasher));
        }
        let Some(strings) = &mut self.gathered else {
            return writers.write(column, &self.take_array(field, rows, encoder.fill.as_deref())?);
        };
        let is_full =
            strings.add(rows.padded(), &self.spans) > encoder.properties.dictionary_page_size_limit();
        self.spans.clear();
        self.gathered.take_if(|_| is_full).map_or(Ok(()), |strings| writers.write(column, &strings.finish()?))
    }

    fn take_array(&mut self, field: &Field, rows: &Buffer, fill: Option<&str>) -> Result<ArrayRef> {
        let mut texts = vec![Span::NULL; if self.texts.is_empty() { 0 } else { self.spans.len() }];
        self.texts.drain(..).for_each(|row| std::mem::swap(&mut texts[row], &mut self.spans[row]));
        let natives = native::array(field.data_type(), rows.padded(), &self.spans)?;
        self.spans.clear();
        if texts.is_empty() {
            return Ok(natives);
        }
        let strings =
            arrow_cast::cast(&native::array(&DataType::Utf8, rows.padded(), &texts)?, &DataType::Utf8)?;
        let typed = cast_with_options(&strings, field.data_type(), &CastOptions::default());
        let typed = typed.unwrap_or_else(|_| arrow_array::new_null_array(field.data_type(), texts.len()));
        let (mut spelled, mut spellings) = (Buffer::default(), Vec::new());
        text::cells(field, &typed, &mut spelled, &mut spellings)?;
        for (row, cell) in texts.iter().enumerate().filter(|(_, cell)| **cell != Span::NULL) {
            let text = String::from_utf8_lossy(&rows[cell.range()]);
            // An empty key is no key.
            let survives = typed.is_valid(row)
                && (Some(&*text) == fill || *text.as_bytes() == spelled[spellings[row].range()]);
            if !survives && !text.is_empty() {
                let (name, data_type) = (field.name(), field.data_type());
                return Err(format!("the column {name:?} is of type {data_type}, which cannot hold {text:?} unchanged; write CSV or JSON instead").into());
            }
        }
        let is_text: BooleanArray = texts.iter().map(|&cell| cell != Span::NULL).collect();
        Ok(arrow_select::zip::zip(&is_text, &typed, &natives)?)
    }
}
