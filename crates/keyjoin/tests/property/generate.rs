//! Seeded tables, queries and ways to run them.

use std::ops::Range;

use fastrand::Rng;
use keyjoin_engine::options::{How, Keep, KeyOptions, Strategy, Validate};
use keyjoin_formats::options::Format;
use keyjoin_kernel::matcher::Direction;
use keyjoin_runtime::resources::TestOverrides;

use crate::compare::{AsOf, Reading};
use crate::naive::{Column, Joined, Projection, Query, Side};
use crate::table::{Cell, Row, Table};

const KINDS: [How; 6] = [How::Inner, How::Left, How::Right, How::Full, How::Semi, How::Anti];
const KEEPS: [Option<Keep>; 3] = [None, Some(Keep::First), Some(Keep::Last)];
const DIRECTIONS: [Direction; 3] = [Direction::Backward, Direction::Forward, Direction::Nearest];
const RULES: [Validate; 3] = [Validate::OneToOne, Validate::ManyToOne, Validate::OneToMany];
const DATE_FORMATS: [&str; 3] = ["%d/%m/%Y", "%m/%d/%Y", "%Y-%m-%d"];

/// What sort of joins to make.
#[derive(Default)]
pub struct Shape {
    pub left_rows: Range<usize>,
    pub right_rows: Range<usize>,
    pub distinct_keys: usize,
    /// How many rows in a hundred share one key, on the left and on the right.
    pub hot_percent: [u8; 2],
    /// Keys have spellings that only an option makes equal, and some of those options are given.
    pub relaxed: bool,
    /// There are two or three right inputs.
    pub chained: bool,
    /// How many different times there are. The first join is as-of if there are any, and later ones may be.
    pub distinct_times: i32,
    /// Inputs and the output may be Parquet.
    pub parquet: bool,
    /// `--validate` or `--min-match` is given.
    pub checked: bool,
}

/// One run's inputs and options, and what must come of them.
pub struct Job {
    pub left: Table,
    pub steps: Vec<Step>,
    pub format: Format,
    pub unmatched_files: bool,
    pub validate: Option<Validate>,
    pub min_match: Option<f64>,
}

pub struct Step {
    pub right: Table,
    pub query: Query,
    pub expected: Joined,
}

/// Any 18 seeds in a row have every kind with every `keep`, or with every direction.
pub fn job(shape: &Shape, seed: usize, rng: &mut Rng) -> Job {
    let (clock, is_timed) = (rng.usize(..4), shape.distinct_times > 0);
    let left = Recipe {
        shape,
        keys: ["key", "zone"],
        time: is_timed.then_some(("at", clock)),
        // Each side's late names take one from the other side, or the one that a collision would be given.
        names: ["serial", "name", "note"],
        late: ["city", "name_right"],
    };
    let left = left.table(rng.usize(shape.left_rows.clone()), shape.hot_percent[0], rng);
    let mut relax = || shape.relaxed && rng.bool();
    let (ignore_case, numeric, match_empty) = (relax(), relax(), relax());
    let rules = KeyOptions { exact: rng.u8(..4) == 0, ignore_case, numeric, match_empty };
    let fill = rng.choice([None, None, Some("n/a"), Some("\"no\", none")]).unwrap().map(str::to_owned);
    let tolerance = rng.choice([None, Some(0), Some(1), Some(3)]).unwrap().map(|ticks| span(ticks, clock));
    let (left_reading, count) = (reading(shape, rng), if shape.chained { rng.usize(2..=3) } else { 1 });

    let mut steps: Vec<Step> = Vec::new();
    for index in 0..count {
        let so_far = steps.last().map_or(&left, |step| &step.expected.table);
        let is_as_of = is_timed && (index == 0 || rng.bool());
        let recipe = Recipe {
            shape,
            keys: [if rng.bool() { "key" } else { "code" }, "area"],
            time: is_as_of.then(|| (if rng.bool() { "at" } else { "since" }, clock)),
            names: ["number", "name", "city"],
            late: ["note", "extra"],
        };
        let right = recipe.table(rng.usize(shape.right_rows.clone()), shape.hot_percent[1], rng);
        // A star joins on the left input's columns, and a chain on those of an earlier right input.
        let links = so_far.names.iter().filter(|name| *name == "key" || name.starts_with("link"));
        let on = [rng.choice(Vec::from_iter(links)).unwrap(), "zone"].into_iter().zip(recipe.keys);
        let on = on.take(rng.usize(usize::from(!is_as_of)..=2));
        let kind = if index == 0 { seed } else { rng.usize(..6) };
        let mut query = Query {
            on: on.map(|(left, right)| (left.to_owned(), right.to_owned())).collect(),
            how: KINDS[kind % if is_as_of { 2 } else { 6 }],
            keep: KEEPS[seed / 6 % 3].filter(|_| !is_timed),
            as_of: recipe.time.map(|(name, _)| AsOf {
                names: ("at".to_owned(), name.to_owned()),
                direction: DIRECTIONS[seed / 2 % 3],
                tolerance: tolerance.clone(),
            }),
            rules,
            readings: [left_reading.clone(), reading(shape, rng)],
            indicator: false,
            projection: Projection::Merge,
            fill: fill.clone(),
        };
        if index + 1 == count {
            query.indicator = rng.u8(..3) == 0;
            // In a chain, `--replace` chooses among all the right inputs, which this model of one join cannot.
            match projection(so_far, &right, query.how, rng) {
                Projection::Replace { .. } if count > 1 => {}
                chosen => query.projection = chosen,
            }
        }
        let expected = query.join(so_far, &right);
        steps.push(Step { right, query, expected });
    }

    let validate = (shape.checked && rng.bool()).then(|| rng.choice(RULES).unwrap());
    let counts = &steps[0].expected.left;
    // The share that matched, rounded down to a whole percentage, or the next one.
    let percent = (100 * counts.matched / counts.rows.max(1) + rng.u64(..2)).min(100) as f64;
    let min_match = (shape.checked && validate.is_none()).then_some(percent);
    Job { left, steps, format: format(shape, rng), unmatched_files: rng.u8(..3) == 0, validate, min_match }
}

fn format(shape: &Shape, rng: &mut Rng) -> Format {
    [Format::Csv, Format::Jsonl, Format::Parquet, Format::Parquet]
        [rng.usize(..if shape.parquet { 4 } else { 2 })]
}

fn reading(shape: &Shape, rng: &mut Rng) -> Reading {
    let nulls = ["\\N", "NULL"].into_iter().filter(|_| shape.relaxed && rng.bool());
    Reading {
        nulls: nulls.map(str::to_owned).collect(),
        date_format: rng.choice(DATE_FORMATS).filter(|_| shape.relaxed && rng.u8(..3) > 0),
    }
}

struct Recipe<'a> {
    shape: &'a Shape,
    keys: [&'static str; 2],
    /// The column of times, and their sort of [`time`].
    time: Option<(&'static str, usize)>,
    /// The first numbers the rows, so that no two are alike and none is blank.
    names: [&'static str; 3],
    /// Members that only the last rows of JSON may have.
    late: [&'static str; 2],
}

impl Recipe<'_> {
    fn table(&self, count: usize, hot_percent: u8, rng: &mut Rng) -> Table {
        let shape = self.shape;
        let format = Some(format(shape, rng)).filter(|&format| count > 0 || format != Format::Jsonl);
        let format = format.unwrap_or(Format::Csv);
        let mut header = [&self.keys[..], &self.names].concat();
        header.extend(self.time.map(|(name, _)| name));
        header.extend(shape.chained.then_some("link"));
        rng.shuffle(&mut header);
        let mut names: Vec<String> = header.iter().map(|&name| name.to_owned()).collect();
        let mut rows = Vec::new();
        for number in 0..count {
            let is_hot = rng.u8(..100) < hot_percent;
            let mut cell = |name: &str| match self.time {
                Some((own, clock)) if name == own => time(shape.distinct_times, clock, rng),
                _ if is_hot && self.keys.contains(&name) => Cell::Text("hot".to_owned()),
                _ if name == self.keys[0] || name == "link" => key(shape.distinct_keys, shape.relaxed, rng),
                _ if name == self.keys[1] => key(2, false, rng),
                _ if name == self.names[0] => Cell::Json(number.to_string()),
                _ => value(rng),
            };
            let mut cells: Vec<_> = header.iter().map(|&name| (name.to_owned(), cell(name))).collect();
            if format == Format::Csv {
                cells.iter_mut().for_each(|(_, cell)| *cell = Cell::Text(cell.text().to_owned()));
            } else if format == Format::Parquet {
                cells = Row(cells).as_strings(&names).0;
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
fn key(distinct: usize, relaxed: bool, rng: &mut Rng) -> Cell {
    let number = rng.usize(..distinct);
    let text = match number % 6 {
        _ if relaxed && rng.u8(..4) > 0 => loosely_spelled(number, rng),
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

/// A key whose spellings are equal only under some option.
fn loosely_spelled(number: usize, rng: &mut Rng) -> String {
    let (day, month) = (1 + number / 7 % 3, 1 + rng.usize(..2));
    let spellings = match number % 7 {
        0 => ["#", "00#", "#.0", "#0E-1"],
        1 => ["-#.5", "-0#.50", "-#5e-1", "#.5"],
        // A float cannot tell these apart.
        2 => ["900719925474099300#", "0900719925474099300#", "900719925474099300#.0", "900719925474099301#"],
        3 => ["Straße#w", "STRASSE#W", "strasse#Ｗ", "CAFÉ#"],
        4 => ["D/M/2031", "M/D/2031", "2031-M-D", "2031-D-M"],
        5 => ["\\N", "NULL", "none", ""],
        // These are too long to be compared as they are.
        _ => return format!("{}{number}", rng.choice(["long", "LONG"]).unwrap().repeat(255 + number % 3)),
    };
    let spelling = rng.choice(spellings).unwrap().replace('#', &number.to_string());
    spelling.replace('D', &format!("{day:02}")).replace('M', &format!("{month:02}"))
}

/// One of `distinct` times, or none. The clocks are whole numbers, halves, and times with a zone and without.
fn time(distinct: i32, clock: usize, rng: &mut Rng) -> Cell {
    let tick = rng.i32(0..distinct);
    let iso = |minutes: i32| {
        format!("2031-05-{:02}T{:02}:{:02}:00", 1 + minutes / 1440, minutes / 60 % 24, minutes % 60)
    };
    match (clock, rng.u8(..20)) {
        (_, 0) => Cell::Null,
        (_, 1) => Cell::Text(String::new()),
        (0, _) => Cell::Json((tick - 12).to_string()),
        (1, ..10) => Cell::Json((f64::from(tick - 5) / 2.0).to_string()),
        (1, _) => Cell::Text(format!("{:.2}", f64::from(tick - 5) / 2.0)),
        (2, ..10) => Cell::Text(iso(1400 + 20 * tick) + "Z"),
        (2, _) => Cell::Text(iso(1520 + 20 * tick) + "+02:00"),
        _ => Cell::Text(iso(1400 + 20 * tick)),
    }
}

/// The distance between times that are `ticks` apart.
fn span(ticks: u8, clock: usize) -> String {
    match clock {
        0 => ticks.to_string(),
        1 => (f64::from(ticks) / 2.0).to_string(),
        _ => format!("{}m", 20 * ticks),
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

fn projection(left: &Table, right: &Table, how: How, rng: &mut Rng) -> Projection {
    let has_right = !matches!(how, How::Semi | How::Anti);
    let column = |number: usize, side: Side, rng: &mut Rng| {
        let names = if side == Side::Left { &left.names } else { &right.names };
        Column { side, source: rng.choice(names).unwrap().clone(), name: format!("c{number}") }
    };
    match rng.u8(..4) {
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
    }
}

/// What must make no difference to the rows.
#[derive(Clone, Copy, Debug)]
pub struct Mode {
    pub strategy: Option<Strategy>,
    pub threads: usize,
    pub overrides: TestOverrides,
    pub unordered: bool,
    /// It runs as a cluster's tasks, on splits of this size.
    pub split_bytes: Option<u64>,
}

pub const MODES: usize = 6;

/// Both strategies at ease, then both and the automatic choice under overrides, then a cluster.
pub fn modes(rows: usize, rng: &mut Rng) -> [Mode; MODES] {
    let (map, reduce) = (Some(Strategy::MapSide), Some(Strategy::ReduceSide));
    let at_ease = |strategy, threads| Mode {
        strategy,
        threads,
        overrides: TestOverrides::default(),
        unordered: false,
        split_bytes: None,
    };
    let threads = rng.usize(1..=2);
    let (split_bytes, on_cluster) =
        (Some(rng.u64(8..40) * (rows as u64 + 4)), [map, reduce, None][rng.usize(..3)]);
    let mut strained = |strategy| {
        let overrides = TestOverrides {
            chunk_bytes: Some(if rng.bool() { rng.usize(1..=64) } else { rng.usize(64..1000) }),
            table_bytes: (strategy != map).then(|| rng.usize(16..6000)),
            sample_bytes: rng.bool().then(|| rng.usize(2..300)),
            part_bytes: (rng.u8(..4) == 0).then(|| rng.u64(1000..20_000)),
            constant_hash: rng.u8(..4) == 0,
        };
        Mode {
            strategy,
            threads: rng.usize(1..=4),
            overrides,
            unordered: rng.u8(..8) == 0,
            split_bytes: None,
        }
    };
    let tasks = strained(on_cluster);
    let overrides = TestOverrides {
        part_bytes: None,
        chunk_bytes: tasks.overrides.chunk_bytes.map(|bytes| bytes + 60),
        ..tasks.overrides
    };
    let tasks = Mode { threads, unordered: true, split_bytes, overrides, ..tasks };
    [
        at_ease(map, threads),
        at_ease(reduce, 3 - threads),
        strained(map),
        strained(reduce),
        strained(None),
        tasks,
    ]
}
