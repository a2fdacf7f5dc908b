//! What all sinks need in order to write files.

use keyjoin_runtime::error::{Error, Result};
use keyjoin_runtime::resources::TestOverrides;
use keyjoin_storage::write::Output;

pub(crate) fn write(output: &mut Output, bytes: &[u8]) -> Result<()> {
    output.write(bytes).map_err(|error| match &error {
        keyjoin_storage::StorageError::Io { source, .. }
            if source.kind() == std::io::ErrorKind::BrokenPipe && output.may_be_closed() =>
        {
            Error::OutputClosed.into()
        }
        _ => error.into(),
    })
}

/// The size at which a part in a directory is ended, after `written` bytes in all parts. Files stay open until the
/// commit, so parts grow with the output to keep their number small.
pub(crate) fn part_size(written: u64, overrides: &TestOverrides) -> u64 {
    overrides.part_bytes.unwrap_or((written / 8).max(256 << 20))
}
