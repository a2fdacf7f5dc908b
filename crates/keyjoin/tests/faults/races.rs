//! Two runs aim at one output.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::scene::{PLACES, Place, Scene, Tree};
use crate::support::{Ended, Running};

/// More text than a pipe holds, so a run that has been given it all is past its first look at the output.
const ROWS: usize = 100_000;
const ROUNDS: usize = 5;

/// Runs two joins that differ in their header, and lets both go on at the same moment.
fn race(scene: &Scene, command: impl Fn(&str) -> Command) -> [(Ended, Tree); 2] {
    let left = scene.read("left.csv");
    let held = ["one", "two"].map(|name| {
        let mut command = command("- right.csv --on k --how full --strategy reduce-side");
        let mut running = Running::start(command.stdin(Stdio::piped()));
        let mut pipe = running.stdin();
        pipe.write_all(left.replacen('a', name, 1).as_bytes()).unwrap();
        (running, pipe, name)
    });
    let released = held.map(|(running, _pipe, name)| (running, name));
    released
        .map(|(running, name)| (running.finish(), scene.place.holding(&scene.joined.replacen('a', name, 1))))
}

#[test]
fn of_two_runs_that_may_replace_one_wins_whole() {
    for place in PLACES {
        let scene = Scene::new(place, ROWS);
        for before in [place.earlier(), Tree::default()].iter().cycle().take(ROUNDS) {
            scene.put(before);
            let runs = race(&scene, |job| scene.replacing(&[], job));
            runs.iter().for_each(|(ended, _)| ended.assert_success());
            let tree = scene.tree();
            assert!(runs.iter().any(|(_, output)| *output == tree), "{tree:?}");
        }
    }
}

#[test]
fn of_two_runs_for_a_new_directory_the_later_is_refused() {
    let scene = Scene::new(Place::Directory, ROWS);
    for _ in 0..ROUNDS {
        scene.put(&Tree::default());
        let mut runs = race(&scene, |job| scene.command(&[], &format!("{job} -o out/joined/")));
        runs.sort_by_key(|(ended, _)| ended.status.code());
        let [(winner, output), (loser, _)] = runs;
        winner.assert_success();
        loser.assert_failure(2, &["out/joined/", "--overwrite"]);
        assert_eq!(scene.tree(), output);
    }
}

#[test]
fn a_file_put_in_the_directory_during_the_run_is_kept() {
    let scene = Scene::new(Place::Directory, ROWS);
    let mut running = Running::start(scene.replacing(&[], "- right.csv --on k").stdin(Stdio::piped()));
    let mut pipe = running.stdin();
    pipe.write_all(scene.read("left.csv").as_bytes()).unwrap();
    std::fs::write(scene.path("out/joined/notes.txt"), "mine").unwrap();
    let before = scene.tree();
    drop(pipe);
    running.finish().assert_failure(2, &["notes.txt"]);
    assert_eq!(scene.tree(), before);
}
