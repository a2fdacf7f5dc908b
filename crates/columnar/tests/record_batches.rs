//! Record batches are built only from valid UTF-8.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_schema::{DataType, Field, Schema};
use keyjoin_columnar::Result;
use keyjoin_columnar::arrow::RecordBatchBuilder;
use keyjoin_kernel::Buffer;

/// Builds one column of strings, and reads it back.
fn built(cells: &[&[u8]]) -> Result<Vec<String>> {
    let mut rows = Buffer::default();
    for cell in cells {
        rows.extend(&(cell.len() as u32).to_le_bytes());
        rows.extend(cell);
    }
    let schema = Arc::new(Schema::new(vec![Field::new("name", DataType::Utf8View, true)]));
    let batch = RecordBatchBuilder::new(schema, None, 0).build(&rows)?;
    Ok(batch.column(0).as_string_view().iter().flatten().map(str::to_owned).collect())
}

#[test]
fn short_and_long_strings_are_kept() {
    let strings = ["", "plain", "数据", "a long string that ends in é"];
    assert_eq!(built(&strings.map(str::as_bytes)).unwrap(), strings);
}

#[test]
fn other_bytes_are_refused() {
    let halves_of_one_character: &[&[u8]] = &[b"\xc3", b"\xa9"];
    for cells in [&[&b"\xff"[..]], &[&b"a long string that ends in \xff"[..]], halves_of_one_character] {
        assert_eq!(built(cells).unwrap_err().to_string(), "the column \"name\" holds text that is not UTF-8");
    }
}
