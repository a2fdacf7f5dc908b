//! Where spliced rows go: a sink for each output format.

mod batches;
mod entries;
mod parquet;
mod parquet_plan;
mod plan;
mod sink;
mod text;

use keyjoin_storage::write::Output;

pub use self::parquet_plan::ParquetPlan;
pub use self::plan::SinkPlan;
pub use self::sink::{Sink, SinkQueue, SinkTurn, SinkWriter, TextEnd};
use crate::error::Result;
use crate::{Error, Strain};

fn write(output: &mut Output, bytes: &[u8]) -> Result<()> {
    output.write(bytes).map_err(|error| match &error {
        keyjoin_storage::StorageError::Io { source, .. }
            if source.kind() == std::io::ErrorKind::BrokenPipe && output.may_be_closed() =>
        {
            Error::OutputClosed.into()
        }
        _ => error.into(),
    })
}

/// The size at which a directory's part is closed, after `written` bytes in all. Parts stay open until the
/// commit, so they grow with the output and stay few.
fn part_size(written: u64, strain: &Strain) -> u64 {
    strain.part_bytes.unwrap_or((written / 8).max(256 << 20))
}
