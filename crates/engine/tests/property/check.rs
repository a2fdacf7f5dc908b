//! Runs the engine on generated tables, and compares what it does with the naive join.

use std::fs;
use std::ops::Range;
use std::path::Path;

use fastrand::Rng;
use keyjoin_engine::{Counts, Format, How, Keep, Options, Progress, Report, RightSource};

use crate::generate::{self, Mode, Shape};
use crate::naive::{Column, Projection, Query, Side};
use crate::table::Table;

const KINDS: [How; 6] = [How::Inner, How::Left, How::Right, How::Full, How::Semi, How::Anti];
const KEEPS: [Option<Keep>; 3] = [None, Some(Keep::First), Some(Keep::Last)];

/// Checks one join for each seed, in every mode. Any 18 seeds in a row have every kind with every `keep`.
pub fn joins(shape: &Shape, seeds: Range<usize>) -> Vec<(Mode, Report)> {
    seeds.flat_map(|seed| join(shape, seed)).collect()
}

fn join(shape: &Shape, seed: usize) -> [(Mode, Report); 5] {
    let (rng, folder) = (&mut Rng::with_seed(seed as u64), tempfile::tempdir().unwrap());
    let tables = generate::tables(shape, rng);
    let query = generate::query(&tables, KINDS[seed % 6], KEEPS[seed / 6 % 3], rng);
    let format = generate::format(rng);
    let mut expected = query.join(&tables.left, &tables.right);
    expected.left.skipped = tables.left.save(&folder.path().join("left"), rng);
    expected.right.skipped = tables.right.save(&folder.path().join("right"), rng);
    let expected_records = records_of(&expected.table, format);

    let mut first_bytes = None;
    generate::modes(rng).map(|mode| {
        let (left, right) = (tables.left.format, tables.right.format);
        let case = format!("seed {seed}: {left:?} and {right:?} to {format:?}\n{query:?}\n{mode:?}");
        let options = options(folder.path(), &query, format, mode);
        let report = keyjoin_engine::run(&options, &Progress::default());
        let report = report.unwrap_or_else(|error| panic!("{error}\n{case}"));
        let text = output(options.output.path.as_deref().unwrap(), format);

        let (mut found, mut wanted) = (records_in(&text, format), expected_records.clone());
        if mode.unordered {
            found.sort();
            wanted.sort();
        }
        for index in 0..found.len().max(wanted.len()) {
            assert_eq!(found.get(index), wanted.get(index), "record {index} of {case}");
        }
        assert!(
            mode.unordered || *first_bytes.get_or_insert_with(|| text.clone()) == text,
            "other bytes in {case}"
        );

        let nameless = |counts: &Counts| Counts { name: String::new(), ..counts.clone() };
        // A join that filters the right side does not count its repeated keys.
        let duplicate_keys = report.right[0].duplicate_keys.and(expected.right.duplicate_keys);
        assert_eq!(nameless(&report.left), expected.left, "{case}");
        assert_eq!(nameless(&report.right[0]), Counts { duplicate_keys, ..expected.right.clone() }, "{case}");
        assert_eq!(report.rows_out, expected.table.rows.len() as u64, "{case}");
        assert!(mode.strategy.is_none_or(|strategy| strategy == report.strategy), "{case}");
        (mode, report)
    })
}

fn options(folder: &Path, query: &Query, format: Format, mode: Mode) -> Options {
    let mut options = Options {
        left: folder.join("left"),
        keep: query.keep,
        exact: query.exact,
        strategy: mode.strategy,
        threads: Some(mode.threads),
        memory: Some(64 << 20),
        unordered: mode.unordered,
        strain: mode.strain,
        ..Options::default()
    };
    let pairs: Vec<String> = query.on.iter().map(|(left, right)| format!("{left}={right}")).collect();
    options.right.source = RightSource::Path(folder.join("right"));
    options.right.on = Some(pairs.join(","));
    options.right.how = query.how;
    options.columns.fill = query.fill.clone();
    match &query.projection {
        Projection::Merge => {}
        Projection::Replace { left, right } => options.columns.replace = Some(format!("{left}={right}")),
        Projection::Select(columns) => {
            let item = |Column { side, source, name }: &Column| {
                format!("{}.{source} as {name}", if *side == Side::Left { "left" } else { "right" })
            };
            options.columns.select = Some(columns.iter().map(item).collect::<Vec<_>>().join(","));
        }
    }
    options.output.path = Some(folder.join(if mode.strain.part_bytes.is_some() { "parts/" } else { "file" }));
    options.output.overwrite = mode.strain.part_bytes.is_some();
    options.output.format = Some(format);
    options
}

/// The text of a file, or of a directory's parts with their header just once.
fn output(path: &Path, format: Format) -> String {
    if path.is_file() {
        return fs::read_to_string(path).unwrap();
    }
    let mut paths: Vec<_> = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    assert_eq!(paths.remove(0), path.join("_SUCCESS"));
    let parts: Vec<String> = paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    let header = if format == Format::Csv { parts[0].split_inclusive('\n').next().unwrap() } else { "" };
    let bodies = parts.iter().map(|part| part.strip_prefix(header).expect("each part has the header"));
    [header].into_iter().chain(bodies).collect()
}

/// CSV as cells, since its quoting is not promised; JSON as whole lines.
fn records_in(text: &str, format: Format) -> Vec<Vec<String>> {
    if format == Format::Jsonl {
        return text.lines().map(|line| vec![line.to_owned()]).collect();
    }
    let reader = csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(text.as_bytes());
    reader.into_records().map(|record| record.unwrap().iter().map(str::to_owned).collect()).collect()
}

fn records_of(table: &Table, format: Format) -> Vec<Vec<String>> {
    if format == Format::Jsonl {
        return table.rows.iter().map(|row| vec![row.json()]).collect();
    }
    let rows =
        table.rows.iter().map(|row| table.names.iter().map(|name| row.text(name).to_owned()).collect());
    [table.names.clone()].into_iter().chain(rows).collect()
}
