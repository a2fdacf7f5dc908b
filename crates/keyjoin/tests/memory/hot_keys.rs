//! One key holds more than the limit, so no partitioning can divide it.

use crate::job::Inputs;
use crate::support::MIB;

const WIDTH: usize = 128;
/// 40 MiB of rows.
const HOT: usize = 40 * MIB / WIDTH;
const COLD: usize = HOT / 4;

/// Every fifth row has a key of its own, and the others have key 0.
fn with_hot_key(inputs: &Inputs, name: &str) {
    inputs.keyed(name, HOT + COLD, WIDTH, |row| if row % 5 == 4 { 1 + row / 5 } else { 0 });
}

#[test]
fn on_the_right_for_every_kind() {
    let inputs = Inputs::new();
    with_hot_key(&inputs, "right.csv");
    // Two rows have the hot key, one half of the rest match, and the other half do not.
    inputs.keyed("left.csv", 2 + COLD, WIDTH, |row| if row % (COLD + 1) == 0 { 0 } else { 2 * row });
    let (pairs, half) = (2 * HOT + COLD / 2, COLD / 2);
    for (options, rows) in [
        ("--how inner", pairs),
        ("--how right", pairs + half),
        ("--how full", pairs + 2 * half),
        ("--how semi", 2 + half),
        ("--how anti", half),
        ("--keep first", 2 + half),
        ("--keep last --how full", 2 + 3 * half),
    ] {
        inputs.join(&format!("left.csv right.csv {options}")).check(1 + rows);
    }
}

#[test]
fn on_the_right_with_no_match() {
    let inputs = Inputs::new();
    with_hot_key(&inputs, "right.csv");
    inputs.keyed("left.csv", COLD, WIDTH, |row| 1 + row);
    inputs.join("left.csv right.csv --how full").check(1 + COLD + HOT);
}

#[test]
fn on_the_left() {
    let inputs = Inputs::new();
    with_hot_key(&inputs, "left.csv");
    inputs.keyed("right.csv", HOT, WIDTH, |row| row);
    inputs.join("left.csv right.csv --report report.json").check(1 + HOT + COLD);
    assert_eq!(inputs.strategy(), "reduce-side");
}

#[test]
fn on_both_sides() {
    let inputs = Inputs::new();
    with_hot_key(&inputs, "right.csv");
    // Few and long, as each is paired with all of the right's.
    inputs.keyed("left.csv", 11, 3 * MIB, |_| 0);
    inputs.join("left.csv right.csv --select k,left.n,right.v").check(1 + 11 * HOT);
    for options in ["--how semi", "--keep last"] {
        inputs.join(&format!("right.csv right.csv {options}")).check(1 + HOT + COLD);
    }
}

#[test]
fn small_inputs_with_a_huge_product() {
    let inputs = Inputs::new();
    inputs.keyed("both.csv", 1000, WIDTH, |_| 0);
    for strategy in ["map-side", "reduce-side"] {
        inputs.join(&format!("both.csv both.csv --strategy {strategy}")).check(1 + 1000 * 1000);
    }
}
