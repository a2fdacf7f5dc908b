//! The types in which a file's columns are decoded, so that none of their values change.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use parquet::basic::{ConvertedType, LogicalType};
use parquet::schema::types::{SchemaDescriptor, TypePtr};

use crate::Result;

/// The type of a Parquet column.
#[derive(Clone, Debug)]
pub struct ColumnType {
    pub(crate) declared: FieldRef,
    pub(crate) decoded: FieldRef,
    /// For each of its leaves, the geometry or geography type if the leaf has one.
    pub(crate) geometries: Vec<Option<LogicalType>>,
    /// The key-value metadata of its file. All columns of one file share it.
    pub(crate) key_values: Arc<HashMap<String, String>>,
}

impl ColumnType {
    /// The type of a column that comes from text.
    pub fn text() -> Self {
        let field = Arc::new(Field::new("", DataType::Utf8, true));
        Self { declared: field.clone(), decoded: field, geometries: vec![None], key_values: Arc::default() }
    }

    /// The number of leaf columns that Parquet stores it in.
    pub fn leaves(&self) -> usize {
        self.geometries.len()
    }

    /// Whether values of the one can stand in a column of the other as they are.
    pub fn is_like(&self, other: &Self) -> bool {
        self.decoded.data_type() == other.decoded.data_type()
    }

    /// Whether its values are objects with a member at this path.
    pub fn has_member(&self, steps: &[String]) -> bool {
        let mut data_type = self.decoded.data_type();
        for step in steps {
            data_type = match data_type {
                DataType::Struct(fields) if let Some((_, field)) = fields.find(step) => field.data_type(),
                DataType::Map(..) => return true,
                _ => return false,
            };
        }
        true
    }
}

impl std::fmt::Display for ColumnType {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.declared.data_type().fmt(formatter)
    }
}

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

/// The type with each of the fields directly inside it replaced.
pub(crate) fn map_children(data_type: &DataType, mut replace: impl FnMut(&FieldRef) -> FieldRef) -> DataType {
    match data_type {
        DataType::Struct(members) => DataType::Struct(members.iter().map(replace).collect()),
        DataType::List(item) => DataType::List(replace(item)),
        DataType::LargeList(item) => DataType::LargeList(replace(item)),
        DataType::ListView(item) => DataType::ListView(replace(item)),
        DataType::LargeListView(item) => DataType::LargeListView(replace(item)),
        DataType::FixedSizeList(item, len) => DataType::FixedSizeList(replace(item), *len),
        DataType::Map(entry, sorted) => DataType::Map(replace(entry), *sorted),
        leaf => leaf.clone(),
    }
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
