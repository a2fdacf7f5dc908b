//! Writes spliced rows as Parquet, a row group at a time, any number of groups side by side.
//!
//! A row is its packed cells. If the left input is Parquet too, its own columns do not pass through the join:
//! the row starts with its [`Location`], and they are fetched here (`fetch`). A row that has no left row starts
//! with a null, and then has cells for those columns too.

mod dictionary;
mod fetch;
mod footer;
mod metadata;
pub(crate) mod schema;
mod strings;
mod unpack;

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{Field, FieldRef, Schema};
use bytes::Bytes;
use keyjoin_kernel::Buffer;
use keyjoin_kernel::cell::unpack;
use keyjoin_kernel::key::Hasher;
use keyjoin_storage::write::Compression;
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves,
};
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter, add_encoded_arrow_schema_to_metadata};
use parquet::basic;
use parquet::file::metadata::{ColumnChunkMetaData, KeyValue};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr};
use parquet::schema::types::SchemaDescPtr;

pub use self::fetch::{Fetch, FetchError, LeftFiles};
pub use self::footer::FileWriter;
use self::strings::Strings;
use crate::Result;
use crate::read::schema::leaves;
use crate::read::{ColumnType, Location};

/// One column of the output.
#[derive(Clone, Debug)]
pub struct OutputField {
    /// Its name.
    pub name: String,
    /// Its type.
    pub column_type: ColumnType,
    /// It may be null even if its type says that it may not.
    pub may_be_missing: bool,
    /// It comes from the left input.
    pub is_left: bool,
    /// Its input has several files, and `column_type` is from the first.
    pub from_several_files: bool,
    /// The left input's column that it is fetched from, if it is.
    pub fetched: Option<usize>,
}

/// Encodes row groups.
pub struct Encoder {
    fields: Vec<OutputField>,
    /// The fields with the types of the arrays that are written.
    working: Vec<FieldRef>,
    /// Text that stands for a missing value, and so need not survive a change of type.
    fill: Option<String>,
    /// None unless the user has chosen one.
    compression: Option<Compression>,
    schema: SchemaDescPtr,
    properties: WriterPropertiesPtr,
    /// Makers of column writers: with dictionaries, and without.
    factory: ArrowRowGroupWriterFactory,
    plain_factory: ArrowRowGroupWriterFactory,
    hasher: Hasher,
}

/// A part of encoding a row group.
pub type Work<'a> = Box<dyn FnOnce() + Send + 'a>;

/// An encoded row group.
pub struct Group(Vec<Chunk>);

enum Chunk {
    Encoded(Box<ArrowColumnChunk>),
    Stored(Box<Stored>),
}

/// A column chunk as a file holds it, with offsets from its own start.
#[derive(Clone)]
struct Stored {
    bytes: Bytes,
    rows: u64,
    metadata: ColumnChunkMetaData,
}

fn codec(compression: Option<Compression>) -> basic::Compression {
    match compression {
        None => basic::Compression::SNAPPY,
        Some(Compression::Gzip) => basic::Compression::GZIP(Default::default()),
        Some(Compression::Zstd) => basic::Compression::ZSTD(Default::default()),
    }
}

impl Encoder {
    /// An encoder whose pages and dictionaries hold about `page_size` bytes.
    pub fn new(
        fields: Vec<OutputField>,
        fill: Option<String>,
        compression: Option<Compression>,
        page_size: usize,
        hasher: Hasher,
    ) -> Result<Self> {
        let working = Arc::new(Schema::new(schema::arrow_fields(&fields, |column| &column.decoded)));
        // Arrow's own types, such as dates in milliseconds, become those that every reader knows.
        let stored = ArrowSchemaConverter::new().with_coerce_types(true).convert(&working)?;
        let stored = schema::with_geometries(&stored, &fields)?;
        let key_values = metadata::key_values(&fields);
        let pairs = key_values.iter().cloned().map(|(key, value)| KeyValue::new(key, value));
        let mut properties = WriterProperties::builder()
            .set_compression(codec(compression))
            .set_coerce_types(true)
            .set_key_value_metadata(Some(pairs.collect()))
            .set_data_page_size_limit(page_size)
            .set_dictionary_page_size_limit(page_size)
            // Indexes of pages would stay in memory until the file ends.
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .build();
        let declared = Schema::new(schema::arrow_fields(&fields, |column| &column.declared))
            .with_metadata(key_values.into_iter().collect::<HashMap<_, _>>());
        add_encoded_arrow_schema_to_metadata(&declared, &mut properties);
        let start = |properties: WriterProperties| {
            let options = ArrowWriterOptions::new()
                .with_properties(properties)
                .with_skip_arrow_metadata(true)
                .with_parquet_schema(stored.clone());
            ArrowWriter::try_new_with_options(Vec::new(), working.clone(), options)?.into_serialized_writer()
        };
        let (_, plain_factory) =
            start(properties.clone().into_builder().set_dictionary_enabled(false).build())?;
        let (file, factory) = start(properties)?;
        let (schema, properties) = (Arc::new(stored), file.properties().clone());
        Ok(Self {
            working: working.fields().to_vec(),
            fields,
            fill,
            compression,
            schema,
            properties,
            factory,
            plain_factory,
            hasher,
        })
    }

    fn fetches(&self) -> bool {
        self.fields.iter().any(|field| field.fetched.is_some())
    }

    /// The left row of the first of some rows, if the left's columns are fetched.
    pub fn first_location(&self, rows: &[u8]) -> Option<Location> {
        let (cell, _) = unpack(rows, 0, &mut 0).filter(|_| self.fetches())?;
        Some(Location::from_bytes(&rows[cell.range()]))
    }

    /// Cuts at least two rows into two runs of about the same number of rows.
    pub fn halves(&self, rows: &Buffer) -> [Buffer; 2] {
        let unfetched = self.fields.iter().filter(|field| field.fetched.is_none()).count();
        let (mut at, mut starts) = (0, Vec::new());
        while at < rows.len() {
            starts.push(at);
            // Only rows that start with a location can overflow a group, so only those are cut.
            (0..=unfetched).for_each(|_| _ = unpack(rows, at, &mut at));
        }
        let (first, second) = rows.split_at(starts[starts.len() / 2]);
        [first.into(), second.into()]
    }

    /// Encodes rows as one group. Either all of them have a left row to fetch from, or none has.
    /// `share` runs the pieces of work that it is given, in any order and on any threads.
    ///
    /// Returns nothing if there are several rows and their fetched columns take more than [`Fetch::most_bytes`].
    pub fn encode(
        &self,
        rows: &Buffer,
        fetch: Option<Fetch>,
        share: impl FnOnce(Vec<Work>),
    ) -> Result<Option<Group>> {
        let mut writers = Writers {
            encoder: self,
            leaves: self.factory.create_column_writers(0)?,
            plain: self.plain_factory.create_column_writers(0)?,
            started: vec![false; self.fields.len()],
            stored: vec![None; self.schema.num_columns()],
            strings: Vec::new(),
        };
        let locations = unpack::columns(rows, &mut writers)?;
        if let Some(fetch) = fetch
            && fetch.columns(&locations, &mut writers)?.is_break()
        {
            return Ok(None);
        }
        let mut finished: Vec<_> = writers.strings.iter().map(|(leaf, _)| (*leaf, None)).collect();
        let finishing = writers.strings.into_iter().zip(&mut finished);
        share(
            finishing
                .map(|((_, strings), (_, chunk))| Box::new(|| *chunk = Some(strings.finish())) as Work)
                .collect(),
        );
        for (leaf, chunk) in finished {
            writers.stored[leaf] = Some(chunk.expect("all the work has been run")?);
        }
        let chunks = writers.leaves.into_iter().zip(writers.stored).map(|(writer, stored)| match stored {
            Some(stored) => Ok(Chunk::Stored(stored.into())),
            None => Ok(Chunk::Encoded(writer.close()?.into())),
        });
        Ok(Some(Group(chunks.collect::<Result<_>>()?)))
    }

    /// Starts a file.
    pub fn file(&self) -> Result<FileWriter> {
        FileWriter::new(self.schema.clone(), self.properties.clone())
    }
}

/// The encoders of one row group.
struct Writers<'a> {
    encoder: &'a Encoder,
    leaves: Vec<ArrowColumnWriter>,
    /// What stands in for a leaf's writer if its first values show that a dictionary is of no use.
    plain: Vec<ArrowColumnWriter>,
    started: Vec<bool>,
    /// The chunk of each leaf that needs no writer.
    stored: Vec<Option<Stored>>,
    /// Leaves of strings whose last pages are still to be encoded.
    strings: Vec<(usize, Strings<'a>)>,
}

impl Writers<'_> {
    /// About how many bytes a column has been encoded to so far.
    fn encoded_size(&self, column: usize) -> usize {
        let writers = &self.leaves[leaves(&self.encoder.schema, column)];
        writers.iter().map(ArrowColumnWriter::get_estimated_total_bytes).sum()
    }

    fn write(&mut self, column: usize, array: &ArrayRef) -> Result<()> {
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
