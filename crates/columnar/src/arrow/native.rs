//! *Native* cells: bytes from which a value can be restored exactly, so that it keeps its type through a join.

use arrow_array::{Array, ArrayRef, make_array, new_null_array};
use arrow_buffer::{MutableBuffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_row::{RowConverter, SortField};
use arrow_schema::DataType;
use keyjoin_kernel::{Buffer, Span};

use super::text;
use crate::error::Result;

/// Appends every value to `bytes`, and replaces `cells` with the values' positions.
pub(crate) fn cells(array: &ArrayRef, bytes: &mut Buffer, cells: &mut Vec<Span>) -> Result<()> {
    if *array.data_type() == DataType::Utf8View {
        return text::fill(array, Span::NULL, bytes, cells, text::views(array));
    }
    let Some(width) = array.data_type().primitive_width() else {
        let rows = converter(array.data_type())?.convert_columns(std::slice::from_ref(array))?;
        return text::fill(array, Span::NULL, bytes, cells, |row, out| {
            out.extend(rows.row(row).data());
            Ok(())
        });
    };
    let (data, start) = (array.to_data(), bytes.len());
    bytes.extend(&data.buffers()[0][data.offset() * width..][..array.len() * width]);
    let cell = |row| {
        if data.is_null(row) { Span::NULL } else { Span::new(start + row * width, start + (row + 1) * width) }
    };
    cells.clear();
    cells.extend((0..array.len()).map(cell));
    Ok(())
}

fn converter(data_type: &DataType) -> Result<RowConverter> {
    Ok(RowConverter::new(vec![SortField::new(data_type.clone())])?)
}

/// The reverse of [`cells`], for spans of a padded slice and any type but strings.
pub(crate) fn array(data_type: &DataType, padded: &[u8], cells: &[Span]) -> Result<ArrayRef> {
    let has_nulls = cells.contains(&Span::NULL);
    let nulls = has_nulls.then(|| cells.iter().map(|&cell| cell != Span::NULL).collect::<NullBuffer>());
    let Some(width) = data_type.primitive_width() else {
        let converter = converter(data_type)?;
        let (null, parser) =
            (converter.convert_columns(&[new_null_array(data_type, 1)])?, converter.parser());
        let rows = cells
            .iter()
            .map(|&cell| if cell == Span::NULL { null.row(0) } else { parser.parse(&padded[cell.range()]) });
        return Ok(converter.convert_rows(rows)?.remove(0));
    };
    // Each copy takes 32 bytes, which is the width of the widest type. The next value overwrites the excess.
    let mut values = MutableBuffer::from_len_zeroed(cells.len() * width + 32);
    for (row, cell) in cells.iter().enumerate() {
        values[row * width..][..32].copy_from_slice(&padded[cell.start as usize..][..32]);
    }
    values.truncate(cells.len() * width);
    Ok(make_array(
        ArrayData::builder(data_type.clone())
            .len(cells.len())
            .add_buffer(values.into())
            .nulls(nulls)
            .build()?,
    ))
}
