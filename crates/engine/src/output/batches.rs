//! Arrow output: gathers rows into record batches, which threads build side by side and hand over in order.

use std::sync::{Arc, Mutex};

use keyjoin_columnar::batches::{self, Builder, SchemaRef};
use keyjoin_kernel::Buffer;
use keyjoin_storage::write::{Output, Target};

use super::in_order::InOrder;
use crate::error::Result;
use crate::parallel::{Semaphore, locked, unlocked};
use crate::plan::ParquetPlan;
use crate::sink::Deferred;
use crate::sink::Sink;
use crate::words::printable;
use crate::{BatchConsumer, Error};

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
    consumer: InOrder<Arc<dyn BatchConsumer>>,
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
            consumer: InOrder::new(consumer),
            output: Mutex::new(Output::create(target)?),
        })
    }

    /// The work of making the pending rows a batch.
    fn cut(&self, pending: &mut Pending) -> Deferred<'_> {
        let permit = self.encoders.acquire();
        let next = locked(&self.idle_rows).pop().unwrap_or_default();
        let (mut rows, number) = (std::mem::replace(&mut pending.rows, next), pending.batches);
        pending.batches += 1;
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
        Box::new(move || {
            let _permit = permit;
            self.consumer.write(number, build, |consumer, batch| Ok(consumer.take(batch)?))
        })
    }
}

impl Sink for BatchSink {
    fn accept(&self, rows: &[&[u8]]) -> Result<Option<Deferred<'_>>> {
        let pending = &mut *locked(&self.pending);
        rows.iter().for_each(|slice| pending.rows.extend(slice));
        // An empty cell takes four bytes when packed, eight more while it is built, and sixteen in its array.
        let is_due = pending.rows.len() >= USUAL_BATCH.min(self.plan.group_bytes / 8);
        Ok(is_due.then(|| self.cut(pending)))
    }

    fn finish(self: Box<Self>) -> Result<Output> {
        let mut pending = std::mem::take(&mut *locked(&self.pending));
        if !pending.rows.is_empty() {
            self.cut(&mut pending)()?;
        }
        Ok(unlocked(self.output))
    }
}
