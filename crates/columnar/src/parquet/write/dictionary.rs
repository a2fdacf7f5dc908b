//! Decides which columns get a dictionary. By default, the library starts one for every column of every group.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;
use rapidhash::RapidHashSet;

const SAMPLE: usize = 2048;
const MOST_DISTINCT: usize = 60_000;

/// Estimates the number of distinct values in a column from its first values. Returns `None` if there are too many
/// for a dictionary.
pub(super) fn expected_size<'a>(values: impl Iterator<Item = &'a [u8]>) -> Option<usize> {
    let values: Vec<&[u8]> = values.take(SAMPLE).collect();
    let repeats = values.len() - values.iter().collect::<RapidHashSet<_>>().len();
    // Of n values drawn from d, about n² / 2d are repeats.
    Some(values.len().pow(2) / (2 * (repeats + 1))).filter(|&distinct| distinct <= MOST_DISTINCT)
}

/// Whether an array seems to have too many distinct values for a dictionary.
pub(super) fn seems_unique(array: &dyn Array) -> bool {
    let (data, width) = (array.to_data(), array.data_type().primitive_width());
    let bytes = |row: usize| match array.data_type() {
        DataType::Binary => Some(array.as_binary::<i32>().value(row)),
        DataType::Utf8View => Some(array.as_string_view().value(row).as_bytes()),
        _ => width.map(|width| &data.buffers()[0][(data.offset() + row) * width..][..width]),
    };
    expected_size((0..array.len().min(SAMPLE)).filter(|&row| array.is_valid(row)).map_while(bytes)).is_none()
}
