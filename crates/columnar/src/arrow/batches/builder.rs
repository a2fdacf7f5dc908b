//! Turns spliced rows into Arrow record batches, any number of them side by side.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use keyjoin_kernel::Buffer;

use super::slabs::SlabAllocator;
use super::views;
use crate::arrow::cells::PackedCells;
use crate::arrow::fields::{OutputField, arrow_fields};
use crate::error::Result;

/// The schema of batches with these columns. All strings are views, which Polars takes without a copy.
pub fn batch_schema(fields: &[OutputField]) -> SchemaRef {
    let viewed = |field: FieldRef| match field.data_type().is_string() {
        true => Arc::new(Field::clone(&field).with_data_type(DataType::Utf8View)),
        false => field,
    };
    let fields = arrow_fields(fields, |column| &column.decoded).into_iter().map(viewed);
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// Builds record batches from packed rows, one after another.
pub struct RecordBatchBuilder {
    schema: SchemaRef,
    fill: Option<String>,
    cells: Vec<PackedCells>,
    /// Each column has its own allocator, so that dropping a column frees its memory.
    slabs: Vec<SlabAllocator>,
}

impl RecordBatchBuilder {
    /// Creates a builder that allocates at most `ahead` bytes in advance for later batches.
    pub fn new(schema: SchemaRef, fill: Option<String>, ahead: usize) -> Self {
        let fields = schema.fields();
        Self {
            cells: fields.iter().map(|field| PackedCells::new(field)).collect(),
            slabs: fields.iter().map(|_| SlabAllocator::new(ahead / fields.len())).collect(),
            schema,
            fill,
        }
    }

    /// Builds a batch from rows that each have a packed cell for every column. Fails if a string is not UTF-8.
    pub fn build(&mut self, rows: &Buffer) -> Result<RecordBatch> {
        let (bytes, mut at, mut count) = (&rows[..], 0, 0);
        while at < bytes.len() {
            self.cells.iter_mut().for_each(|cells| cells.push(bytes, &mut at));
            count += 1;
        }
        let mut arrays = Vec::new();
        for ((field, cells), slabs) in self.schema.fields().iter().zip(&mut self.cells).zip(&mut self.slabs) {
            arrays.push(match field.data_type() {
                DataType::Utf8View => views::array(rows.padded(), &cells.spans, slabs)
                    .ok_or_else(|| format!("the column {:?} holds text that is not UTF-8", field.name()))?,
                _ => cells.take_array(field, rows, self.fill.as_deref())?,
            });
            cells.spans.clear();
        }
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options)?)
    }
}
