//! Connects an emitter with a sink, for the length of one scan.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use keyjoin_formats::input::ScannedBatch;
use keyjoin_formats::output::{Sink, SinkQueue, SinkWriter, TextEnd};
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;

use super::emitter::{EmitBuffers, Emitter, MatchedRows};

/// The way from the batches of one scan, through an emitter, to a sink.
pub(crate) struct OutputChannel<'a> {
    emitter: Box<dyn Emitter + 'a>,
    queue: SinkQueue<'a>,
    /// A buffer that has grown past this for one long row is not kept.
    largest_buffer: usize,
    rows_out: AtomicU64,
}

/// The output of one batch.
pub(crate) struct ChannelBatch<'a> {
    channel: &'a OutputChannel<'a>,
    writer: SinkWriter<'a>,
    buffers: &'a mut EmitBuffers,
}

impl<'a> OutputChannel<'a> {
    pub fn new(
        emitter: impl Emitter + 'a,
        sink: &'a dyn Sink,
        unordered: bool,
        context: &'a Context,
    ) -> Self {
        Self {
            emitter: Box::new(emitter),
            queue: SinkQueue::new(sink, unordered, context.progress),
            largest_buffer: 2 * context.budget.step(),
            rows_out: AtomicU64::new(0),
        }
    }

    /// Starts on a batch. Every batch of the scan must be started and finished, even if it has no rows to write.
    pub fn begin<'b, 'v: 'b>(
        &'b self,
        visit: &mut ScannedBatch<'v>,
        buffers: &'b mut EmitBuffers,
    ) -> Result<ChannelBatch<'b>> {
        self.emitter.prepare(visit.batch)?;
        Ok(ChannelBatch { channel: self, writer: self.queue.writer(visit.ticket), buffers })
    }

    pub fn rows_out(&self) -> u64 {
        self.rows_out.load(Relaxed)
    }
}

impl ChannelBatch<'_> {
    pub fn emit(&mut self, rows: MatchedRows) -> Result<()> {
        let written = self.channel.emitter.emit(rows, self.buffers, &mut self.writer)?;
        self.channel.rows_out.fetch_add(written, Relaxed);
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.writer.write(&[&self.buffers.out], TextEnd::Batch)?;
        self.buffers.out.clear_and_shrink(self.channel.largest_buffer);
        Ok(())
    }
}
