//! Reads the footer of a Parquet file, and chooses the types in which its columns are decoded.

use std::sync::Arc;

use arrow_schema::Schema;
use keyjoin_storage::read::Ranged;
use parquet::arrow::parquet_to_arrow_schema;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{FooterTail, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};

use super::file::ParquetFile;
use super::source::FileBytes;
use super::{int96, schema};
use crate::error::{ReadError, Result};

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
}
