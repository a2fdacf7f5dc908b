//! What the property tests do not reach of a cluster's run: misleading files, faults, and a host that fails.

#[path = "support/host.rs"]
mod host;

use std::fmt::Write;
use std::fs;
use std::ops::ControlFlow;
use std::path::Path;

use keyjoin_cluster::{Host, Round, run_on};
use keyjoin_engine::options::{Cluster, How, Options, Right, Strategy, Validate};
use keyjoin_engine::report::Report;
use keyjoin_formats::options::{Destination, Source};
use keyjoin_runtime::error::Error;
use keyjoin_runtime::progress::Progress;
use tempfile::TempDir;

use self::host::Unruly;

const STRATEGIES: [Strategy; 2] = [Strategy::MapSide, Strategy::ReduceSide];

struct Scene {
    folder: TempDir,
    options: Options,
}

fn rows(count: usize, row: impl Fn(usize) -> String) -> String {
    (0..count).fold("id,note\n".to_owned(), |mut text, index| {
        writeln!(text, "{}", row(index)).unwrap();
        text
    })
}

impl Scene {
    fn new(name: &str, left: &str, strategy: Strategy) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(name), left).unwrap();
        fs::write(folder.path().join("right.csv"), rows(500, |id| format!("{},r{id}", 2 * id))).unwrap();
        let right = Right {
            source: Source::Path(folder.path().join("right.csv")),
            on: Some("id".to_owned()),
            how: How::Full,
            ..Right::default()
        };
        let options = Options {
            left: Source::Path(folder.path().join(name)),
            rights: vec![right],
            strategy: Some(strategy),
            ..Options::default()
        };
        Self { folder, options }
    }

    fn writing(&self, directory: &str) -> Options {
        let mut options = self.options.clone();
        options.output.destination = Destination::Path(self.folder.path().join(directory));
        options
    }

    fn locally(&self) -> Result<Report, Error> {
        keyjoin_engine::run_locally(&self.writing("local/"), &Progress::default())
    }

    fn on(&self, host: &mut dyn Host, split_bytes: u64) -> Result<Report, Error> {
        let cluster = Some(Cluster { split_bytes: Some(split_bytes), ..Cluster::default() });
        run_on(host, &Options { cluster, ..self.writing("cluster/") }, &Progress::default())
    }

    fn assert_same_rows(&self) {
        let records = |directory: &str| {
            let of_part = |path: &Path| {
                let is_json = path.extension().is_some_and(|extension| extension == "jsonl");
                let mut reader = csv::ReaderBuilder::new()
                    .has_headers(!is_json)
                    .quoting(!is_json)
                    .flexible(true)
                    .from_path(path)
                    .unwrap();
                reader
                    .records()
                    .map(|record| format!("{:?}", record.unwrap().iter().collect::<Vec<_>>()))
                    .collect::<Vec<_>>()
            };
            let parts = fs::read_dir(self.folder.path().join(directory)).unwrap();
            let mut records: Vec<String> = parts.flat_map(|part| of_part(&part.unwrap().path())).collect();
            records.sort();
            records
        };
        assert!(records("local").len() >= 500);
        assert!(records("cluster") == records("local"));
    }

    fn assert_nothing_is_left(&self) {
        assert_eq!(fs::read_dir(self.folder.path()).unwrap().count(), 2, "only the inputs are there");
    }
}

#[test]
fn cells_that_hold_a_table_of_their_own_are_not_split() {
    let table = rows(12_000, |id| format!("{id},decoy"));
    for strategy in STRATEGIES {
        let scene = Scene::new(
            "left.csv",
            &rows(400, |id| if id % 140 == 7 { format!("{id},\"{table}\"") } else { format!("{id},x") }),
            strategy,
        );
        let mut host = Unruly::new(1);
        assert_eq!(scene.on(&mut host, 30_000).unwrap().left, scene.locally().unwrap().left);
        scene.assert_same_rows();
        assert!(host.rounds.len() > 2, "no guess was wrong: {:?}", host.rounds);
    }
}

#[test]
fn a_file_that_reads_as_well_inside_out_takes_few_rounds() {
    // From inside its first cell, this is rows of a number and a quoted line break too.
    let scene = Scene::new("left.csv", &rows(20_000, |id| format!("{id},\"\n{id},\"")), Strategy::MapSide);
    let mut host = Unruly::new(2);
    assert_eq!(scene.on(&mut host, 1500).unwrap().left.rows, scene.locally().unwrap().left.rows);
    scene.assert_same_rows();
    assert!((3..14).contains(&host.rounds.len()), "{:?}", host.rounds);
}

#[test]
fn a_fault_is_the_first_in_the_file_and_has_its_line() {
    let row = |id| {
        if [700, 900].contains(&id) { format!("{id},too,many") } else { format!("{id},\"two\r\nlines\"") }
    };
    for strategy in STRATEGIES {
        let scene = Scene::new("left.csv", &rows(1000, row), strategy);
        let message = scene.on(&mut Unruly::new(3), 900).unwrap_err().to_string();
        scene.assert_nothing_is_left();
        assert!(message.contains("left.csv:1402: "), "{message}");
        assert_eq!(message, scene.locally().unwrap_err().to_string());
    }
}

#[test]
fn swallowed_rows_have_their_line() {
    let row =
        |id| if [700, 900].contains(&id) { format!("{id},\"big\n0,disk 5\"") } else { format!("{id},x") };
    for strategy in STRATEGIES {
        let scene = Scene::new("left.csv", &rows(1000, row), strategy);
        let warnings = scene.on(&mut Unruly::new(3), 900).unwrap().warnings;
        assert!(warnings[0].contains("left.csv:702: a quoted cell spans"), "{warnings:?}");
        assert_eq!(warnings, scene.locally().unwrap().warnings);
    }
}

#[test]
fn rejects_have_their_lines() {
    let row = |id| match id % 97 {
        5 => format!("{id},too,many"),
        50 => format!("{id},\"stray\" text"),
        _ => format!("{id},\"two\nlines\""),
    };
    for strategy in STRATEGIES {
        let mut scene = Scene::new("left.csv", &rows(1000, row), strategy);
        let rejects = scene.folder.path().join("rejects.jsonl");
        scene.options.rejects = Some(rejects.clone());
        let (local, expected) = (scene.locally().unwrap(), fs::read_to_string(&rejects).unwrap());
        let cluster = scene.on(&mut Unruly::new(4), 900).unwrap();
        assert_eq!((cluster.left.rejected, &cluster.warnings), (21, &local.warnings));
        assert_eq!(fs::read_to_string(&rejects).unwrap(), expected);
        scene.assert_same_rows();
    }
}

#[test]
fn repeated_keys_are_named_with_their_lines() {
    for (strategy, rule) in STRATEGIES
        .into_iter()
        .flat_map(|strategy| [(strategy, Validate::OneToMany), (strategy, Validate::ManyToOne)])
    {
        let repeating = rows(1000, |id| format!("{},x", if id % 150 == 149 { 149 } else { id }));
        let mut scene = Scene::new("left.csv", &repeating, strategy);
        fs::write(scene.folder.path().join("right.csv"), &repeating).unwrap();
        scene.options.validate = Some(rule);
        let error = scene.on(&mut Unruly::new(5), 700).unwrap_err();
        assert!(matches!(error, Error::Check(_)), "{error}");
        assert_eq!(error.to_string(), scene.locally().unwrap_err().to_string());
        scene.assert_nothing_is_left();
    }
}

#[test]
fn a_late_json_member_is_learnt() {
    let object = |id| {
        format!(
            "{{\"id\":{id},\"padding\":\"{:80}\"{}}}\n",
            "",
            if id == 1990 { ",\"note\":\"late\"" } else { "" }
        )
    };
    for strategy in STRATEGIES {
        let scene = Scene::new("left.jsonl", &(0..2000).map(object).collect::<String>(), strategy);
        scene.on(&mut Unruly::new(6), 20_000).unwrap();
        scene.locally().unwrap();
        scene.assert_same_rows();
    }
}

#[test]
fn a_header_that_was_taken_for_a_row_is_warned_of() {
    for strategy in STRATEGIES {
        let mut scene = Scene::new("left.csv", &rows(500, |id| format!("k{id},x")), strategy);
        fs::write(
            scene.folder.path().join("right.csv"),
            rows(500, |id| format!("k{id},y")).replacen("id", "key", 1),
        )
        .unwrap();
        scene.options.rights[0].on = Some("1".to_owned());
        let warnings = scene.on(&mut Unruly::new(7), 700).unwrap().warnings;
        assert_eq!((warnings.len(), &warnings), (2, &scene.locally().unwrap().warnings));
    }
}

#[test]
fn a_hot_key_on_either_side_is_spread_and_counted_once() {
    let hot = rows(3000, |id| format!("{},h{id}", if id % 5 == 0 { id } else { 7 }));
    for (is_left, times_in_other) in
        [true, false].into_iter().flat_map(|is_left| [0, 1, 2].map(|times| (is_left, times)))
    {
        let other = rows(600, |id| format!("{},o{id}", if id < times_in_other { 7 } else { 10 * id }));
        let [left, right] = if is_left { [&hot, &other] } else { [&other, &hot] };
        let scene = Scene::new("left.csv", left, Strategy::ReduceSide);
        fs::write(scene.folder.path().join("right.csv"), right).unwrap();
        let (cluster, local) = (scene.on(&mut Unruly::new(9), 4000).unwrap(), scene.locally().unwrap());
        scene.assert_same_rows();
        assert_eq!(cluster.cluster.unwrap().hot_keys, 1);
        assert_eq!(
            (cluster.left.matched, cluster.right, cluster.warnings),
            (local.left.matched, local.right, local.warnings)
        );
    }
}

#[test]
fn a_shuffle_that_loses_a_block_commits_nothing() {
    let scene = Scene::new("left.csv", &rows(1000, |id| format!("{id},x")), Strategy::ReduceSide);
    let mut host = Unruly::new(8);
    host.loses_a_block = true;
    let error = scene.on(&mut host, 2000).unwrap_err();
    assert!(error.to_string().contains("rows were sent, but"), "{error}");
    scene.assert_nothing_is_left();
}

/// Counts the tasks of the first round, and runs none.
struct Idle(usize);

impl Host for Idle {
    fn start(&mut self, _: u64, _: usize, _: &[(String, String)], _: &Progress) -> Result<usize, Error> {
        Ok(1000)
    }

    fn run(
        &mut self,
        round: &Round,
        _: &mut dyn FnMut(&str) -> ControlFlow<()>,
        _: &Progress,
    ) -> Result<(), Error> {
        self.0 = round.maps.len();
        Ok(())
    }

    fn stop(&mut self) {}
}

#[test]
fn a_hundred_thousand_splits_are_planned_and_all_must_be_heard_of() {
    let scene = Scene::new("left.csv", &rows(99_999, |id| format!("{id:05},x")), Strategy::MapSide);
    let mut host = Idle(0);
    let error = scene.on(&mut host, 8).unwrap_err();
    assert_eq!(host.0, 100_000);
    assert!(error.to_string().contains("has not reported on task 0"), "{error}");
    scene.assert_nothing_is_left();
}

/// A host during whose work someone puts a file in the output directory.
struct Intruding(Unruly, std::path::PathBuf);

impl Host for Intruding {
    fn start(
        &mut self,
        memory: u64,
        threads: usize,
        variables: &[(String, String)],
        progress: &Progress,
    ) -> Result<usize, Error> {
        self.0.start(memory, threads, variables, progress)
    }

    fn run(
        &mut self,
        round: &keyjoin_cluster::Round,
        listen: &mut dyn FnMut(&str) -> std::ops::ControlFlow<()>,
        progress: &Progress,
    ) -> Result<(), Error> {
        fs::create_dir_all(&self.1).unwrap();
        fs::write(self.1.join("notes.txt"), "mine").unwrap();
        self.0.run(round, listen, progress)
    }

    fn stop(&mut self) {}
}

#[test]
fn side_files_are_put_back_if_the_directory_cannot_be_committed() {
    let mut scene = Scene::new("left.csv", &rows(100, |id| format!("{id},x")), Strategy::MapSide);
    let [report, unmatched, output] =
        ["report.json", "unmatched.csv", "cluster"].map(|name| scene.folder.path().join(name));
    fs::write(&report, "earlier").unwrap();
    scene.options.report = Some(report.clone());
    scene.options.rights[0].unmatched_left = Some(unmatched.clone());
    let error = scene.on(&mut Intruding(Unruly::new(1), output), 30_000).unwrap_err();
    assert!(error.to_string().contains("notes.txt"), "{error}");
    assert_eq!((&*fs::read_to_string(report).unwrap(), unmatched.exists()), ("earlier", false));
}
