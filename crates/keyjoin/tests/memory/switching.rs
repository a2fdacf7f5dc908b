//! The line between map-side and reduce-side.

use crate::job::{Inputs, Job, LONGEST, scattered};

const WIDTH: usize = 128;
/// As much text as the limit.
const ROWS: usize = 1 << 18;

fn inputs() -> Inputs {
    let inputs = Inputs::new();
    inputs.keyed("left.csv", ROWS, 32, scattered(ROWS));
    inputs
}

/// A join with so many right rows, read from `right`.
fn join<'a>(inputs: &'a Inputs, right: &str, rows: usize, options: &str) -> Job<'a> {
    inputs.keyed("right.csv", rows, WIDTH, |row| row);
    if right.ends_with(".gz") {
        inputs.gzip("right.csv");
    }
    Job {
        piped: Some("right.csv"),
        ..inputs.join(&format!("left.csv {right} --report report.json {options}"))
    }
}

/// To within a fiftieth, the most rows from `right` that fit.
fn most_that_fit(inputs: &Inputs, right: &str) -> usize {
    let (mut fitting, mut too_many) = (0, ROWS);
    while too_many - fitting > too_many / 50 + 1 {
        let rows = (fitting + too_many) / 2;
        let (ended, _) = join(inputs, right, rows, "--strategy map-side").bounded();
        *if ended.status.success() { &mut fitting } else { &mut too_many } = rows;
    }
    assert!(fitting > ROWS / 10, "only {fitting} rows fit");
    fitting
}

#[test]
fn a_right_side_that_just_fits_and_one_that_just_does_not() {
    let inputs = inputs();
    for right in ["right.csv", "right.csv.gz", "-"] {
        let most = most_that_fit(&inputs, right);
        for (rows, strategy) in [(most * 97 / 100, "map-side"), (most * 105 / 100, "reduce-side")] {
            join(&inputs, right, rows, "").check(1 + rows);
            assert_eq!(inputs.strategy(), strategy, "{rows} rows from {right}");
        }
    }
}

#[test]
fn longest_records_beside_a_full_table() {
    let inputs = Inputs::new();
    inputs.keyed("left.csv", 4, LONGEST, |row| row);
    let most = most_that_fit(&inputs, "right.csv");
    join(&inputs, "right.csv", most * 97 / 100, "--to jsonl").check(4);
}

#[test]
fn a_pipe_or_gzip_many_times_what_fits_on_either_side() {
    let inputs = inputs();
    inputs.keyed("right.csv", 2 * ROWS, WIDTH, scattered(2 * ROWS));
    inputs.gzip("left.csv");
    inputs.gzip("right.csv");
    let wanted = inputs.join("left.csv right.csv --how full").reference(1 + 2 * ROWS);
    for (sides, piped) in
        [("left.csv.gz -", "right.csv"), ("- right.csv.gz", "left.csv"), ("left.csv -", "right.csv.gz")]
    {
        let job = inputs.join(&format!("{sides} --how full --report report.json"));
        Job { piped: Some(piped), ..job }.assert_writes(&wanted);
        assert_eq!(inputs.strategy(), "reduce-side");
    }
}

#[test]
fn a_forced_map_side_that_does_not_fit() {
    let inputs = inputs();
    for right in ["right.csv", "-"] {
        let (ended, output) = join(&inputs, right, 2 * ROWS, "--strategy map-side").bounded();
        ended.assert_failure(1, &["--memory", "--strategy map-side"]);
        assert!(output.lines <= 1 && !inputs.path("report.json").exists(), "{output:?}");
    }
}
