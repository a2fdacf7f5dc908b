//! The help, the shell completions and the man page. All are generated from the command's definition.

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use clap_complete::Shell;

use super::args::join_arguments;

/// The options that `-h` shows.
const COMMON: [&str; 7] = ["on", "how", "output", "select", "replace", "memory", "explain"];

const SHORT_HELP: &str = "{about-with-newline}
{usage-heading} {usage}

{positionals}

{options}

--help lists all options: keys, formats, checks, reports and clusters.";

const ONE_SIDE: &str = "An input option is for one side if it starts with --left- or --right-.";

const EXIT_STATUS: &str = "Exit status: 0 done, 1 bad data or failed I/O, 2 the command is wrong, 3 a check failed,\n\
     141 a closed pipe cut a check or a side file short.";

/// Returns the definition of all the command's arguments. It parses a list that lacks the program's own name.
pub fn definition() -> Command {
    let alone = |name| Arg::new(name).long(name).exclusive(true);
    join_arguments()
        .next_help_heading("Help")
        .after_help(EXIT_STATUS)
        .disable_help_flag(true)
        .disable_version_flag(true)
        .args([
            alone("help")
                .short('h')
                .action(ArgAction::HelpShort)
                .help("Print this; -h prints the common options"),
            alone("version").short('V').action(ArgAction::Version).help("Print the version"),
            alone("completions")
                .value_name("SHELL")
                .value_parser(value_parser!(Shell))
                .help("Print a shell's completions"),
            alone("man").action(ArgAction::SetTrue).help("Print the man page"),
        ])
}

/// Prints the help, the version or the usage error that made clap stop parsing, and returns the exit status.
pub fn print(unparsed: &clap::Error, arguments: &[OsString]) -> u8 {
    let is_short = match unparsed.kind() {
        ErrorKind::DisplayHelp => !arguments.iter().any(|argument| argument == "--help"),
        kind => kind == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand,
    };
    let only_common = |arg: Arg| {
        let is_shown = arg.is_positional() || COMMON.contains(&arg.get_id().as_str());
        arg.hide(!is_shown)
    };
    let short = is_short.then(|| {
        definition().mut_args(only_common).help_template(SHORT_HELP).try_get_matches_from(arguments)
    });
    let _ = short.and_then(Result::err).as_ref().unwrap_or(unparsed).print();
    unparsed.exit_code() as u8
}

/// Returns the completions or the man page, if the user has asked for one of them.
pub fn generated(matches: &ArgMatches) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    if let Some(&shell) = matches.get_one::<Shell>("completions") {
        clap_complete::generate(shell, &mut definition(), "keyjoin", &mut text);
    } else if matches.get_flag("man") {
        let command = definition();
        let about = command.get_about().map(ToString::to_string).unwrap_or_default();
        // The NAME section of a man page has one line. `man` also joins adjacent lines, so each example must be a
        // paragraph of its own.
        let page = command.about(env!("CARGO_PKG_DESCRIPTION")).long_about(about.replace("\n  ", "\n\n"));
        // A man page's headings are in capitals, which would misspell the options that this heading names.
        let page = page.mut_args(|arg| match arg.get_help_heading() {
            Some(heading) if heading.starts_with("Input") => arg.help_heading("Input"),
            _ => arg,
        });
        let notes = format!("{ONE_SIDE}\n\n{EXIT_STATUS}");
        clap_mangen::Man::new(page.after_help(notes)).render(&mut text).expect("memory takes any text");
    }
    Some(text).filter(|text| !text.is_empty())
}
