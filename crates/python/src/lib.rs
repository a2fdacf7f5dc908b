//! `keyjoin._native`: runs joins for the package in `python/keyjoin`, which adds the types of reports and errors.

mod background;
mod failure;
mod keywords;
mod options;
mod scan;

use keyjoin::{Join, command};
use pyo3::prelude::*;

use self::background::{BackgroundJoin, run_to_json};
use self::options::JoinRequest;

/// Runs a join, and returns its report as JSON.
#[pyfunction]
fn join(py: Python, request: &JoinRequest) -> PyResult<String> {
    BackgroundJoin::start(request.0.clone(), run_to_json)?.finish(py)
}

/// Says what a join would do.
#[pyfunction]
fn explain(py: Python, request: &JoinRequest) -> PyResult<String> {
    BackgroundJoin::start(request.0.clone(), Join::explain)?.finish(py)
}

/// Opens a join's inputs and finds its columns.
#[pyfunction]
fn open_scan(py: Python, request: &JoinRequest, repeatable: bool) -> PyResult<scan::OpenScan> {
    scan::OpenScan::open(py, request.0.clone(), repeatable)
}

/// An option's name, the name of its value if it takes one, whether it may be repeated, its choices and its help.
type OptionDescription = (String, Option<String>, bool, Vec<String>, String);

/// Describes the command's options. The package generates its type hints from this, and uses it to replace option
/// names with keywords in messages.
#[pyfunction]
fn describe_options() -> Vec<OptionDescription> {
    let command = command::definition();
    let described = command.get_arguments().filter_map(|arg| {
        let value = arg.get_value_names().and_then(<[_]>::first).map(ToString::to_string);
        Some((
            arg.get_long()?.to_owned(),
            value.filter(|_| arg.get_action().takes_values()),
            matches!(arg.get_action(), command::ArgAction::Append),
            arg.get_possible_values().iter().map(|choice| choice.get_name().to_owned()).collect(),
            arg.get_help()?.to_string(),
        ))
    });
    described.collect()
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{JoinRequest, describe_options, explain, failure::Failure, join, open_scan, scan::OpenScan};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
