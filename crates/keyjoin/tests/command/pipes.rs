//! Inputs that can be read only once, and outputs that stop listening.

use std::io::{BufRead, BufReader};
use std::process::Command;

use crate::folder::{Folder, MODES, wait};
use crate::large::orders;

/// Makes a named pipe that gives `text` to its first reader.
fn fifo(folder: &Folder, name: &str, text: &str) {
    let (path, text) = (folder.path(name), text.to_owned());
    assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
    std::thread::spawn(move || std::fs::write(path, text));
}

#[test]
fn either_side_may_be_standard_input() {
    let [left, right, joined] = orders();
    let folder = Folder::new().with("l.csv", &left).with("r.csv", &right);
    for mode in MODES {
        for (sides, stdin) in [("- r.csv", &left), ("l.csv -", &right), ("/dev/stdin r.csv", &left)] {
            let args = format!("{sides} --on shop --how full {mode}");
            assert!(folder.run_with_stdin(&args, stdin).output() == joined, "{args}");
        }
    }
}

#[test]
fn either_side_or_both_may_be_a_named_pipe() {
    let [left, right, joined] = orders();
    for mode in MODES {
        for (sides, how) in [("l.pipe r.csv", "inner"), ("l.csv r.pipe", "right"), ("l.pipe r.pipe", "full")]
        {
            let folder = Folder::new().with("l.csv", &left).with("r.csv", &right);
            for (name, text) in [("l.pipe", &left), ("r.pipe", &right)] {
                if sides.contains(name) {
                    fifo(&folder, name, text);
                }
            }
            let args = format!("{sides} --on shop --how {how} {mode}");
            assert!(folder.run(&args).output() == joined, "{args}");
        }
    }
}

#[test]
fn a_reader_that_stops_early_is_no_error() {
    let [left, right, _] = orders();
    let folder = Folder::new().with("l.csv", left).with("r.csv", right);
    for mode in MODES {
        let mut child = folder.command(&format!("l.csv r.csv --on shop {mode}")).spawn().unwrap();
        let first_line = BufReader::new(child.stdout.take().unwrap()).lines().next();
        let ended = wait(child);
        assert_eq!(first_line.unwrap().unwrap(), "order,shop,town");
        assert_eq!((ended.status, &ended.stderr[..]), (Some(0), ""), "{mode}");
    }
}

#[test]
fn a_reader_that_was_never_there_is_no_error() {
    let folder = Folder::new().with("t.csv", "id,n\n1,2\n");
    for option in ["", "--explain"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ended =
            wait(folder.command(&format!("t.csv t.csv --on id {option}")).stdout(writer).spawn().unwrap());
        assert_eq!((ended.status, &ended.stderr[..]), (Some(0), ""), "{option}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_under_standard_output_is_an_error() {
    let folder = Folder::new().with("t.csv", "id,n\n1,2\n");
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    wait(folder.command("t.csv t.csv --on id").stdout(full).spawn().unwrap()).assert_failed(1, "space");
}
