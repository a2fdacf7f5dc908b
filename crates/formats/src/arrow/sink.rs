//! The sink of all typed formats.
//!
//! It gathers packed rows into groups. The thread whose rows complete a group encodes that group, while other
//! threads gather and encode later ones. The encoded groups are then written in order.

use std::sync::Mutex;

use keyjoin_kernel::Buffer;
use keyjoin_runtime::error::Result;
use keyjoin_runtime::parallel::{Permit, Semaphore, Sequencer, locked};
use keyjoin_storage::write::Output;

use super::plan::GroupPlan;
use crate::output::sink::{Sink, SinkTurn};

/// What a typed format must provide to be written.
pub(crate) trait GroupEncoder: Send + Sync {
    /// A group that is ready to be written.
    type Encoded;
    /// Where the groups go. Only the thread whose turn it is has access.
    type Writer: Send;

    /// Decides whether a group ends at these `rows`, which follow `pending` bytes of gathered rows. The calls are
    /// in the order of the output.
    fn group_end(&self, pending: usize, rows: &[&[u8]]) -> Option<GroupEnd>;

    /// Encodes a group. The last one may use all threads, since they have nothing else to do.
    fn encode(&self, rows: &mut Buffer, is_last: bool) -> Result<Self::Encoded>;

    /// Writes a group after all earlier ones.
    fn write(&self, writer: &mut Self::Writer, group: Self::Encoded) -> Result<()>;

    /// Writes whatever ends the output, and returns the output uncommitted.
    fn finish(&self, writer: Self::Writer) -> Result<Output>;

    /// See [`Sink::needs_order`].
    fn needs_order(&self) -> bool {
        false
    }
}

/// Where a group ends, relative to the rows that have just arrived.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum GroupEnd {
    Before,
    After,
}

pub(crate) struct GroupSink<E: GroupEncoder> {
    encoder: E,
    group_bytes: usize,
    pending: Mutex<PendingRows>,
    /// Limits how many groups are encoded at once, and so the memory that they take.
    permits: Semaphore,
    /// The buffers of encoded groups. Using them again saves page faults.
    idle_rows: Mutex<Vec<Buffer>>,
    writer: Sequencer<E::Writer>,
}

#[derive(Default)]
struct PendingRows {
    rows: Buffer,
    /// The number of groups that have ended before these rows.
    groups: u64,
}

/// The rows of a group that has its position in the output, and a permit to be encoded.
struct GroupRows<'a> {
    number: u64,
    rows: Buffer,
    permit: Permit<'a>,
}

impl<E: GroupEncoder> GroupSink<E> {
    pub fn new(encoder: E, writer: E::Writer, plan: &GroupPlan) -> Self {
        Self {
            encoder,
            group_bytes: plan.group_bytes,
            pending: Mutex::default(),
            permits: Semaphore::new(plan.encoders),
            idle_rows: Mutex::default(),
            writer: Sequencer::new(writer),
        }
    }

    /// Ends the pending group. This waits if too many groups are being encoded already.
    fn end_group(&self, pending: &mut PendingRows) -> GroupRows<'_> {
        let permit = self.permits.acquire();
        // The next group is probably as large, and growing to that size would copy it again and again.
        let fresh = || Buffer::with_capacity(pending.rows.len() + pending.rows.len() / 8);
        let next = locked(&self.idle_rows).pop().unwrap_or_else(fresh);
        pending.groups += 1;
        GroupRows { number: pending.groups - 1, rows: std::mem::replace(&mut pending.rows, next), permit }
    }

    /// Encodes a group, and writes it once the groups before it have been written.
    fn write_group(&self, group: GroupRows, is_last: bool) -> Result<()> {
        let GroupRows { number, mut rows, permit: _permit } = group;
        let encode = move || {
            let encoded = self.encoder.encode(&mut rows, is_last)?;
            // An encoder that has taken the rows leaves no memory to use again.
            if !rows.is_empty() {
                rows.clear_and_shrink(2 * self.group_bytes);
                locked(&self.idle_rows).push(rows);
            }
            Ok(encoded)
        };
        self.writer.run(number, encode, |writer, encoded| self.encoder.write(writer, encoded))
    }
}

impl<E: GroupEncoder> Sink for GroupSink<E> {
    fn write(&self, rows: &[&[u8]], turn: SinkTurn) -> Result<()> {
        let mut pending = locked(&self.pending);
        let end = self.encoder.group_end(pending.rows.len(), rows);
        let before = (end == Some(GroupEnd::Before)).then(|| self.end_group(&mut pending));
        rows.iter().for_each(|slice| pending.rows.extend(slice));
        let after = (end == Some(GroupEnd::After)).then(|| self.end_group(&mut pending));
        drop(pending);
        turn.pass();
        before.or(after).map_or(Ok(()), |group| self.write_group(group, false))
    }

    fn finish(self: Box<Self>) -> Result<Output> {
        let mut pending = std::mem::take(&mut *locked(&self.pending));
        if !pending.rows.is_empty() {
            self.write_group(self.end_group(&mut pending), true)?;
        }
        // Taking the next turn fails if an earlier group was never written.
        self.writer.run(pending.groups, || Ok(()), |_, ()| Ok(()))?;
        self.encoder.finish(self.writer.into_inner())
    }

    fn needs_order(&self) -> bool {
        self.encoder.needs_order()
    }
}
