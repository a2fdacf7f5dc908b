//! The `keyjoin` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    keyjoin::command::main(std::env::args_os().skip(1).collect()).into()
}
