//! Turns errors into one Python exception, from which the package raises its own class for each kind of error.

use std::error::Error as _;
use std::io;

use keyjoin::Error;
use pyo3::PyErr;
use pyo3::exceptions::PyException;

pyo3::create_exception!(_native, Failure, PyException, "Its arguments are a kind, a message and an errno.");

pub fn raised(error: Error) -> PyErr {
    let io = error.source().and_then(|source| source.downcast_ref::<io::Error>());
    let kind = match (&error, io.map(io::Error::kind)) {
        (_, Some(io::ErrorKind::NotFound)) => "missing",
        (_, Some(io::ErrorKind::PermissionDenied)) => "permission",
        (Error::Io(_) | Error::OutputClosed, _) => "io",
        (Error::Data(_), _) => "data",
        (Error::Usage(_), _) => "usage",
        (Error::Check(_), _) => "check",
        (Error::Memory(_), _) => "memory",
        (Error::Cluster(_), _) => "cluster",
        (Error::Cancelled | Error::Custom(_), _) => "other",
    };
    Failure::new_err((kind, error.to_string(), io.and_then(io::Error::raw_os_error)))
}
