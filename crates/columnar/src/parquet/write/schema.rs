//! Keeps the geometry types of the inputs' columns in the output's schema.

use std::sync::Arc;

use parquet::basic::LogicalType;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use crate::arrow::fields::OutputField;
use crate::error::Result;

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
