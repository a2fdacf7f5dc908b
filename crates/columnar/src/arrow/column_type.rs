//! The type of a column in a typed input or output.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef};
use parquet::basic::LogicalType;

/// The type of a column, with all that is needed to write it again as it was stored.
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

    /// Whether values of this type can be written in a column of the other type without conversion.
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
