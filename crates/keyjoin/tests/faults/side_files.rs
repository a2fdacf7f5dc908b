//! Whichever commit of a run fails, all its outputs stay as they were.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use crate::scene::{PLACES, Place, SPILLING, Scene, Tree};
use crate::strace::{injected, injecting, words};
use crate::support::{Ended, Running};

const SIDE_FILES: &str = "--report out/report.json --rejects out/rejects.jsonl \
                          --unmatched-left out/left.csv --unmatched-right out/right.csv";

/// An earlier run's output, with two of the four side files.
fn earlier(place: Place) -> Tree {
    let mut tree = place.earlier();
    tree.0.extend(Tree::of(&[("out/report.json", "earlier report"), ("out/left.csv", "earlier rows")]).0);
    tree
}

#[test]
fn something_gets_in_the_way_of_one_output_during_the_run() {
    for (place, obstacle, status) in [
        (Place::Directory, "out/joined/notes", 2),
        (Place::File, "out/joined.csv", 1),
        (Place::File, "out/right.csv", 1),
        (Place::Directory, "out/rejects.jsonl", 1),
    ] {
        // More text than a pipe holds, so the run has checked its outputs by the time it is all written.
        let scene = Scene::new(place, 100_000);
        scene.put(&earlier(place));
        let job = format!("- right.csv --on k {SIDE_FILES}");
        let mut running = Running::start(scene.replacing(&[], &job).stdin(Stdio::piped()));
        let mut pipe = running.stdin();
        pipe.write_all(scene.read("left.csv").as_bytes()).unwrap();
        let _ = fs::remove_file(scene.path(obstacle));
        fs::create_dir(scene.path(obstacle)).unwrap();
        let before = scene.tree();
        drop(pipe);
        running.finish().assert_failure(status, &[obstacle.rsplit('/').next().unwrap()]);
        assert_eq!(scene.tree(), before, "{obstacle}");
    }
}

#[test]
#[ignore = "needs strace"]
fn every_step_of_committing_five_outputs() {
    // The last case stands for a file system that cannot swap directories. The short delay changes nothing.
    let cases = [
        ("linkat", "fsync:delay_enter=1"),
        ("?rename,?renameat", "fsync:delay_enter=1"),
        ("renameat2", "fsync:delay_enter=1"),
        ("?rename,?renameat", "renameat2:error=EINVAL"),
    ];
    let mut failures = 0;
    for (place, (calls, surroundings)) in PLACES.into_iter().flat_map(|place| cases.map(|case| (place, case)))
    {
        let scene = Scene::new(place, 100);
        for nth in 1.. {
            scene.put(&earlier(place));
            let wrapper = injecting(&[surroundings, &format!("{calls}:error=EIO:when={nth}")]);
            let ended =
                Ended::of(&mut scene.replacing(&words(&wrapper), &format!("{SPILLING} {SIDE_FILES}")));
            if ended.status.success() {
                assert_eq!(scene.read(place.rows_path()), scene.joined);
                assert_eq!(scene.read("out/left.csv"), "k,a\n0,left0\n");
                assert_eq!(scene.tree().visible(), scene.tree(), "a backup is left");
            } else {
                ended.assert_failure(1, &["Input/output error"]);
                assert_eq!(scene.tree(), earlier(place), "{:?}", injected(&scene));
                failures += 1;
            }
            if !injected(&scene).iter().any(|call| call.contains("EIO")) {
                break;
            }
        }
    }
    assert!(failures > 20, "only {failures} steps were reached");
}

#[test]
#[ignore = "needs strace"]
fn a_side_file_that_cannot_be_put_back_is_named_and_its_data_kept() {
    let scene = Scene::new(Place::File, 100);
    scene.put(&earlier(Place::File));
    let wrapper = injecting(&["?rename,?renameat:error=EIO:when=2+"]);
    let ended =
        Ended::of(&mut scene.replacing(&words(&wrapper), &format!("{SPILLING} --report out/report.json")));
    ended.assert_failure(1, &["out/report.json: cannot put it back", ".keyjoin-", "out/joined.csv"]);
    assert!(scene.tree().0.values().any(|text| text == "earlier report"));
}
