//! Where spliced rows go: a sink for each output format.

mod batches;
mod entries;
mod format;
mod parquet;
mod parquet_plan;
mod plan;
mod sink;
mod text;

use keyjoin_runtime::error::{Error, Result};
use keyjoin_runtime::resources::TestOverrides;
use keyjoin_storage::write::Output;

pub use self::format::{OutputFormat, check_extension};
pub use self::parquet_plan::ParquetPlan;
pub use self::plan::SinkPlan;
pub use self::sink::{Sink, SinkQueue, SinkTurn, SinkWriter, TextEnd};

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
fn part_size(written: u64, overrides: &TestOverrides) -> u64 {
    overrides.part_bytes.unwrap_or((written / 8).max(256 << 20))
}
