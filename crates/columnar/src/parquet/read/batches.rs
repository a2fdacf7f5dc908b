//! Decodes some columns of a row group into Arrow's record batches.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{Fields, Schema};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelection};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::column::page::{PageIterator, PageReader};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::{SchemaDescriptor, Type};

use super::file::ParquetFile;
use super::{int96, schema};
use crate::error::{ReadError, Result};

impl ParquetFile {
    /// Decodes some rows of a group, `batch` rows at a time. `columns` are in the file's order.
    pub(super) fn batches(
        &self,
        group: usize,
        rows: Range<usize>,
        columns: &[usize],
        batch: usize,
    ) -> Result<impl Iterator<Item = Result<RecordBatch, ReadError>> + use<>, ReadError> {
        let (footer, source) = (self.metadata.file_metadata(), self.source.clone());
        let batch = batch.min(rows.len()).max(1);
        let (mut reader, mut other) = source.decoding(|| {
            columns.iter().try_for_each(|&column| schema::check_readable(footer.schema_descr(), column))?;
            let doubtful: Vec<usize> =
                columns.iter().copied().filter(|&column| int96::holds_any(footer, column)).collect();
            let other = self.other_unit.as_ref().filter(|_| !doubtful.is_empty());
            let other = other.map(|types| self.reader(group, rows.clone(), &doubtful, types, batch));
            Ok((self.reader(group, rows.clone(), columns, &self.decoded, batch)?, other.transpose()?))
        })?;
        let mut decode = move |rows: usize| {
            let decoded = reader.next().transpose()?.filter(|decoded| decoded.num_rows() == rows);
            let decoded = decoded.ok_or("a row group has another number of rows than the footer says")?;
            match other.as_mut().and_then(Iterator::next).transpose()? {
                Some(other) if !int96::is_exact(&decoded, &other) => Err(int96::INEXACT.into()),
                _ => Ok(decoded),
            }
        };
        Ok(rows
            .clone()
            .step_by(batch)
            .map(move |first| source.decoding(|| decode(batch.min(rows.end - first)))))
    }

    /// The library is shown a file that has only these columns. Its own projection walks all columns, which
    /// makes reading a wide file one column at a time quadratic.
    fn reader(
        &self,
        group: usize,
        rows: Range<usize>,
        columns: &[usize],
        types: &Schema,
        batch: usize,
    ) -> Result<ParquetRecordBatchReader> {
        let stored = self.metadata.file_metadata().schema().get_fields();
        let stored = columns.iter().map(|&column| stored[column].clone()).collect();
        let stored =
            SchemaDescriptor::new(Arc::new(Type::group_type_builder("").with_fields(stored).build()?));
        let wanted: Fields = columns.iter().map(|&column| types.fields()[column].clone()).collect();
        let levels = parquet_to_arrow_field_levels(&stored, ProjectionMask::all(), Some(&wanted))?;
        let chunks = columns.iter().flat_map(|&column| self.chunks(group, column)).collect();
        let selection = (rows.len() < self.rows_in(group))
            .then(|| RowSelection::from_consecutive_ranges([rows.clone()].into_iter(), rows.end));
        let projected = ProjectedGroup { file: self, group, chunks };
        let reader =
            ParquetRecordBatchReader::try_new_with_row_groups(&levels, &projected, batch, selection)?;
        match wanted.iter().zip(reader.schema().fields()).find(|(a, b)| a.data_type() != b.data_type()) {
            Some((field, _)) => {
                Err(format!("the column {:?} cannot be read as {}", field.name(), field.data_type()).into())
            }
            None => Ok(reader),
        }
    }
}

/// Some column chunks of one row group.
struct ProjectedGroup<'a> {
    file: &'a ParquetFile,
    group: usize,
    chunks: Vec<&'a ColumnChunkMetaData>,
}

impl RowGroups for ProjectedGroup<'_> {
    fn num_rows(&self) -> usize {
        self.file.rows_in(self.group)
    }

    fn column_chunks(&self, leaf: usize) -> parquet::errors::Result<Box<dyn PageIterator>> {
        let source = Arc::new(self.file.source.clone());
        let pages = SerializedPageReader::new(source, self.chunks[leaf], self.num_rows(), None)?;
        Ok(Box::new(OneChunk(Some(Box::new(pages)))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.file.metadata.row_group(self.group)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.file.metadata
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = parquet::errors::Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}
