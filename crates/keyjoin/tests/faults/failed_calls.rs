//! The Nth call of a kind fails, for every N.

use std::io::Write;
use std::process::Stdio;

use crate::scene::{PLACES, Place, SPILLING, Scene, Tree};
use crate::strace::{injected, injecting, log, words};
use crate::support::{Ended, Running};

const ROWS: usize = 8000;
const EIO: &str = "Input/output error";
// Not every processor has the older calls.
const RENAME: &str = "?rename,?renameat";
const NO_EXCHANGE: &str = "renameat2:error=EINVAL";

/// Runs `job`, with the left on standard input too, under these injections.
fn run(scene: &Scene, job: &str, injections: &[&str]) -> Ended {
    let mut running =
        Running::start(scene.replacing(&words(&injecting(injections)), job).stdin(Stdio::piped()));
    // The run may end without reading it.
    let _ = running.stdin().write_all(scene.read("left.csv").as_bytes());
    running.finish()
}

/// Fails each of a job's `calls` in turn, starting from `before`, and has `check` look at each such run.
fn sweep(scene: &Scene, before: &Tree, job: &str, calls: &str, mut check: impl FnMut(&Ended, &[String])) {
    let is_loading =
        |call: &String| [".so", "</proc/", "\"/proc/", "/sys/"].iter().any(|path| call.contains(path));
    let mut checked = 0;
    for nth in 1.. {
        scene.put(before);
        let ended = run(scene, job, &[&format!("{calls}:error=EIO:when={nth}")]);
        let failed = injected(scene);
        if failed.is_empty() {
            scene.assert_committed(&ended);
            break;
        } else if !failed.iter().all(|call| is_loading(call) && !call.contains("linkat(")) {
            check(&ended, &failed);
            checked += 1;
        }
    }
    println!("{calls}, {:?}, {job}: {checked} faults", scene.place);
    assert!(checked > 0, "no {calls} was made to fail");
}

/// Every failure of `calls` ends the run, names the file, and changes nothing.
fn assert_fatal(place: Place, job: &str, calls: &str) {
    let scene = Scene::new(place, ROWS);
    sweep(&scene, &place.earlier(), job, calls, |ended, failed| {
        // Another thread's Nth write may be the message itself.
        if failed.iter().any(|call| call.contains("write(2<")) {
            assert_eq!((ended.status.code(), scene.tree()), (Some(1), place.earlier()), "{ended}");
            return;
        }
        scene.assert_harmless(ended, 1, &[EIO]);
        let names = [
            ("left.csv", "left.csv"),
            ("right.csv", "right.csv"),
            ("pipe:", "standard input"),
            ("/spill/", "temporary file"),
            ("/out/", place.path()),
        ];
        let is_named = |call: &String| {
            names.iter().any(|(path, name)| call.contains(path) && ended.message.contains(name))
        };
        assert!(failed.iter().any(is_named), "{failed:?}: {ended}");
    });
}

/// With one thread N reaches every call; with several, the others must stop too.
fn assert_fatal_everywhere(job: &str, calls: &str) {
    for place in PLACES {
        for threads in [1, 3] {
            assert_fatal(place, &format!("{job} --threads {threads}"), calls);
        }
    }
}

#[test]
#[ignore = "needs strace"]
fn every_read_of_an_input_or_a_spill_file() {
    assert_fatal_everywhere(SPILLING, "pread64");
}

#[test]
#[ignore = "needs strace"]
fn every_read_of_a_pipe() {
    assert_fatal_everywhere(&SPILLING.replace("left.csv", "-"), "read");
}

#[test]
#[ignore = "needs strace"]
fn every_write_to_a_spill_file() {
    assert_fatal_everywhere(SPILLING, "pwrite64");
}

#[test]
#[ignore = "needs strace"]
fn every_write_to_the_output() {
    assert_fatal_everywhere(SPILLING, "write,writev");
}

#[test]
#[ignore = "needs strace"]
fn every_step_of_a_commit() {
    for calls in ["fsync", "linkat", "fchmod"] {
        PLACES.into_iter().for_each(|place| assert_fatal(place, SPILLING, calls));
    }
    assert_fatal(Place::File, SPILLING, RENAME);
    assert_fatal(Place::Directory, SPILLING, "renameat2");
}

#[test]
#[ignore = "needs strace"]
fn a_side_file_that_cannot_be_committed_keeps_the_earlier_output() {
    for place in PLACES {
        let scene = Scene::new(place, ROWS);
        let job = format!("{SPILLING} --report report.json --rejects rejects.jsonl");
        sweep(&scene, &place.earlier(), &job, "linkat", |ended, _| scene.assert_harmless(ended, 1, &[EIO]));
    }
}

#[test]
#[ignore = "needs strace"]
fn a_first_output_is_not_left_half_made() {
    for (place, calls) in [(Place::File, "linkat"), (Place::Directory, "linkat"), (Place::Directory, RENAME)]
    {
        let scene = Scene::new(place, ROWS);
        sweep(&scene, &Tree::default(), SPILLING, calls, |ended, _| {
            ended.assert_failure(1, &[place.path(), EIO]);
            assert_eq!(scene.tree(), Tree::default(), "{ended}");
        });
    }
}

#[test]
#[ignore = "needs strace"]
fn a_call_that_has_an_alternative_gives_all_or_nothing() {
    let cases = [
        (Place::File, "?open,openat"),
        (Place::Directory, "?open,openat"),
        (Place::Directory, "?mkdir,mkdirat"),
        (Place::Directory, RENAME),
    ];
    for (place, calls) in cases {
        let scene = Scene::new(place, ROWS);
        sweep(&scene, &place.earlier(), &format!("{SPILLING} --threads 1"), calls, |ended, failed| {
            if ended.status.success() {
                // It may have been the clearing up that failed.
                assert_eq!(scene.tree().visible(), scene.complete(), "{failed:?}: {ended}");
            } else {
                scene.assert_harmless(ended, 1, &[EIO]);
            }
        });
    }
}

#[test]
#[ignore = "needs strace"]
fn interrupted_calls_are_repeated() {
    let scene = Scene::new(Place::File, ROWS);
    for calls in ["read", "pread64", "write,writev", "pwrite64", "fsync"] {
        scene.reset();
        // The loader's own calls come first, and it does not repeat them.
        let first = if calls.contains("read") { 4 } else { 1 };
        let job = format!("{} --threads 1", SPILLING.replace("left.csv", "-"));
        scene.assert_committed(&run(&scene, &job, &[&format!("{calls}:error=EINTR:when={first}+2")]));
        assert!(!injected(&scene).is_empty(), "no {calls} was interrupted");
    }
}

#[test]
#[ignore = "needs strace"]
fn new_data_is_flushed_before_it_replaces_old_data() {
    for place in PLACES {
        let scene = Scene::new(place, ROWS);
        let wrapper =
            words("strace -f -qq -s 0 -o strace.log -e trace=write,writev,fsync,fdatasync,/^rename");
        scene.assert_committed(&Ended::of(&mut scene.replacing(&wrapper, SPILLING)));
        let log = log(&scene);
        let last_write = log.rfind("write(").max(log.rfind("writev(")).unwrap();
        let flush = last_write + log[last_write..].find("sync(").expect("a flush follows the last write");
        assert!(flush < log.find("rename").unwrap(), "{log}");
    }
}

#[test]
#[ignore = "needs strace"]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn a_directory_that_cannot_be_swapped_is_put_back() {
    let scene = Scene::new(Place::Directory, ROWS);
    for calls in [RENAME, "?unlink,unlinkat"] {
        let mut failures = 0;
        for nth in 1.. {
            scene.reset();
            let ended = run(&scene, SPILLING, &[NO_EXCHANGE, &format!("{calls}:error=EIO:when={nth}")]);
            if !injected(&scene).iter().any(|call| call.contains("EIO")) {
                scene.assert_committed(&ended);
                break;
            } else if ended.status.success() {
                assert_eq!(scene.tree().visible(), scene.complete(), "{ended}");
                continue;
            }
            failures += 1;
            ended.assert_failure(1, &[scene.place.path(), EIO]);
            assert_eq!(scene.tree(), scene.place.earlier(), "{ended}");
        }
        // Files are removed only after the commit, when a failure does no harm.
        assert_eq!(failures > 0, calls == RENAME, "{failures} failures of {calls} ended a run");
    }
}
