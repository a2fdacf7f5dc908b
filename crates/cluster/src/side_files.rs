//! A task's pieces of the side files, which hold unmatched and malformed rows. Each side file is a single file, so
//! only the coordinator can write it. The tasks write their rows to temporary files, which the coordinator copies.

use std::io::{BufRead, BufReader, Read};
use std::sync::Mutex;

use keyjoin_engine::join::JoinStats;
use keyjoin_formats::output::{Sink, SinkTurn};
use keyjoin_formats::rejects::Rejects;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;
use keyjoin_runtime::parallel::{locked, unlocked};
use keyjoin_storage::read::{Part, PinnedPart};
use keyjoin_storage::write::{Output, Workspace};

/// A task's file of malformed rows, if those are set aside.
pub(super) struct TaskRejects(Option<Rejects>);

impl TaskRejects {
    pub fn create(workspace: &Workspace, context: &Context) -> Result<Self> {
        let create = || Rejects::new(&workspace.scratch(&context.stores, "jsonl")?);
        Ok(Self(context.lenient.then(create).transpose()?))
    }

    pub fn get(&self) -> Option<&Rejects> {
        self.0.as_ref()
    }

    /// Keeps the file for the coordinator, if the statistics say that it has any rows.
    pub fn keep(self, stats: &JoinStats) -> Result<Option<PinnedPart>> {
        let rejects = self.0.filter(|_| stats.left.scanned.rejected + stats.right.rejected > 0);
        rejects.map(|rejects| Ok(rejects.finish()?.keep()?)).transpose()
    }
}

/// A task's temporary file of unmatched rows, with the bytes of rows written so far. The file is a series of
/// batches of rows, each of which follows its length as a little-endian `u64`.
pub(super) struct UnmatchedRowsFile(Mutex<(Output, u64)>);

impl UnmatchedRowsFile {
    /// Keeps the file for the coordinator, if it has any rows.
    pub fn keep(self) -> Result<Option<PinnedPart>> {
        let (output, written) = unlocked(self.0);
        Ok((written > 0).then(|| output.keep()).transpose()?)
    }

    pub fn create(workspace: &Workspace, context: &Context) -> Result<Self> {
        Ok(Self(Mutex::new((Output::create(&workspace.scratch(&context.stores, "rows")?)?, 0))))
    }
}

impl Sink for UnmatchedRowsFile {
    fn write(&self, rows: &[&[u8]], turn: SinkTurn) -> Result<()> {
        let ((output, written), len) =
            (&mut *locked(&self.0), rows.iter().map(|slice| slice.len() as u64).sum::<u64>());
        turn.pass();
        output.write(&len.to_le_bytes())?;
        rows.iter().try_for_each(|slice| output.write(slice))?;
        *written += len;
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Output> {
        Ok(unlocked(self.0).0)
    }
}

/// Copies the rows of a task's [`UnmatchedRowsFile`] to the sink of the real side file.
pub(super) fn replay(part: &Part, sink: &dyn Sink, context: &Context) -> Result<()> {
    let (mut stream, mut rows) =
        (BufReader::new(part.open(&context.progress.bytes)?.into_stream()), Vec::new());
    while !stream.fill_buf().map_err(|error| part.read_error(error))?.is_empty() {
        context.progress.check_cancelled()?;
        let mut len = [0; 8];
        stream.read_exact(&mut len).map_err(|error| part.read_error(error))?;
        rows.resize(u64::from_le_bytes(len) as usize, 0);
        stream.read_exact(&mut rows).map_err(|error| part.read_error(error))?;
        sink.write(&[&rows], SinkTurn::default())?;
    }
    Ok(())
}
