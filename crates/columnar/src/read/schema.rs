//! The types in which a file's columns are decoded, so that none of their values change.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampNanosecondType;
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{ConvertedType, Type};
use parquet::schema::types::SchemaDescriptor;

use super::ParquetFile;
use crate::Result;

/// The type of a Parquet column.
#[derive(Clone, Debug)]
pub struct ColumnType {
    pub(crate) declared: FieldRef,
    pub(crate) decoded: FieldRef,
}

impl ColumnType {
    /// The type of a column that comes from text.
    pub fn text() -> Self {
        let field = Arc::new(Field::new("", DataType::Utf8, true));
        Self { declared: field.clone(), decoded: field }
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

/// The declared schema, with INT96 timestamps in microseconds. The library's own choice, nanoseconds, wraps
/// around outside the years 1677 to 2262; it is kept only for a column whose first rows need those digits.
pub(super) fn with_safe_timestamps(file: &ParquetFile) -> Result<SchemaRef> {
    const SAMPLE: usize = 8192;
    let parquet = file.metadata.parquet_schema();
    let mut fields: Vec<FieldRef> = file.declared.fields().to_vec();
    let mut changed = Vec::new();
    for (column, field) in fields.iter_mut().enumerate() {
        let mut int96 =
            leaves(parquet, column).map(|leaf| parquet.column(leaf).physical_type() == Type::INT96);
        let safe = in_microseconds(field, &mut int96);
        if std::mem::replace(field, safe.clone()) != safe {
            changed.push(column);
        }
    }
    let Some(rows @ 1..) = file.groups().next().filter(|_| !changed.is_empty()) else {
        return Ok(Arc::new(Schema::new(fields)));
    };
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields.clone())));
    let metadata = ArrowReaderMetadata::try_new(file.metadata.metadata().clone(), options)?;
    let coarse = ParquetFile { source: file.source.clone(), declared: file.declared.clone(), metadata };
    for column in changed.into_iter().filter(|&column| !file.declared.field(column).data_type().is_nested()) {
        let first_rows = |file: &ParquetFile| -> Result<_> {
            let rows = file
                .reader(0, 0..rows.min(SAMPLE), &[column], SAMPLE)?
                .next()
                .ok_or("a row group is empty")??;
            Ok(rows.column(0).to_data())
        };
        let (nanoseconds, microseconds) = (arrow_array::make_array(first_rows(file)?), first_rows(&coarse)?);
        let pairs =
            nanoseconds.as_primitive::<TimestampNanosecondType>().iter().zip(microseconds.buffer::<i64>(0));
        if pairs.into_iter().any(|(fine, coarse)| fine.is_some_and(|fine| fine != coarse.wrapping_mul(1000)))
        {
            fields[column] = file.declared.fields()[column].clone();
        }
    }
    Ok(Arc::new(Schema::new(fields)))
}

/// `int96` says of each leaf in turn whether it is one.
fn in_microseconds(field: &FieldRef, int96: &mut dyn Iterator<Item = bool>) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Struct(members) => {
            DataType::Struct(members.iter().map(|member| in_microseconds(member, int96)).collect())
        }
        DataType::List(item) => DataType::List(in_microseconds(item, int96)),
        DataType::LargeList(item) => DataType::LargeList(in_microseconds(item, int96)),
        DataType::FixedSizeList(item, len) => DataType::FixedSizeList(in_microseconds(item, int96), *len),
        DataType::Map(entry, sorted) => DataType::Map(in_microseconds(entry, int96), *sorted),
        leaf => match (int96.next(), leaf) {
            (Some(true), DataType::Timestamp(TimeUnit::Nanosecond, zone)) => {
                DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
            }
            _ => leaf.clone(),
        },
    };
    Arc::new(Field::clone(field).with_data_type(data_type))
}

/// The library drops the months of an interval.
pub(super) fn check_readable(file: &ParquetFile, column: usize) -> Result<()> {
    let parquet = file.metadata.parquet_schema();
    if leaves(parquet, column).any(|leaf| parquet.column(leaf).converted_type() == ConvertedType::INTERVAL) {
        let name = file.declared.field(column).name();
        return Err(format!(
            "the column {name:?} holds intervals, which cannot be read exactly; leave it out with --select"
        )
        .into());
    }
    Ok(())
}
