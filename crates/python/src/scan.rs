//! Gives a join's rows to Python through the Arrow C stream interface.
//!
//! Opening a scan runs its join until the output's columns are known, and then pauses it. A consumer may ask for
//! several streams and read only the schema of some. So the join continues only when a stream is asked for a batch.
//! Any later stream that is read runs the join again.

use std::sync::mpsc::{Receiver, Sender, SyncSender, channel};
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::ffi::FFI_ArrowSchema;
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use keyjoin::{BatchConsumer, Destination, Error, Options};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::background::{BackgroundJoin, JoinEvent, run_to_json};
use crate::failure;

/// Sends a join's schema and batches to its [`ScanRun`]. After the schema, it waits until batches are wanted.
#[derive(Debug)]
struct BatchForwarder {
    events: SyncSender<JoinEvent>,
    wanted: Mutex<Receiver<()>>,
}

impl BatchConsumer for BatchForwarder {
    fn start(&self, schema: SchemaRef) -> Result<(), Error> {
        self.events.send(JoinEvent::Schema(schema)).map_err(|_| Error::Cancelled)?;
        self.wanted.lock().unwrap_or_else(PoisonError::into_inner).recv().map_err(|_| Error::Cancelled)
    }

    fn take(&self, batch: RecordBatch) -> Result<(), Error> {
        self.events.send(JoinEvent::Batch(batch)).map_err(|_| Error::Cancelled)
    }
}

struct ScanRun {
    /// Sending on this lets the join continue after its schema. This field must be dropped before `job`. Otherwise
    /// dropping `job` would wait for a join that is still waiting on this channel.
    want: Sender<()>,
    job: BackgroundJoin,
}

impl ScanRun {
    fn start(py: Python, mut options: Options) -> PyResult<(Self, SchemaRef)> {
        let (want, wanted) = channel();
        let forwarding = |events| {
            let forwarder = BatchForwarder { events, wanted: Mutex::new(wanted) };
            options.output.destination = Destination::Batches(Arc::new(forwarder));
            options
        };
        let mut run = Self { want, job: BackgroundJoin::start_with(forwarding, run_to_json)? };
        match run.job.wait(py)? {
            JoinEvent::Schema(schema) => Ok((run, schema)),
            JoinEvent::Ended(Err(error)) => Err(failure::raised(error)),
            JoinEvent::Ended(Ok(_)) | JoinEvent::Batch(_) => unreachable!("the schema comes first"),
        }
    }
}

/// A join whose columns are known.
#[pyclass(frozen, name = "Scan", module = "keyjoin._native")]
pub struct OpenScan {
    schema: SchemaRef,
    /// The run that found the schema, until a stream takes it.
    first: Mutex<Option<ScanRun>>,
    /// The options for running the join again. It is `None` if an input can be read only once.
    again: Option<Options>,
}

impl OpenScan {
    pub fn open(py: Python, options: Options, repeatable: bool) -> PyResult<Self> {
        let again = repeatable.then(|| options.clone());
        let (run, schema) = ScanRun::start(py, options)?;
        Ok(Self { schema, first: Mutex::new(Some(run)), again })
    }

    fn run(&self, py: Python) -> PyResult<ScanRun> {
        let first = self.first.lock().unwrap_or_else(PoisonError::into_inner).take();
        let run = match (first.filter(|run| run.job.is_here()), &self.again) {
            (Some(first), _) => first,
            (None, Some(options)) => match ScanRun::start(py, options.clone())? {
                (run, schema) if schema == self.schema => run,
                _ => {
                    return Err(failure::raised(Error::Data(
                        "the inputs' columns have changed since the scan was made".to_owned(),
                    )));
                }
            },
            (None, None) => {
                return Err(failure::raised(Error::Usage(
                    "a scan of a pipe can be read only once".to_owned(),
                )));
            }
        };
        let _ = run.want.send(());
        Ok(run)
    }
}

#[pymethods]
impl OpenScan {
    fn names(&self) -> Vec<String> {
        self.schema.fields().iter().map(|field| field.name().clone()).collect()
    }

    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let schema = FFI_ArrowSchema::try_from(&*self.schema);
        let schema = schema.map_err(|error| PyTypeError::new_err(error.to_string()))?;
        PyCapsule::new_with_value(py, schema, c"arrow_schema")
    }

    /// Returns a new stream. When the stream ends, it calls `ended` with the report or with an exception. If that
    /// call raises an exception, the stream fails with it.
    fn stream<'py>(scan: Bound<'py, Self>, ended: Py<PyAny>) -> PyResult<Bound<'py, PyCapsule>> {
        let (py, schema) = (scan.py(), scan.get().schema.clone());
        let stream = BatchStream { schema, scan: scan.unbind(), ended, state: StreamState::Unread };
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(stream)), c"arrow_array_stream")
    }
}

struct BatchStream {
    schema: SchemaRef,
    scan: Py<OpenScan>,
    ended: Py<PyAny>,
    state: StreamState,
}

enum StreamState {
    Unread,
    Running(ScanRun),
    Done,
    /// The error is kept, so that a consumer that asks again does not see a normal end of the stream.
    Failed(String),
}

impl BatchStream {
    /// Handles `event`, or waits for the next event if none is given. Returns `None` at the end of the stream.
    fn step(&mut self, py: Python, event: Option<JoinEvent>) -> PyResult<Option<RecordBatch>> {
        if let StreamState::Unread = self.state {
            self.state = StreamState::Running(self.scan.get().run(py)?);
        }
        let StreamState::Running(run) = &mut self.state else { return Ok(None) };
        match event.map_or_else(|| run.job.wait(py), Ok)? {
            JoinEvent::Batch(batch) => Ok(Some(batch)),
            JoinEvent::Ended(outcome) => {
                self.state = StreamState::Done;
                self.ended.call1(py, (outcome.map_err(failure::raised)?,)).map(|_| None)
            }
            JoinEvent::Schema(_) => unreachable!("there is one schema"),
        }
    }

    /// Passes an error to `ended`, and returns its text. The Arrow interface can carry only a message, which the
    /// consumer raises as an error of its own.
    fn message(&self, py: Python, error: PyErr) -> String {
        let error = self.ended.call1(py, (error.value(py),)).err().unwrap_or(error);
        error.to_string().replace('\0', "\\0")
    }
}

impl Iterator for BatchStream {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let event = match &self.state {
            StreamState::Failed(message) => {
                return Some(Err(ArrowError::ExternalError(message.clone().into())));
            }
            StreamState::Running(run) => run.job.prompt_event(),
            StreamState::Unread | StreamState::Done => None,
        };
        if let Some(JoinEvent::Batch(batch)) = event {
            return Some(Ok(batch));
        }
        let stepped = Python::try_attach(|py| self.step(py, event).map_err(|error| self.message(py, error)));
        match stepped.unwrap_or_else(|| Err("Python is shutting down".to_owned())) {
            Ok(batch) => batch.map(Ok),
            Err(message) => {
                self.state = StreamState::Failed(message);
                self.next()
            }
        }
    }
}

impl RecordBatchReader for BatchStream {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}
