//! The rows that a cluster's reduce task has been sent, as an input.

use keyjoin_kernel::Batch;
use keyjoin_kernel::table::EntryShape;
use keyjoin_runtime::error::{Error, Result};
use keyjoin_runtime::parallel::share;
use keyjoin_storage::read::Ranged;

use super::{OpenInput, ScanCounts, ScanPass, ScannedBatch, SizeSample, Source, WatchedNames};

/// Some whole entries in a temporary file.
#[derive(Clone, Copy)]
pub struct Block {
    pub offset: u64,
    pub len: usize,
    pub rows: usize,
}

pub(super) struct Shuffled {
    bytes: Ranged,
    blocks: Vec<Block>,
    shape: EntryShape,
}

impl OpenInput {
    /// Has the input give the entries of some blocks, in that order, in place of its records.
    pub fn replace_rows(&mut self, bytes: Ranged, blocks: Vec<Block>, shape: EntryShape) {
        self.sample = SizeSample {
            rows: blocks.iter().map(|block| block.rows as u64).sum(),
            bytes: blocks.iter().map(|block| block.len as u64).sum(),
            complete: true,
            ..self.sample
        };
        self.traits.may_have_header = false;
        self.listing.parts.clear();
        self.portion = super::ScanRange::default();
        self.watch = WatchedNames::default();
        self.source = Source::Shuffled(Shuffled { bytes, blocks, shape });
    }
}

impl Shuffled {
    pub fn scan<S: Default + Send>(
        &self,
        input: &OpenInput,
        pass: ScanPass,
        visit: &(impl Fn(&mut S, ScannedBatch) -> Result<()> + Sync),
    ) -> Result<ScanCounts> {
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
        share(threads, next, |(batch, scratch): &mut (Batch, S), (blocks, first_row), ticket| {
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
            visit(
                scratch,
                ScannedBatch { batch, first_row, ticket, place_of: &|_, _| input.name().to_owned() },
            )
        })?;
        Ok(ScanCounts { rows, ..ScanCounts::default() })
    }
}
