//! The splice: writes an output row by copying the left row's pieces and its match's pieces in turn.

use keyjoin_formats::output::{SinkWriter, TextEnd};
use keyjoin_kernel::matcher::{Match, MatchPairs};
use keyjoin_kernel::render::Rendered;
use keyjoin_kernel::splice::Splicer;
use keyjoin_kernel::table::Entry;
use keyjoin_kernel::{Batch, Buffer};
use keyjoin_runtime::budget::Budget;
use keyjoin_runtime::error::Result;

use super::emitter::{EmitBuffers, Emitter, MatchStore, MatchedRows};
use crate::plan::RowLayout;

/// Output that has grown to this size is written without waiting for the end of its batch.
const FULL: usize = 4 << 20;

/// Which rows are written, by whether they have a match.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wanted {
    All,
    Matched,
    Unmatched,
}

impl Wanted {
    /// Replaces `rows` with the wanted rows, and returns their matches, which it may have put in `kept`.
    fn select<'m>(self, all: &MatchedRows<'m>, rows: &mut Vec<u32>, kept: &'m mut Vec<Match>) -> &'m [Match] {
        let (first, matches) = (all.first as u32, all.matches);
        rows.clear();
        rows.extend(first..first + matches.len() as u32);
        let are_all_matched = || !matches.iter().fold(false, |any, &own| any | (own == Match::NONE));
        if self == Self::All || (self == Self::Matched && are_all_matched()) {
            return matches;
        }
        kept.resize(matches.len(), Match::NONE);
        let (selected, kept, mut count) = (&mut rows[..], &mut kept[..], 0);
        for (row, &own) in (first..).zip(matches) {
            // Every row is stored and only the count depends on the match, since a branch would be mispredicted.
            (selected[count], kept[count]) = (row, own);
            count += usize::from((own == Match::NONE) == (self == Self::Unmatched));
        }
        rows.truncate(count);
        &kept[..count]
    }
}

pub(crate) struct SpliceEmitter<'a> {
    pub layout: &'a RowLayout,
    pub wanted: Wanted,
    pub budget: &'a Budget,
}

impl Emitter for SpliceEmitter<'_> {
    fn prepare(&self, batch: &mut Batch) -> Result<()> {
        Ok(self.layout.left.prepare(batch)?)
    }

    fn emit(&self, all: MatchedRows, buffers: &mut EmitBuffers, writer: &mut SinkWriter) -> Result<u64> {
        let EmitBuffers { out, rows, matches, rendered, pairs } = buffers;
        let (MatchedRows { batch, store, .. }, matches) = (all, self.wanted.select(&all, rows, matches));
        let full = FULL.max(4 * batch.text.len()).min(self.budget.step());
        let mut output =
            SpliceOutput { out, full, writer, store, blank: Entry(self.layout.blank.padded()), rows: 0 };
        let lists = store.lists_in_memory().filter(|lists| lists.has_lists());
        let step = self.layout.left.rows_at_once(self.budget);
        for (rows, matches) in rows.chunks(step).zip(matches.chunks(step)) {
            self.render(batch, rows, matches, rendered)?;
            let mut splicer = Splicer::new(batch, rendered, &self.layout.frame);
            let Some(lists) = lists else {
                output.splice(&mut splicer, MatchPairs::by_row(matches))?;
                continue;
            };
            pairs.restart();
            while let Some(pairs) = pairs.next(lists, matches) {
                output.splice(&mut splicer, pairs)?;
            }
        }
        Ok(output.rows)
    }
}

impl SpliceEmitter<'_> {
    /// Renders the left pieces of some rows. A fallback piece is empty for each row that has a match.
    fn render(
        &self,
        batch: &Batch,
        rows: &[u32],
        matches: &[Match],
        rendered: &mut Vec<Rendered>,
    ) -> Result<()> {
        let (RowLayout { left, fallbacks, .. }, longest) = (self.layout, self.budget.written_record);
        rendered.resize_with(left.list.len(), Rendered::default);
        for (index, (rendered, piece)) in rendered.iter_mut().zip(&left.list).enumerate() {
            if fallbacks.binary_search(&index).is_err() {
                rendered.render(batch, rows, piece, longest)?;
                continue;
            }
            let is_unmatched = matches.iter().map(|&own| own == Match::NONE);
            let unmatched =
                rows.iter().zip(is_unmatched.clone()).filter_map(|(&row, is_so)| is_so.then_some(row));
            rendered.render(batch, &unmatched.collect::<Vec<_>>(), piece, longest)?;
            rendered.spread(is_unmatched);
        }
        Ok(())
    }
}

/// Where spliced rows go.
struct SpliceOutput<'a, 'w> {
    out: &'a mut Buffer,
    /// The size at which `out` is handed to the writer.
    full: usize,
    writer: &'a mut SinkWriter<'w>,
    store: &'a dyn MatchStore,
    blank: Entry<'a>,
    rows: u64,
}

impl SpliceOutput<'_, '_> {
    /// Writes some pairs. The kernel's fast loop stops at each pair that needs more care, which is handled here.
    fn splice(&mut self, splicer: &mut Splicer, pairs: MatchPairs) -> Result<()> {
        let (store, entries, mut next) = (self.store, self.store.entries(), 0);
        while let Some(this) = pairs.matches.get(next) {
            if this.as_list().is_none() {
                let end = splicer.splice(pairs, next, entries, self.blank, self.out, self.full);
                self.rows += (end - next) as u64;
                next = end;
            }
            let Some(&stopped_at) = pairs.matches.get(next) else { break };
            let row = pairs.row(next);
            match stopped_at.as_list() {
                Some(list) => store.visit_list(list, &mut |entry| self.push(splicer, row, entry))?,
                None => {
                    let entry = stopped_at.as_one().map_or(self.blank, |offset| Entry(&entries[offset..]));
                    self.push(splicer, row, entry)?;
                }
            }
            next += 1;
        }
        Ok(())
    }

    #[inline]
    fn push(&mut self, splicer: &mut Splicer, row: usize, entry: Entry) -> Result<()> {
        self.rows += 1;
        let is_copied = splicer.push(row, entry, self.out, self.full);
        if !is_copied || self.out.len() >= self.full {
            self.writer.write(&[self.out], TextEnd::Row)?;
            self.out.clear();
        }
        // A very long row goes to the sink from where its pieces are.
        if is_copied { Ok(()) } else { self.writer.write(&splicer.slices(row, entry), TextEnd::Row) }
    }
}
