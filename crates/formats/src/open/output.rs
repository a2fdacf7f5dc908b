//! Chooses and opens the sink of an output.

use std::sync::Arc;

use keyjoin_columnar::arrow::OutputField;
use keyjoin_runtime::budget::Budget;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;
use keyjoin_storage::write::Target;

use crate::arrow::plan::GroupPlan;
use crate::arrow::record_batches::record_batch_sink;
use crate::entries::sink::EntrySink;
use crate::input::source::OpenInput;
use crate::output::format::OutputFormat;
use crate::output::sink::Sink;
use crate::parquet::encoder::{parquet_sink, plan_fetching};
use crate::parquet::files::ParquetFiles;
use crate::text::sink::TextSink;

/// The format of an output, with what its sink must know about the columns.
#[derive(Clone)]
pub enum SinkPlan {
    /// Delimited text or JSON.
    Text {
        /// The format.
        format: OutputFormat,
        /// The names of the columns.
        names: Vec<String>,
        /// Whether the names come from the data or from the user. Otherwise no header is written.
        named: bool,
    },
    /// Typed columns: a Parquet file, or Arrow record batches if the format has a consumer for those.
    Typed {
        /// The format.
        format: OutputFormat,
        /// The columns, and the memory for encoding them.
        plan: TypedPlan,
    },
    /// The rows that one join hands on to the next.
    Entries,
}

impl SinkPlan {
    /// Starts the output.
    pub fn open(&self, target: &Target, context: &Context) -> Result<Box<dyn Sink>> {
        Ok(match self {
            Self::Text { format, names, named } => {
                let header = (*named && format.header).then_some(&names[..]);
                Box::new(TextSink::new(target, format, header, context)?)
            }
            Self::Typed { format, plan } => match &format.consumer {
                Some(consumer) => record_batch_sink(target, &plan.groups, consumer.clone())?,
                None => parquet_sink(target, &plan.groups, plan.left.clone(), format.compression, context)?,
            },
            Self::Entries => Box::new(EntrySink::new(target)?),
        })
    }

    /// The names of the output's columns.
    pub fn column_names(&self) -> Vec<&str> {
        match self {
            Self::Text { names, .. } => names.iter().map(String::as_str).collect(),
            Self::Typed { plan, .. } => plan.fields().iter().map(|field| &field.name[..]).collect(),
            Self::Entries => Vec::new(),
        }
    }
}

/// The columns of a typed output, and the memory for encoding them.
#[derive(Clone)]
pub struct TypedPlan {
    groups: GroupPlan,
    /// The files that the left's columns are fetched from.
    left: Option<Arc<ParquetFiles>>,
}

impl TypedPlan {
    /// Plans the output, and takes the memory for encoding it from the budget. A field may ask to be fetched from
    /// the `left` input's files. [`Self::fields`] shows whether the sink will do that.
    pub fn new(fields: Vec<OutputField>, fill: Option<&str>, left: &OpenInput, budget: &mut Budget) -> Self {
        let mut groups = GroupPlan::new(fields, fill, budget);
        Self { left: plan_fetching(&mut groups, left), groups }
    }

    /// The output's columns.
    pub fn fields(&self) -> &[OutputField] {
        &self.groups.fields
    }

    /// Whether the sink fetches any column, so that each row must start with its location in the left input.
    pub fn fetches(&self) -> bool {
        self.left.is_some()
    }

    /// The least memory in which this many leaf columns can be encoded.
    pub fn least_memory(leaves: usize) -> u64 {
        GroupPlan::least_memory(leaves)
    }
}
