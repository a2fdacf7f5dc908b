//! The seam between formats and the join: a chunk of text, and where its records and cells are.

use crate::cell::{Dialect, Syntax, Value};
use crate::scan::json;
use crate::{Buffer, Fault, Problem, Span, Text};

/// A column of a table, or a value nested in one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// The column of exactly that name, if the table has one. It wins over `path`.
    pub index: Option<usize>,
    /// Where to look inside a JSON value.
    pub path: Option<Path>,
}

/// A way into nested JSON objects.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Path {
    /// The column that holds the outermost object.
    pub head: usize,
    /// The member to take at each level.
    pub steps: Vec<String>,
}

impl Column {
    /// The top-level columns that its value may come from.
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
    /// One value, as JSON text, for the whole file.
    Constant(Vec<u8>),
}

/// An [`Origin`] within a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Located {
    Own(usize),
    Constant(Span),
}

/// Records that all have the same cells, one separator byte apart.
#[derive(Debug, Default)]
pub(crate) struct Grid {
    /// Cell `c` of row `r` starts at `starts[r * stride + c]`, and its separator is just before the next.
    pub starts: Vec<u32>,
    pub stride: usize,
    /// Some row was short, and its missing cells have no separators in the text.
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

    /// Text that holds all these rows, and any between them.
    #[inline(always)]
    pub fn around(&self, rows: &[u32]) -> Span {
        let (first, last) =
            rows.iter().fold((u32::MAX, 0), |(first, last), &row| (row.min(first), row.max(last)));
        let after = ((last as usize + 1) * self.stride).min(self.starts.len() - 1);
        run(&self.starts, first as usize * self.stride, after - 1)
    }

    /// Replaces `runs` with the same [`Self::run`] of each of some rows.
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

    /// The same for a slice that has a place for each row.
    #[inline(always)]
    pub fn fill_runs(&self, rows: impl Iterator<Item = usize>, first: usize, last: usize, runs: &mut [Span]) {
        // With both slices of one length, one check of a row's index serves for both.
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
    /// Its column, or [`Member::UNKNOWN`].
    pub column: u32,
    /// Where what leads up to its value starts: a brace or a comma, and its name.
    pub lead: u32,
    pub value: Span,
}

impl Member {
    pub const UNKNOWN: u32 = u32::MAX;
}

/// Records that each name their own members.
#[derive(Debug, Default)]
pub(crate) struct Objects {
    /// Each record from brace to brace, and its range of `members`.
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

/// Which of a batch's fields say where its cells are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum HeldIn {
    #[default]
    Grid,
    Objects,
    Columns,
}

/// The columns of a batch that holds entries.
pub(crate) const ENTRY_KEY: usize = 0;
pub(crate) const ENTRY_ORDINALS: usize = 1;
pub(crate) const FIRST_PIECE: usize = 2;

/// A chunk of text with its records found. It is reused from chunk to chunk.
#[derive(Debug, Default)]
pub struct Batch {
    /// The chunk, and after it whatever is derived from it.
    pub text: Buffer,
    pub(crate) syntax: Syntax,
    pub(crate) rows: usize,
    pub(crate) held_in: HeldIn,
    /// Its rows have crossed a shuffle, so their canonical keys and ordinals are among its columns.
    pub(crate) has_ready_keys: bool,
    pub(crate) grid: Grid,
    pub(crate) objects: Objects,
    /// Each column's syntax and cells.
    columns: Vec<(Syntax, Vec<Span>)>,
    /// Columns that have been computed from the others, such as the keys of later joins.
    derived: Vec<Vec<Span>>,
    /// What scanners work on: the offsets of separators, and JSON's bitmaps.
    pub(crate) spare: Vec<u32>,
    pub(crate) bitmaps: Vec<[u8; 8]>,
    /// Empty when the file's columns are the table's.
    located: Vec<Located>,
}

impl Batch {
    /// The number of records.
    pub fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn reset(&mut self, syntax: Syntax, held_in: HeldIn) {
        (self.syntax, self.held_in, self.rows) = (syntax, held_in, 0);
        (self.grid.padded, self.grid.stray_quotes, self.objects.has_unknown) = (false, false, false);
        self.has_ready_keys = false;
        self.objects.records.clear();
        self.objects.members.clear();
        self.located.clear();
    }

    /// Empties the batch for a format that gives its rows column by column, through [`Self::column_mut`].
    pub fn start_columns(&mut self, rows: usize) {
        self.reset(Syntax::Raw, HeldIn::Columns);
        self.rows = rows;
        // So that no cell can be taken for [`Span::NULL`].
        self.text.clear();
        self.text.push(0);
    }

    /// The text to append a column's cells to, and the list of where they are. Columns that nothing reads may
    /// be left out.
    pub fn column_mut(&mut self, index: usize, syntax: Syntax) -> (&mut Buffer, &mut Vec<Span>) {
        self.columns.resize_with(self.columns.len().max(index + 1), Default::default);
        self.columns[index].0 = syntax;
        (&mut self.text, &mut self.columns[index].1)
    }

    /// Where the cells of derived column number `index` are, for the code that computes them.
    pub(crate) fn derived_mut(&mut self, index: usize) -> &mut Vec<Span> {
        self.derived.resize_with(self.derived.len().max(index + 1), Vec::new);
        &mut self.derived[index]
    }

    /// Where the cells of derived column number `index` are.
    pub(crate) fn derived(&self, index: usize) -> &[Span] {
        &self.derived[index]
    }

    /// Says where each of the table's columns is, for a file whose own columns differ from the table's.
    pub fn arrange(&mut self, origins: &[Origin]) {
        for origin in origins {
            self.located.push(match origin {
                Origin::Own(index) => Located::Own(*index),
                Origin::Constant(json) => {
                    self.text.extend(json);
                    Located::Constant(Span::new(self.text.len() - json.len(), self.text.len()))
                }
            });
        }
    }

    #[inline(always)]
    pub(crate) fn locate(&self, column: usize) -> Located {
        self.located.get(column).copied().unwrap_or(Located::Own(column))
    }

    /// Where a record starts in the text; for one that is not text, its row.
    pub fn offset(&self, row: usize) -> usize {
        match self.held_in {
            HeldIn::Grid => self.grid.starts[row * self.grid.stride] as usize,
            HeldIn::Objects => self.objects.records[row].0.start as usize,
            HeldIn::Columns => row,
        }
    }

    /// How the cells of `column` are written.
    #[inline(always)]
    pub(crate) fn syntax_of(&self, column: &Column) -> Syntax {
        match column.index.map(|index| self.locate(index)) {
            Some(Located::Own(index)) => self.own_syntax(index),
            _ => Syntax::Json,
        }
    }

    #[inline(always)]
    pub(crate) fn own_syntax(&self, index: usize) -> Syntax {
        if self.held_in == HeldIn::Columns { self.columns[index].0 } else { self.syntax }
    }

    /// The text of a grid's cell, without a space that belongs to the delimiter.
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
        match self.held_in {
            HeldIn::Grid => Ok(self.grid_cell(row, index)),
            HeldIn::Columns => Ok(self.column_cell(row, index)),
            HeldIn::Objects => self.member(self.objects.members(row), index),
        }
    }

    /// The value of a column among one record's members.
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

    /// Fills `cells` with one own column of some rows, in a batch that is not JSON records.
    #[inline(always)]
    pub(crate) fn own_cells(&self, rows: impl Iterator<Item = usize>, index: usize, cells: &mut [Span]) {
        if self.held_in == HeldIn::Columns {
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
            Some(Located::Own(index)) => self.own_cell(row, index)?,
            Some(Located::Constant(span)) => span,
            None => Span::NULL,
        };
        match &column.path {
            Some(path)
                if cell == Span::NULL && (self.held_in == HeldIn::Objects || column.index.is_none()) =>
            {
                match self.locate(path.head) {
                    Located::Own(head) => json::follow(&self.text, self.own_cell(row, head)?, &path.steps),
                    Located::Constant(_) => Ok(Span::NULL),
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
            (Some(Located::Own(index)), None) if self.held_in != HeldIn::Objects => {
                self.own_cells(0..self.rows, index, cells)
            }
            (Some(Located::Own(index)), None) => {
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

    /// The value of one cell. `scratch` holds it if it has escapes.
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

    /// Whether any record has a value, be it null, for a JSON column.
    pub fn has_member(&self, column: &Column) -> bool {
        (0..self.rows).any(|row| self.cell(row, column) != Ok(Span::NULL))
    }

    /// The names, with repeats and in order, of JSON members that the scanner did not know.
    pub fn unknown_names(&self) -> impl Iterator<Item = String> {
        let members = if self.objects.has_unknown { &self.objects.members[..] } else { &[] };
        let unknown = members.iter().filter(|member| member.column == Member::UNKNOWN);
        unknown.map(|member| json::name_at(&self.text, member.lead as usize))
    }
}
