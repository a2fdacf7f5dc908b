//! A batch is a chunk of text with the positions of its records and cells. Every input format produces batches, and the
//! join reads nothing else.

use crate::cell::{Dialect, Syntax, Value};
use crate::json;
use crate::{Buffer, Fault, Problem, Span, Text};

/// A column of a table, or a value nested in one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// The index of the column that has exactly the requested name, if there is one. It takes priority over `path`.
    pub index: Option<usize>,
    /// Where to look inside a JSON value.
    pub path: Option<Path>,
}

/// The path to a value inside nested JSON objects, such as `address.city`.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Path {
    /// The column that holds the outermost object.
    pub head: usize,
    /// The member to take at each level.
    pub steps: Vec<String>,
}

impl Column {
    /// The top-level columns that this column's value may come from.
    pub fn sources(&self) -> impl Iterator<Item = usize> {
        self.index.into_iter().chain(self.path.as_ref().map(|path| path.head))
    }
}

impl From<usize> for Column {
    fn from(index: usize) -> Self {
        Self { index: Some(index), path: None }
    }
}

/// Where one of a table's columns comes from in one of its files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The file's own column with this index.
    Own(usize),
    /// The same value, as JSON text, for every row of the file.
    Constant(Vec<u8>),
}

/// An [`Origin`] whose constant has been copied into a batch's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BatchOrigin {
    Own(usize),
    Constant(Span),
}

/// The positions of the cells in delimited text. All rows have the same number of cells, and one separator byte follows
/// each cell.
#[derive(Debug, Default)]
pub(crate) struct Grid {
    /// Cell `c` of row `r` starts at `starts[r * stride + c]`. It ends one byte before the next start in this list.
    pub starts: Vec<u32>,
    pub stride: usize,
    /// Some row had too few cells. The empty cells that were added to it have no separators in the text.
    pub padded: bool,
    /// Some unquoted cell holds a quote.
    pub stray_quotes: bool,
}

impl Grid {
    /// The text from the start of cell `first` to the end of cell `last`.
    #[inline(always)]
    pub fn run(&self, row: usize, first: usize, last: usize) -> Span {
        run(&self.starts, row * self.stride + first, row * self.stride + last)
    }

    /// The span from the start of the earliest of these rows to the end of the latest, with all rows in between.
    #[inline(always)]
    pub fn around(&self, rows: &[u32]) -> Span {
        let (first, last) =
            rows.iter().fold((u32::MAX, 0), |(first, last), &row| (row.min(first), row.max(last)));
        let after = ((last as usize + 1) * self.stride).min(self.starts.len() - 1);
        run(&self.starts, first as usize * self.stride, after - 1)
    }

    /// Replaces `runs` with the [`Self::run`] from cell `first` to cell `last` of each of these rows.
    #[inline(always)]
    pub fn runs(
        &self,
        rows: impl ExactSizeIterator<Item = usize>,
        first: usize,
        last: usize,
        runs: &mut Vec<Span>,
    ) {
        runs.resize(rows.len(), Span::NULL);
        self.fill_runs(rows, first, last, runs);
    }

    /// Like [`Self::runs`], but fills a slice that already has one element for each row.
    #[inline(always)]
    pub fn fill_runs(&self, rows: impl Iterator<Item = usize>, first: usize, last: usize, runs: &mut [Span]) {
        // Both slices get the same length, so that the compiler needs only one bounds check for each row.
        let ends = self.starts.get(last + 1..).unwrap_or_default();
        let (starts, stride) = (&self.starts[first.min(self.starts.len())..][..ends.len()], self.stride);
        for (span, row) in runs.iter_mut().zip(rows) {
            let (start, next) = (starts[row * stride], ends[row * stride]);
            *span = Span { start, len: next.saturating_sub(start + 1) };
        }
    }
}

#[inline(always)]
fn run(starts: &[u32], first: usize, last: usize) -> Span {
    Span { start: starts[first], len: starts[last + 1].saturating_sub(starts[first] + 1) }
}

/// One member of a JSON record.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    /// The index of the member's column, or [`Member::UNKNOWN`].
    pub column: u32,
    /// Where the member's *lead* starts. The lead is the text before the value, such as `{"id":` or `, "name": `.
    pub lead: u32,
    pub value: Span,
}

impl Member {
    pub const UNKNOWN: u32 = u32::MAX;
}

/// The positions of JSON records and of their members. Each record may have different members, in any order.
#[derive(Debug, Default)]
pub(crate) struct Objects {
    /// For each record, its text from brace to brace, and the range of its members in `members`.
    pub records: Vec<(Span, Span)>,
    pub members: Vec<Member>,
    /// Some member's name is not in the scanner's list.
    pub has_unknown: bool,
    /// Records may hold line breaks.
    pub multiline: bool,
}

impl Objects {
    #[inline(always)]
    pub fn members(&self, row: usize) -> &[Member] {
        &self.members[self.records[row].1.range()]
    }
}

/// Says which field of a batch holds the positions of its cells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum CellLayout {
    #[default]
    Grid,
    Objects,
    Columns,
}

/// The column indexes in a batch whose rows are entries.
pub(crate) const ENTRY_KEY: usize = 0;
pub(crate) const ENTRY_ORDINALS: usize = 1;
pub(crate) const FIRST_PIECE: usize = 2;

/// A chunk of text, with the positions of its records and cells. One batch is reused for many chunks.
#[derive(Debug, Default)]
pub struct Batch {
    /// The chunk, followed by any text that has been derived from it, such as canonical keys.
    pub text: Buffer,
    pub(crate) syntax: Syntax,
    pub(crate) rows: usize,
    pub(crate) layout: CellLayout,
    /// The rows come from a shuffle, so the batch's columns already hold their canonical keys and ordinals.
    pub(crate) has_ready_keys: bool,
    pub(crate) grid: Grid,
    pub(crate) objects: Objects,
    /// Each column's syntax and cells.
    columns: Vec<(Syntax, Vec<Span>)>,
    /// Columns that have been computed from the others, such as the keys of later joins.
    derived: Vec<Vec<Span>>,
    /// Working memory that scanners reuse: the offsets of separators in delimited text, and the bitmaps for JSON.
    pub(crate) spare: Vec<u32>,
    pub(crate) bitmaps: Vec<[u8; 8]>,
    /// Where each of the table's columns is in this batch. It is empty if the file has the same columns as the table.
    located: Vec<BatchOrigin>,
}

impl Batch {
    /// The number of records.
    pub fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn reset(&mut self, syntax: Syntax, layout: CellLayout) {
        (self.syntax, self.layout, self.rows) = (syntax, layout, 0);
        (self.grid.padded, self.grid.stray_quotes, self.objects.has_unknown) = (false, false, false);
        self.has_ready_keys = false;
        self.objects.records.clear();
        self.objects.members.clear();
        self.located.clear();
    }

    /// Empties the batch for a format that gives its rows column by column, through [`Self::column_mut`].
    pub fn start_columns(&mut self, rows: usize) {
        self.reset(Syntax::Raw, CellLayout::Columns);
        self.rows = rows;
        // The text starts with one unused byte. Otherwise an empty cell at offset 0 would equal [`Span::NULL`].
        self.text.clear();
        self.text.push(0);
    }

    /// Returns the text to which a column's cells are appended, and the list for their spans. The caller may skip
    /// columns that nothing reads.
    pub fn column_mut(&mut self, index: usize, syntax: Syntax) -> (&mut Buffer, &mut Vec<Span>) {
        self.columns.resize_with(self.columns.len().max(index + 1), Default::default);
        self.columns[index].0 = syntax;
        (&mut self.text, &mut self.columns[index].1)
    }

    /// The spans of the cells of derived column number `index`, for the code that computes them.
    pub(crate) fn derived_mut(&mut self, index: usize) -> &mut Vec<Span> {
        self.derived.resize_with(self.derived.len().max(index + 1), Vec::new);
        &mut self.derived[index]
    }

    /// The spans of the cells of derived column number `index`.
    pub(crate) fn derived(&self, index: usize) -> &[Span] {
        &self.derived[index]
    }

    /// Records where each of the table's columns comes from, for a file whose columns differ from the table's.
    pub fn arrange(&mut self, origins: &[Origin]) {
        for origin in origins {
            self.located.push(match origin {
                Origin::Own(index) => BatchOrigin::Own(*index),
                Origin::Constant(json) => {
                    self.text.extend(json);
                    BatchOrigin::Constant(Span::new(self.text.len() - json.len(), self.text.len()))
                }
            });
        }
    }

    #[inline(always)]
    pub(crate) fn locate(&self, column: usize) -> BatchOrigin {
        self.located.get(column).copied().unwrap_or(BatchOrigin::Own(column))
    }

    /// The offset in the text at which a record starts. For a columnar format, it is the index of the row instead.
    pub fn offset(&self, row: usize) -> usize {
        match self.layout {
            CellLayout::Grid => self.grid.starts[row * self.grid.stride] as usize,
            CellLayout::Objects => self.objects.records[row].0.start as usize,
            CellLayout::Columns => row,
        }
    }

    /// The syntax in which the cells of `column` are written.
    #[inline(always)]
    pub(crate) fn syntax_of(&self, column: &Column) -> Syntax {
        match column.index.map(|index| self.locate(index)) {
            Some(BatchOrigin::Own(index)) => self.own_syntax(index),
            _ => Syntax::Json,
        }
    }

    #[inline(always)]
    pub(crate) fn own_syntax(&self, index: usize) -> Syntax {
        if self.layout == CellLayout::Columns { self.columns[index].0 } else { self.syntax }
    }

    /// The span of a cell in the grid. If the delimiter includes a space, as in `a, b`, that space is left out.
    #[inline(always)]
    pub(crate) fn grid_cell(&self, row: usize, index: usize) -> Span {
        let cell = self.grid.run(row, index, index);
        match self.syntax {
            Syntax::Delimited(dialect) if dialect.spaced && index > 0 => dialect.unspaced(&self.text, cell),
            _ => cell,
        }
    }

    #[inline(always)]
    pub(crate) fn own_cell(&self, row: usize, index: usize) -> Result<Span, Fault> {
        match self.layout {
            CellLayout::Grid => Ok(self.grid_cell(row, index)),
            CellLayout::Columns => Ok(self.column_cell(row, index)),
            CellLayout::Objects => self.member(self.objects.members(row), index),
        }
    }

    /// Finds the value of column `index` among one record's members. It is an error if the member occurs twice.
    #[inline(always)]
    fn member(&self, members: &[Member], index: usize) -> Result<Span, Fault> {
        let mut found = Span::NULL;
        for member in members {
            if member.column as usize == index {
                if found != Span::NULL {
                    return Err(self.repeated(member));
                }
                found = member.value;
            }
        }
        Ok(found)
    }

    /// Fills `cells` with the cells that these rows have in the file's own column `index`. The batch must not hold JSON
    /// records.
    #[inline(always)]
    pub(crate) fn own_cells(&self, rows: impl Iterator<Item = usize>, index: usize, cells: &mut [Span]) {
        if self.layout == CellLayout::Columns {
            let column = &self.columns[index].1[..];
            return cells.iter_mut().zip(rows).for_each(|(cell, row)| *cell = column[row]);
        }
        self.grid.fill_runs(rows, index, index, cells);
        if let Syntax::Delimited(dialect @ Dialect { spaced: true, .. }) = self.syntax
            && index > 0
        {
            cells.iter_mut().for_each(|cell| *cell = dialect.unspaced(&self.text, *cell));
        }
    }

    /// A cell of a batch that is held in columns.
    #[inline(always)]
    pub(crate) fn column_cell(&self, row: usize, index: usize) -> Span {
        self.columns[index].1[row]
    }

    #[cold]
    pub(crate) fn repeated(&self, member: &Member) -> Fault {
        let name = json::name_start(&self.text, member.lead as usize);
        Problem::RepeatedMember(json::name_at(&self.text, name)).at(name)
    }

    /// The text of one cell, in the syntax that [`Self::syntax_of`] gives.
    #[inline(always)]
    pub(crate) fn cell(&self, row: usize, column: &Column) -> Result<Span, Fault> {
        let cell = match column.index.map(|index| self.locate(index)) {
            Some(BatchOrigin::Own(index)) => self.own_cell(row, index)?,
            Some(BatchOrigin::Constant(span)) => span,
            None => Span::NULL,
        };
        match &column.path {
            Some(path)
                if cell == Span::NULL && (self.layout == CellLayout::Objects || column.index.is_none()) =>
            {
                match self.locate(path.head) {
                    BatchOrigin::Own(head) => {
                        json::follow(&self.text, self.own_cell(row, head)?, &path.steps)
                    }
                    BatchOrigin::Constant(_) => Ok(Span::NULL),
                }
            }
            _ => Ok(cell),
        }
    }

    /// Replaces `cells` with the text of `column` in every record.
    #[inline(always)]
    pub(crate) fn cells(&self, column: &Column, cells: &mut Vec<Span>) -> Result<(), Fault> {
        cells.resize(self.rows, Span::NULL);
        match (column.index.map(|index| self.locate(index)), &column.path) {
            (Some(BatchOrigin::Own(index)), None) if self.layout != CellLayout::Objects => {
                self.own_cells(0..self.rows, index, cells)
            }
            (Some(BatchOrigin::Own(index)), None) => {
                let Objects { records, members, .. } = &self.objects;
                for (cell, (_, own)) in cells.iter_mut().zip(records) {
                    *cell = self.member(&members[own.range()], index)?;
                }
            }
            _ => {
                for (row, cell) in cells.iter_mut().enumerate() {
                    *cell = self.cell(row, column)?;
                }
            }
        }
        Ok(())
    }

    /// Decodes one cell. If the cell has escapes, its value is written to `scratch`.
    #[inline]
    pub fn value<'a>(
        &'a self,
        row: usize,
        column: &Column,
        scratch: &'a mut Buffer,
    ) -> Result<Value<'a>, Fault> {
        Ok(match self.cell(row, column)? {
            Span::NULL => Value::Null,
            cell => self.syntax_of(column).decode(Text::at(self.text.padded(), cell), scratch),
        })
    }

    /// Whether any JSON record has a member for this column. A member whose value is `null` counts.
    pub fn has_member(&self, column: &Column) -> bool {
        (0..self.rows).any(|row| self.cell(row, column) != Ok(Span::NULL))
    }

    /// The names of the JSON members that the scanner did not know, in the order of the text. Names may repeat.
    pub fn unknown_names(&self) -> impl Iterator<Item = String> {
        let members = if self.objects.has_unknown { &self.objects.members[..] } else { &[] };
        let unknown = members.iter().filter(|member| member.column == Member::UNKNOWN);
        unknown.map(|member| json::name_at(&self.text, member.lead as usize))
    }
}
