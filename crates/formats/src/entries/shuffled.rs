//! The rows that a cluster's reduce task has been sent, as an input.

use keyjoin_kernel::table::EntryShape;
use keyjoin_runtime::error::{Error, Result};
use keyjoin_runtime::parallel::share;
use keyjoin_storage::read::Ranged;

use crate::input::description::SizeSample;
use crate::input::pass::{ScanCounts, ScanPass, ScanWorker, ScannedBatch, VisitorFactory};
use crate::input::range::ScanRange;
use crate::input::source::{BatchSource, OpenInput};
use crate::input::watch::WatchedNames;

/// A block of whole entries in a temporary file.
#[derive(Clone, Copy)]
pub struct ShuffleBlock {
    /// Where the block starts in the file.
    pub offset: u64,
    /// Its length in bytes.
    pub len: usize,
    /// The number of entries in it.
    pub rows: usize,
}

struct ShuffledSource {
    bytes: Ranged,
    blocks: Vec<ShuffleBlock>,
    shape: EntryShape,
}

/// Replaces the rows of an input with the entries in some blocks, in the order of the blocks.
pub fn replace_rows(input: &mut OpenInput, bytes: Ranged, blocks: Vec<ShuffleBlock>, shape: EntryShape) {
    input.sample = SizeSample {
        rows: blocks.iter().map(|block| block.rows as u64).sum(),
        bytes: blocks.iter().map(|block| block.len as u64).sum(),
        complete: true,
        ..input.sample
    };
    input.notes.may_have_header = false;
    input.listing.parts.clear();
    input.range = ScanRange::default();
    input.watch = WatchedNames::default();
    input.source = Box::new(ShuffledSource { bytes, blocks, shape });
}

impl BatchSource for ShuffledSource {
    fn scan(&self, input: &OpenInput, pass: ScanPass, visitors: VisitorFactory) -> Result<ScanCounts> {
        let (size, mut rest, mut rows) = (pass.context.budget.chunk(0, pass.growth), &self.blocks[..], 0);
        let next = |_: &mut _| {
            let mut len = 0;
            let count = rest
                .iter()
                .take_while(|block| {
                    len += block.len;
                    len <= size
                })
                .count();
            let first_row = rows;
            let blocks = rest.split_off(..count.max(1));
            rows += blocks.into_iter().flatten().map(|block| block.rows as u64).sum::<u64>();
            Ok(blocks.map(|blocks| (blocks, first_row)))
        };
        let threads = input.threads_for(size, pass.context);
        share(threads, next, |ScanWorker { batch, visitor }, (blocks, first_row), ticket| {
            batch.start_columns(0);
            for block in blocks {
                self.bytes.read_at(block.offset, batch.text.append(block.len)).map_err(|source| {
                    let name = input.name().to_owned();
                    Error::Io(keyjoin_storage::StorageError::Io {
                        name,
                        action: "read its shuffled rows",
                        source,
                    })
                })?;
            }
            batch.find_entries(self.shape, true);
            visitor.visit(
                visitors,
                ScannedBatch { batch, first_row, ticket, place_of: &|_, _| input.name().to_owned() },
            )
        })?;
        Ok(ScanCounts { rows, ..ScanCounts::default() })
    }
}
