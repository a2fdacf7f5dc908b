//! A run keeps within `ulimit -v` and `ulimit -d`, which count memory that is mapped even if it is not used.

use crate::job::{Inputs, Job, scattered};
use crate::support::Ended;

const ROWS: usize = 500_000;
const UNDER_ULIMIT: &str = r#"ulimit "$0" "$1" && shift && exec "$@""#;

/// The limit in KiB that an error asks for.
fn advised(ended: &Ended, option: &str) -> usize {
    let words = format!("raise ulimit {option} to ");
    ended.assert_failure(1, &[&words]);
    ended.message.split_once(&words).unwrap().1.trim().parse().unwrap()
}

#[test]
fn any_limit_that_is_accepted_is_enough() {
    let inputs = Inputs::new();
    inputs.keyed("both.csv", ROWS, 200, scattered(ROWS));
    let job = || Job { threads: 16, ..inputs.join("both.csv both.csv --how full") };
    let wanted = job().reference(1 + ROWS);
    for option in ["-v", "-d"] {
        let run = |kib: usize, memory| {
            Job { wrapper: &["sh", "-c", UNDER_ULIMIT, option, &kib.to_string()], ..job() }.run(memory)
        };
        // Under the lowest limits the system cannot even load the program.
        let mut refusals = (1..100).map(|step| run(step * (16 << 10), "").0);
        let refusal = refusals.find(|ended| ended.message.starts_with("keyjoin: ")).unwrap();
        let least = advised(&refusal, option);
        for (more_mib, memory) in [(0, ""), (100, "--memory 8G"), (300, "")] {
            let (ended, output) = run(least + (more_mib << 10), memory);
            ended.assert_success();
            assert_eq!(output, wanted, "{ended}");
        }
    }
}
