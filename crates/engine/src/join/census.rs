//! What the tables show of the right side once they have been probed.

use keyjoin_kernel::key::Hasher;
use keyjoin_kernel::table::{Table, Tally};
use keyjoin_kernel::{Buffer, Span};

use crate::error::Result;
use crate::parallel;

#[derive(Clone, Default)]
pub(crate) struct Census {
    pub tally: Tally,
    /// The key of the first row, if that may be a header, until it is known to have matched.
    pub unmatched_first_key: Option<Buffer>,
}

impl Census {
    pub(super) fn new(first_key: Option<Buffer>) -> Self {
        Self { tally: Tally::default(), unmatched_first_key: first_key }
    }

    pub(super) fn add_table(&mut self, table: &Table, hasher: &Hasher, threads: usize) -> Result<()> {
        let threads = super::threads_for(table.entries().len(), threads);
        let tallies = parallel::for_each(threads, 0..Table::SHARDS, |tally: &mut Tally, shard| {
            table.tally(shard, tally);
            Ok(())
        })?;
        tallies.into_iter().for_each(|tally| self.tally.add(tally));
        self.unmatched_first_key.take_if(|key| {
            let span = Span::new(0, key.len());
            table.has_matched(key.padded(), span, hasher.hash(key.padded(), span))
        });
        Ok(())
    }

    /// Adds a key with `rows` right rows, of which `matched` were used.
    pub(super) fn add_key(&mut self, key: &[u8], rows: u64, matched: u64) {
        self.tally.add(Tally { matched, duplicate_keys: u64::from(rows > 1) });
        self.unmatched_first_key.take_if(|first| matched > 0 && first[..] == *key);
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.tally.add(other.tally);
        self.unmatched_first_key.take_if(|_| other.unmatched_first_key.is_none());
    }
}
