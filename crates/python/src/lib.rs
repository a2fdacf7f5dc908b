//! `keyjoin._native`: runs joins for the package in `python/keyjoin`, which adds the types of reports and errors.

mod failure;
mod job;
mod keywords;
mod options;
mod scan;

use keyjoin::{Error, Join, command};
use pyo3::prelude::*;

use self::job::Job;
use self::options::Request;

/// Runs a join, and returns its report as JSON.
fn reported(join: Join) -> Result<String, Error> {
    join.run().map(|report| serde_json::to_string(&report).expect("a report is plain data"))
}

/// Runs a join, and returns its report as JSON.
#[pyfunction]
fn join(py: Python, request: &Request) -> PyResult<String> {
    Job::start(request.0.clone(), reported)?.finish(py)
}

/// Says what a join would do.
#[pyfunction]
fn explain(py: Python, request: &Request) -> PyResult<String> {
    Job::start(request.0.clone(), Join::explain)?.finish(py)
}

/// Opens a join's inputs and finds its columns.
#[pyfunction]
fn open_scan(py: Python, request: &Request, repeatable: bool) -> PyResult<scan::Scan> {
    scan::Scan::open(py, request.0.clone(), repeatable)
}

/// An option's name, the name of its value if it takes one, whether it may be repeated, its choices and its help.
type Described = (String, Option<String>, bool, Vec<String>, String);

/// Describes the command's options. The package's type hints and the keywords in its messages come from this.
#[pyfunction]
fn describe_options() -> Vec<Described> {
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
    use super::{Request, describe_options, explain, failure::Failure, join, open_scan, scan::Scan};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
