//! The types in which a file's columns are decoded, so that none of their values change.

use std::ops::Range;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use parquet::basic::{ConvertedType, LogicalType};
use parquet::schema::types::{SchemaDescriptor, TypePtr};

use crate::error::Result;

/// The leaves of a top-level column.
pub(crate) fn leaves(schema: &SchemaDescriptor, column: usize) -> Range<usize> {
    let first_leaf_of = |column: usize| {
        let (mut low, mut high) = (0, schema.num_columns());
        while low < high {
            let middle = low.midpoint(high);
            if schema.get_column_root_idx(middle) < column { low = middle + 1 } else { high = middle }
        }
        low
    };
    first_leaf_of(column)..first_leaf_of(column + 1)
}

/// For each leaf of a top-level column, its geometry or geography type if it has one.
pub(super) fn geometries(schema: &SchemaDescriptor, column: usize) -> Vec<Option<LogicalType>> {
    let is_geometry =
        |logical: &&LogicalType| matches!(logical, LogicalType::Geometry(_) | LogicalType::Geography(_));
    let leaves = &schema.columns()[leaves(schema, column)];
    leaves.iter().map(|leaf| leaf.logical_type_ref().filter(is_geometry).cloned()).collect()
}

/// Strings are decoded as views, which copy nothing and stay small however often a long value repeats.
pub(super) fn as_decoded(declared: &Schema) -> SchemaRef {
    fn decoded(data_type: &DataType) -> DataType {
        match data_type {
            DataType::Dictionary(_, values) => decoded(values),
            string if string.is_string() => DataType::Utf8View,
            other => other.clone(),
        }
    }
    let fields =
        declared.fields().iter().map(|field| Field::clone(field).with_data_type(decoded(field.data_type())));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// Adds to each column the metadata that the library needs to write it as it was stored: its field id, and whether
/// a time of day is in UTC.
pub(super) fn with_stored_details(schema: &Schema, parquet: &SchemaDescriptor) -> SchemaRef {
    let noted = |(field, stored): (&FieldRef, &TypePtr)| {
        let (mut field, stored) = (Field::clone(field), stored.get_basic_info());
        if matches!(stored.logical_type_ref(), Some(LogicalType::Time(time)) if time.is_adjusted_to_u_t_c) {
            field.metadata_mut().insert("adjusted_to_utc".to_owned(), String::new());
        }
        if stored.has_id() {
            field.metadata_mut().insert(PARQUET_FIELD_ID_META_KEY.to_owned(), stored.id().to_string());
        }
        field
    };
    Arc::new(Schema::new(
        schema.fields().iter().zip(parquet.root_schema().get_fields()).map(noted).collect::<Vec<_>>(),
    ))
}

/// The library drops the months of an interval, and takes a variant for a struct of bytes.
pub(super) fn check_readable(parquet: &SchemaDescriptor, column: usize) -> Result<()> {
    fn unreadable(stored: &TypePtr) -> Option<&'static str> {
        match stored.get_basic_info() {
            info if info.converted_type() == ConvertedType::INTERVAL => Some("intervals"),
            info if matches!(info.logical_type_ref(), Some(LogicalType::Variant { .. })) => Some("variants"),
            _ if stored.is_group() => stored.get_fields().iter().find_map(unreadable),
            _ => None,
        }
    }
    let stored = &parquet.root_schema().get_fields()[column];
    unreadable(stored).map_or(Ok(()), |what| {
        Err(format!(
            "the column {:?} holds {what}, which cannot be read exactly; leave it out with --select",
            stored.name()
        )
        .into())
    })
}
