//! Renders a record's pieces of an output row. If the input already has a piece in the output's syntax, the piece
//! refers to that text and nothing is copied.

mod rows;
mod steps;
mod transcode;

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use self::rows::CellWriter;
use self::steps::RenderSteps;
use self::transcode::RenderBuffer;
use crate::batch::{BatchOrigin, CellLayout};
use crate::cell::Syntax;
use crate::{Batch, Buffer, Column, Fault, Span};

/// One thing to write for each record. A *label* is the text that precedes a value in JSON, such as `,"name":`.
#[derive(Clone, Debug)]
pub enum Item {
    /// A range of adjacent columns. JSON output does not use this item.
    Columns(Range<usize>),
    /// A label and one cell. From JSON to JSON, neither is written if the record lacks the member.
    Cell(Buffer, Column),
    /// The cell of the batch's derived column with this number, unchanged. It must be a piece's only item.
    Derived(usize),
    /// The same bytes for every record.
    Constant(Buffer),
    /// A JSON object that is built from cells. The fields are the object's label, each cell with the text that precedes
    /// it, and the text that closes the object.
    Nested(Buffer, Vec<(Buffer, Column)>, Buffer),
    /// The members of a JSON record, in the record's own order. The list has a label for each column to write.
    Members(Vec<Option<Buffer>>),
    /// A JSON record unchanged, but without its closing brace.
    Record,
}

/// Describes a contiguous part of an output row that comes from one record.
#[derive(Clone, Debug, Default)]
pub struct Piece {
    /// Bytes that precede the items. Only a table entry's pieces have any.
    pub before: Buffer,
    /// What to write. In delimited output a delimiter stands between items.
    pub items: Vec<Item>,
    /// Bytes that follow the items. Only a table entry's pieces have any.
    pub after: Buffer,
    /// The syntax that its cells are written in.
    pub syntax: Syntax,
}

impl Piece {
    /// The columns that this piece reads from a batch of a columnar format.
    pub fn columns(&self) -> Vec<usize> {
        let of_item = |item: &Item| match item {
            Item::Columns(columns) => columns.clone().collect(),
            Item::Cell(_, column) => column.sources().collect(),
            Item::Nested(_, cells, _) => cells.iter().flat_map(|(_, column)| column.sources()).collect(),
            Item::Derived(_) | Item::Constant(_) | Item::Members(_) | Item::Record => Vec::new(),
        };
        self.items.iter().flat_map(of_item).collect()
    }

    /// About how many bytes the piece adds to a record's own text, for labels, delimiters and constants.
    pub fn overhead(&self) -> usize {
        let item = |item: &Item| match item {
            Item::Columns(columns) => columns.len(),
            Item::Cell(bytes, _) | Item::Constant(bytes) | Item::Nested(bytes, ..) => bytes.len() + 3,
            Item::Derived(_) | Item::Members(_) | Item::Record => 0,
        };
        self.before.len() + self.items.iter().map(item).sum::<usize>() + self.after.len()
    }
}

/// The text of one [`Piece`] for each row that was rendered.
#[derive(Debug, Default)]
pub struct Rendered {
    pub(crate) spans: Vec<Span>,
    /// The spans are in the batch's text, not in `out`.
    verbatim: bool,
    out: RenderBuffer,
}

impl Rendered {
    /// The padded slice that the spans are in.
    #[inline(always)]
    pub(crate) fn source<'a>(&'a self, batch: &'a Batch) -> &'a [u8] {
        if self.verbatim { batch.text.padded() } else { self.out.bytes.padded() }
    }

    /// The piece of the row that was rendered as number `index`.
    #[inline]
    pub fn get<'a>(&'a self, batch: &'a Batch, index: usize) -> &'a [u8] {
        &self.source(batch)[self.spans[index].range()]
    }

    /// Spreads the pieces that were rendered for some rows out over a longer list of rows. `was_rendered` has an
    /// element for each row of that list, and the rows for which it is false get an empty piece.
    pub fn spread(&mut self, was_rendered: impl Iterator<Item = bool>) {
        let mut rendered = std::mem::take(&mut self.spans).into_iter();
        let span = |was_rendered: bool| was_rendered.then(|| rendered.next()).flatten().unwrap_or_default();
        self.spans = was_rendered.map(span).collect();
    }

    /// Renders `piece` for these rows of a batch. It is an error if escapes make a row longer than `longest` bytes.
    pub fn render(
        &mut self,
        batch: &Batch,
        rows: &[u32],
        piece: &Piece,
        longest: usize,
    ) -> Result<(), Fault> {
        self.verbatim = true;
        let target = piece.syntax;
        let (numbers, rows) = (rows, rows.iter().map(|&row| row as usize));
        match &piece.items[..] {
            [] => fill(&mut self.spans, rows, |_| Span::default()),
            [Item::Columns(columns)]
                if is_valid_output(batch, target)
                    && let [ColumnRun::Own(own)] = &runs(batch, columns.clone())[..] =>
            {
                batch.grid.runs(rows, own.start, own.end - 1, &mut self.spans);
            }
            [Item::Columns(columns)]
                if (batch.layout, columns.len()) == (CellLayout::Columns, 1)
                    && batch.syntax_of(&columns.start.into()) == Syntax::Packed =>
            {
                fill(&mut self.spans, rows, |row| batch.column_cell(row, columns.start));
            }
            [Item::Derived(index)] => {
                let cells = batch.derived(*index);
                fill(&mut self.spans, rows, |row| cells[row]);
            }
            [Item::Record] if !batch.objects.multiline => {
                fill(&mut self.spans, rows, |row| unclosed_record(batch, row))
            }
            items => {
                self.verbatim = false;
                self.out.bytes.clear();
                let steps = &RenderSteps::new(batch, items, target);
                return dispatch!(Level::new(), simd => {
                    CellWriter { simd, batch, steps, target, longest }.write(numbers, &mut self.out, &mut self.spans)
                });
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn fill(spans: &mut Vec<Span>, rows: impl Iterator<Item = usize>, span_of: impl Fn(usize) -> Span) {
    spans.clear();
    spans.extend(rows.map(span_of));
}

/// Columns that are adjacent both in the output and in the batch, or one constant column.
enum ColumnRun {
    Own(Range<usize>),
    Constant(Span),
}

fn runs(batch: &Batch, columns: Range<usize>) -> Vec<ColumnRun> {
    let mut runs = Vec::new();
    for column in columns {
        match (batch.locate(column), runs.last_mut()) {
            (BatchOrigin::Own(index), Some(ColumnRun::Own(run))) if run.end == index => run.end += 1,
            (BatchOrigin::Own(index), _) => runs.push(ColumnRun::Own(index..index + 1)),
            (BatchOrigin::Constant(value), _) => runs.push(ColumnRun::Constant(value)),
        }
    }
    runs
}

/// Whether the batch's cells and delimiters are already valid in the `target` syntax.
fn is_valid_output(batch: &Batch, target: Syntax) -> bool {
    batch.layout == CellLayout::Grid
        && batch.syntax == target
        && !batch.grid.padded
        && !batch.grid.stray_quotes
}

/// The span of a JSON record without its closing brace. It is empty if the record has no members.
#[inline(always)]
fn unclosed_record(batch: &Batch, row: usize) -> Span {
    let start = batch.offset(row);
    Span::new(start, batch.objects.members(row).last().map_or(start, |last| last.value.range().end))
}
