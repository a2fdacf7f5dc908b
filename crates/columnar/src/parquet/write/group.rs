//! Encodes packed rows as one row group.

use keyjoin_kernel::Buffer;

use super::chunk::{ColumnChunk, EncodedGroup};
use super::encoder::ParquetEncoder;
use super::fetch::LeftFetch;
use super::unpack;
use super::writers::GroupWriters;
use crate::error::Result;

/// A task that encodes part of a row group.
pub type EncodingTask<'a> = Box<dyn FnOnce() + Send + 'a>;

/// Encodes rows as one group. Either all of them have a left row to fetch from, or none has. `share` must run all
/// the tasks that it is given, in any order and on any threads.
///
/// Returns `None` if there are several rows and their fetched columns take more than [`LeftFetch::most_bytes`].
pub fn encode_group(
    encoder: &ParquetEncoder,
    rows: &Buffer,
    fetch: Option<LeftFetch>,
    share: impl FnOnce(Vec<EncodingTask>),
) -> Result<Option<EncodedGroup>> {
    let mut writers = GroupWriters {
        encoder,
        leaves: encoder.factory.create_column_writers(0)?,
        plain: encoder.plain_factory.create_column_writers(0)?,
        started: vec![false; encoder.fields.len()],
        stored: vec![None; encoder.schema.num_columns()],
        strings: Vec::new(),
    };
    let locations = unpack::columns(rows, &mut writers)?;
    if let Some(fetch) = fetch
        && fetch.columns(&locations, &mut writers)?.is_break()
    {
        return Ok(None);
    }
    let mut finished: Vec<_> = writers.strings.iter().map(|(leaf, _)| (*leaf, None)).collect();
    let finishing = writers.strings.into_iter().zip(&mut finished);
    share(
        finishing
            .map(|((_, strings), (_, chunk))| Box::new(|| *chunk = Some(strings.finish())) as EncodingTask)
            .collect(),
    );
    for (leaf, chunk) in finished {
        writers.stored[leaf] = Some(chunk.expect("all the work has been run")?);
    }
    let chunks = writers.leaves.into_iter().zip(writers.stored).map(|(writer, stored)| match stored {
        Some(stored) => Ok(ColumnChunk::Stored(stored.into())),
        None => Ok(ColumnChunk::Encoded(writer.close()?.into())),
    });
    Ok(Some(EncodedGroup(chunks.collect::<Result<_>>()?)))
}
