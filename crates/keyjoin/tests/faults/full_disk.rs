//! No room for the spill files or for the output.

use std::fs::File;

use crate::scene::{PLACES, Place, SPILLING, Scene};
use crate::support::Ended;

const ROWS: usize = 80_000;
const ENOSPC: &str = "No space left on device";

/// Runs a command with directory `$1` on a file system of size `$2`, then copies what is there back.
const ON_A_SMALL_DISK: &str = r#"
    set -e
    place=$1 size=$2
    shift 2
    mkdir -p disk
    mount -t tmpfs -o "size=$size" tmpfs disk
    cp -R "$place/." disk
    mount --bind disk "$place"
    status=0
    "$@" || status=$?
    umount "$place"
    find "$place" -mindepth 1 -delete
    cp -R disk/. "$place"
    exit $status
"#;

fn run_with_small(scene: &Scene, directory: &str, size: &str) -> Ended {
    let wrapper = ["unshare", "-rm", "sh", "-c", ON_A_SMALL_DISK, "sh", directory, size];
    Ended::of(&mut scene.replacing(&wrapper, SPILLING))
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn a_full_disk_for_spill_files() {
    for place in PLACES {
        let scene = Scene::new(place, ROWS);
        // These run out in different phases.
        for size in ["4k", "1m", "2m", "3m"] {
            let ended = run_with_small(&scene, "spill", size);
            scene.assert_harmless(&ended, 1, &["spill", "--temp-dir", ENOSPC]);
        }
        scene.assert_committed(&run_with_small(&scene, "spill", "64m"));
    }
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn a_full_disk_for_the_output() {
    // In the last case the output is a mount point, which cannot be renamed.
    for (place, directory) in
        [(Place::File, "out"), (Place::Directory, "out"), (Place::Directory, "out/joined")]
    {
        let scene = Scene::new(place, ROWS);
        for size in ["8k", "1m"] {
            scene.assert_harmless(&run_with_small(&scene, directory, size), 1, &[place.path(), ENOSPC]);
        }
        scene.assert_committed(&run_with_small(&scene, directory, "64m"));
    }
}

#[test]
fn a_full_standard_output() {
    let scene = Scene::new(Place::File, ROWS);
    let full = File::options().write(true).open("/dev/full").unwrap();
    let ended = Ended::of(scene.command(&[], SPILLING).stdout(full));
    scene.assert_harmless(&ended, 1, &["standard output", ENOSPC]);
}

#[test]
fn a_full_disk_for_the_report_keeps_the_earlier_output() {
    for place in PLACES {
        let scene = Scene::new(place, 100);
        let ended = Ended::of(&mut scene.replacing(&[], &format!("{SPILLING} --report /dev/full")));
        scene.assert_harmless(&ended, 1, &["/dev/full", ENOSPC]);
    }
}

#[test]
fn a_limit_on_the_size_of_files() {
    let limited = ["sh", "-c", r#"ulimit -f 200 && exec "$@""#, "sh"];
    for place in PLACES {
        let scene = Scene::new(place, ROWS);
        let map_side = "left.csv right.csv --on k --strategy map-side";
        for (job, name) in [(SPILLING, "--temp-dir"), (map_side, place.path())] {
            scene.assert_harmless(
                &Ended::of(&mut scene.replacing(&limited, job)),
                1,
                &[name, "File too large"],
            );
        }
    }
}
