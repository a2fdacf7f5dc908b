//! The `keyjoin` command: translates arguments in, and progress, report and errors out.

mod args;
mod process;
mod values;

use std::io::Write;
use std::process::ExitCode;

use keyjoin_engine::{Error, Progress};

use self::args::Args;

fn main() -> ExitCode {
    let args = Args::read();
    process::prepare();
    match run(&args) {
        Ok(()) | Err(Error::OutputClosed) => ExitCode::SUCCESS,
        Err(error) => {
            // With standard error gone too, the status is all that can be said.
            let _ = writeln!(std::io::stderr(), "keyjoin: {error}");
            ExitCode::from(if matches!(error, Error::Usage(_)) { 2 } else { 1 })
        }
    }
}

fn run(args: &Args) -> Result<(), Error> {
    let (options, progress) = (args.options()?, Progress::default());
    if args.explain {
        let _ = write!(std::io::stdout(), "{}", keyjoin_engine::explain(&options, &progress)?);
        return Ok(());
    }
    let report = keyjoin_engine::run(&options, &progress)?;
    for warning in report.warnings.iter().filter(|_| !args.quiet) {
        let _ = writeln!(std::io::stderr(), "keyjoin: warning: {warning}");
    }
    Ok(())
}
