//! The output's schema. It keeps the field ids and the geometry types of the inputs' columns.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_schema::{Field, FieldRef};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use parquet::basic::LogicalType;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::OutputField;
use crate::Result;
use crate::read::ColumnType;
use crate::read::schema::map_children;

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

/// Marks the leaves that are geometries in the inputs. Arrow's types know them only as bytes.
pub(super) fn with_geometries(schema: &SchemaDescriptor, fields: &[OutputField]) -> Result<SchemaDescriptor> {
    let mut geometries = fields.iter().flat_map(|field| field.column_type.geometries.iter());
    Ok(SchemaDescriptor::new(marked(&schema.root_schema_ptr(), &mut geometries)?))
}

/// `geometries` has one item for each leaf under `node`.
fn marked(node: &TypePtr, geometries: &mut dyn Iterator<Item = &Option<LogicalType>>) -> Result<TypePtr> {
    let basic_info = node.get_basic_info().clone();
    if node.is_group() {
        let fields =
            node.get_fields().iter().map(|field| marked(field, geometries)).collect::<Result<_>>()?;
        return Ok(Arc::new(Type::GroupType { basic_info, fields }));
    }
    let Some(geometry @ Some(_)) = geometries.next() else { return Ok(node.clone()) };
    let leaf = Type::primitive_type_builder(node.name(), node.get_physical_type())
        .with_repetition(basic_info.repetition())
        .with_id(basic_info.has_id().then(|| basic_info.id()))
        .with_logical_type(geometry.clone());
    Ok(Arc::new(leaf.build()?))
}
