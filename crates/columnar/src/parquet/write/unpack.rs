//! Splits rows of packed cells into columns.

use keyjoin_kernel::Buffer;
use keyjoin_kernel::cell::unpack;

use super::strings::encoder::StringEncoder;
use super::writers::GroupWriters;
use crate::arrow::cells::PackedCells;
use crate::arrow::location::RowLocation;
use crate::error::Result;
use crate::parquet::read::schema::leaves;

/// The number of cells, and the bytes of rows, that are handled in one step. That much stays in the processor's
/// cache.
const CELLS_AT_ONCE: usize = 32 << 10;
const BYTES_AT_ONCE: usize = 256 << 10;

/// A column whose values the rows carry as cells.
struct CarriedColumn<'a> {
    column: usize,
    cells: PackedCells,
    strings: Option<StringEncoder<'a>>,
}

/// Writes the columns that the rows have cells for, and returns the rows' locations if they have any.
pub(super) fn columns(rows: &Buffer, writers: &mut GroupWriters) -> Result<Vec<RowLocation>> {
    let encoder = writers.encoder;
    let (fetches, has_left) = (encoder.fetches(), encoder.first_location(rows).is_some());
    let (fetched, packed): (Vec<usize>, Vec<usize>) =
        (0..encoder.fields.len()).partition(|&column| encoder.fields[column].fetched.is_some());
    let leaf = |column| leaves(&encoder.schema, column).start;
    let start = |column: usize| {
        let field = &encoder.working[column];
        let strings = field
            .data_type()
            .is_string()
            .then(|| StringEncoder::new(encoder, encoder.schema.column(leaf(column))));
        CarriedColumn { column, cells: PackedCells::new(field), strings }
    };
    let mut columns: Vec<_> = fetched.into_iter().filter(|_| !has_left).chain(packed).map(start).collect();
    let (mut at, mut locations) = (0, Vec::new());
    let rows_at_once = (CELLS_AT_ONCE / columns.len().max(1)).max(64);
    while at < rows.len() {
        let (mut row, end) = (0, rows.len().min(at + BYTES_AT_ONCE));
        while row < rows_at_once && at < end {
            if fetches && let Some((cell, _)) = unpack(rows, at, &mut at) {
                locations.push(RowLocation::from_bytes(&rows[cell.range()]));
            }
            columns.iter_mut().for_each(|packed| packed.cells.push(rows, &mut at));
            row += 1;
        }
        for CarriedColumn { column, cells, strings } in &mut columns {
            match strings {
                Some(strings) => strings.add(rows.padded(), &cells.spans)?,
                None => {
                    let array = cells.take_array(&encoder.working[*column], rows, encoder.fill.as_deref())?;
                    writers.write(*column, &array)?;
                }
            }
            cells.spans.clear();
        }
    }
    let strings = columns.into_iter().filter_map(|packed| Some((leaf(packed.column), packed.strings?)));
    writers.strings.extend(strings);
    Ok(locations)
}
