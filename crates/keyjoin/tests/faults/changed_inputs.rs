//! An input changes under a run, which is held at a known point meanwhile.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::SystemTime;

use crate::scene::{PLACES, Place, SPILLING, Scene};
use crate::strace::{clear_log, injecting, log, words};
use crate::support::{Ended, Running, system, wait_until, write_table};

#[derive(Clone, Copy, Debug)]
enum Change {
    Truncate,
    Append,
    /// The last row gets another value of the same length.
    Overwrite,
    /// Another file is renamed over it.
    Replace,
    Remove,
}

const CHANGES: [Change; 5] =
    [Change::Truncate, Change::Append, Change::Overwrite, Change::Replace, Change::Remove];

impl Change {
    fn apply(self, path: &Path) {
        let file = File::options().write(true).open(path).unwrap();
        let len = file.metadata().unwrap().len();
        let other = path.with_extension("new");
        match self {
            Self::Truncate => file.set_len(len / 2),
            Self::Append => file.write_all_at(b"1,more\n", len),
            Self::Overwrite => file.write_all_at(b"?", len - 2),
            Self::Replace => fs::write(&other, "k,a\n1,other\n").and_then(|()| fs::rename(&other, path)),
            Self::Remove => fs::remove_file(path),
        }
        .unwrap();
    }

    fn words(self) -> &'static str {
        if matches!(self, Self::Remove) { "No such file" } else { "changed during the run" }
    }
}

/// Restores an input, with a time that no change can share however coarse the file system's clock is.
fn restore(path: &Path, text: &str) {
    let mut file = File::create(path).unwrap();
    file.write_all(text.as_bytes()).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
}

/// Makes each change to `input` when the command has written `seen` bytes, and has more left than a pipe holds.
fn change_while_it_writes(scene: &Scene, command: impl Fn() -> Command, seen: usize, input: &str) {
    let (path, text) = (scene.path(input), scene.read(input));
    for change in CHANGES {
        restore(&path, &text);
        let mut running = Running::start(command().stdout(Stdio::piped()));
        let mut output = running.stdout();
        output.read_exact(&mut vec![0; seen]).unwrap();
        change.apply(&path);
        io::copy(&mut output, &mut io::sink()).unwrap();
        scene.assert_harmless(&running.finish(), 1, &[input, change.words()]);
    }
}

#[test]
fn during_the_first_scan_of_either_side() {
    for place in PLACES {
        for (input, strategy) in
            [("left.csv", "map-side"), ("left.csv", "reduce-side"), ("right.csv", "auto")]
        {
            let scene = Scene::new(place, 1000);
            // Rejected rows go to standard output, which holds the first scan up.
            write_table(&scene.path(input), "k,v\n", 200_000, |text, row| {
                writeln!(text, "{row},value{}", if row > 20_000 && row % 4 == 0 { ",extra" } else { "" })
            });
            let job = format!("left.csv right.csv --on k --strategy {strategy} --rejects /dev/stdout");
            change_while_it_writes(&scene, || scene.replacing(&[], &job), 1, input);
        }
    }
}

#[test]
fn during_the_second_scan_of_the_left() {
    let scene = Scene::new(Place::File, 150_000);
    change_while_it_writes(&scene, || scene.command(&[], SPILLING), 100, "left.csv");
}

#[test]
fn between_the_two_scans_of_the_right() {
    for strategy in ["map-side", "reduce-side"] {
        let scene = Scene::new(Place::File, 80_000);
        let job = SPILLING.replace("reduce-side", strategy);
        change_while_it_writes(&scene, || scene.command(&[], &job), 100, "right.csv");
    }
}

/// The last time that the left is opened is between its two scans.
#[test]
#[ignore = "needs strace"]
fn each_time_that_the_left_is_opened() {
    for (place, change) in PLACES.into_iter().flat_map(|place| CHANGES.map(|change| (place, change))) {
        let scene = Scene::new(place, 8000);
        let (path, text) = (scene.path("left.csv"), scene.read("left.csv"));
        for nth in 1.. {
            restore(&path, &text);
            clear_log(&scene);
            let stop = injecting(&[&format!("openat:signal=STOP:when={nth}")]);
            let wrapper = format!("{stop} -P left.csv");
            let mut running =
                Running::start(&mut scene.replacing(&words(&wrapper), &format!("{SPILLING} --threads 1")));
            let stopped = wait_until("the run to stop or end", || {
                let log = log(&scene);
                let pid = log.contains("stopped by SIGSTOP").then(|| log.split(' ').next()?.parse().ok());
                pid.or(running.has_ended().then_some(None))
            });
            let Some(pid) = stopped else {
                scene.assert_committed(&running.finish());
                assert!(nth > 3, "the left is opened for a look and for two scans");
                break;
            };
            change.apply(&path);
            system::send(pid, libc::SIGCONT);
            scene.assert_harmless(&running.finish(), 1, &["left.csv", change.words()]);
        }
    }
}

#[test]
fn a_compressed_input_that_was_cut_short() {
    for place in PLACES {
        let scene = Scene::new(place, 100_000);
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(scene.read("left.csv").as_bytes()).unwrap();
        let whole = encoder.finish().unwrap();
        for len in [20, whole.len() / 2, whole.len() - 8, whole.len() - 1] {
            fs::write(scene.path("left.csv.gz"), &whole[..len]).unwrap();
            let ended = Ended::of(&mut scene.replacing(&[], &SPILLING.replace("left.csv", "left.csv.gz")));
            scene.assert_harmless(&ended, 1, &["left.csv.gz"]);
        }
    }
}
