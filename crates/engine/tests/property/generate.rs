//! Seeded tables, queries and ways to run them.

use std::ops::Range;

use fastrand::Rng;
use keyjoin_engine::{Format, How, Keep, Strain, Strategy};

use crate::naive::{Column, Projection, Query, Side};
use crate::table::{Cell, Row, Table};

/// What sort of tables to make.
pub struct Shape {
    pub left_rows: Range<usize>,
    pub right_rows: Range<usize>,
    pub distinct_keys: usize,
    /// How many rows in a hundred share one key, on the left and on the right.
    pub hot_percent: [u8; 2],
}

/// Two tables and their keys.
pub struct Tables {
    pub left: Table,
    pub right: Table,
    pub on: Vec<(String, String)>,
}

pub fn format(rng: &mut Rng) -> Format {
    if rng.bool() { Format::Csv } else { Format::Jsonl }
}

pub fn tables(shape: &Shape, rng: &mut Rng) -> Tables {
    let on = [("key", if rng.bool() { "key" } else { "code" }), ("zone", "area")];
    let on = &on[..rng.usize(1..=2)];
    let (left_keys, right_keys): (Vec<_>, Vec<_>) = on.iter().copied().unzip();
    // Each side's late names take one from the other side, or the one that a collision would be given.
    let left = Recipe { keys: left_keys, names: ["serial", "name", "note"], late: ["city", "name_right"] };
    let right = Recipe { keys: right_keys, names: ["number", "name", "city"], late: ["note", "extra"] };
    Tables {
        left: left.table(rng.usize(shape.left_rows.clone()), shape.distinct_keys, shape.hot_percent[0], rng),
        right: right.table(
            rng.usize(shape.right_rows.clone()),
            shape.distinct_keys,
            shape.hot_percent[1],
            rng,
        ),
        on: on.iter().map(|&(left, right)| (left.to_owned(), right.to_owned())).collect(),
    }
}

struct Recipe {
    keys: Vec<&'static str>,
    /// The first numbers the rows, so that no two are alike and none is blank.
    names: [&'static str; 3],
    /// Members that only the last rows of JSON may have.
    late: [&'static str; 2],
}

impl Recipe {
    fn table(&self, count: usize, distinct_keys: usize, hot_percent: u8, rng: &mut Rng) -> Table {
        let format = if count == 0 { Format::Csv } else { format(rng) };
        let is_json = format == Format::Jsonl;
        let mut header = [&self.keys[..], &self.names].concat();
        rng.shuffle(&mut header);
        let mut names: Vec<String> = header.iter().map(|&name| name.to_owned()).collect();
        let mut rows = Vec::new();
        for number in 0..count {
            let is_hot = rng.u8(..100) < hot_percent;
            let mut cell = |name: &str| match self.keys.iter().position(|key| *key == name) {
                Some(_) if is_hot => Cell::Text("hot".to_owned()),
                Some(part) => key(if part == 0 { distinct_keys } else { 2 }, rng),
                None if name == self.names[0] => Cell::Json(number.to_string()),
                None => value(rng),
            };
            let mut cells: Vec<_> = header.iter().map(|&name| (name.to_owned(), cell(name))).collect();
            if !is_json {
                cells.iter_mut().for_each(|(_, cell)| *cell = Cell::Text(cell.text().to_owned()));
            } else if number > 0 && (rng.u8(..5) == 0 || number + 1 == count) {
                let late = self.late.iter().filter(|_| 4 * number > 3 * count);
                cells.extend(late.map(|&name| (name.to_owned(), value(rng))));
                cells.retain(|_| rng.u8(..3) > 0);
                rng.shuffle(&mut cells);
            }
            for (name, _) in &cells {
                if !names.contains(name) {
                    names.push(name.clone());
                }
            }
            rows.push(Row(cells));
        }
        Table { format, names, rows }
    }
}

/// One of `distinct` keys in one of its spellings, or an empty one.
fn key(distinct: usize, rng: &mut Rng) -> Cell {
    let number = rng.usize(..distinct);
    let text = match number % 6 {
        0 | 1 if rng.bool() => return Cell::Json(number.to_string()),
        0 | 1 => number.to_string(),
        2 => format!("0{}", number - 1),
        3 => format!("caf{}{number}", if rng.bool() { "é" } else { "e\u{301}" }),
        4 => format!("键,\"{number}\""),
        _ => format!("{}{number}", "long-".repeat(number % 11)),
    };
    match rng.u8(..30) {
        0 => Cell::Null,
        1 => Cell::Text(rng.choice(["", " ", "\u{a0}"]).unwrap().to_owned()),
        2 | 3 => Cell::Text(format!(" {text}\t")),
        4 => Cell::Text(format!("{text}\u{3000}")),
        _ => Cell::Text(text),
    }
}

fn value(rng: &mut Rng) -> Cell {
    let texts = [
        "",
        "NA",
        "007",
        " a ",
        "x,y",
        "5\" nail",
        "two\nlines",
        "a\r\n1,2,3,4\n",
        "数据",
        "back\\slash",
        "}\n{",
    ];
    let json = ["12.50", "-1e400", "true", "98765432109876543210", r#"[1,"a,b"]"#, r#"{"key":1,"city":{}}"#];
    match rng.u8(..20) {
        0 => Cell::Null,
        1 => Cell::Text("wide ".repeat(rng.usize(..40))),
        2..6 => Cell::Json(rng.choice(json).unwrap().to_owned()),
        _ => Cell::Text(rng.choice(texts).unwrap().to_owned()),
    }
}

pub fn query(tables: &Tables, how: How, keep: Option<Keep>, rng: &mut Rng) -> Query {
    let has_right = !matches!(how, How::Semi | How::Anti);
    let column = |number: usize, side: Side, rng: &mut Rng| {
        let names = if side == Side::Left { &tables.left.names } else { &tables.right.names };
        Column { side, source: rng.choice(names).unwrap().clone(), name: format!("c{number}") }
    };
    let projection = match rng.u8(..4) {
        0 => Projection::Select(
            (0..rng.usize(1..6))
                .map(|number| {
                    column(number, if has_right && rng.bool() { Side::Right } else { Side::Left }, rng)
                })
                .collect(),
        ),
        1 if has_right => Projection::Replace {
            left: column(0, Side::Left, rng).source,
            right: column(0, Side::Right, rng).source,
        },
        _ => Projection::Merge,
    };
    let fill = rng.choice([None, None, Some("n/a"), Some("\"no\", none")]).unwrap().map(str::to_owned);
    Query { on: tables.on.clone(), how, keep, exact: rng.u8(..4) == 0, projection, fill }
}

/// What must make no difference to the rows.
#[derive(Clone, Copy, Debug)]
pub struct Mode {
    pub strategy: Option<Strategy>,
    pub threads: usize,
    pub strain: Strain,
    pub unordered: bool,
}

/// None where the table must hold the whole right side.
fn least_table_bytes(strategy: Option<Strategy>) -> Option<usize> {
    let empty = keyjoin_kernel::table::table_size(0, 0);
    match strategy {
        Some(Strategy::MapSide) => None,
        Some(Strategy::ReduceSide) => Some(empty),
        // A filter of left keys may take a quarter.
        None => Some(empty * 4 / 3),
    }
}

/// Both strategies at ease, then both and the automatic choice under strain.
pub fn modes(rng: &mut Rng) -> [Mode; 5] {
    let (map, reduce) = (Some(Strategy::MapSide), Some(Strategy::ReduceSide));
    let at_ease = |strategy, threads| Mode { strategy, threads, strain: Strain::default(), unordered: false };
    let threads = rng.usize(1..=2);
    let mut strained = |strategy| {
        let strain = Strain {
            chunk_bytes: Some(if rng.bool() { rng.usize(1..=64) } else { rng.usize(64..1000) }),
            table_bytes: least_table_bytes(strategy).map(|least| least + rng.usize(..6000)),
            sample_bytes: rng.bool().then(|| rng.usize(2..300)),
            part_bytes: (rng.u8(..4) == 0).then(|| rng.u64(1000..20_000)),
            constant_hash: rng.u8(..4) == 0,
        };
        Mode { strategy, threads: rng.usize(1..=4), strain, unordered: rng.u8(..8) == 0 }
    };
    [at_ease(map, threads), at_ease(reduce, 3 - threads), strained(map), strained(reduce), strained(None)]
}
