//! The library's readers, writers and hooks.

use std::error::Error as _;
use std::io::{self, Read, Write};

use keyjoin::{Error, Input, Join};

fn roles() -> Input<'static> {
    Input::reader("roles.csv", "rid,role\n1,admin\n".as_bytes())
}

fn users(rows: usize) -> String {
    (0..rows).fold("uid,rid\n".to_owned(), |text, row| text + &format!("{row},1\n"))
}

/// Fails every call.
struct Broken;

impl Read for Broken {
    fn read(&mut self, _into: &mut [u8]) -> io::Result<usize> {
        Err(io::ErrorKind::TimedOut.into())
    }
}

impl Write for Broken {
    fn write(&mut self, _bytes: &[u8]) -> io::Result<usize> {
        Err(io::ErrorKind::StorageFull.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Gives rows for ever.
struct Endless(usize);

impl Read for Endless {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        into.iter_mut().zip(self.0..).for_each(|(byte, at)| *byte = b"7,2\n"[at % 4]);
        self.0 += into.len();
        Ok(into.len())
    }
}

fn io_kind(error: &Error) -> Option<io::ErrorKind> {
    error.source()?.downcast_ref().map(io::Error::kind)
}

#[test]
fn borrowed_streams_carry_every_row() {
    let (text, mut rows) = (users(300_000), Vec::new());
    let users = Input::reader("users.csv", text.as_bytes());
    let report = Join::new(users, roles()).on("rid").write_to(&mut rows).run().unwrap();
    assert_eq!(report.rows_out, 300_000);
    assert!(rows == text.replace("rid\n", "rid,role\n").replace(",1\n", ",1,admin\n").as_bytes());
}

#[test]
fn a_reader_that_fails_is_not_taken_to_have_ended() {
    let (text, folder) = (users(300_000), tempfile::tempdir().unwrap());
    let users = Input::reader("users.csv", text.as_bytes().chain(Broken));
    let error = Join::new(users, roles()).on("rid").output(folder.path().join("out.csv")).run().unwrap_err();
    assert_eq!(io_kind(&error), Some(io::ErrorKind::TimedOut), "{error}");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_writer_that_fails_when_it_is_flushed_fails_the_join() {
    let text = users(3);
    let join = Join::new(Input::reader("users.csv", text.as_bytes()), roles()).on("rid");
    let error = join.write_to(io::BufWriter::new(Broken)).run().unwrap_err();
    assert_eq!(io_kind(&error), Some(io::ErrorKind::StorageFull), "{error}");
}

#[test]
fn a_mistake_ends_the_join_before_its_streams_are_used() {
    let join = Join::new("no-such-file.csv", roles()).on("rid").write_to(Vec::new());
    assert_eq!(io_kind(&join.run().unwrap_err()), Some(io::ErrorKind::NotFound));
}

#[test]
fn the_progress_hook_can_cancel() {
    let (folder, mut phases) = (tempfile::tempdir().unwrap(), Vec::new());
    let users = Input::reader("users.csv", "uid,rid\n".as_bytes().chain(Endless(0)));
    let join = Join::new(users, roles()).on("rid").output(folder.path().join("out.csv"));
    let ended = join
        .on_progress(|progress| {
            phases.push(progress.phase().name);
            if progress.phase().name.starts_with("joining") {
                progress.cancel();
            }
        })
        .run();
    assert!(matches!(ended, Err(Error::Cancelled)), "{ended:?}");
    assert!(phases.contains(&"joining users.csv".to_owned()), "{phases:?}");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_delimiter_that_could_split_a_character_or_a_row_is_refused() {
    for byte in [0xa9, b'"', b'\n', b'\r'] {
        let join = || {
            let users = Input::reader("users.csv", "rid,name\n1,café\n".as_bytes());
            Join::new(users, roles()).on("rid").write_to(io::sink())
        };
        for (option, join) in [
            ("--left-delimiter", join().configure(|options| options.left_read.delimiter = Some(byte))),
            ("--right-delimiter", join().configure_right(|right| right.read.delimiter = Some(byte))),
            ("--output-delimiter", join().configure(|options| options.output.delimiter = Some(byte))),
        ] {
            let error = join.run().unwrap_err();
            assert!(matches!(&error, Error::Usage(message) if message.starts_with(option)), "{error}");
        }
    }
}
