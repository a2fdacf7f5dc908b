//! Formats whose readers and writers need memory of their own.

use std::fs::File;
use std::io::Write;

use crate::job::{Inputs, Job, LIMIT, scattered};
use crate::support::MIB;

/// Rows of 128 bytes: a quarter more than twice the least limit.
const ROWS: usize = 80 * MIB / 128;

#[test]
fn parquet_in_and_out() {
    let (inputs, mut rng) = (Inputs::new(), fastrand::Rng::with_seed(1));
    // No dictionary or codec makes these values small.
    inputs.table("all.csv", "k,v\n", ROWS, |text, row| {
        let [a, b, c] = [(); 3].map(|()| rng.u128(..));
        writeln!(text, "{:09},{a:039}{b:039}{c:039}", scattered(ROWS)(row))
    });
    inputs.table("none.csv", "k\n", 0, |_, _| Ok(()));
    let job = |arguments| Job { limit: 2 * LIMIT, ..inputs.join(arguments) };
    let wanted = job("all.csv all.csv").reference(1 + ROWS);
    job("all.csv none.csv --how anti -o all.parquet").bounded().0.assert_success();
    job("all.parquet all.parquet -o joined.parquet").bounded().0.assert_success();
    job("joined.parquet none.csv --how anti --to csv").assert_writes(&wanted);
}

#[test]
fn zstd_and_xz_input() {
    const HALF: usize = ROWS / 2;
    let inputs = Inputs::new();
    inputs.keyed("all.csv", HALF, 128, scattered(HALF));
    let (plain, create) =
        (|| File::open(inputs.path("all.csv")).unwrap(), |name| File::create(inputs.path(name)).unwrap());
    zstd::stream::copy_encode(plain(), create("all.csv.zst"), 1).unwrap();
    liblzma::copy_encode(plain(), create("all.csv.xz"), 0).unwrap();
    let wanted = inputs.join("all.csv all.csv").reference(1 + HALF);
    for sides in ["all.csv.zst all.csv.xz", "all.csv.xz all.csv.zst"] {
        inputs.join(sides).assert_writes(&wanted);
    }
}
