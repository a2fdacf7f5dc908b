//! Runs the engine on generated tables, and compares what it does with the naive join.

use std::fs;
use std::ops::Range;
use std::path::Path;

use fastrand::Rng;
use keyjoin_engine::options::{Cluster, Options, Right};
use keyjoin_engine::report::{Counts, Report};
use keyjoin_formats::options::{Format, ReadOptions, Source};
use keyjoin_runtime::error::Error;
use keyjoin_runtime::progress::Progress;

use crate::compare::Reading;
use crate::generate::{self, Job, Mode, Shape, Step};
use crate::host::Unruly;
use crate::naive::{Column, INDICATOR, Projection, Side};
use crate::table::{Table, convert};

/// Checks one job for each seed, in every mode, and returns the runs that rightly passed their checks.
pub fn joins(shape: &Shape, seeds: Range<usize>) -> Vec<(Mode, Report)> {
    seeds.flat_map(|seed| join(shape, seed)).collect()
}

fn join(shape: &Shape, seed: usize) -> Vec<(Mode, Report)> {
    let rng = &mut Rng::with_seed(seed as u64);
    let (mut job, folder) = (generate::job(shape, seed, rng), tempfile::tempdir().unwrap());
    job.steps[0].expected.left.skipped = job.left.save(&folder.path().join("left"), rng);
    for (index, step) in job.steps.iter_mut().enumerate() {
        step.expected.right.skipped = step.right.save(&folder.path().join(format!("right{index}")), rng);
    }
    let steps: Vec<_> = job.steps.iter().map(|step| (step.right.format, &step.query)).collect();
    let described = format!("seed {seed}: {:?} to {:?}, with {steps:?}", job.left.format, job.format);

    let (mut first_text, mut runs) = (None, Vec::new());
    for mode in generate::modes(job.left.rows.len() + job.steps[0].right.rows.len(), rng) {
        let (case, outputs) = (format!("{described}\n{mode:?}"), tempfile::tempdir().unwrap());
        let options = options(folder.path(), outputs.path(), &job, mode);
        let ended = match mode.split_bytes {
            Some(_) => keyjoin_cluster::run_on(&mut Unruly::new(seed as u64), &options, &Progress::default()),
            None => keyjoin_engine::run_locally(&options, &Progress::default()),
        };
        let report = match (ended, passes_checks(&job)) {
            (Ok(report), true) => report,
            (Err(Error::Check(_)), false) => {
                assert_eq!(fs::read_dir(outputs.path()).unwrap().count(), 0, "files are left by {case}");
                continue;
            }
            (ended, passes) => panic!("{ended:?}, where the checks' verdict is {passes}\n{case}"),
        };
        let expected = &job.steps.last().unwrap().expected.table;
        let text =
            assert_holds(options.output.destination.path().unwrap(), job.format, expected, mode, &case);
        assert!(
            mode.unordered || *first_text.get_or_insert_with(|| text.clone()) == text,
            "other bytes in {case}"
        );
        for (right, step) in options.rights.iter().zip(&job.steps) {
            for (path, table) in
                [&right.unmatched_left, &right.unmatched_right].iter().zip(&step.expected.unmatched)
            {
                if let Some(path) = path {
                    let format = if path.extension().is_some() { job.format } else { table.format };
                    assert_holds(path, format, table, mode, &format!("{path:?} of {case}"));
                }
            }
        }
        assert_counts(&report, &job.steps, &case);
        assert_eq!(report.rows_out, expected.rows.len() as u64, "{case}");
        assert!(mode.strategy.is_none_or(|strategy| strategy == report.strategy), "{case}");
        runs.push((mode, report));
    }
    runs
}

fn passes_checks(job: &Job) -> bool {
    job.steps.iter().all(|Step { expected, .. }| {
        let Counts { rows, matched, .. } = expected.left;
        job.validate.is_none_or(|rule| expected.satisfies(rule))
            && job.min_match.is_none_or(|percent| 100 * matched >= percent as u64 * rows)
    })
}

fn assert_counts(report: &Report, steps: &[Step], case: &str) {
    let bare = |counts: &Counts| Counts {
        name: String::new(),
        commonest_unmatched: Vec::new(),
        probed: None,
        ..counts.clone()
    };
    assert_eq!(bare(&report.left), steps[0].expected.left, "{case}");
    assert_eq!(report.right.len(), steps.len(), "{case}");
    for (right, Step { expected, .. }) in report.right.iter().zip(steps) {
        // A join that filters the right side does not count its repeated keys.
        let duplicate_keys = right.duplicate_keys.and(expected.right.duplicate_keys);
        assert_eq!(bare(right), Counts { duplicate_keys, ..expected.right.clone() }, "{case}");
        assert_eq!(bare(right.probed.as_deref().unwrap_or(&report.left)), expected.left, "{case}");
    }
}

/// Compares an output with a table, and returns its text.
fn assert_holds(path: &Path, format: Format, table: &Table, mode: Mode, case: &str) -> String {
    let text = if format == Format::Parquet {
        let json = tempfile::NamedTempFile::new().unwrap();
        convert(path, &table.names[0], json.path(), Format::Jsonl);
        fs::read_to_string(json.path()).unwrap()
    } else {
        output(path, format)
    };
    let (mut found, mut wanted) = (records_in(&text, format), records_of(table, format));
    if mode.unordered {
        found.sort();
        wanted.sort();
    }
    for index in 0..found.len().max(wanted.len()) {
        assert_eq!(found.get(index), wanted.get(index), "record {index} of {case}");
    }
    text
}

fn options(inputs: &Path, outputs: &Path, job: &Job, mode: Mode) -> Options {
    let read = |reading: &Reading| ReadOptions {
        date_format: reading.date_format.map(str::to_owned),
        nulls: reading.nulls.clone(),
        ..ReadOptions::default()
    };
    let pair = |(left, right): &(String, String)| format!("{left}={right}");
    let right = |(index, Step { query, .. }): (usize, &Step)| {
        // Without an extension a file has its input's format, but a later join's left rows are in no file.
        let extension = if index == 0 { String::new() } else { format!(".{:?}", job.format).to_lowercase() };
        Right {
            source: Source::Path(inputs.join(format!("right{index}"))),
            read: read(&query.readings[1]),
            on: query.on.iter().map(pair).reduce(|all, next| format!("{all},{next}")),
            as_of: query.as_of.as_ref().map(|as_of| pair(&as_of.names)),
            how: query.how,
            unmatched_left: job.unmatched_files.then(|| outputs.join(format!("left{index}{extension}"))),
            unmatched_right: job.unmatched_files.then(|| outputs.join(format!("right{index}"))),
        }
    };
    let (first, last) = (&job.steps[0].query, &job.steps.last().unwrap().query);
    let mut options = Options {
        left: Source::Path(inputs.join("left")),
        left_read: read(&first.readings[0]),
        rights: job.steps.iter().enumerate().map(right).collect(),
        keep: first.keep,
        keys: first.rules,
        direction: first.as_of.as_ref().map(|as_of| as_of.direction),
        tolerance: first.as_of.as_ref().and_then(|as_of| as_of.tolerance.clone()),
        validate: job.validate,
        min_match: job.min_match,
        strategy: mode.strategy,
        threads: Some(mode.threads),
        memory: Some(job.steps.len() as u64 * (64 << 20)),
        unordered: mode.unordered,
        overrides: mode.overrides,
        cluster: mode.split_bytes.map(|_| Cluster { split_bytes: mode.split_bytes, ..Cluster::default() }),
        ..Options::default()
    };
    options.columns.fill = last.fill.clone();
    options.columns.indicator = last.indicator.then(|| INDICATOR.to_owned());
    match &last.projection {
        Projection::Merge => {}
        Projection::Replace { left, right } => options.columns.replace = Some(format!("{left}={right}")),
        Projection::Select(columns) => {
            let item = |Column { side, source, name }: &Column| {
                format!("{}.{source} as {name}", if *side == Side::Left { "left" } else { "right" })
            };
            options.columns.select = Some(columns.iter().map(item).collect::<Vec<_>>().join(","));
        }
    }
    options.output.destination = keyjoin_formats::options::Destination::Path(
        outputs.join(if mode.overrides.part_bytes.or(mode.split_bytes).is_some() {
            "parts/"
        } else {
            "file"
        }),
    );
    options.output.format = Some(job.format);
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
    if format != Format::Csv {
        return text.lines().map(|line| vec![line.to_owned()]).collect();
    }
    let reader = csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(text.as_bytes());
    reader.into_records().map(|record| record.unwrap().iter().map(str::to_owned).collect()).collect()
}

fn records_of(table: &Table, format: Format) -> Vec<Vec<String>> {
    if format == Format::Parquet {
        return table.rows.iter().map(|row| vec![row.as_strings(&table.names).json()]).collect();
    } else if format == Format::Jsonl {
        return table.rows.iter().map(|row| vec![row.json()]).collect();
    }
    let rows =
        table.rows.iter().map(|row| table.names.iter().map(|name| row.text(name).to_owned()).collect());
    [table.names.clone()].into_iter().chain(rows).collect()
}
