//! Lays row groups out as a file.
//!
//! The library's file writer keeps every row group's metadata in memory until the file ends, so its memory grows
//! with the output. Here the library serialises each row group's entry at once, and the caller stores the entries.
//! The footer is then put together from three pieces of Thrift's compact protocol:
//!
//! ```text
//! | version, schema, rows, number of groups | one entry for each row group | key-value pairs, column orders |
//! ```

use std::io::Write;
use std::sync::Arc;

use parquet::basic::LogicalType;
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::file::properties::WriterPropertiesPtr;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::file::writer::{SerializedRowGroupWriter, TrackedWrite};
use parquet::schema::types::{SchemaDescPtr, SchemaDescriptor, Type};

use super::chunk::{ColumnChunk, EncodedGroup, StoredChunk};
use super::encoder::ParquetEncoder;
use crate::error::Result;
use crate::parquet::varint;

const MAGIC: &[u8] = b"PAR1";

/// Thrift's headers for "the next field is a list", and for a list of structs whose length follows.
const NEXT_LIST: u8 = 0x19;
const LONG_LIST_OF_STRUCTS: u8 = 0xfc;

/// The two column orders, as Thrift spells them. The library gives floating-point columns the second, which is a
/// recent addition to the format. Polars up to 1.40 and DataFusion up to 50 refuse a file that has it.
const TYPE_DEFINED_ORDER: [u8; 3] = [0x1c, 0, 0];
const IEEE_754_TOTAL_ORDER: [u8; 3] = [0x2c, 0, 0];

/// Makes the bytes of one file, which the caller stores.
pub struct FileWriter {
    schema: SchemaDescPtr,
    properties: WriterPropertiesPtr,
    bytes: TrackedWrite<Vec<u8>>,
    /// A footer without columns, from which one row group's entry is cut.
    blank: FooterFrame,
    rows: u64,
    groups: u64,
}

impl FileWriter {
    /// Starts a file for the row groups of an encoder.
    pub fn new(encoder: &ParquetEncoder) -> Result<Self> {
        let (schema, properties) = (encoder.schema.clone(), encoder.properties.clone());
        let mut bytes = TrackedWrite::new(Vec::new());
        bytes.write_all(MAGIC)?;
        let no_columns = SchemaDescriptor::new(Arc::new(Type::group_type_builder("").build()?));
        let blank = FooterFrame::new(FileMetaData::new(1, 0, None, None, Arc::new(no_columns), None))?;
        Ok(Self { schema, properties, bytes, blank, rows: 0, groups: 0 })
    }

    /// Adds a row group. Returns the file's next bytes, which the caller clears, and the group's footer entry.
    pub fn append(&mut self, group: EncodedGroup) -> Result<(&mut Vec<u8>, Vec<u8>)> {
        let (schema, properties) = (self.schema.clone(), self.properties.clone());
        let ordinal = self.groups.try_into()?;
        let mut writer = SerializedRowGroupWriter::new(schema, properties, &mut self.bytes, ordinal, None);
        for chunk in group.0 {
            match chunk {
                ColumnChunk::Encoded(encoded) => encoded.append_to_row_group(&mut writer)?,
                ColumnChunk::Stored(stored) => {
                    let StoredChunk { bytes, rows, metadata } = *stored;
                    let closed = ColumnCloseResult {
                        bytes_written: bytes.len() as u64,
                        rows_written: rows,
                        metadata,
                        bloom_filter: None,
                        column_index: None,
                        offset_index: None,
                    };
                    writer.append_column(&bytes, closed)?;
                }
            }
        }
        let mut metadata = Arc::unwrap_or_clone(writer.close()?).into_builder();
        let chunks = metadata.take_columns().into_iter().map(with_type_defined_bounds);
        let metadata = metadata.set_column_metadata(chunks.collect::<Result<_>>()?).build()?;
        self.rows += metadata.num_rows() as u64;
        self.groups += 1;
        self.bytes.flush()?;
        Ok((self.bytes.inner_mut(), self.blank.entry(metadata)?))
    }

    /// Ends the file. Returns the bytes before the footer entries and the bytes after them. `entries` is the
    /// length of all entries together.
    pub fn finish(self, entries: u64) -> Result<[Vec<u8>; 2]> {
        let FooterFrame { mut head, mut tail, .. } = FooterFrame::new(FileMetaData::new(
            self.properties.writer_version().as_num(),
            0,
            Some(self.properties.created_by().to_owned()),
            self.properties.key_value_metadata().cloned(),
            self.schema.clone(),
            None,
        ))?;
        // The number of rows is signed, and so is stored doubled.
        varint::write(2 * self.rows, |byte| head.push(byte));
        head.extend([NEXT_LIST, LONG_LIST_OF_STRUCTS]);
        varint::write(self.groups, |byte| head.push(byte));

        // The column orders are the last field, and one byte ends the footer.
        let end = tail.len() - 1;
        for order in tail[end - 3 * self.schema.num_columns()..end].as_chunks_mut().0 {
            assert!(
                [TYPE_DEFINED_ORDER, IEEE_754_TOTAL_ORDER].contains(order),
                "the footer's layout has changed"
            );
            *order = TYPE_DEFINED_ORDER;
        }
        let len = i32::try_from(entries + (head.len() + tail.len()) as u64)
            .map_err(|_| "its footer would be larger than 2 GiB; write parts with -o DIR/")?;
        tail.extend(len.to_le_bytes().iter().chain(MAGIC));
        Ok([[self.bytes.into_inner()?, head].concat(), tail])
    }
}

/// The library's footer for a file, cut around the number of rows and the list of row groups.
struct FooterFrame {
    file: FileMetaData,
    head: Vec<u8>,
    tail: Vec<u8>,
}

impl FooterFrame {
    fn new(file: FileMetaData) -> Result<Self> {
        // Two footers that differ in their number of rows are the same up to that number.
        let no_columns = SchemaDescriptor::new(Arc::new(Type::group_type_builder("").build()?));
        let one_row = RowGroupMetaData::builder(Arc::new(no_columns)).set_num_rows(1).build()?;
        let (mut head, other) = (serialised(&file, Vec::new())?, serialised(&file, vec![one_row])?);
        let rows_at = head.iter().zip(&other).take_while(|(a, b)| a == b).count();
        // No rows, the header of the next field, and an empty list take one byte each.
        let tail = head.split_off(rows_at).split_off(3);
        Ok(Self { file, head, tail })
    }

    /// The bytes that stand for one row group in the list.
    fn entry(&self, group: RowGroupMetaData) -> Result<Vec<u8>> {
        let footer = serialised(&self.file, vec![group])?;
        let mut entry = &footer[self.head.len()..footer.len() - self.tail.len()];
        // Skip the number of rows, and the headers of the field and of the list.
        varint::take(&mut entry)?;
        Ok(entry[2..].to_vec())
    }
}

/// A footer, without the length and the magic bytes that follow it.
fn serialised(file: &FileMetaData, groups: Vec<RowGroupMetaData>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    ParquetMetaDataWriter::new(&mut bytes, &ParquetMetaData::new(file.clone(), groups)).finish()?;
    bytes.truncate(bytes.len() - 4 - MAGIC.len());
    Ok(bytes)
}

/// Makes a chunk's least and greatest values right for the type-defined column order.
///
/// That order has no place for NaN, and a reader that trusts bounds beside a NaN skips rows that it should find.
/// It also counts the two zeros as equal, so the bounds must take in both. Geometries have no order at all.
fn with_type_defined_bounds(chunk: ColumnChunkMetaData) -> Result<ColumnChunkMetaData> {
    fn unbounded<T>(values: &ValueStatistics<T>) -> ValueStatistics<T> {
        ValueStatistics::new(None, None, None, values.null_count_opt(), false)
    }
    fn of_floats<T: Copy + Into<f64> + From<f32>>(values: &ValueStatistics<T>) -> ValueStatistics<T> {
        let bound = |bound: Option<&T>, zero: f32| match (*bound?).into() {
            number if number.is_nan() || values.nan_count_opt().is_some_and(|count| count > 0) => None,
            0.0 => Some(T::from(zero)),
            _ => bound.copied(),
        };
        let (least, greatest) = bound(values.min_opt(), -0.0).zip(bound(values.max_opt(), 0.0)).unzip();
        ValueStatistics::new(least, greatest, None, values.null_count_opt(), false)
            .with_nan_count(values.nan_count_opt())
    }
    let statistics = match (chunk.statistics(), chunk.column_descr().logical_type_ref()) {
        (Some(Statistics::Float(values)), _) => Statistics::Float(of_floats(values)),
        (Some(Statistics::Double(values)), _) => Statistics::Double(of_floats(values)),
        (Some(Statistics::FixedLenByteArray(values)), Some(LogicalType::Float16)) => {
            Statistics::FixedLenByteArray(unbounded(values))
        }
        (Some(Statistics::ByteArray(values)), Some(LogicalType::Geometry(_) | LogicalType::Geography(_))) => {
            Statistics::ByteArray(unbounded(values))
        }
        _ => return Ok(chunk),
    };
    Ok(chunk.into_builder().set_statistics(statistics).build()?)
}
