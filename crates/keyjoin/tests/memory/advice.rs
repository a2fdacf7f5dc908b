//! The `--memory` that an error names is enough.

use std::fs::{self, File};
use std::io::Write;

use crate::job::{Inputs, Job};
use crate::support::MIB;

/// The job fails for lack of memory, and then writes these `lines` inside the limit that the error has named.
#[track_caller]
fn assert_advice_suffices(job: Job, lines: usize) {
    let (ended, _) = job.bounded();
    ended.assert_failure(1, &["--memory "]);
    let (_, advice) = ended.message.rsplit_once("--memory ").unwrap();
    Job { limit: advice.split_once('M').unwrap().0.parse().unwrap(), ..job }.check(lines);
}

/// A small zstd file whose header asks for a window of `1 << window_log` bytes.
fn zstd_file(inputs: &Inputs, name: &str, window_log: u32, text: &str) {
    let mut encoder = zstd::Encoder::new(File::create(inputs.path(name)).unwrap(), 1).unwrap();
    encoder.window_log(window_log).unwrap();
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.flush().unwrap();
    encoder.finish().unwrap();
}

fn wide_table(prefix: &str, columns: usize) -> String {
    let names: String = (0..columns).map(|column| format!(",{prefix}{column}")).collect();
    format!("k{names}\n1{}\n", ",v".repeat(columns))
}

#[test]
fn many_compressed_inputs() {
    let inputs = Inputs::new();
    let names: Vec<String> = (0..12).map(|number| format!("{number}.csv.bz2")).collect();
    for (number, name) in names.iter().enumerate() {
        let mut encoder =
            bzip2::write::BzEncoder::new(File::create(inputs.path(name)).unwrap(), Default::default());
        write!(encoder, "k,v{number}\n1,v\n").unwrap();
    }
    // Twelve are too many for the least limit even before they are decompressed.
    for count in [5, 12] {
        assert_advice_suffices(inputs.join(&names[..count].join(" ")), 2);
    }
}

#[test]
fn a_later_input_needs_more() {
    let inputs = Inputs::new();
    zstd_file(&inputs, "left.csv.zst", 24, "k,a\n1,v\n");
    zstd_file(&inputs, "right.csv.zst", 27, "k,b\n1,v\n");
    assert_advice_suffices(inputs.join("left.csv.zst right.csv.zst"), 2);
}

#[test]
fn later_files_need_more_and_more() {
    let inputs = Inputs::new();
    fs::create_dir(inputs.path("parts")).unwrap();
    for window_log in [17, 24, 27] {
        zstd_file(&inputs, &format!("parts/{window_log}.csv.zst"), window_log, "k,a\n1,v\n");
    }
    fs::write(inputs.path("right.csv"), "k,b\n1,v\n").unwrap();
    assert_advice_suffices(inputs.join("parts right.csv"), 4);
}

#[test]
fn the_output_needs_more_than_the_input_that_failed() {
    let inputs = Inputs::new();
    zstd_file(&inputs, "left.csv.zst", 24, "k,a\n1,v\n");
    fs::write(inputs.path("right.csv"), wide_table("b", 1000)).unwrap();
    assert_advice_suffices(inputs.join("left.csv.zst right.csv -o joined.parquet"), 0);
}

#[test]
fn a_wide_input_after_a_compressed_one() {
    let inputs = Inputs::new();
    zstd_file(&inputs, "left.csv.zst", 24, "k,a\n1,v\n");
    fs::write(inputs.path("right.csv"), wide_table("b", 90_000)).unwrap();
    assert_advice_suffices(inputs.join("left.csv.zst right.csv"), 2);
}

#[test]
fn a_long_record() {
    let inputs = Inputs::new();
    inputs.keyed("long.csv", 2, 20 * MIB, |row| row);
    assert_advice_suffices(inputs.join("long.csv long.csv"), 3);
}
