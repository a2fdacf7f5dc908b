//! Measures decoded rows as if each value were written out in full, and defines the limits on their size.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, GenericListViewArray, OffsetSizeTrait};
use arrow_schema::DataType;

/// The size of some rows of an array. A value that the rows share counts once for each use.
pub(crate) fn written_size(array: &dyn Array, rows: Range<usize>) -> u64 {
    let between = |offsets: &[i32]| offsets[rows.start] as usize..offsets[rows.end] as usize;
    let between_large = |offsets: &[i64]| offsets[rows.start] as usize..offsets[rows.end] as usize;
    // The low 32 bits of a view are its length.
    let viewed = |views: &[u128]| views[rows.clone()].iter().map(|&view| u64::from(view as u32)).sum();
    let contents = match array.data_type() {
        DataType::Utf8View => viewed(array.as_string_view().views()),
        DataType::BinaryView => viewed(array.as_binary_view().views()),
        DataType::Utf8 => between(array.as_string::<i32>().offsets()).len() as u64,
        DataType::Binary => between(array.as_binary::<i32>().offsets()).len() as u64,
        DataType::LargeUtf8 => between_large(array.as_string::<i64>().offsets()).len() as u64,
        DataType::LargeBinary => between_large(array.as_binary::<i64>().offsets()).len() as u64,
        DataType::FixedSizeBinary(width) => rows.len() as u64 * *width as u64,
        DataType::List(_) => {
            written_size(array.as_list::<i32>().values(), between(array.as_list::<i32>().offsets()))
        }
        DataType::LargeList(_) => {
            written_size(array.as_list::<i64>().values(), between_large(array.as_list::<i64>().offsets()))
        }
        &DataType::FixedSizeList(_, len) => written_size(
            array.as_fixed_size_list().values(),
            rows.start * len as usize..rows.end * len as usize,
        ),
        DataType::ListView(_) => list_views(array.as_list_view::<i32>(), rows.clone()),
        DataType::LargeListView(_) => list_views(array.as_list_view::<i64>(), rows.clone()),
        DataType::Map(..) => written_size(array.as_map().entries(), between(array.as_map().offsets())),
        DataType::Struct(fields) => {
            // As text, each row repeats the names of the members.
            let names: usize = fields.iter().map(|field| field.name().len()).sum();
            let members = array.as_struct().columns().iter().map(|member| written_size(member, rows.clone()));
            return members.sum::<u64>() + (names * rows.len()) as u64;
        }
        DataType::Dictionary(..) if !array.as_any_dictionary().values().is_empty() => {
            let (values, used) = (array.as_any_dictionary().values(), array.slice(rows.start, rows.len()));
            let keys = used.as_any_dictionary().normalized_keys().into_iter().enumerate();
            let size =
                |(row, key)| if used.is_valid(row) { written_size(values, key..key + 1) } else { VALUE };
            return keys.map(size).sum();
        }
        _ => 0,
    };
    VALUE * rows.len() as u64 + contents
}

fn list_views<O: OffsetSizeTrait>(lists: &GenericListViewArray<O>, rows: Range<usize>) -> u64 {
    let items =
        |row: usize| lists.offsets()[row].as_usize()..(lists.offsets()[row] + lists.sizes()[row]).as_usize();
    rows.map(|row| written_size(lists.values(), items(row))).sum()
}

/// What each value counts for beside its own bytes: a view, a number, or the digits of one.
pub(crate) const VALUE: u64 = 16;

/// How many copies of a long row exist at once: as it is decoded, as cells, and as output.
pub const ROW_COPIES: u64 = 3;

/// The memory that a reader may use, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct ReadLimits {
    /// The size of a slice that stays in the processor's cache.
    pub usual_slice: u64,
    /// The most that a slice of several rows may take.
    pub slice: u64,
    /// The most that one row may take.
    pub row: u64,
    /// The most that the pages and the copies of one row may take together.
    pub total: u64,
}
