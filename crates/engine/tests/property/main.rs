//! Every kind of join, run in every way, against a nested loop. A failure names its seed.

mod check;
mod generate;
mod naive;
mod table;

use keyjoin_engine::Strategy;

use self::generate::Shape;

#[test]
fn tiny_and_empty_tables() {
    let shape = Shape { left_rows: 0..5, right_rows: 0..5, distinct_keys: 3, hot_percent: [0, 0] };
    let runs = check::joins(&shape, 0..72);
    assert!(runs.iter().any(|(_, report)| report.left.rows == 0));
    assert!(runs.iter().any(|(_, report)| report.right[0].rows == 0));
}

#[test]
fn keys_that_repeat_on_both_sides() {
    let shape = Shape { left_rows: 10..50, right_rows: 10..50, distinct_keys: 18, hot_percent: [0, 0] };
    let runs = check::joins(&shape, 1000..1072);
    assert!(runs.iter().any(|(_, report)| report.rows_out > report.left.rows + report.right[0].rows));
}

#[test]
fn a_right_side_that_outgrows_its_table() {
    let shape = Shape { left_rows: 100..250, right_rows: 100..400, distinct_keys: 300, hot_percent: [0, 0] };
    let runs = check::joins(&shape, 2000..2036);
    assert!(runs.iter().any(|(mode, report)| {
        mode.strategy.is_none() && report.strategy == Strategy::ReduceSide && report.spilled_bytes > 0
    }));
}

#[test]
fn a_hot_right_key_that_no_table_holds() {
    let shape = Shape { left_rows: 40..60, right_rows: 300..400, distinct_keys: 40, hot_percent: [8, 80] };
    let runs = check::joins(&shape, 3000..3018);
    assert!(runs.iter().any(|(_, report)| report.rows_out > 500));
}

#[test]
fn a_hot_left_key() {
    let shape = Shape { left_rows: 200..400, right_rows: 50..150, distinct_keys: 100, hot_percent: [80, 3] };
    let runs = check::joins(&shape, 4000..4018);
    assert!(runs.iter().any(|(_, report)| report.rows_out > 500));
}

#[test]
fn a_small_left_side_filters_the_right() {
    let shape = Shape { left_rows: 1..12, right_rows: 250..400, distinct_keys: 120, hot_percent: [0, 0] };
    let runs = check::joins(&shape, 5000..5036);
    assert!(runs.iter().any(|(_, report)| report.right[0].duplicate_keys.is_none()), "nothing was filtered");
}
