//! Turns an HDFS error into a short message, and decides whether the request is worth retrying.

use std::io::{self, ErrorKind};

use hdfs_native::HdfsError;

use crate::remote::link::RequestFailure;

pub(super) fn failure(error: HdfsError) -> RequestFailure {
    // A stack trace follows the first line of an exception's message.
    let said =
        |kind, text: &str| io::Error::new(kind, crate::printable(text.lines().next().unwrap_or_default()));
    match &error {
        HdfsError::IOError(cause) => {
            RequestFailure::Away(said(ErrorKind::Other, &format!("no answer from HDFS: {cause}")))
        }
        HdfsError::DataTransferError(text) if text.starts_with("All DataNodes failed") => {
            RequestFailure::Busy(said(ErrorKind::Other, "no DataNode could give one of its blocks"))
        }
        HdfsError::DataTransferError(text) => {
            RequestFailure::Busy(said(ErrorKind::Other, &format!("a DataNode failed: {text}")))
        }
        HdfsError::FileNotFound(text) => RequestFailure::Final(said(ErrorKind::NotFound, text)),
        HdfsError::AlreadyExists(text) => RequestFailure::Final(said(ErrorKind::AlreadyExists, text)),
        HdfsError::PermissionDenied(text) => RequestFailure::Final(said(ErrorKind::PermissionDenied, text)),
        HdfsError::RPCError(class, text) | HdfsError::FatalRPCError(class, text) => {
            match class.rsplit('.').next() {
                Some("StandbyException" | "RetriableException") => {
                    RequestFailure::Busy(said(ErrorKind::Other, text))
                }
                Some("AclException") => RequestFailure::Final(said(ErrorKind::Unsupported, text)),
                _ => RequestFailure::Final(said(ErrorKind::Other, text)),
            }
        }
        _ => RequestFailure::Final(said(ErrorKind::Other, &error.to_string())),
    }
}
