//! Reads Parquet: only the columns that are asked for, a range of rows at a time.

mod int96;
pub(crate) mod schema;

use std::io::{BufReader, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Schema, SchemaRef};
use bytes::Bytes;
use keyjoin_kernel::cell::{PACKED_NATIVE, Syntax};
use keyjoin_kernel::{Batch, Span};
use keyjoin_storage::read::Ranged;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::column::page::PageReader;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

pub use self::schema::ColumnType;
use crate::{Result, native, text};

#[derive(Clone)]
pub(crate) struct FileBytes(Ranged);

impl Length for FileBytes {
    fn len(&self) -> u64 {
        self.0.size()
    }
}

impl ChunkReader for FileBytes {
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
    pub(crate) source: FileBytes,
    /// With the types that are decoded.
    pub(crate) metadata: ArrowReaderMetadata,
    /// The types that the file declares.
    declared: SchemaRef,
    /// With INT96 in the other unit, to check it against.
    other_unit: Option<ArrowReaderMetadata>,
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
        let source = FileBytes(bytes);
        let loaded = ArrowReaderMetadata::load(&source, ArrowReaderOptions::new())?;
        let footer = loaded.metadata().file_metadata();
        let reading = |schema: &Schema| -> Result<_> {
            let declared = schema::with_zoned_times(schema, footer.schema_descr());
            let options = ArrowReaderOptions::new().with_schema(schema::as_decoded(&declared));
            Ok((declared, ArrowReaderMetadata::try_new(loaded.metadata().clone(), options)?))
        };
        let (declared, metadata) = reading(&int96::in_microseconds(footer, loaded.schema()))?;
        let columns = (0..declared.fields().len()).filter(|&column| int96::holds_any(footer, column));
        let columns: Vec<usize> = columns.filter(|_| !int96::is_from_spark(footer)).collect();
        let mut file = Self { source, metadata, declared, other_unit: None };
        let first_group = file.groups().next();
        if let Some(rows) = first_group.filter(|_| !columns.is_empty()) {
            let (declared, fine) = reading(loaded.schema())?;
            file.other_unit = Some(fine.clone());
            if file.reader(0, 0..rows, &columns, 8192)?.next().is_some_and(|first| first.is_err()) {
                file = Self { other_unit: Some(file.metadata), metadata: fine, declared, ..file };
            }
        }
        Ok(file)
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

    /// The number of rows in one row group.
    pub fn rows_in(&self, group: usize) -> usize {
        self.metadata.metadata().row_group(group).num_rows().max(0) as usize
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
        let (rows, mut size, mut largest) = (self.rows_in(group), 0.0, 0.0_f64);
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
            let page = (plain - dictionary) / pages.max(1.0);
            // Rows in hand may keep a page alive beside the next, and a page is decompressed from a copy.
            size += 1.5 * dictionary + (1.3 * page).min(plain - dictionary);
            largest = largest.max(page.max(dictionary) * stored / plain.max(1.0));
        }
        Ok((size + largest) as u64)
    }

    /// Decodes some rows of a group, `batch` rows at a time. `columns` are in the file's order.
    pub(crate) fn reader(
        &self,
        group: usize,
        rows: Range<usize>,
        columns: &[usize],
        batch: usize,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        let footer = self.metadata.metadata().file_metadata();
        columns.iter().try_for_each(|&column| schema::check_readable(footer.schema_descr(), column))?;
        let build = |metadata: &ArrowReaderMetadata, columns: Vec<usize>| {
            let builder =
                ParquetRecordBatchReaderBuilder::new_with_metadata(self.source.clone(), metadata.clone());
            let mask = ProjectionMask::roots(footer.schema_descr(), columns);
            let builder = builder.with_row_groups(vec![group]).with_projection(mask).with_batch_size(batch);
            if self.rows_in(group) == rows.len() {
                builder
            } else {
                builder.with_offset(rows.start).with_limit(rows.len())
            }
            .build()
        };
        let doubtful: Vec<usize> =
            columns.iter().copied().filter(|&column| int96::holds_any(footer, column)).collect();
        let mut other = self
            .other_unit
            .as_ref()
            .filter(|_| !doubtful.is_empty())
            .map(|metadata| build(metadata, doubtful))
            .transpose()?;
        let mut reader = build(&self.metadata, columns.to_vec())?;
        Ok(rows.clone().step_by(batch).map(move |first| {
            let decoded = reader.next().transpose()?.filter(|decoded| decoded.num_rows() == batch.min(rows.end - first));
            let decoded = decoded.ok_or("a row group has another number of rows than the footer says")?;
            match other.as_mut().and_then(Iterator::next).transpose()? {
                Some(other) if !int96::is_exact(&decoded, &other) => {
                    Err("an INT96 timestamp does not fit the unit, microseconds or nanoseconds, that the first rows need".into())
                }
                _ => Ok(decoded),
            }
        }))
    }

    /// Decodes what `forms` need of a group, in slices of `rows` rows.
    pub fn slices(
        &self,
        group: usize,
        forms: &[(usize, Form)],
        rows: usize,
    ) -> Result<Box<dyn Iterator<Item = Result<Slice>> + Send>> {
        let mut columns: Vec<usize> = forms.iter().filter_map(|(_, form)| form.column()).collect();
        columns.sort_unstable();
        columns.dedup();
        let (reader, columns) =
            (self.reader(group, 0..self.rows_in(group), &columns, rows)?, Arc::<[usize]>::from(columns));
        Ok(Box::new(reader.map(move |rows| Ok(Slice { rows: rows?, columns: columns.clone() }))))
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
