//! Chooses and opens the sink of an output.

use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;
use keyjoin_storage::write::Target;

use super::batches::BatchSink;
use super::entries::EntrySink;
use super::parquet::ParquetSink;
use super::parquet_plan::ParquetPlan;
use super::sink::Sink;
use super::text::TextSink;
use crate::output::OutputFormat;

/// The format of an output, with what its sink must know about the columns.
#[derive(Clone)]
pub enum SinkPlan {
    /// Delimited text or JSON.
    Text {
        /// The format.
        format: OutputFormat,
        /// The names of the columns.
        names: Vec<String>,
        /// The names are the data's or the user's, so they are worth a header.
        named: bool,
    },
    /// Typed columns: a Parquet file, or Arrow record batches if the format has a consumer for those.
    Parquet {
        /// The format.
        format: OutputFormat,
        /// The columns, and the memory for encoding them.
        plan: ParquetPlan,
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
            Self::Parquet { format, plan } => match &format.consumer {
                Some(consumer) => Box::new(BatchSink::new(target, plan, consumer.clone())?),
                None => Box::new(ParquetSink::new(target, plan, format.compression, context)?),
            },
            Self::Entries => Box::new(EntrySink::new(target)?),
        })
    }

    /// The names of the output's columns.
    pub fn column_names(&self) -> Vec<&str> {
        match self {
            Self::Text { names, .. } => names.iter().map(String::as_str).collect(),
            Self::Parquet { plan, .. } => plan.fields.iter().map(|field| &field.name[..]).collect(),
            Self::Entries => Vec::new(),
        }
    }
}
