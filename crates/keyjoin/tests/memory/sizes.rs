//! Sides that are several times the limit.

use crate::job::{Inputs, LIMIT, scattered};
use crate::support::MIB;

const WIDTH: usize = 128;

/// How many rows make so many times the limit.
const fn rows(times: usize) -> usize {
    times * LIMIT * MIB / WIDTH
}

/// The left has each key below `rows` once; the right has a quarter of them twice, and as many others.
fn overlapping(rows: usize) -> Inputs {
    let inputs = Inputs::new();
    inputs.keyed("left.csv", rows, WIDTH, scattered(rows));
    inputs.keyed("right.csv", rows, WIDTH, |row| rows * 3 / 4 + scattered(rows)(row) / 2);
    inputs
}

#[test]
fn every_kind_with_both_sides_twice_the_limit() {
    let inputs = overlapping(rows(2));
    for (options, quarters) in [
        ("--how inner", 2),
        ("--how left", 5),
        ("--how right", 4),
        ("--how full", 7),
        ("--how semi", 1),
        ("--how anti", 3),
        ("--keep first", 1),
        ("--keep last --how left", 4),
    ] {
        inputs.join(&format!("left.csv right.csv {options}")).check(1 + quarters * rows(2) / 4);
    }
}

#[test]
#[ignore = "writes several gigabytes"]
fn both_sides_fifty_times_the_limit() {
    let inputs = overlapping(rows(50));
    inputs.join("left.csv right.csv --how full --report report.json").check(1 + 7 * rows(50) / 4);
    assert_eq!(inputs.strategy(), "reduce-side");
}

#[test]
fn one_side_small_and_the_other_huge() {
    let inputs = Inputs::new();
    inputs.keyed("small.csv", 1000, WIDTH, |row| row * 7);
    inputs.keyed("huge.csv", rows(3), WIDTH, scattered(rows(3)));
    inputs.join("small.csv huge.csv").check(1 + 1000);
    inputs.join("small.csv huge.csv --how full").check(1 + rows(3));
    inputs.join("huge.csv small.csv --how left --report report.json").check(1 + rows(3));
    assert_eq!(inputs.strategy(), "map-side");
}

#[test]
fn a_small_left_whose_keys_are_all_of_the_right() {
    let inputs = Inputs::new();
    inputs.keyed("small.csv", 1000, WIDTH, |row| row);
    inputs.keyed("huge.csv", rows(2), WIDTH, |row| row % 1000);
    inputs.join("small.csv huge.csv").check(1 + rows(2));
}

#[test]
fn compressed_output_in_a_directory() {
    let inputs = overlapping(rows(1));
    for (codec, extension) in [("gzip", "gz"), ("zstd", "zst")] {
        let job = inputs.join(&format!("left.csv right.csv --compress {codec} -o {codec}/"));
        job.bounded().0.assert_success();
        assert!(inputs.path(&format!("{codec}/part-r-00000.csv.{extension}")).exists());
        // All of the rows are there, and the decoder fits too.
        inputs.join(&format!("{codec} right.csv --how semi")).check(1 + rows(1) / 2);
    }
}
