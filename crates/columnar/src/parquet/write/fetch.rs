//! Fetches the left input's columns for a row group of the output. If the group has every row of a left row group
//! exactly once, the column chunks are copied without being decoded.

use std::mem::discriminant;
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow_array::{ArrayRef, UInt32Array};
use arrow_schema::DataType;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::ChunkReader;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::chunk::{StoredChunk, codec};
use super::writers::GroupWriters;
use crate::arrow::location::RowLocation;
use crate::arrow::size::{ReadLimits, written_size};
use crate::error::{ReadError, Result};
use crate::parquet::read::file::ParquetFile;
use crate::parquet::read::schema::leaves;

const ROWS_AT_ONCE: usize = 8192;

/// The files of the left input.
pub trait LeftFiles: Sync {
    /// Opens one file, and returns the file's own index of each of the input's columns.
    fn open(&self, part: usize) -> Result<(Arc<ParquetFile>, Arc<[usize]>)>;
}

/// A file of the left input could not be read while the output was written.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub struct FetchError {
    /// The file, counted in its input.
    pub part: usize,
    /// What went wrong.
    pub error: ReadError,
}

/// Where the left's columns are fetched from, and the memory for doing so.
#[derive(Clone, Copy)]
pub struct LeftFetch<'a> {
    /// The left input.
    pub files: &'a dyn LeftFiles,
    /// The memory for decoding one column.
    pub limits: ReadLimits,
    /// The most that the fetched columns of one row group may take once they are encoded.
    pub most_bytes: usize,
}

impl LeftFetch<'_> {
    /// Encodes or copies the fetched columns. It stops early if they take more than `most_bytes`.
    pub(super) fn columns(
        &self,
        locations: &[RowLocation],
        writers: &mut GroupWriters,
    ) -> Result<ControlFlow<()>> {
        let encoder = writers.encoder;
        let is_wanted = |stored| {
            encoder.compression.is_none()
                || discriminant(&stored) == discriminant(&codec(encoder.compression))
        };
        // A single row cannot be divided, and the reader's limits already bound its size.
        let mut room = if locations.len() > 1 { self.most_bytes } else { usize::MAX };
        for rows in locations.chunk_by(|a, b| (a.part, a.group) == (b.part, b.group)) {
            let (part, group) = (rows[0].part as usize, rows[0].group as usize);
            let ((file, order), failed) = (self.files.open(part)?, |error| FetchError { part, error });
            let is_run = (rows[0].row..).zip(rows).all(|(row, location)| location.row == row);
            let is_whole = is_run && rows.len() == locations.len() && file.rows_in(group) == rows.len();
            for (column, field) in encoder.fields.iter().enumerate() {
                let Some(source) = field.fetched.map(|source| order[source]) else { continue };
                let pairs = file.chunks(group, source).zip(leaves(&encoder.schema, column));
                let data_type = encoder.working[column].data_type();
                let sizes = pairs.clone().map(|(chunk, _)| chunk.compressed_size() as usize);
                let stored_size = sizes.fold(0, usize::saturating_add);
                if is_whole
                    && stored_size <= room.min(self.most_bytes)
                    && pairs.clone().all(|(chunk, leaf)| {
                        is_wanted(chunk.compression())
                            && stores_alike(chunk.column_descr(), &encoder.schema.column(leaf), data_type)
                    })
                {
                    for (chunk, leaf) in pairs {
                        let copy = || copy(&file, chunk, encoder.schema.column(leaf), rows.len());
                        writers.stored[leaf] = Some(file.source.decoding(copy).map_err(failed)?);
                    }
                    room -= stored_size;
                    continue;
                }
                let (mut first, mut rest) = (rows[0].row, rows);
                let range = first as usize..rows[rows.len() - 1].row as usize + 1;
                let most = writers.encoded_size(column).saturating_add(room);
                for slice in file.slices(group, range, &[source].into(), &self.limits).map_err(failed)? {
                    let slice = slice.map_err(failed)?;
                    let (array, end) = (slice.column(source), first + slice.rows() as u32);
                    let wanted = rest.partition_point(|location| location.row < end);
                    let mut wanted = rest.split_off(..wanted).unwrap_or_default();
                    while !wanted.is_empty() {
                        if is_run {
                            writers.write(column, array)?;
                            wanted = &[];
                        } else {
                            writers.write(column, &self.take_some(array, first, &mut wanted)?)?;
                        }
                        let Some(left) = most.checked_sub(writers.encoded_size(column)) else {
                            return Ok(ControlFlow::Break(()));
                        };
                        room = left;
                    }
                    first = end;
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Takes as many locations off `wanted` as fit in a slice, and returns their values. A row may be wanted any
    /// number of times. `array` starts at the row `first`.
    fn take_some(&self, array: &ArrayRef, first: u32, wanted: &mut &[RowLocation]) -> Result<ArrayRef> {
        let (mut size, is_fixed) = (0, array.data_type().is_primitive());
        let rows = wanted.iter().map(|location| location.row - first).take(ROWS_AT_ONCE);
        let rows = UInt32Array::from_iter_values(Vec::from_iter(rows.take_while(|&row| {
            let has_room = size <= self.limits.slice;
            size += if is_fixed { 0 } else { written_size(array, row as usize..row as usize + 1) };
            has_room
        })));
        *wanted = &wanted[rows.len()..];
        Ok(arrow_select::take::take(array, &rows, None)?)
    }
}

/// Whether the pages of the `source` leaf would have the same meaning in the `target` leaf.
fn stores_alike(source: &ColumnDescriptor, target: &ColumnDescriptor, data_type: &DataType) -> bool {
    let layout = |leaf: &ColumnDescriptor| {
        (leaf.physical_type(), leaf.type_length().max(0), leaf.max_def_level(), leaf.max_rep_level())
    };
    // GroupWriters differ in how they annotate plain integers and strings, but those have one meaning.
    let means_the_same = data_type.is_integer()
        || data_type.is_string()
        || match source.logical_type_ref() {
            Some(logical) => Some(logical) == target.logical_type_ref(),
            None => {
                source.converted_type() == target.converted_type()
                    && (source.converted_type() != parquet::basic::ConvertedType::NONE
                        || target.logical_type_ref().is_none())
            }
        };
    layout(source) == layout(target) && means_the_same
}

fn copy(
    file: &ParquetFile,
    chunk: &ColumnChunkMetaData,
    target: ColumnDescPtr,
    rows: usize,
) -> Result<StoredChunk> {
    let (start, len) = chunk.byte_range();
    let moved = |offset: i64| offset - start as i64;
    let mut metadata = ColumnChunkMetaData::builder(target)
        .set_compression(chunk.compression())
        .set_encodings_mask(*chunk.encodings_mask())
        .set_total_compressed_size(chunk.compressed_size())
        .set_total_uncompressed_size(chunk.uncompressed_size())
        .set_num_values(chunk.num_values())
        .set_data_page_offset(moved(chunk.data_page_offset()))
        .set_dictionary_page_offset(chunk.dictionary_page_offset().map(moved));
    // Old statistics were ordered by signed bytes, and would mislead a reader of a new file.
    if let Some(statistics) = chunk.statistics().filter(|statistics| !statistics.is_min_max_deprecated()) {
        metadata = metadata.set_statistics(statistics.clone());
    }
    if let Some(statistics) = chunk.geo_statistics() {
        metadata = metadata.set_geo_statistics(Box::new(statistics.clone()));
    }
    Ok(StoredChunk {
        bytes: file.source.get_bytes(start, len as usize)?,
        rows: rows as u64,
        metadata: metadata.build()?,
    })
}
