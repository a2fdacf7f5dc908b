//! The join as a nested loop, with nothing in common with the engine.
//!
//! Each rule has one place: [`Query::key`] says which keys are equal, [`Query::partners`] which right rows a
//! left row takes, and [`Query::columns`] what is written. The result is a table, so it can be joined again.

use keyjoin_engine::options::{How, Keep, KeyOptions, Validate};
use keyjoin_engine::report::Counts;

use crate::compare::{self, AsOf, Reading};
use crate::table::{Cell, Row, Table};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Left,
    Right,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub side: Side,
    /// Its name in its input.
    pub source: String,
    /// Its name in the output.
    pub name: String,
}

#[derive(Clone, Debug)]
pub enum Projection {
    Merge,
    Select(Vec<Column>),
    Replace { left: String, right: String },
}

#[derive(Clone, Debug)]
pub struct Query {
    /// The left and the right name of each part of the key.
    pub on: Vec<(String, String)>,
    pub how: How,
    pub keep: Option<Keep>,
    pub as_of: Option<AsOf>,
    pub rules: KeyOptions,
    /// The left's and the right's.
    pub readings: [Reading; 2],
    pub indicator: bool,
    pub projection: Projection,
    pub fill: Option<String>,
}

pub const INDICATOR: &str = "origin";

pub struct Joined {
    pub table: Table,
    pub left: Counts,
    pub right: Counts,
    /// The left's and the right's rows that matched nothing.
    pub unmatched: [Table; 2],
    /// How many keys repeat on the left and on the right.
    repeats: [u64; 2],
}

impl Joined {
    pub fn satisfies(&self, rule: Validate) -> bool {
        let [left, right] = self.repeats;
        (left == 0 || rule == Validate::ManyToOne) && (right == 0 || rule == Validate::OneToMany)
    }
}

/// The parts of a key, and its time, which is 0 unless the join is as-of. None matches nothing.
type Key = Option<(Vec<String>, f64)>;

impl Query {
    fn key(&self, side: Side, row: &Row) -> Key {
        let read = |(left, right): &(String, String)| {
            let cell = row.get(if side == Side::Left { left } else { right }).unwrap_or(&Cell::Null);
            cell.as_key(&self.readings[side as usize])
        };
        let part = |names| compare::key_part(read(names).0, self.rules, read(names).1);
        let time = self.as_of.as_ref().map_or(Some(0.0), |as_of| compare::time(read(&as_of.names).0));
        self.on.iter().map(part).collect::<Option<_>>().zip(time)
    }

    fn partners(&self, key: &Key, right_keys: &[Key]) -> Vec<usize> {
        let Some((parts, time)) = key else { return Vec::new() };
        let mut equal = (0..right_keys.len())
            .filter(|&row| right_keys[row].as_ref().is_some_and(|(own, _)| own == parts));
        if let Some(as_of) = &self.as_of {
            let timed = equal.map(|row| (row, right_keys[row].as_ref().unwrap().1));
            return Vec::from_iter(as_of.choose(*time, timed));
        }
        match self.keep {
            None => equal.collect(),
            Some(Keep::First) => Vec::from_iter(equal.next()),
            Some(Keep::Last) => Vec::from_iter(equal.next_back()),
        }
    }

    fn columns(&self, left: &Table, right: &Table) -> Vec<Column> {
        let column = |side, name: &String| Column { side, source: name.clone(), name: name.clone() };
        let mut columns: Vec<Column> = left.names.iter().map(|name| column(Side::Left, name)).collect();
        match &self.projection {
            Projection::Select(selected) => return selected.clone(),
            Projection::Replace { left: old, right: new } => {
                columns[left.names.iter().position(|name| name == old).unwrap()] = column(Side::Right, new);
            }
            Projection::Merge if matches!(self.how, How::Semi | How::Anti) => {}
            Projection::Merge => {
                let others = right.names.iter().filter(|name| self.on.iter().all(|(_, key)| key != *name));
                columns.extend(others.map(|name| column(Side::Right, name)));
            }
        }
        for index in 0..columns.len() {
            let Column { side, name, .. } = &columns[index];
            if *side == Side::Right
                && columns.iter().any(|other| other.side == Side::Left && other.name == *name)
            {
                let numbered = (2..).map(|number| format!("{name}_right{number}"));
                let mut names = [format!("{name}_right")].into_iter().chain(numbered);
                let free = names.find(|name| columns.iter().all(|other| other.name != *name));
                columns[index].name = free.unwrap();
            }
        }
        columns
    }

    /// The left column that `--replace` leaves as it is in a row without a match.
    fn kept_column(&self) -> Option<&String> {
        let Projection::Replace { left, .. } = &self.projection else { return None };
        let mut keys = self.on.iter().chain(self.as_of.as_ref().map(|as_of| &as_of.names));
        (self.fill.is_none() && keys.all(|(key, _)| key != left)).then_some(left)
    }

    fn row(&self, columns: &[Column], left: Option<&Row>, right: Option<&Row>) -> Row {
        let own_row = |column: &Column| if column.side == Side::Left { left } else { right };
        let cell = |column: &Column| {
            let key = self.on.iter().find(|(key, _)| column.side == Side::Left && *key == column.source);
            let from_right =
                |name| Some(Cell::FromRight(Box::new(right?.get(name)?.clone()), self.readings[1].clone()));
            match (own_row(column), key) {
                (Some(_), _) if column.side == Side::Right => from_right(&column.source),
                (Some(row), _) => row.get(&column.source).cloned(),
                (None, Some((_, right_key))) => from_right(right_key),
                (None, None) => match self.kept_column().filter(|_| column.side == Side::Right) {
                    Some(own) => left?.get(own).cloned(),
                    None => self.fill.clone().map(Cell::Filled),
                },
            }
        };
        let mut columns: Vec<&Column> = columns.iter().collect();
        if matches!(self.projection, Projection::Merge) {
            // Merged objects keep the order of their own members.
            columns.sort_by_key(|column| {
                let place =
                    own_row(column).and_then(|row| row.0.iter().position(|(name, _)| *name == column.source));
                (column.side == Side::Right, place)
            });
        }
        let cells = columns.into_iter().filter_map(|column| Some((column.name.clone(), cell(column)?)));
        let origin = match (left, right) {
            (None, _) => "right_only",
            (_, None) if self.how != How::Semi => "left_only",
            _ => "both",
        };
        let indicator = self.indicator.then(|| (INDICATOR.to_owned(), Cell::Text(origin.to_owned())));
        Row(cells.chain(indicator).collect())
    }

    pub fn join(&self, left: &Table, right: &Table) -> Joined {
        let keys = |side, table: &Table| table.rows.iter().map(|row| self.key(side, row)).collect::<Vec<_>>();
        let (left_keys, right_keys) = (keys(Side::Left, left), keys(Side::Right, right));
        let (mut left_matched, mut right_matched) = (Vec::new(), vec![false; right.rows.len()]);
        let (columns, mut rows) = (self.columns(left, right), Vec::new());
        for (row, key) in left.rows.iter().zip(&left_keys) {
            let partners = self.partners(key, &right_keys);
            left_matched.push(!partners.is_empty());
            partners.iter().for_each(|&partner| right_matched[partner] = true);
            match (self.how, partners.is_empty()) {
                (How::Left | How::Full | How::Anti, true) | (How::Semi, false) => {
                    rows.push(self.row(&columns, Some(row), None));
                }
                (How::Anti, false) | (_, true) => {}
                (_, false) => {
                    rows.extend(
                        partners
                            .iter()
                            .map(|&partner| self.row(&columns, Some(row), Some(&right.rows[partner]))),
                    );
                }
            }
        }
        if matches!(self.how, How::Right | How::Full) {
            for (index, key) in right_keys.iter().enumerate().filter(|(index, _)| !right_matched[*index]) {
                if key.is_none() || self.partners(key, &right_keys).contains(&index) {
                    rows.push(self.row(&columns, None, Some(&right.rows[index])));
                }
            }
        }
        let indicator = self.indicator.then(|| INDICATOR.to_owned());
        let names = columns.into_iter().map(|column| column.name).chain(indicator).collect();
        let unmatched = |table: &Table, matched: &[bool]| {
            let rows = table.rows.iter().zip(matched).filter(|(_, matched)| !**matched);
            Table {
                format: table.format,
                names: table.names.clone(),
                rows: rows.map(|(row, _)| row.clone()).collect(),
            }
        };
        Joined {
            table: Table { format: left.format, names, rows },
            unmatched: [unmatched(left, &left_matched), unmatched(right, &right_matched)],
            repeats: [duplicate_keys(&left_keys), duplicate_keys(&right_keys)],
            left: counts(&left_keys, &left_matched),
            right: Counts {
                duplicate_keys: Some(duplicate_keys(&right_keys)),
                ..counts(&right_keys, &right_matched)
            },
        }
    }
}

fn counts(keys: &[Key], matched: &[bool]) -> Counts {
    let (rows, matched) = (keys.len() as u64, matched.iter().filter(|&&matched| matched).count() as u64);
    let empty_keys = keys.iter().filter(|key| key.is_none()).count() as u64;
    Counts { rows, matched, unmatched: rows - matched, empty_keys, ..Counts::default() }
}

fn duplicate_keys(keys: &[Key]) -> u64 {
    let mut keys: Vec<_> = keys.iter().flatten().map(|(parts, _)| parts).collect();
    keys.sort();
    keys.chunk_by(|a, b| a == b).filter(|equal| equal.len() > 1).count() as u64
}
