//! Reads Parquet: only the columns that are asked for, a range of rows at a time.

mod batches;
mod int96;
pub(crate) mod schema;
mod size;
mod slices;
mod source;

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use keyjoin_kernel::cell::PACKED_NATIVE;
use keyjoin_storage::read::Ranged;
use parquet::arrow::parquet_to_arrow_schema;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{ColumnChunkMetaData, FooterTail, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};

pub use self::schema::ColumnType;
pub(crate) use self::size::written_size;
pub use self::size::{ROW_COPIES, ReadLimits};
pub use self::slices::{Slice, Slices};
use self::source::FileBytes;
pub use self::source::ReadError;
use crate::Result;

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
#[derive(Clone)]
pub struct ParquetFile {
    pub(crate) source: FileBytes,
    metadata: Arc<ParquetMetaData>,
    key_values: Arc<HashMap<String, String>>,
    /// The types that the file declares, and the types that its columns are decoded as.
    declared: SchemaRef,
    decoded: SchemaRef,
    /// The decoded types with INT96 in the other unit. Values are read both ways and compared.
    other_unit: Option<SchemaRef>,
}

impl ParquetFile {
    /// About how much memory [`Self::open`] will take, going by the length of the footer.
    pub fn memory_to_open(bytes: &Ranged) -> Result<u64, ReadError> {
        /// A column chunk's metadata takes 40 to 100 bytes in the file, and about 500 in memory.
        const GROWTH: u64 = 10;
        let source = FileBytes::new(bytes.uncounted());
        source.decoding(|| {
            let tail = source.get_bytes(source.len().saturating_sub(FOOTER_SIZE as u64), FOOTER_SIZE)?;
            match FooterTail::try_from(&tail[..])?.metadata_length() as u64 {
                len if len > source.len() => Err("the footer claims to be longer than the file".into()),
                len => Ok(GROWTH * len),
            }
        })
    }

    /// Reads a file's footer.
    pub fn open(bytes: Ranged) -> Result<Self, ReadError> {
        let source = FileBytes::new(bytes);
        let (metadata, stored) = source.decoding(|| {
            let metadata = Arc::new(ParquetMetaDataReader::new().parse_and_finish(&source)?);
            let footer = metadata.file_metadata();
            let stored = parquet_to_arrow_schema(footer.schema_descr(), footer.key_value_metadata())?;
            Ok((metadata, stored))
        })?;
        let footer = metadata.file_metadata();
        let key_values = stored.metadata().iter().map(|(key, value)| (key.clone(), value.clone()));
        let key_values = Arc::new(key_values.collect());
        let with_types = |types: &Schema| {
            let declared = schema::with_stored_details(types, footer.schema_descr());
            Self {
                source: source.clone(),
                metadata: metadata.clone(),
                key_values: Arc::clone(&key_values),
                decoded: schema::as_decoded(&declared),
                declared,
                other_unit: None,
            }
        };
        let mut coarse = with_types(&int96::in_microseconds(footer, &stored));
        let columns = (0..stored.fields().len()).filter(|&column| int96::holds_any(footer, column));
        let columns: Vec<usize> = columns.collect();
        if columns.is_empty() || int96::is_from_spark(footer) || metadata.num_row_groups() == 0 {
            return Ok(coarse);
        }
        // The first rows decide the unit of INT96 timestamps.
        let fine = Self { other_unit: Some(coarse.decoded.clone()), ..with_types(&stored) };
        coarse.other_unit = Some(fine.decoded.clone());
        match coarse.batches(0, 0..coarse.rows_in(0), &columns, 8192)?.next() {
            Some(Err(ReadError::Invalid(_))) => Ok(fine),
            Some(Err(other)) => Err(other),
            _ => Ok(coarse),
        }
    }

    /// The same file, read through another handle. Its footer is shared, and is not read again.
    pub fn reopened(&self, bytes: Ranged) -> Self {
        Self { source: FileBytes::new(bytes), ..self.clone() }
    }

    /// Its columns' names.
    pub fn names(&self) -> Vec<String> {
        self.declared.fields().iter().map(|field| field.name().clone()).collect()
    }

    /// A column's type.
    pub fn column_type(&self, column: usize) -> ColumnType {
        ColumnType {
            declared: self.declared.fields()[column].clone(),
            decoded: self.decoded.fields()[column].clone(),
            geometries: schema::geometries(self.metadata.file_metadata().schema_descr(), column),
            key_values: self.key_values.clone(),
        }
    }

    /// The number of rows in each row group.
    pub fn groups(&self) -> impl ExactSizeIterator<Item = usize> {
        self.metadata.row_groups().iter().map(|group| group.num_rows().max(0) as usize)
    }

    /// The number of rows in one row group.
    pub fn rows_in(&self, group: usize) -> usize {
        self.metadata.row_group(group).num_rows().max(0) as usize
    }

    /// The size of its footer in memory.
    pub fn footer_size(&self) -> usize {
        self.metadata.memory_size()
    }

    /// The chunks of a column's leaves in a row group.
    pub(crate) fn chunks(
        &self,
        group: usize,
        column: usize,
    ) -> impl Iterator<Item = &ColumnChunkMetaData> + Clone {
        let chunks = self.metadata.row_group(group).columns();
        chunks[schema::leaves(self.metadata.file_metadata().schema_descr(), column)].iter()
    }
}
