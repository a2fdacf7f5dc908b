//! INT96 timestamps, which hold more than any Arrow type: nanoseconds, in any year.
//!
//! They are read in microseconds, or in nanoseconds if the first rows need those digits. Unless Spark wrote
//! them, which has nothing finer than microseconds, they are read in both units, and a value that the chosen one
//! would change is an error.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_data::ArrayData;
use arrow_schema::{DataType, Field, FieldRef, Schema, TimeUnit};
use parquet::basic::Type;
use parquet::file::metadata::FileMetaData;

use super::schema::leaves;
use crate::arrow::column_type::map_children;

pub(super) const INEXACT: &str =
    "an INT96 timestamp does not fit the unit, microseconds or nanoseconds, that the first rows need";

pub(super) fn is_from_spark(file: &FileMetaData) -> bool {
    file.key_value_metadata()
        .is_some_and(|pairs| pairs.iter().any(|pair| pair.key.starts_with("org.apache.spark.")))
}

pub(super) fn holds_any(file: &FileMetaData, column: usize) -> bool {
    leaves(file.schema_descr(), column)
        .any(|leaf| file.schema_descr().column(leaf).physical_type() == Type::INT96)
}

/// The schema with each INT96 in microseconds. Spark's are instants, and stay so.
pub(super) fn in_microseconds(file: &FileMetaData, schema: &Schema) -> Schema {
    fn convert(field: &FieldRef, int96: &mut dyn Iterator<Item = bool>, in_utc: bool) -> FieldRef {
        let data_type = match field.data_type() {
            nested if nested.is_nested() => map_children(nested, |child| convert(child, int96, in_utc)),
            leaf => match (int96.next(), leaf) {
                (Some(true), DataType::Timestamp(TimeUnit::Nanosecond, zone)) => {
                    DataType::Timestamp(TimeUnit::Microsecond, zone.clone().or(in_utc.then(|| "UTC".into())))
                }
                _ => leaf.clone(),
            },
        };
        Arc::new(Field::clone(field).with_data_type(data_type))
    }
    let parquet = file.schema_descr();
    let of_column = |(column, field)| {
        let mut int96 =
            leaves(parquet, column).map(|leaf| parquet.column(leaf).physical_type() == Type::INT96);
        convert(field, &mut int96, is_from_spark(file))
    };
    Schema::new(schema.fields().iter().enumerate().map(of_column).collect::<Vec<_>>())
}

/// Whether each value of `chosen` is exact, given the `other` reading of its columns that hold INT96.
pub(super) fn is_exact(chosen: &RecordBatch, other: &RecordBatch) -> bool {
    fn agree(chosen: &ArrayData, other: &ArrayData) -> bool {
        let pairs = || {
            (0..chosen.len())
                .filter(|&row| chosen.is_valid(row))
                .map(|row| (chosen.buffer::<i64>(0)[row], other.buffer::<i64>(0)[row]))
        };
        match (chosen.data_type(), other.data_type()) {
            // The library's nanoseconds wrap around outside the years 1677 to 2262.
            (DataType::Timestamp(TimeUnit::Microsecond, _), DataType::Timestamp(TimeUnit::Nanosecond, _)) => {
                pairs().all(|(coarse, fine)| coarse.wrapping_mul(1000) == fine)
            }
            (DataType::Timestamp(TimeUnit::Nanosecond, _), DataType::Timestamp(TimeUnit::Microsecond, _)) => {
                pairs().all(|(fine, coarse)| fine.div_euclid(1000) == coarse)
            }
            _ => {
                chosen.child_data().iter().zip(other.child_data()).all(|(chosen, other)| agree(chosen, other))
            }
        }
    }
    let mut columns = other.schema_ref().fields().iter().zip(other.columns());
    columns.all(|(field, other)| {
        chosen.column_by_name(field.name()).is_none_or(|chosen| agree(&chosen.to_data(), &other.to_data()))
    })
}
