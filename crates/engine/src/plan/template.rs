//! Says how the cells of one output are written: in which syntax, with which labels, and what stands in a cell
//! whose input has no row.

use std::collections::BTreeMap;
use std::ops::Range;

use keyjoin_formats::input::OpenInput;
use keyjoin_formats::options::Format;
use keyjoin_formats::output::OutputFormat;
use keyjoin_kernel::cell::{Syntax, Value};
use keyjoin_kernel::escape::extend_string;
use keyjoin_kernel::render::{Item, Piece};
use keyjoin_kernel::{Buffer, Column};
use keyjoin_runtime::error::{Result, usage};

use super::catalog::InputColumn;
use super::columns::{ColumnRole, OutputColumn, OutputColumns};

/// The columns of one output, and how they are spelled. It makes the pieces that inputs render.
pub(super) struct RowTemplate<'a> {
    pub columns: OutputColumns,
    pub syntax: Syntax,
    pub row_end: &'static [u8],
    /// The cell of an input that has no row. `None` means that the cell is left out, as in JSON.
    fill: Option<Buffer>,
    inputs: &'a [OpenInput],
}

impl<'a> RowTemplate<'a> {
    pub fn new(
        columns: OutputColumns,
        format: &OutputFormat,
        fill: Option<&str>,
        inputs: &'a [OpenInput],
    ) -> Result<Self> {
        let (syntax, mut cell) = (format.syntax, Buffer::default());
        let text = fill.filter(|&fill| !(format.format == Format::Hive && fill == "\\N"));
        if syntax.encode(text.map_or(Value::Null, |text| Value::Text(text.into())), &mut cell).is_err() {
            return usage("--fill holds a line break or the delimiter, which the output format cannot");
        }
        let fill = (fill.is_some() || syntax != Syntax::Json).then_some(cell);
        Ok(Self { columns, syntax, row_end: format.row_end(), fill, inputs })
    }

    /// What stands between two cells. In JSON, that is part of each cell's label.
    pub fn delimiter(&self) -> Vec<u8> {
        if let Syntax::Delimited(dialect) = self.syntax { vec![dialect.delimiter.byte()] } else { Vec::new() }
    }

    fn piece(&self, items: Vec<Item>) -> Piece {
        Piece { items, syntax: self.syntax, ..Piece::default() }
    }

    fn label(&self, name: &str) -> Buffer {
        if self.syntax == Syntax::Json { member_label(b',', name) } else { Buffer::default() }
    }

    /// A cell that has the same value in every row.
    fn constant(&self, name: &str, value: Value) -> Buffer {
        let mut cell = self.label(name);
        // This fails only if the delimiter is a letter and the format has no quotes, which is not worth an error.
        let _ = self.syntax.encode(value, &mut cell);
        cell
    }

    /// The cell of a column whose input has no row.
    fn filled(&self, column: &OutputColumn) -> Option<Buffer> {
        Some(match column.role {
            ColumnRole::Data => {
                Buffer::from(&[&self.label(&column.name)[..], self.fill.as_ref()?].concat()[..])
            }
            ColumnRole::Indicator => self.constant(&column.name, Value::Text("left_only".into())),
            ColumnRole::Location => self.constant(&column.name, Value::Null),
        })
    }

    /// The text of some neighbouring columns of a right input, for a left row that matches nothing there.
    pub fn blank(&self, columns: Range<usize>) -> Vec<u8> {
        let cell = |column: &OutputColumn| match column.fallback {
            Some(_) => Some(Vec::new()),
            None => self.filled(column).map(|cell| cell.to_vec()),
        };
        self.columns.list[columns].iter().filter_map(cell).collect::<Vec<_>>().join(&self.delimiter()[..])
    }

    /// The piece that writes some neighbouring columns at the start of a row, which all come from `input`.
    pub fn first_piece(&self, columns: Range<usize>, input: usize) -> Piece {
        let mut columns = &self.columns.list[columns];
        // Copying a whole record is fastest, and also keeps members that the sample did not show.
        let record = self.take_members(&mut columns, input).map(|_| Item::Record);
        self.piece(record.into_iter().chain(self.cells(columns, "both")).collect())
    }

    /// The piece that writes some neighbouring columns of a right input.
    pub fn right_piece(&self, columns: Range<usize>) -> Piece {
        self.piece(self.right_items(&self.columns.list[columns], "both"))
    }

    /// The piece that writes the left's own cell in a column that has a fallback.
    pub fn fallback_piece(&self, column: usize) -> Piece {
        let OutputColumn { name, fallback, .. } = &self.columns.list[column];
        self.piece(fallback.iter().map(|fallback| Item::Cell(self.label(name), fallback.clone())).collect())
    }

    /// The same for a row that has no left row.
    pub fn missing_fallback_piece(&self, column: usize) -> Piece {
        self.piece(self.filled(&self.columns.list[column]).map(Item::Constant).into_iter().collect())
    }

    /// The piece that writes some neighbouring columns for a row of `input` that has no left row. `keys` are the
    /// left and right keys of its join: each right key stands in its left key's column.
    pub fn right_only_piece(
        &self,
        columns: Range<usize>,
        input: usize,
        keys: &[(InputColumn, Column)],
    ) -> Piece {
        let mut items = Vec::new();
        for run in self.columns.list[columns].chunk_by(|a, b| a.source.input == b.source.input) {
            if run[0].source.input == input {
                items.extend(self.right_items(run, "right_only"));
            } else {
                items.extend(run.iter().filter_map(|column| self.right_only_cell(column, keys)));
            }
        }
        self.piece(items)
    }

    fn right_items(&self, mut columns: &[OutputColumn], indicator: &str) -> Vec<Item> {
        let input = columns[0].source.input;
        let members =
            self.take_members(&mut columns, input).filter(|members| !members.is_empty()).map(|members| {
                let mut labels = vec![None; self.inputs[input].schema.own];
                for member in members {
                    labels[member.source.column.index.unwrap_or_default()] = Some(self.label(&member.name));
                }
                Item::Members(labels)
            });
        members.into_iter().chain(self.cells(columns, indicator)).collect()
    }

    /// Where JSON records are merged into JSON, each keeps the order of its own members. In that case this
    /// removes the leading JSON members from `columns` and returns them. Columns from folders' names remain.
    fn take_members<'c>(&self, columns: &mut &'c [OutputColumn], input: usize) -> Option<&'c [OutputColumn]> {
        let input = Some(&self.inputs[input]).filter(|input| input.is_json())?;
        let is_member =
            |output: &&OutputColumn| output.source.column.index.is_some_and(|index| index < input.schema.own);
        let count = columns.iter().take_while(is_member).count();
        (self.syntax == Syntax::Json && self.columns.keeps_record_order)
            .then(|| columns.split_off(..count))
            .flatten()
    }

    /// The items that write columns one by one, or as runs where the syntax has no labels.
    fn cells(&self, columns: &[OutputColumn], indicator: &str) -> Vec<Item> {
        let mut items = Vec::new();
        for OutputColumn { name, source: InputColumn { column, .. }, role, .. } in columns {
            match (column, items.last_mut()) {
                _ if *role == ColumnRole::Indicator => {
                    items.push(Item::Constant(self.constant(name, Value::Text(indicator.into()))))
                }
                _ if self.syntax == Syntax::Json => items.push(Item::Cell(self.label(name), column.clone())),
                (&Column { index: Some(index), path: None }, Some(Item::Columns(run)))
                    if run.end == index =>
                {
                    run.end += 1;
                }
                (&Column { index: Some(index), path: None }, _) => {
                    items.push(Item::Columns(index..index + 1))
                }
                _ => items.push(Item::Cell(Buffer::default(), column.clone())),
            }
        }
        items
    }

    /// What a row without a left row has in a left column: a right key, an object that holds keys, or the fill.
    fn right_only_cell(&self, output: &OutputColumn, keys: &[(InputColumn, Column)]) -> Option<Item> {
        if let Some((_, right_key)) = keys.iter().find(|(key, _)| key.is(&output.source)) {
            return Some(Item::Cell(self.label(&output.name), right_key.clone()));
        }
        let (head, depth) = match &output.source.column.path {
            Some(path) => (Some(path.head), &path.steps[..]),
            None => (output.source.column.index, &[][..]),
        };
        let inside =
            keys.iter().filter(|(key, _)| key.input == output.source.input).filter_map(|(key, right_key)| {
                let path = key
                    .column
                    .path
                    .as_ref()
                    .filter(|path| key.column.index.is_none() && Some(path.head) == head)?;
                Some((path.steps.strip_prefix(depth)?, right_key))
            });
        let (mut cells, mut text) = (Vec::new(), Buffer::default());
        nest(inside.collect(), &mut text, &mut cells);
        if cells.is_empty() {
            self.filled(output).map(Item::Constant)
        } else {
            Some(Item::Nested(self.label(&output.name), cells, text))
        }
    }
}

fn member_label(opening: u8, name: &str) -> Buffer {
    let mut label = Buffer::from(&[opening][..]);
    extend_string(&mut label, name.as_bytes());
    label.push(b':');
    label
}

/// Spells a JSON object that has each column at its path. `text` holds the text that precedes the next cell, and
/// is left with the text that follows the last.
fn nest(paths: Vec<(&[String], &Column)>, text: &mut Buffer, cells: &mut Vec<(Buffer, Column)>) {
    let mut members: BTreeMap<&String, Vec<_>> = BTreeMap::new();
    for (steps, column) in paths {
        match steps.split_first() {
            Some((step, rest)) => members.entry(step).or_default().push((rest, column)),
            None => return cells.push((std::mem::take(text), column.clone())),
        }
    }
    for (index, (name, paths)) in members.into_iter().enumerate() {
        text.extend(&member_label(if index == 0 { b'{' } else { b',' }, name));
        nest(paths, text, cells);
    }
    text.push(b'}');
}
