//! The `keyjoin` command: translates arguments in, and progress, report and errors out.

mod args;
mod process;
mod terminal;

use std::io::Write;
use std::process::ExitCode;

use keyjoin_engine::{Error, Progress};

use self::args::Args;

fn main() -> ExitCode {
    let args = Args::read();
    match run(&args) {
        Ok(()) | Err(Error::OutputClosed) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::print_error(&error);
            ExitCode::from(match error {
                Error::Usage(_) => 2,
                Error::Check(_) => 3,
                _ => 1,
            })
        }
    }
}

fn run(args: &Args) -> Result<(), Error> {
    let (options, progress) = (args.options()?, Progress::default());
    process::prepare(options.memory.unwrap_or(0));
    if args.explain {
        let _ = write!(std::io::stdout(), "{}", keyjoin_engine::explain(&options, &progress)?);
    } else if args.quiet {
        keyjoin_engine::run(&options, &progress)?;
    } else {
        let report = terminal::showing(&progress, &options, || keyjoin_engine::run(&options, &progress))?;
        terminal::print_report(&report, &options);
    }
    Ok(())
}
