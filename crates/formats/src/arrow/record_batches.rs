//! Output as Arrow record batches, which go to the caller instead of to a file.

use std::sync::{Arc, Mutex};

use keyjoin_columnar::arrow::{RecordBatch, RecordBatchBuilder, SchemaRef, batch_schema};
use keyjoin_kernel::Buffer;
use keyjoin_runtime::error::{Error, Result};
use keyjoin_runtime::parallel::locked;
use keyjoin_runtime::words::printable;
use keyjoin_storage::write::{Output, Target};

use super::plan::GroupPlan;
use super::sink::{GroupEncoder, GroupEnd, GroupSink};
use crate::options::output::BatchConsumer;
use crate::output::sink::Sink;

/// Packed rows of this size stay in the processor's cache while they are turned into columns.
const USUAL_BATCH: usize = 1 << 20;

struct RecordBatchEncoder {
    schema: SchemaRef,
    plan: GroupPlan,
    consumer: Arc<dyn BatchConsumer>,
    /// Builders that are not in use. Each keeps memory for later batches.
    idle_builders: Mutex<Vec<RecordBatchBuilder>>,
}

/// Tells the consumer the schema, and returns the sink that gives it the batches.
pub(crate) fn record_batch_sink(
    target: &Target,
    plan: &GroupPlan,
    consumer: Arc<dyn BatchConsumer>,
) -> Result<Box<dyn Sink>> {
    let schema = batch_schema(&plan.fields);
    consumer.start(schema.clone())?;
    let encoder =
        RecordBatchEncoder { schema, plan: plan.clone(), consumer, idle_builders: Mutex::default() };
    Ok(Box::new(GroupSink::new(encoder, Output::create(target)?, plan)))
}

impl GroupEncoder for RecordBatchEncoder {
    type Encoded = RecordBatch;
    type Writer = Output;

    fn group_end(&self, pending: usize, rows: &[&[u8]]) -> Option<GroupEnd> {
        let bytes = pending + rows.iter().map(|slice| slice.len()).sum::<usize>();
        // An empty cell takes four bytes when packed, eight more while it is built, and sixteen in its array.
        (bytes >= USUAL_BATCH.min(self.plan.group_bytes / 8)).then_some(GroupEnd::After)
    }

    fn encode(&self, rows: &mut Buffer, _is_last: bool) -> Result<RecordBatch> {
        let GroupPlan { fill, group_bytes, .. } = &self.plan;
        let idle = locked(&self.idle_builders).pop();
        let mut builder =
            idle.unwrap_or_else(|| RecordBatchBuilder::new(self.schema.clone(), fill.clone(), *group_bytes));
        let batch = builder.build(rows).map_err(|error| Error::Data(printable(&error.to_string())))?;
        locked(&self.idle_builders).push(builder);
        Ok(batch)
    }

    fn write(&self, _output: &mut Output, batch: RecordBatch) -> Result<()> {
        Ok(self.consumer.take(batch)?)
    }

    fn finish(&self, output: Output) -> Result<Output> {
        Ok(output)
    }
}
