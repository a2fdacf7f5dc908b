//! As-of joins, chains, checks and side files, each with more rows than the limit holds.

use std::io::Write;

use crate::job::{Inputs, Job, LIMIT, scattered};
use crate::support::MIB;

const WIDTH: usize = 128;
/// A quarter more than the limit.
const ROWS: usize = 40 * MIB / WIDTH;

#[test]
fn as_of_with_one_key_three_times_the_limit() {
    const RIGHT: usize = 3 * LIMIT * MIB / WIDTH;
    let inputs = Inputs::new();
    // The right has the even times and the left the odd ones, both out of order.
    for (name, rows, odd) in [("left.csv", ROWS, 1), ("right.csv", RIGHT, 0)] {
        inputs.table(name, "k,t,v\n", rows, |text, row| {
            writeln!(text, "hot,{:9},{row:0113}", 2 * scattered(RIGHT)(row) + odd)
        });
    }
    let job =
        inputs.join("left.csv right.csv --asof t --direction nearest --tolerance 1 --report report.json");
    job.check(1 + ROWS);
    assert_eq!(inputs.strategy(), "reduce-side");
}

#[test]
fn a_chain_of_three_rights_that_do_not_fit() {
    let inputs = Inputs::new();
    // Each file's `n` is the next one's key.
    inputs.keyed("all.csv", ROWS, WIDTH, scattered(ROWS));
    let arguments = "all.csv all.csv all.csv all.csv --on n=k --on n_right=k --on n_right2=k --temp-dir .";
    let job = Job { arguments: format!("{arguments} --report report.json"), ..inputs.join("") };
    job.check(1 + ROWS);
    assert_eq!(inputs.strategy(), "reduce-side");
}

#[test]
fn one_to_one_with_both_sides_over_the_limit() {
    // So short that even the keys alone do not fit.
    const ROWS: usize = 40 * MIB / 32;
    let inputs = Inputs::new();
    inputs.keyed("unique.csv", ROWS, 32, scattered(ROWS));
    inputs.keyed("repeat.csv", ROWS, 32, |row| row % (ROWS - 1));
    inputs.join("unique.csv unique.csv --validate 1:1").check(1 + ROWS);
    for sides in ["repeat.csv unique.csv", "unique.csv repeat.csv"] {
        let (ended, _) = inputs.join(&format!("{sides} --validate 1:1")).bounded();
        ended.assert_failure(3, &["1 key", "repeat.csv:2,", &format!("repeat.csv:{}", 1 + ROWS)]);
    }
}

#[test]
fn unmatched_files_larger_than_the_limit() {
    const MATCHED: usize = ROWS / 8;
    let inputs = Inputs::new();
    inputs.keyed("left.csv", ROWS, WIDTH, scattered(ROWS));
    inputs.keyed("right.csv", ROWS, WIDTH, |row| ROWS - MATCHED + row);
    let job = inputs.join("left.csv right.csv --unmatched-left l.csv --unmatched-right r.csv");
    let files = || ["l.csv", "r.csv"].map(|name| inputs.digest(name));
    let (wanted, wanted_files) = (job.reference(1 + MATCHED), files());
    assert_eq!(wanted_files.each_ref().map(|digest| digest.lines), [1 + ROWS - MATCHED; 2]);
    job.assert_writes(&wanted);
    assert_eq!(files(), wanted_files);
}
