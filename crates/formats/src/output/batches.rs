//! Arrow output: gathers rows into record batches, which threads build side by side and hand over in order.

use std::sync::{Arc, Mutex, MutexGuard};

use keyjoin_columnar::batches::{self, Builder, SchemaRef};
use keyjoin_kernel::Buffer;
use keyjoin_runtime::error::{Error, Result};
use keyjoin_runtime::parallel::{Semaphore, Sequencer, locked, unlocked};
use keyjoin_runtime::words::printable;
use keyjoin_storage::write::{Output, Target};

use super::parquet_plan::ParquetPlan;
use super::sink::{Sink, SinkTurn};
use crate::options::BatchConsumer;

/// Packed rows of this size stay in the cache while they are turned into columns.
const USUAL_BATCH: usize = 1 << 20;

pub(super) struct BatchSink {
    schema: SchemaRef,
    plan: ParquetPlan,
    pending: Mutex<Pending>,
    encoders: Semaphore,
    /// What finished batches have left for later ones to use.
    idle_builders: Mutex<Vec<Builder>>,
    idle_rows: Mutex<Vec<Buffer>>,
    consumer: Sequencer<Arc<dyn BatchConsumer>>,
    output: Mutex<Output>,
}

#[derive(Default)]
struct Pending {
    rows: Buffer,
    batches: u64,
}

impl BatchSink {
    pub fn new(target: &Target, plan: &ParquetPlan, consumer: Arc<dyn BatchConsumer>) -> Result<Self> {
        let schema = batches::schema(&plan.fields);
        consumer.start(schema.clone())?;
        Ok(Self {
            schema,
            plan: plan.clone(),
            pending: Mutex::default(),
            encoders: Semaphore::new(plan.encoders),
            idle_builders: Mutex::default(),
            idle_rows: Mutex::default(),
            consumer: Sequencer::new(consumer),
            output: Mutex::new(Output::create(target)?),
        })
    }

    /// Makes the pending rows a record batch, and hands that over once the batches before it have gone.
    fn write_batch(&self, mut pending: MutexGuard<Pending>, turn: SinkTurn) -> Result<()> {
        let _permit = self.encoders.acquire();
        let next = locked(&self.idle_rows).pop().unwrap_or_default();
        let (mut rows, number) = (std::mem::replace(&mut pending.rows, next), pending.batches);
        pending.batches += 1;
        drop(pending);
        turn.pass();
        let build = move || {
            let ParquetPlan { fill, group_bytes, .. } = &self.plan;
            let idle = locked(&self.idle_builders).pop();
            let mut builder =
                idle.unwrap_or_else(|| Builder::new(self.schema.clone(), fill.clone(), *group_bytes));
            let batch = builder.build(&rows).map_err(|error| Error::Data(printable(&error.to_string())))?;
            rows.clear_and_shrink(*group_bytes);
            locked(&self.idle_rows).push(rows);
            locked(&self.idle_builders).push(builder);
            Ok(batch)
        };
        self.consumer.run(number, build, |consumer, batch| Ok(consumer.take(batch)?))
    }
}

impl Sink for BatchSink {
    fn write(&self, rows: &[&[u8]], turn: SinkTurn) -> Result<()> {
        let mut pending = locked(&self.pending);
        rows.iter().for_each(|slice| pending.rows.extend(slice));
        // An empty cell takes four bytes when packed, eight more while it is built, and sixteen in its array.
        if pending.rows.len() >= USUAL_BATCH.min(self.plan.group_bytes / 8) {
            return self.write_batch(pending, turn);
        }
        turn.pass();
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Output> {
        if let Some(pending) = Some(locked(&self.pending)).filter(|pending| !pending.rows.is_empty()) {
            self.write_batch(pending, SinkTurn::default())?;
        }
        Ok(unlocked(self.output))
    }
}
