//! Reads Parquet: only the columns that are asked for, a range of rows at a time.

pub(crate) mod schema;

use std::io::{BufReader, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::SchemaRef;
use bytes::Bytes;
use keyjoin_kernel::cell::{PACKED_NATIVE, Syntax};
use keyjoin_kernel::{Batch, Span};
use keyjoin_storage::read::Ranged;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::column::page::PageReader;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

pub use self::schema::ColumnType;
use crate::{Result, native, text};

#[derive(Clone)]
pub(crate) struct Source(Ranged);

impl Length for Source {
    fn len(&self) -> u64 {
        self.0.size()
    }
}

impl ChunkReader for Source {
    type T = BufReader<Ranged>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        let mut reader = self.0.uncounted();
        reader.seek(SeekFrom::Start(start))?;
        // Only page headers are read this way.
        Ok(BufReader::with_capacity(512, reader))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        if start.saturating_add(length as u64) > self.len() {
            return Err(parquet::errors::ParquetError::EOF("the file is cut off".to_owned()));
        }
        let mut bytes = vec![0; length];
        self.0.read_at(start, &mut bytes)?;
        Ok(bytes.into())
    }
}

/// Where a row of a Parquet input is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// The file, counted in its input.
    pub part: u32,
    /// The row group.
    pub group: u32,
    /// The row in that group.
    pub row: u32,
}

impl Location {
    /// The packed cell that output carries it in.
    fn to_packed(self) -> [u8; 16] {
        let words = [12 | PACKED_NATIVE, self.part, self.group, self.row];
        words.iter().rev().fold(0, |packed, &word| packed << 32 | u128::from(word)).to_le_bytes()
    }

    #[inline]
    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        let [part, group, row] = std::array::from_fn(|word| u32::from_le_bytes(bytes.as_chunks().0[word]));
        Self { part, group, row }
    }
}

/// What a batch is to hold of a Parquet file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// This column's values as text.
    Text(usize),
    /// This column's values as they are, for Parquet output.
    Native(usize),
    /// Each row's [`Location`], by which Parquet output can fetch its values later.
    Location,
}

impl Form {
    /// The column that must be decoded for it.
    pub fn column(self) -> Option<usize> {
        match self {
            Self::Text(column) | Self::Native(column) => Some(column),
            Self::Location => None,
        }
    }
}

/// An open Parquet file.
pub struct ParquetFile {
    pub(crate) source: Source,
    /// With the types that are decoded.
    pub(crate) metadata: ArrowReaderMetadata,
    /// The types that the file declares.
    declared: SchemaRef,
}

/// Some decoded rows of some columns.
pub struct Slice {
    rows: RecordBatch,
    /// The file's columns that it holds, in order.
    columns: Arc<[usize]>,
}

impl ParquetFile {
    /// Reads a file's footer.
    pub fn open(bytes: Ranged) -> Result<Self> {
        let source = Source(bytes);
        let metadata = ArrowReaderMetadata::load(&source, ArrowReaderOptions::new())?;
        let file = Self { source, declared: metadata.schema().clone(), metadata };
        let declared = schema::with_safe_timestamps(&file)?;
        let options = ArrowReaderOptions::new().with_schema(schema::as_decoded(&declared));
        let metadata = ArrowReaderMetadata::try_new(file.metadata.metadata().clone(), options)?;
        Ok(Self { metadata, declared, ..file })
    }

    /// Its columns' names.
    pub fn names(&self) -> Vec<String> {
        self.declared.fields().iter().map(|field| field.name().clone()).collect()
    }

    /// A column's type.
    pub fn column_type(&self, column: usize) -> ColumnType {
        ColumnType {
            declared: self.declared.fields()[column].clone(),
            decoded: self.metadata.schema().fields()[column].clone(),
        }
    }

    /// The number of rows in each row group.
    pub fn groups(&self) -> impl ExactSizeIterator<Item = usize> {
        self.metadata.metadata().row_groups().iter().map(|group| group.num_rows().max(0) as usize)
    }

    /// The size of its footer in memory.
    pub fn footer_size(&self) -> usize {
        self.metadata.metadata().memory_size()
    }

    /// The chunks of a column's leaves in a row group.
    pub(crate) fn chunks(
        &self,
        group: usize,
        column: usize,
    ) -> impl Iterator<Item = &ColumnChunkMetaData> + Clone {
        let chunks = self.metadata.metadata().row_group(group).columns();
        chunks[schema::leaves(self.metadata.parquet_schema(), column)].iter()
    }

    /// About how large some columns of a row group are once decoded.
    pub fn decoded_size(&self, group: usize, columns: &[usize]) -> u64 {
        let chunks = columns.iter().flat_map(|&column| self.chunks(group, column));
        chunks
            .map(|chunk| {
                (chunk.uncompressed_size().max(0) as u64)
                    .saturating_add((chunk.num_values().max(0) as u64).saturating_mul(16))
            })
            .fold(0, u64::saturating_add)
    }

    /// About how much memory it takes to decode any row of some columns of a row group: a dictionary and a page
    /// of each.
    pub fn pages_size(&self, group: usize, columns: &[usize]) -> Result<u64> {
        let (rows, mut size) = (self.groups().nth(group).unwrap_or(0), 0.0);
        for chunk in columns.iter().flat_map(|&column| self.chunks(group, column)) {
            let (plain, stored) = (chunk.uncompressed_size() as f64, chunk.compressed_size().max(1) as f64);
            let dictionary = (chunk.data_page_offset() - chunk.byte_range().0 as i64) as f64 * plain / stored;
            // The footer does not say how large the pages are, but their headers say how many there are.
            let (mut reader, mut pages) =
                (SerializedPageReader::new(Arc::new(self.source.clone()), chunk, rows, None)?, 0.0_f64);
            while let Some(page) = reader.peek_next_page()? {
                pages += f64::from(u8::from(!page.is_dict));
                reader.skip_next_page()?;
            }
            size += 2.0 * dictionary + (plain - dictionary) * (2.0 / pages.max(2.0));
        }
        Ok(size as u64)
    }

    /// Decodes some rows of a group, `batch` rows at a time. `columns` are in the file's order.
    pub(crate) fn reader(
        &self,
        group: usize,
        rows: Range<usize>,
        columns: &[usize],
        batch: usize,
    ) -> Result<ParquetRecordBatchReader> {
        columns.iter().try_for_each(|&column| schema::check_readable(self, column))?;
        let mask = ProjectionMask::roots(self.metadata.parquet_schema(), columns.iter().copied());
        let builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(self.source.clone(), self.metadata.clone());
        let builder = builder.with_row_groups(vec![group]).with_projection(mask).with_batch_size(batch);
        let is_whole = self.groups().nth(group) == Some(rows.len());
        Ok(if is_whole { builder } else { builder.with_offset(rows.start).with_limit(rows.len()) }.build()?)
    }

    /// Decodes what `forms` need of some rows of a group, in slices of `slice` rows.
    pub fn decode(
        &self,
        group: usize,
        rows: Range<usize>,
        forms: &[(usize, Form)],
        slice: usize,
    ) -> Result<Vec<Slice>> {
        let mut columns: Vec<usize> = forms.iter().filter_map(|(_, form)| form.column()).collect();
        columns.sort_unstable();
        columns.dedup();
        let (reader, columns) =
            (self.reader(group, rows.clone(), &columns, slice)?, Arc::<[usize]>::from(columns));
        let slices = reader
            .map(|rows| Ok(Slice { rows: rows?, columns: columns.clone() }))
            .collect::<Result<Vec<_>>>()?;
        let expected = (0..rows.len()).step_by(slice).map(|first| slice.min(rows.len() - first));
        if !slices.iter().map(|slice| slice.rows.num_rows()).eq(expected) {
            return Err("a row group has another number of rows than the footer says".into());
        }
        Ok(slices)
    }
}

impl Slice {
    /// Fills a batch with each form, as the column of the index paired with it. The first row is at `first`.
    pub fn fill(&self, batch: &mut Batch, forms: &[(usize, Form)], first: Location) -> Result<()> {
        let rows = self.rows.num_rows();
        let find = |column: usize| -> (&arrow_schema::Field, &ArrayRef) {
            let index = self.columns.partition_point(|&held| held < column);
            (self.rows.schema_ref().field(index), self.rows.column(index))
        };
        batch.start_columns(rows);
        for &(index, form) in forms {
            match form {
                Form::Text(column) => {
                    let (field, array) = find(column);
                    let (bytes, cells) = batch.column_mut(index, text::syntax_of(field.data_type()));
                    text::cells(field, array, bytes, cells)?;
                }
                Form::Native(column) => {
                    let (bytes, cells) = batch.column_mut(index, Syntax::Native);
                    native::cells(find(column).1, bytes, cells)?;
                }
                Form::Location => {
                    let (bytes, cells) = batch.column_mut(index, Syntax::Packed);
                    let start = bytes.len();
                    for (row, location) in (first.row..).zip(bytes.append(16 * rows).as_chunks_mut().0) {
                        *location = Location { row, ..first }.to_packed();
                    }
                    cells.clear();
                    cells.extend((0..rows).map(|row| Span::new(start + 16 * row, start + 16 * (row + 1))));
                }
            }
        }
        Ok(())
    }
}
