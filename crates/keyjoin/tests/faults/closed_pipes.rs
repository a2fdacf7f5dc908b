//! A reader closes its pipe while the user is still owed a check or a side file.

use crate::scene::{Place, SPILLING, Scene};
use crate::support::Ended;

fn run_into_closed_pipe(scene: &Scene, options: &str) -> Ended {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    Ended::of(scene.command(&[], &format!("{SPILLING} {options}")).stdout(writer))
}

#[test]
fn a_closed_main_output_cuts_checks_and_side_files_short() {
    let scene = Scene::new(Place::File, 100);
    for options in [
        "--validate 1:1",
        "--min-match 50",
        "--report out/report.json --quiet",
        "--rejects out/rejects.jsonl",
        "--unmatched-left out/left.csv",
        "--unmatched-right out/right.csv",
    ] {
        scene.assert_harmless(&run_into_closed_pipe(&scene, options), 141, &["closed by its reader"]);
    }
}

#[test]
fn a_closed_side_file_commits_nothing() {
    let scene = Scene::new(Place::File, 100);
    for option in ["--report", "--unmatched-left", "--unmatched-right"] {
        let ended = run_into_closed_pipe(&scene, &format!("-o out/joined.csv {option} -"));
        scene.assert_harmless(&ended, 141, &["standard output"]);
    }
}
