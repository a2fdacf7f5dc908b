//! Turns spliced rows into Arrow record batches, any number of them side by side.

mod slabs;
mod views;

use std::sync::Arc;

pub use arrow_array::RecordBatch;
use arrow_array::RecordBatchOptions;
pub use arrow_schema::SchemaRef;
use arrow_schema::{DataType, Field, FieldRef, Schema};
use keyjoin_kernel::Buffer;

use self::slabs::Slabs;
use crate::Result;
use crate::cells::Cells;
use crate::write::OutputField;
use crate::write::schema::arrow_fields;

/// The schema of batches with these columns. All strings are views, which Polars takes without a copy.
pub fn schema(fields: &[OutputField]) -> SchemaRef {
    let viewed = |field: FieldRef| match field.data_type().is_string() {
        true => Arc::new(Field::clone(&field).with_data_type(DataType::Utf8View)),
        false => field,
    };
    let fields = arrow_fields(fields, |column| &column.decoded).into_iter().map(viewed);
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// Builds one batch after another.
pub struct Builder {
    schema: SchemaRef,
    fill: Option<String>,
    cells: Vec<Cells>,
    /// Each column has its own, so that dropping a column frees its memory.
    slabs: Vec<Slabs>,
}

impl Builder {
    /// A builder that allocates at most `ahead` bytes for batches to come.
    pub fn new(schema: SchemaRef, fill: Option<String>, ahead: usize) -> Self {
        let fields = schema.fields();
        Self {
            cells: fields.iter().map(|field| Cells::new(field)).collect(),
            slabs: fields.iter().map(|_| Slabs::new(ahead / fields.len())).collect(),
            schema,
            fill,
        }
    }

    /// The batch of rows that each have a packed cell for every column.
    pub fn build(&mut self, rows: &Buffer) -> Result<RecordBatch> {
        let (bytes, mut at, mut count) = (&rows[..], 0, 0);
        while at < bytes.len() {
            self.cells.iter_mut().for_each(|cells| cells.push(bytes, &mut at));
            count += 1;
        }
        let mut arrays = Vec::new();
        for ((field, cells), slabs) in self.schema.fields().iter().zip(&mut self.cells).zip(&mut self.slabs) {
            arrays.push(match field.data_type() {
                DataType::Utf8View => views::array(rows.padded(), &cells.spans, slabs),
                _ => cells.take_array(field, rows, self.fill.as_deref())?,
            });
            cells.spans.clear();
        }
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options)?)
    }
}
