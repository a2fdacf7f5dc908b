//! Plans how to write the rows of a batch. Where each cell comes from, and which text precedes it, is the same for
//! every row, so it is worked out once.

use std::ops::Range;

use super::transcode::Transcoder;
use super::{ColumnRun, Item, is_valid_output, runs};
use crate::batch::{BatchOrigin, CellLayout};
use crate::buffer::block;
use crate::cell::Syntax;
use crate::{Batch, Buffer, Span};

pub(super) const SHORT_LABEL: usize = 32;

/// One thing to write for each row.
pub(super) struct RenderStep<'a> {
    /// The label or delimiter that precedes the cell, as a span of [`RenderSteps::prefixes`].
    pub before: Span,
    /// A copy of that text as one block. It is used only if the text is shorter than [`SHORT_LABEL`].
    pub short_label: [u8; SHORT_LABEL],
    /// Zero if that text is shorter than [`SHORT_LABEL`], and all ones otherwise.
    pub if_long_label: u32,
    pub transcoder: Transcoder,
    pub source: CellSource<'a>,
}

pub(super) enum CellSource<'a> {
    /// One of the batch's own columns.
    Own(u32),
    /// Adjacent columns of a grid, whose text is already valid output.
    Run(Range<u32>),
    /// Adjacent columns of a grid that need another delimiter, or in which some cells must be converted.
    Redelimited(Range<u32>),
    /// The same cell for every row.
    Fixed(Span),
    /// Anything else, which is written row by row.
    Item(&'a Item),
}

pub(super) struct RenderSteps<'a> {
    pub list: Vec<RenderStep<'a>>,
    pub prefixes: Buffer,
    /// For each column of a batch of JSON records, the index of the first step that writes it.
    pub step_of_column: Vec<u32>,
    target: Syntax,
}

impl<'a> RenderSteps<'a> {
    /// Marks a column in [`Self::step_of_column`] that no step writes.
    const NONE: u32 = u32::MAX;

    pub fn new(batch: &Batch, items: &'a [Item], target: Syntax) -> Self {
        let mut steps =
            Self { list: Vec::new(), prefixes: Buffer::default(), step_of_column: Vec::new(), target };
        for item in items {
            match item {
                Item::Columns(columns) => {
                    runs(batch, columns.clone()).into_iter().for_each(|run| steps.add_run(batch, run))
                }
                Item::Cell(label, column) => match column.index.map(|index| batch.locate(index)) {
                    Some(BatchOrigin::Own(index)) if column.path.is_none() => {
                        steps.add_own(batch, label, index)
                    }
                    _ => steps.add(label, batch.syntax_of(column), CellSource::Item(item)),
                },
                Item::Derived(_) => unreachable!("a derived cell is a whole piece"),
                Item::Nested(label, ..) => steps.add(label, Syntax::Json, CellSource::Item(item)),
                Item::Constant(_) | Item::Members(_) | Item::Record => {
                    steps.add(b"", Syntax::Json, CellSource::Item(item))
                }
            }
        }
        steps
    }

    fn add_run(&mut self, batch: &Batch, run: ColumnRun) {
        let own = match run {
            ColumnRun::Constant(value) => return self.add(b"", Syntax::Json, CellSource::Fixed(value)),
            ColumnRun::Own(own) => own,
        };
        let columns = own.start as u32..own.end as u32;
        let transcoder = Transcoder::new(batch.syntax, self.target);
        if is_valid_output(batch, self.target) {
            self.add(b"", batch.syntax, CellSource::Run(columns));
        } else if batch.layout == CellLayout::Grid && !batch.grid.padded && transcoder.can_redelimit() {
            self.add(b"", batch.syntax, CellSource::Redelimited(columns));
        } else {
            own.for_each(|index| self.add_own(batch, b"", index));
        }
    }

    fn add_own(&mut self, batch: &Batch, label: &[u8], index: usize) {
        if batch.layout == CellLayout::Objects {
            self.step_of_column.resize(self.step_of_column.len().max(index + 1), Self::NONE);
            self.step_of_column[index] = self.step_of_column[index].min(self.list.len() as u32);
        }
        self.add(label, batch.own_syntax(index), CellSource::Own(index as u32));
    }

    fn add(&mut self, label: &[u8], syntax: Syntax, source: CellSource<'a>) {
        let start = self.prefixes.len();
        if let (Syntax::Delimited(dialect), false) = (self.target, self.list.is_empty()) {
            self.prefixes.push(dialect.delimiter.byte());
        }
        self.prefixes.extend(label);
        let before = Span::new(start, self.prefixes.len());
        self.list.push(RenderStep {
            before,
            short_label: *block(self.prefixes.padded(), start),
            if_long_label: if (before.len as usize) < SHORT_LABEL { 0 } else { u32::MAX },
            transcoder: Transcoder::new(syntax, self.target),
            source,
        });
    }
}
