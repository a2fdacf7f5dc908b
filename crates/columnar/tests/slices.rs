//! How a row group is cut into slices.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use keyjoin_columnar::arrow::ReadLimits;
use keyjoin_columnar::parquet::ParquetFile;
use keyjoin_storage::read::Spool;
use keyjoin_storage::spill::TempSpace;
use parquet::arrow::ArrowWriter;

fn slices_in_file_of(columns: usize) -> usize {
    let column: ArrayRef = Arc::new(Int64Array::from_iter_values(0..256));
    let rows =
        RecordBatch::try_from_iter((0..columns).map(|name| (name.to_string(), column.clone()))).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), None).unwrap();
    writer.write(&rows).unwrap();
    let mut stored = Spool::new(&TempSpace::new(std::env::temp_dir()));
    stored.write(&writer.into_inner().unwrap()).unwrap();
    let file = ParquetFile::open(stored.finish().unwrap()).unwrap();
    let limits = ReadLimits { usual_slice: 256 << 10, slice: 32 << 20, row: 1 << 30, total: 1 << 30 };
    file.slices(0, 0..256, &(0..columns).collect(), &limits).unwrap().map(Result::unwrap).count()
}

/// A slice costs time for each column, so more slices for more columns would make a scan quadratic.
#[test]
fn more_columns_do_not_make_more_slices() {
    assert_eq!([600, 6000].map(slices_in_file_of), [4, 4]);
}
