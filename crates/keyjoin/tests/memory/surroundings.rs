//! Many files, many threads, a slow reader and a container.

use std::fs;
use std::io::Write;
use std::time::Duration;

use crate::job::{Inputs, Job, scattered};
use crate::support::MIB;

const ROWS: usize = 400_000;

fn both_sides() -> Inputs {
    let inputs = Inputs::new();
    inputs.keyed("both.csv", ROWS, 200, scattered(ROWS));
    inputs
}

#[test]
fn ten_thousand_files_with_256_descriptors() {
    const FILES: usize = 10_000;
    let inputs = Inputs::new();
    fs::create_dir(inputs.path("parts")).unwrap();
    for file in 0..FILES {
        inputs.table(&format!("parts/part-{file:05}.csv"), "k,v\n", 20, |text, row| {
            writeln!(text, "{},{row:0100}", row * FILES + file)
        });
    }
    let wrapper = &["sh", "-c", r#"ulimit -n 256 && exec "$@""#, "sh"];
    Job { wrapper, ..inputs.join("parts parts --how full") }.check(1 + 20 * FILES);
}

#[test]
fn sixty_four_threads_in_64m() {
    let inputs = both_sides();
    inputs.keyed("fitting.csv", 80_000, 200, |row| row);
    for right in ["both.csv", "fitting.csv"] {
        Job { limit: 64, threads: 64, ..inputs.join(&format!("both.csv {right} --how full")) }
            .check(1 + ROWS);
    }
}

#[test]
fn a_slow_reader() {
    let inputs = both_sides();
    inputs.keyed("few.csv", 1000, 32, |row| row);
    for options in ["--strategy map-side", "--strategy reduce-side"] {
        let job = inputs.join(&format!("both.csv few.csv --how left {options}"));
        Job { pause: Duration::from_millis(1), ..job }.check(1 + ROWS);
    }
    let unordered = inputs.join("both.csv few.csv --how left --unordered");
    let (ended, output) = Job { pause: Duration::from_millis(1), ..unordered }.bounded();
    ended.assert_success();
    assert_eq!(output.lines, 1 + ROWS);
}

/// In a private mount namespace, covers the control groups with plain files that say what those of a container
/// of `$1` bytes would, in the words of both versions. Making a real group takes rights that a test lacks.
const IN_A_CONTAINER: &str = r#"
    set -e
    limit=$1
    shift
    own=$(sed -n 's/^[0-9]*:memory://p' /proc/self/cgroup)
    [ -n "$own" ] || own=$(sed -n 's/^0:://p' /proc/self/cgroup)
    awk '/ - cgroup2 | - cgroup .*memory/ { print $4, $5 }' /proc/self/mountinfo | while read -r root top; do
        mount -t tmpfs tmpfs "$top"
        mkdir -p "$top/${own#"$root"}"
        find "$top" -type d | while read -r group; do
            echo "$limit" | tee "$group/memory.max" > "$group/memory.limit_in_bytes"
            echo 0 | tee "$group/memory.current" > "$group/memory.usage_in_bytes"
            printf 'anon 0\ntotal_rss 0\n' > "$group/memory.stat"
        done
    done
    exec "$@"
"#;

#[test]
#[ignore = "needs unshare and user namespaces"]
fn the_default_is_half_of_what_a_container_has() {
    const CONTAINER: usize = 96 * MIB;
    let (inputs, limit) = (both_sides(), CONTAINER.to_string());
    let wrapper = &["unshare", "-rm", "sh", "-c", IN_A_CONTAINER, "sh", &limit];
    let job = Job { wrapper, ..inputs.join("both.csv both.csv --report report.json") };
    let wanted = job.reference(1 + ROWS);
    let (ended, output) = job.run("");
    ended.assert_success();
    assert_eq!((output, &*inputs.strategy()), (wanted, "reduce-side"));
    assert!(ended.peak <= CONTAINER / 2, "the peak was {} bytes", ended.peak);
}
