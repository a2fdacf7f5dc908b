//! The `geo` (GeoParquet) and `pandas` metadata of the output. Each is a JSON document that describes columns by
//! name, so the inputs' documents are merged, cut down to the columns that are kept, and given the new names.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use crate::arrow::fields::OutputField;

/// The key-value pairs for a file with these columns.
pub(super) fn key_values(fields: &[OutputField]) -> Vec<(String, String)> {
    [("geo", geo(&documents(fields, "geo"))), ("pandas", pandas(&documents(fields, "pandas"), fields.len()))]
        .into_iter()
        .filter_map(|(key, document)| Some((key.to_owned(), Value::Object(document?).to_string())))
        .collect()
}

/// One input's document, and the output's columns that come from that input.
struct Document<'a> {
    json: Map<String, Value>,
    fields: Vec<&'a OutputField>,
    /// The first output name of each column, by its name in the input.
    new_names: HashMap<&'a str, &'a str>,
}

fn old_name(field: &OutputField) -> &str {
    field.column_type.declared.name()
}

/// The inputs' documents under `key`, with the left input's first. One that is not a JSON object is left out.
fn documents<'a>(fields: &'a [OutputField], key: &str) -> Vec<Document<'a>> {
    let mut inputs: Vec<Vec<&OutputField>> = Vec::new();
    for field in fields.iter().filter(|field| field.column_type.key_values.contains_key(key)) {
        let is_same =
            |other: &OutputField| Arc::ptr_eq(&other.column_type.key_values, &field.column_type.key_values);
        match inputs.iter_mut().find(|input| is_same(input[0])) {
            Some(input) => input.push(field),
            None => inputs.push(vec![field]),
        }
    }
    inputs.sort_by_key(|input| !input[0].is_left);
    let document = |fields: Vec<&'a OutputField>| {
        let json = serde_json::from_str(&fields[0].column_type.key_values[key]).ok()?;
        let new_names = fields.iter().rev().map(|field| (old_name(field), &field.name[..])).collect();
        Some(Document { json, fields, new_names })
    };
    inputs.into_iter().filter_map(document).collect()
}

impl Document<'_> {
    fn new_name(&self, old: &Value) -> Option<Value> {
        Some((*self.new_names.get(old.as_str()?)?).into())
    }
}

fn geo(documents: &[Document]) -> Option<Map<String, Value>> {
    let (mut merged, mut columns) = (None, Map::new());
    for document in documents {
        for field in &document.fields {
            let column = document.json.get("columns").and_then(|columns| columns.get(old_name(field)));
            let Some(mut column) = column.and_then(Value::as_object).cloned() else { continue };
            if let Some(covering) = column.remove("covering").and_then(|old| renamed_covering(old, document))
            {
                column.insert("covering".into(), covering);
            }
            // The document is that of the input's first file, and other files may hold other shapes elsewhere.
            if field.from_several_files {
                column.remove("bbox");
                column.insert("geometry_types".into(), json!([]));
            }
            columns.insert(field.name.clone(), column.into());
            merged.get_or_insert_with(|| {
                let primary = document.json.get("primary_column").and_then(|old| document.new_name(old));
                (document.json.clone(), primary.unwrap_or_else(|| field.name.clone().into()))
            });
        }
    }
    let (mut merged, primary) = merged?;
    merged.extend([("primary_column".into(), primary), ("columns".into(), columns.into())]);
    Some(merged)
}

/// A covering points to other columns, as in `{"bbox": {"xmin": ["box", "xmin"], …}}`. It is lost with them.
fn renamed_covering(mut covering: Value, document: &Document) -> Option<Value> {
    for paths in covering.as_object_mut()?.values_mut() {
        for path in paths.as_object_mut()?.values_mut() {
            let column = path.get_mut(0)?;
            *column = document.new_name(column)?;
        }
    }
    Some(covering)
}

fn pandas(documents: &[Document], all_columns: usize) -> Option<Map<String, Value>> {
    let (first, mut index, mut columns) = (documents.first()?, Vec::new(), Vec::new());
    let list = |document: &'_ Document, key| document.json.get(key).and_then(Value::as_array).cloned();
    // Only the left input's index stays an index. A range index has no column, and describes the old rows.
    if first.fields[0].is_left {
        index.extend(list(first, "index_columns").iter().flatten().filter_map(|old| first.new_name(old)));
    }
    for document in documents {
        let described = list(document, "columns").unwrap_or_default();
        let described: HashMap<&str, &Map<String, Value>> = described
            .iter()
            .filter_map(|column| Some((column.get("field_name")?.as_str()?, column.as_object()?)))
            .collect();
        for field in &document.fields {
            let Some(mut column) = described.get(old_name(field)).copied().cloned() else { continue };
            let name = Value::from(&field.name[..]);
            // An index may have no label of its own, but an ordinary column needs one.
            if field.name != old_name(field) || !index.contains(&name) {
                column.insert("name".into(), name.clone());
            }
            column.insert("field_name".into(), name);
            columns.push(Value::Object(column));
        }
    }
    let mut merged = first.json.clone();
    // This says how to parse the columns' labels, for example as integers. Other labels may not parse that way.
    if first.fields.len() < all_columns || first.fields.iter().any(|field| field.name != old_name(field)) {
        merged.insert("column_indexes".into(), json!([]));
    }
    merged.extend([("index_columns".into(), index.into()), ("columns".into(), columns.into())]);
    Some(merged)
}
