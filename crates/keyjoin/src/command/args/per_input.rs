//! The options that exist three times: for all inputs, as `--left-…`, and as `--right-…`.

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::choices::one_of;
use crate::parse::{ReadValues, values};

fn read_args() -> Vec<Arg> {
    let flag = |name, help| Arg::new(name).action(ArgAction::SetTrue).help(help);
    let value =
        |name, value_name, help| Arg::new(name).action(ArgAction::Append).value_name(value_name).help(help);
    vec![
        value("format", "FORMAT", "The format [default: by extension, else by content]")
            .value_parser(one_of(values::INPUT_FORMAT)),
        value("delimiter", "C", "The character between cells [default: detected]")
            .value_parser(values::delimiter),
        flag("header", "The first row is a header [default if the key is given by name]"),
        flag("no-header", "The first row is data [default if the key is given by position]"),
        value("columns", "A,B,C", "Names for the columns"),
        value("skip", "N", "Pass over this many lines first").value_parser(value_parser!(u64)),
        value(
            "encoding",
            "NAME",
            "Such as gbk, shift_jis, latin1 or utf-16le [default: UTF-8, or a byte-order mark's]",
        ),
        flag("no-quotes", "Quotes are plain text"),
        flag("pad-rows", "Give short rows empty cells"),
        value("sheet", "NAME", "A workbook's sheet [default: the first with data]"),
        value("date-format", "F", "Keys in this strftime format, or in `iso`, compare as dates"),
        value("time-zone", "ZONE", "The zone of keys that are times without one, such as UTC"),
        value("null", "TEXT", "This key is null too, such as \\N; may be repeated").allow_hyphen_values(true),
    ]
}

pub fn add_to(command: Command) -> Command {
    let mut command = command.next_help_heading("Input (for one side: --left-…, --right-…)");
    for arg in read_args() {
        for prefix in ["", "left-", "right-"] {
            let name = format!("{prefix}{}", arg.get_id());
            command = command.arg(arg.clone().id(&name).long(name).hide(!prefix.is_empty()));
        }
    }
    command
}

/// Returns the values of the options whose names start with `prefix`.
pub fn read_values(matches: &ArgMatches, prefix: &str) -> ReadValues {
    fn values<T: Clone + Send + Sync + 'static>(matches: &ArgMatches, option: &str) -> Vec<T> {
        matches.get_many(option).into_iter().flatten().cloned().collect()
    }
    let option = |name| format!("{prefix}{name}");
    ReadValues {
        format: values(matches, &option("format")),
        delimiter: values(matches, &option("delimiter")),
        header: matches.get_flag(&option("header")),
        no_header: matches.get_flag(&option("no-header")),
        columns: values(matches, &option("columns")),
        skip: values(matches, &option("skip")),
        encoding: values(matches, &option("encoding")),
        no_quotes: matches.get_flag(&option("no-quotes")),
        pad_rows: matches.get_flag(&option("pad-rows")),
        sheet: values(matches, &option("sheet")),
        date_format: values(matches, &option("date-format")),
        time_zone: values(matches, &option("time-zone")),
        null: values(matches, &option("null")),
    }
}
