//! The schema and the settings that all row groups of a Parquet output share.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{FieldRef, Schema};
use keyjoin_kernel::Buffer;
use keyjoin_kernel::cell::unpack;
use keyjoin_kernel::key::Hasher;
use keyjoin_storage::write::Compression;
use parquet::arrow::arrow_writer::{ArrowRowGroupWriterFactory, ArrowWriterOptions};
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter, add_encoded_arrow_schema_to_metadata};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr};
use parquet::schema::types::SchemaDescPtr;

use super::chunk::codec;
use super::{metadata, schema};
use crate::arrow::fields::{OutputField, arrow_fields};
use crate::arrow::location::RowLocation;
use crate::error::Result;

/// The schema and the settings with which row groups are encoded.
pub struct ParquetEncoder {
    pub(super) fields: Vec<OutputField>,
    /// The fields with the types of the arrays that are written.
    pub(super) working: Vec<FieldRef>,
    /// The text that stands for a missing value. Unlike other text, it may change when it is converted to a
    /// column's type.
    pub(super) fill: Option<String>,
    /// The compression, if the user has chosen one.
    pub(super) compression: Option<Compression>,
    pub(super) schema: SchemaDescPtr,
    pub(super) properties: WriterPropertiesPtr,
    /// Factories for column writers with dictionaries, and for those without.
    pub(super) factory: ArrowRowGroupWriterFactory,
    pub(super) plain_factory: ArrowRowGroupWriterFactory,
    pub(super) hasher: Hasher,
}

impl ParquetEncoder {
    /// An encoder whose pages and dictionaries hold about `page_size` bytes.
    pub fn new(
        fields: Vec<OutputField>,
        fill: Option<String>,
        compression: Option<Compression>,
        page_size: usize,
        hasher: Hasher,
    ) -> Result<Self> {
        let working = Arc::new(Schema::new(arrow_fields(&fields, |column| &column.decoded)));
        // Arrow's own types, such as dates in milliseconds, become those that every reader knows.
        let stored = ArrowSchemaConverter::new().with_coerce_types(true).convert(&working)?;
        let stored = schema::with_geometries(&stored, &fields)?;
        let key_values = metadata::key_values(&fields);
        let pairs = key_values.iter().cloned().map(|(key, value)| KeyValue::new(key, value));
        let mut properties = WriterProperties::builder()
            .set_compression(codec(compression))
            .set_coerce_types(true)
            .set_key_value_metadata(Some(pairs.collect()))
            .set_data_page_size_limit(page_size)
            .set_dictionary_page_size_limit(page_size)
            // Indexes of pages would stay in memory until the file ends.
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .build();
        let declared = Schema::new(arrow_fields(&fields, |column| &column.declared))
            .with_metadata(key_values.into_iter().collect::<HashMap<_, _>>());
        add_encoded_arrow_schema_to_metadata(&declared, &mut properties);
        let start = |properties: WriterProperties| {
            let options = ArrowWriterOptions::new()
                .with_properties(properties)
                .with_skip_arrow_metadata(true)
                .with_parquet_schema(stored.clone());
            ArrowWriter::try_new_with_options(Vec::new(), working.clone(), options)?.into_serialized_writer()
        };
        let (_, plain_factory) =
            start(properties.clone().into_builder().set_dictionary_enabled(false).build())?;
        let (file, factory) = start(properties)?;
        let (schema, properties) = (Arc::new(stored), file.properties().clone());
        Ok(Self {
            working: working.fields().to_vec(),
            fields,
            fill,
            compression,
            schema,
            properties,
            factory,
            plain_factory,
            hasher,
        })
    }

    pub(super) fn fetches(&self) -> bool {
        self.fields.iter().any(|field| field.fetched.is_some())
    }

    /// Returns the location in the left input of the first row, if the left's columns are fetched.
    pub fn first_location(&self, rows: &[u8]) -> Option<RowLocation> {
        let (cell, _) = unpack(rows, 0, &mut 0).filter(|_| self.fetches())?;
        Some(RowLocation::from_bytes(&rows[cell.range()]))
    }

    /// Cuts at least two rows into two runs of about the same number of rows.
    pub fn halves(&self, rows: &Buffer) -> [Buffer; 2] {
        let unfetched = self.fields.iter().filter(|field| field.fetched.is_none()).count();
        let (mut at, mut starts) = (0, Vec::new());
        while at < rows.len() {
            starts.push(at);
            // Only rows that start with a location can overflow a group, so only those are cut.
            (0..=unfetched).for_each(|_| _ = unpack(rows, at, &mut at));
        }
        let (first, second) = rows.split_at(starts[starts.len() / 2]);
        [first.into(), second.into()]
    }
}
