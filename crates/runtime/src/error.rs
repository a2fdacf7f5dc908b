//! The errors of a join: the ones that users see, and the ones that pass between its steps.

use keyjoin_kernel::Fault;

use crate::side::Side;

/// Why a join did not finish. Each message names the place, the cause and, if there is one, the remedy.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An input holds data that cannot be read, or cannot be written in the output's format.
    #[error("{0}")]
    Data(String),
    /// Reading or writing failed.
    #[error(transparent)]
    Io(keyjoin_storage::StorageError),
    /// The options are wrong, or leave something ambiguous.
    #[error("{0}")]
    Usage(String),
    /// A check that was asked for has failed.
    #[error("{0}")]
    Check(String),
    /// The join does not fit in the memory allowed.
    #[error("{0}")]
    Memory(String),
    /// The cluster could not be reached, or could not run the job.
    #[error("{0}")]
    Cluster(String),
    /// The user's mapper or reducer has returned this error.
    #[error(transparent)]
    Custom(Box<dyn std::error::Error + Send + Sync>),
    /// [`Progress::cancel`](crate::progress::Progress::cancel) was called.
    #[error("the join was cancelled")]
    Cancelled,
    /// The program that was reading the output stream has closed it.
    #[error("the output was closed by its reader, so no check was finished and no side file was committed")]
    OutputClosed,
}

impl From<keyjoin_storage::StorageError> for Error {
    fn from(error: keyjoin_storage::StorageError) -> Self {
        match error {
            keyjoin_storage::StorageError::Input(message) => Self::Data(message),
            keyjoin_storage::StorageError::Refused(message) => Self::Usage(message),
            io @ keyjoin_storage::StorageError::Io { .. } => Self::Io(io),
        }
    }
}

/// Why a step of a join stopped.
#[derive(Debug)]
pub enum StepError {
    /// The join has failed with an error that the user should see.
    Failed(Error),
    /// A record is malformed. The scan that read the record turns this into an error that names the file and the
    /// line.
    Fault(Fault),
    /// The step gave up because an earlier job of its thread pool has stopped the pool. The result of that job is
    /// the one to report.
    Overtaken,
    /// A JSON record on this side has a member that was not in the sample, and so the plan is wrong. The run
    /// recovers by reading all the member names and planning again.
    LateName(Side),
}

impl StepError {
    /// Returns the error that the user sees. Panics on any variant but `Failed`, because the engine handles those
    /// itself.
    pub fn into_error(self) -> Error {
        match self {
            Self::Failed(error) => error,
            other => unreachable!("{other:?} is handled where it arises"),
        }
    }
}

impl<E: Into<Error>> From<E> for StepError {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl From<Fault> for StepError {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

/// The result of a step of a join.
pub type Result<T, E = StepError> = std::result::Result<T, E>;

/// Fails with [`Error::Usage`], which means that the options are wrong.
pub fn usage<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::Usage(message.into()).into())
}

/// Fails with [`Error::Data`], which means that an input is wrong.
pub fn bad_data<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::Data(message.into()).into())
}
