//! The columns of a typed output, and their Arrow fields.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_schema::{Field, FieldRef};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

use super::column_type::{ColumnType, map_children};

/// One column of the output.
#[derive(Clone, Debug)]
pub struct OutputField {
    /// Its name.
    pub name: String,
    /// Its type.
    pub column_type: ColumnType,
    /// Whether it may be null even if its type does not allow nulls.
    pub may_be_missing: bool,
    /// Whether it comes from the left input.
    pub is_left: bool,
    /// Whether its input has several files. `column_type` is then that of the first file.
    pub from_several_files: bool,
    /// The index of the left input's column, if the sink fetches the values from there.
    pub fetched: Option<usize>,
}

/// The output's columns, each with the Arrow type that `typed` picks.
pub(crate) fn arrow_fields(fields: &[OutputField], typed: fn(&ColumnType) -> &FieldRef) -> Vec<FieldRef> {
    let mut ids = HashSet::new();
    let arrow_field = |output: &OutputField| {
        let field = Field::clone(typed(&output.column_type));
        let nullable = field.is_nullable() || output.may_be_missing;
        with_unused_ids(&field.with_name(&output.name).with_nullable(nullable), &mut ids)
    };
    fields.iter().map(arrow_field).collect()
}

/// Two inputs often use the same field ids, but a reader that goes by ids needs each to be unique. So the first
/// field with an id keeps it, and later ones lose it.
fn with_unused_ids(field: &Field, used: &mut HashSet<String>) -> FieldRef {
    let metadata = field.metadata().iter().map(|(key, value)| (key.clone(), value.clone()));
    let metadata: HashMap<_, _> = metadata
        .filter(|(key, value)| key != PARQUET_FIELD_ID_META_KEY || used.insert(value.clone()))
        .collect();
    let data_type = map_children(field.data_type(), |child| with_unused_ids(child, used));
    Arc::new(field.clone().with_data_type(data_type).with_metadata(metadata))
}
