//! An open Parquet file: its footer, its row groups and the types of its columns.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use keyjoin_storage::read::Ranged;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};

use super::schema;
use super::source::FileBytes;
use crate::arrow::column_type::ColumnType;

/// An open Parquet file.
#[derive(Clone)]
pub struct ParquetFile {
    pub(crate) source: FileBytes,
    pub(super) metadata: Arc<ParquetMetaData>,
    pub(super) key_values: Arc<HashMap<String, String>>,
    /// The types that the file declares, and the types that its columns are decoded as.
    pub(super) declared: SchemaRef,
    pub(super) decoded: SchemaRef,
    /// The decoded types with INT96 in the other unit. Values are read both ways and compared.
    pub(super) other_unit: Option<SchemaRef>,
}

impl ParquetFile {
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
