//! The `keyjoin` command. It turns arguments into options, runs the join, and prints progress, report and errors.

mod args;
mod help;
mod process;
mod terminal;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};

pub use clap::ArgAction;
use keyjoin_engine::options::Options;
use keyjoin_runtime::error::Error;

use self::args::Args;
pub use self::help::definition;
use crate::join::Join;

/// Runs the command and returns its exit status. It changes settings of the whole process, such as signal handlers.
pub fn main(arguments: Vec<OsString>) -> u8 {
    if arguments.first().is_some_and(|first| first == keyjoin_cluster::TASK_OPTION) {
        return serve_task();
    }
    let matches = match definition().try_get_matches_from(&arguments) {
        Ok(matches) => matches,
        Err(unparsed) => return help::print(&unparsed, &arguments),
    };
    let ended = match help::generated(&matches) {
        Some(text) => terminal::print_text(&text),
        None => Args::new(matches).and_then(|args| run(&args)),
    };
    process::end_if_signalled();
    let _ = std::io::stdout().flush();
    match ended {
        Ok(()) => 0,
        Err(error) => {
            terminal::print_error(&error);
            match error {
                Error::Usage(_) => 2,
                Error::Check(_) => 3,
                // A shell gives this status for a process that SIGPIPE has ended.
                _ if is_broken_pipe(&error) => 141,
                _ => 1,
            }
        }
    }
}

/// Runs a cluster's task and returns its exit status. It changes settings of the whole process too.
fn serve_task() -> u8 {
    process::tune_allocator(None);
    process::prepare(None);
    keyjoin_cluster::serve_task()
}

fn run(args: &Args) -> Result<(), Error> {
    let options = args.options()?;
    let join = Join::from(options.clone());
    process::tune_allocator(options.memory);
    process::prepare(options.cluster.is_some().then(|| join.progress()));
    if args.explain {
        return terminal::print_text(join.explain()?.as_bytes());
    }
    let ended = if args.quiet { join.run() } else { terminal::run_under_bar(join, &options) };
    match ended {
        Ok(report) if !args.quiet => terminal::print_report(&report, &options),
        // A reader such as `head` has got all the rows that it wanted. No check or side file was cut short, so this
        // is not an error.
        Err(Error::OutputClosed) if !has_checks_or_side_files(&options) => {}
        ended => drop(ended?),
    }
    Ok(())
}

fn has_checks_or_side_files(options: &Options) -> bool {
    let unmatched = options.rights.iter().flat_map(|right| [&right.unmatched_left, &right.unmatched_right]);
    options.validate.is_some()
        || options.min_match.is_some()
        || unmatched.chain([&options.rejects, &options.report]).any(Option::is_some)
}

/// Whether the reader of the main output, or of a side file, has closed its pipe.
fn is_broken_pipe(error: &Error) -> bool {
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref::<std::io::Error>());
    matches!(error, Error::OutputClosed) || cause.is_some_and(|cause| cause.kind() == ErrorKind::BrokenPipe)
}
