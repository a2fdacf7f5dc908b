//! The column writers of the row group that is being encoded.

use arrow_array::ArrayRef;
use arrow_schema::Field;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, compute_leaves};

use super::chunk::StoredChunk;
use super::dictionary;
use super::encoder::ParquetEncoder;
use super::strings::encoder::StringEncoder;
use crate::error::Result;
use crate::parquet::read::schema::leaves;

/// The encoders of one row group.
pub(crate) struct GroupWriters<'a> {
    pub encoder: &'a ParquetEncoder,
    pub leaves: Vec<ArrowColumnWriter>,
    /// Writers without a dictionary. One replaces a leaf's writer if the first values show that a dictionary would
    /// not help.
    pub plain: Vec<ArrowColumnWriter>,
    pub started: Vec<bool>,
    /// The finished chunk of each leaf that needs no writer.
    pub stored: Vec<Option<StoredChunk>>,
    /// Leaves of strings whose last pages are still to be encoded.
    pub strings: Vec<(usize, StringEncoder<'a>)>,
}

impl GroupWriters<'_> {
    /// About how many bytes a column has been encoded to so far.
    pub fn encoded_size(&self, column: usize) -> usize {
        let writers = &self.leaves[leaves(&self.encoder.schema, column)];
        writers.iter().map(ArrowColumnWriter::get_estimated_total_bytes).sum()
    }

    pub fn write(&mut self, column: usize, array: &ArrayRef) -> Result<()> {
        let field = Field::clone(&self.encoder.working[column]).with_data_type(array.data_type().clone());
        let leaves = leaves(&self.encoder.schema, column);
        let writers = &mut self.leaves[leaves.clone()];
        if !std::mem::replace(&mut self.started[column], true) && dictionary::seems_unique(array) {
            writers.swap_with_slice(&mut self.plain[leaves]);
        }
        Ok(compute_leaves(&field, array)?
            .iter()
            .zip(writers)
            .try_for_each(|(leaf, writer)| writer.write(leaf))?)
    }
}
