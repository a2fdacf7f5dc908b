//! Every kind of join, run in every way, against a nested loop. A failure names its seed.

mod check;
mod compare;
mod generate;
#[path = "../support/host.rs"]
mod host;
mod naive;
mod table;

use std::ops::Range;

use keyjoin_engine::options::Strategy;
use keyjoin_engine::report::Report;

use self::generate::{MODES, Mode, Shape};

fn sized(left_rows: Range<usize>, right_rows: Range<usize>, distinct_keys: usize) -> Shape {
    Shape { left_rows, right_rows, distinct_keys, ..Shape::default() }
}

fn has_spilled(runs: &[(Mode, Report)]) -> bool {
    runs.iter().any(|(mode, report)| {
        mode.strategy.is_none() && report.strategy == Strategy::ReduceSide && report.spilled_bytes > 0
    })
}

fn has_spread_a_key(runs: &[(Mode, Report)]) -> bool {
    runs.iter().any(|(_, report)| report.cluster.as_ref().is_some_and(|cluster| cluster.hot_keys > 0))
}

#[test]
fn tiny_and_empty_tables() {
    let shape = sized(0..5, 0..5, 3);
    let runs = check::joins(&shape, 0..72);
    assert!(runs.iter().any(|(_, report)| report.left.rows == 0));
    assert!(runs.iter().any(|(_, report)| report.right[0].rows == 0));
}

#[test]
fn keys_that_repeat_on_both_sides() {
    let shape = sized(10..50, 10..50, 8);
    let runs = check::joins(&shape, 1000..1072);
    assert!(runs.iter().any(|(_, report)| report.rows_out > report.left.rows + report.right[0].rows));
}

#[test]
fn a_right_side_that_outgrows_its_table() {
    let shape = sized(100..250, 100..400, 300);
    let runs = check::joins(&shape, 2000..2036);
    assert!(has_spilled(&runs));
}

#[test]
fn a_hot_right_key_that_no_table_holds() {
    let shape = Shape { hot_percent: [8, 80], ..sized(40..60, 300..400, 40) };
    let runs = check::joins(&shape, 3000..3018);
    assert!(runs.iter().any(|(_, report)| report.rows_out > 500));
}

#[test]
fn a_hot_left_key() {
    let shape = Shape { hot_percent: [80, 3], ..sized(200..400, 50..150, 100) };
    let runs = check::joins(&shape, 4000..4018);
    assert!(has_spread_a_key(&runs));
    assert!(runs.iter().any(|(_, report)| report.rows_out > 500));
}

#[test]
fn a_small_left_side_filters_the_right() {
    let shape = sized(1..12, 250..400, 120);
    let runs = check::joins(&shape, 5000..5036);
    assert!(runs.iter().any(|(_, report)| report.right[0].duplicate_keys.is_none()), "nothing was filtered");
}

#[test]
fn relaxed_keys() {
    let shape = Shape { relaxed: true, ..sized(20..70, 20..70, 21) };
    let runs = check::joins(&shape, 6000..6072);
    assert!(has_spilled(&runs));
}

#[test]
fn checks_of_small_tables() {
    let shape = Shape { checked: true, relaxed: true, ..sized(0..14, 0..14, 30) };
    let runs = check::joins(&shape, 7000..7072);
    let passed = runs.len() / MODES;
    assert!((10..62).contains(&passed), "{passed} passed, so one verdict is hardly tested");
}

#[test]
fn checks_of_tables_that_spill() {
    let shape = Shape { checked: true, ..sized(100..200, 100..200, 15_000) };
    let runs = check::joins(&shape, 8000..8036);
    let passed = runs.len() / MODES;
    assert!((6..30).contains(&passed), "{passed} passed, so one verdict is hardly tested");
    assert!(has_spilled(&runs));
}

#[test]
fn checks_of_several_right_inputs() {
    let shape = Shape { checked: true, chained: true, ..sized(1..8, 1..6, 12) };
    let runs = check::joins(&shape, 9000..9036);
    let passed = runs.len() / MODES;
    assert!((3..33).contains(&passed), "{passed} passed, so one verdict is hardly tested");
}

#[test]
fn stars_and_chains() {
    let shape = Shape { chained: true, ..sized(0..40, 0..40, 14) };
    let runs = check::joins(&shape, 10000..10054);
    assert!(runs.iter().any(|(_, report)| report.right.len() == 3 && report.rows_out > 20));
    assert!(has_spilled(&runs));
}

#[test]
fn stars_and_chains_of_relaxed_keys() {
    let shape = Shape { chained: true, relaxed: true, ..sized(10..30, 10..30, 21) };
    let runs = check::joins(&shape, 11000..11018);
    assert!(runs.iter().any(|(_, report)| report.right[1].matched > 0));
}

#[test]
fn as_of_with_ties_and_empty_times() {
    let shape = Shape { distinct_times: 12, ..sized(0..50, 0..50, 4) };
    let runs = check::joins(&shape, 12000..12072);
    assert!(runs.iter().any(|(_, report)| report.left.matched > report.right[0].matched));
}

#[test]
fn as_of_with_relaxed_keys() {
    let shape = Shape { distinct_times: 12, relaxed: true, ..sized(30..60, 30..60, 7) };
    let runs = check::joins(&shape, 13000..13018);
    assert!(has_spilled(&runs));
}

#[test]
fn as_of_with_a_key_that_no_table_holds() {
    let shape = Shape { distinct_times: 300, hot_percent: [70, 80], ..sized(100..200, 300..400, 10) };
    let runs = check::joins(&shape, 14000..14036);
    assert!(has_spilled(&runs));
}

#[test]
fn as_of_among_several_right_inputs() {
    let shape = Shape { distinct_times: 20, chained: true, ..sized(10..40, 10..40, 6) };
    let runs = check::joins(&shape, 15000..15018);
    assert!(runs.iter().any(|(_, report)| report.right[1].matched > 0));
}

#[test]
fn parquet() {
    let shape = Shape { parquet: true, relaxed: true, ..sized(0..60, 0..60, 21) };
    let runs = check::joins(&shape, 16000..16054);
    assert!(has_spilled(&runs));
}

#[test]
fn parquet_that_is_tiny_or_empty() {
    let shape = Shape { parquet: true, ..sized(0..3, 0..3, 2) };
    let runs = check::joins(&shape, 17000..17036);
    assert!(runs.iter().any(|(_, report)| report.rows_out == 0));
}

#[test]
fn parquet_in_stars_and_chains() {
    let shape = Shape { parquet: true, chained: true, ..sized(5..30, 5..30, 12) };
    let runs = check::joins(&shape, 18000..18018);
    assert!(has_spilled(&runs));
}

#[test]
fn parquet_as_of() {
    let shape =
        Shape { parquet: true, distinct_times: 50, hot_percent: [50, 70], ..sized(30..60, 100..150, 5) };
    let runs = check::joins(&shape, 19000..19018);
    assert!(has_spilled(&runs));
}
