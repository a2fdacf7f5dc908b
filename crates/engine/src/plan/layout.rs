//! Cuts an output row into pieces that come from the left and from the right in turn.
//!
//! ```text
//! 1,周一  ,管理员,  1230  \n        --replace 3=2
//! left    right     left  right
//! ```
//!
//! The right's pieces carry the delimiters between pieces and the row's end, since they are rendered once
//! and the left's, if they can be, not at all.

use std::collections::BTreeMap;

use keyjoin_kernel::cell::{Syntax, Value};
use keyjoin_kernel::escape::extend_string;
use keyjoin_kernel::render::{Item, Piece};
use keyjoin_kernel::splice::RowFrame;
use keyjoin_kernel::table::Shape;
use keyjoin_kernel::{Buffer, Column};

use super::OutputFormat;
use super::columns::{Columns, OutputColumn};
use crate::Format;
use crate::error::{Result, usage};
use crate::input::Input;
use crate::side::Side;

/// How to write the rows of one scan.
pub(crate) struct Layout {
    pub syntax: Syntax,
    /// The pieces from the scanned row.
    pub left: Vec<Piece>,
    /// The pieces from its match, one after each of those.
    pub right: Vec<Piece>,
    /// The entry that stands in for a missing match.
    pub blank: Buffer,
    pub frame: RowFrame,
}

impl Layout {
    /// About how many bytes a scanned row's pieces hold beyond its own.
    pub fn overhead(&self) -> usize {
        self.left.iter().map(|piece| piece.overhead() + 16).sum()
    }
}

/// The inputs that an output's columns come from.
#[derive(Clone, Copy)]
pub(super) struct Sides<'a> {
    pub left: &'a Input,
    pub right: &'a Input,
}

impl<'a> Sides<'a> {
    pub fn of(self, side: Side) -> &'a Input {
        if side == Side::Left { self.left } else { self.right }
    }
}

pub(super) struct Layouts<'a> {
    syntax: Syntax,
    row_end: &'static [u8],
    /// A missing side's cell; none where it is left out.
    fill: Option<Buffer>,
    sides: Sides<'a>,
}

impl<'a> Layouts<'a> {
    pub fn new(format: &OutputFormat, fill: Option<&str>, sides: Sides<'a>) -> Result<Self> {
        let syntax = format.syntax;
        let mut cell = Buffer::default();
        let value = fill
            .filter(|&fill| !(format.format == Format::Hive && fill == "\\N"))
            .map_or(Value::Null, |fill| Value::Text(fill.into()));
        if syntax.encode(value, &mut cell).is_err() {
            return usage("--fill holds a line break or the delimiter, which the output format cannot");
        }
        let fill = (fill.is_some() || syntax != Syntax::Json).then_some(cell);
        Ok(Self { syntax, row_end: format.row_end(), fill, sides })
    }

    fn delimiter(&self) -> Buffer {
        match self.syntax {
            Syntax::Delimited(dialect) => Buffer::from(&[dialect.delimiter.byte()][..]),
            _ => Buffer::default(),
        }
    }

    fn label(&self, name: &str) -> Buffer {
        if self.syntax == Syntax::Json { member_label(b',', name) } else { Buffer::default() }
    }

    /// A column with the same value in every row.
    fn constant(&self, name: &str, value: Value) -> Buffer {
        let mut cell = self.label(name);
        // An output whose delimiter is a letter and which cannot quote is not worth an error of its own.
        let _ = self.syntax.encode(value, &mut cell);
        cell
    }

    /// What a column holds in a row that lacks its side.
    fn filled(&self, column: &OutputColumn) -> Option<Buffer> {
        if column.is_indicator {
            return Some(self.constant(&column.name, Value::Text("left_only".into())));
        }
        Some(Buffer::from(&[&self.label(&column.name)[..], self.fill.as_ref()?].concat()[..]))
    }

    /// The items for neighbouring columns of one side. JSON records that are `merged` keep the order of their own
    /// members. An indicator says `sides`.
    fn items(&self, mut columns: &[OutputColumn], side: Side, merged: bool, sides: &str) -> Vec<Item> {
        let (input, mut items) = (self.sides.of(side), Vec::new());
        let is_own =
            |output: &&OutputColumn| output.column.index.is_some_and(|index| index < input.schema.own);
        let own = columns.iter().take_while(is_own).count();
        if self.syntax == Syntax::Json && merged && input.is_json() && (side == Side::Left || own > 0) {
            let mut labels = vec![None; if side == Side::Left { 0 } else { input.schema.own }];
            for output in columns.split_off(..own).into_iter().flatten().filter(|_| side == Side::Right) {
                labels[output.column.index.unwrap_or_default()] = Some(self.label(&output.name));
            }
            items.push(if side == Side::Left { Item::Record } else { Item::Members(labels) });
        }
        for OutputColumn { name, column, is_indicator, .. } in columns {
            match (column, items.last_mut()) {
                _ if *is_indicator => {
                    items.push(Item::Constant(self.constant(name, Value::Text(sides.into()))))
                }
                _ if self.syntax == Syntax::Json => items.push(Item::Cell(self.label(name), column.clone())),
                (Column { index: Some(index), path: None }, Some(Item::Columns(run)))
                    if run.end == *index =>
                {
                    run.end += 1
                }
                (Column { index: Some(index), path: None }, _) => {
                    items.push(Item::Columns(*index..index + 1))
                }
                _ => items.push(Item::Cell(Buffer::default(), column.clone())),
            }
        }
        items
    }

    /// The layout of rows that have a left row.
    pub fn joined(&self, columns: &Columns) -> Layout {
        let (mut left, mut right, mut blank) = (Vec::new(), Vec::new(), Vec::new());
        let mut rest = &columns.list[..];
        while left.is_empty() || !rest.is_empty() {
            let mut take = |side: Side| {
                let count = rest.iter().take_while(|column| column.side == side).count();
                rest.split_off(..count).unwrap_or_default()
            };
            let (from_left, from_right) = (take(Side::Left), take(Side::Right));
            let before = if from_left.is_empty() || from_right.is_empty() {
                Buffer::default()
            } else {
                self.delimiter()
            };
            let after = if rest.is_empty() { Buffer::from(self.row_end) } else { self.delimiter() };
            let fills: Vec<Vec<u8>> =
                from_right.iter().filter_map(|column| Some(self.filled(column)?.to_vec())).collect();
            blank.push(Buffer::from(&[&before[..], &fills.join(&self.delimiter()[..]), &after].concat()[..]));
            left.push(Piece {
                items: self.items(from_left, Side::Left, columns.merged, "both"),
                ..Piece::default()
            });
            right.push(Piece {
                before,
                items: self.items(from_right, Side::Right, columns.merged, "both"),
                after,
            });
        }
        let frame = RowFrame::new(self.syntax, self.row_end);
        Layout { syntax: self.syntax, left, right, blank: Shape::constant_entry(&blank), frame }
    }

    /// The layout of right rows that matched nothing, after a null if they are `located`. Their keys stand in the
    /// left's key columns.
    pub fn right_only(&self, columns: &Columns, keys: &[(Column, Column)], located: bool) -> Layout {
        let mut items: Vec<Item> =
            located.then(|| Item::Constant(self.constant("", Value::Null))).into_iter().collect();
        for run in columns.list.chunk_by(|a, b| a.side == b.side) {
            match run[0].side {
                Side::Right => items.extend(self.items(run, Side::Right, columns.merged, "right_only")),
                Side::Left => items.extend(run.iter().filter_map(|column| self.stand_in(column, keys))),
            }
        }
        Layout {
            syntax: self.syntax,
            left: vec![Piece { items, ..Piece::default() }],
            right: Vec::new(),
            blank: Shape::constant_entry(&[Buffer::from(self.row_end)]),
            frame: RowFrame::new(self.syntax, self.row_end),
        }
    }

    /// What a right-only row has in a left column.
    fn stand_in(&self, output: &OutputColumn, keys: &[(Column, Column)]) -> Option<Item> {
        let is_this =
            |key: &Column| *key == output.column || (key.index.is_some() && key.index == output.column.index);
        if let Some((_, right_key)) = keys.iter().find(|(key, _)| is_this(key)) {
            return Some(Item::Cell(self.label(&output.name), right_key.clone()));
        }
        let (head, depth) = match &output.column.path {
            Some(path) => (Some(path.head), &path.steps[..]),
            None => (output.column.index, &[][..]),
        };
        let inside = keys.iter().filter_map(|(key, right_key)| {
            let path = key.path.as_ref().filter(|path| key.index.is_none() && Some(path.head) == head)?;
            Some((path.steps.strip_prefix(depth)?, right_key))
        });
        let (mut cells, mut text) = (Vec::new(), Buffer::default());
        nest(inside.collect(), &mut text, &mut cells);
        match cells.is_empty() {
            true => self.filled(output).map(Item::Constant),
            false => Some(Item::Nested(self.label(&output.name), cells, text)),
        }
    }
}

fn member_label(opening: u8, name: &str) -> Buffer {
    let mut label = Buffer::from(&[opening][..]);
    extend_string(&mut label, name.as_bytes());
    label.push(b':');
    label
}

/// Spells an object that has each column at its path. `text` holds what is to precede the next cell.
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
