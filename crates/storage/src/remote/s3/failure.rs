//! Turns an S3 error into a short message, and decides whether the request is worth retrying.

use std::error::Error;
use std::io::{self, ErrorKind};

use object_store::RetryError;
use object_store::client::{HttpError, HttpErrorKind};

use super::settings::without_secrets;
use crate::remote::CHANGED;
use crate::remote::link::RequestFailure;

pub(super) fn failure(error: &object_store::Error, server: &str) -> RequestFailure {
    let causes = || std::iter::successors(Some(error as &(dyn Error + 'static)), |&error| error.source());
    let said = |kind, text: String| io::Error::new(kind, crate::printable(&without_secrets(text)));
    let request = causes().find_map(|cause| cause.downcast_ref::<RetryError>());
    if let Some(status) = request.and_then(RetryError::status) {
        // Only these two elements are shown. The rest of the body may repeat the request, including its session
        // token.
        let element = |name| text_of(request.and_then(RetryError::body)?, name);
        let (code, message) = (element("Code"), element("Message"));
        let (kind, advice) = match (status.as_u16(), code) {
            (_, Some("NoSuchBucket")) => (ErrorKind::Other, ""),
            (_, Some("AuthorizationHeaderMalformed")) => (ErrorKind::Other, "; check AWS_REGION"),
            (404, _) => (ErrorKind::NotFound, ""),
            (412 | 416, _) => (CHANGED, ""),
            (401 | 403, _) => (ErrorKind::PermissionDenied, "; check the credentials and what they allow"),
            _ => (ErrorKind::Other, ""),
        };
        let message =
            message.map(|message| format!(" ({})", message.trim_end_matches('.'))).unwrap_or_default();
        let error =
            said(kind, format!("{server} says {}{message}{advice}", code.unwrap_or(&status.to_string())));
        let is_busy = matches!(status.as_u16(), 408 | 429 | 500 | 502..=504)
            || matches!(code, Some("InternalError" | "SlowDown" | "ServiceUnavailable" | "RequestTimeout"));
        return if is_busy { RequestFailure::Busy(error) } else { RequestFailure::Final(error) };
    }
    let root = causes().last().map(ToString::to_string).unwrap_or_default();
    match causes().find_map(|cause| cause.downcast_ref::<HttpError>()).map(HttpError::kind) {
        None if request.is_some() => RequestFailure::Final(said(
            ErrorKind::Other,
            "the bucket is in another region; set AWS_REGION".to_owned(),
        )),
        None => RequestFailure::Final(said(ErrorKind::Other, error.to_string())),
        Some(HttpErrorKind::InvalidRequest) => {
            RequestFailure::Final(said(ErrorKind::Other, format!("{root}; check the AWS_* variables")))
        }
        Some(_) => RequestFailure::Away(said(ErrorKind::Other, format!("no answer from {server}: {root}"))),
    }
}

fn text_of<'a>(xml: &'a str, element: &str) -> Option<&'a str> {
    Some(xml.split_once(&format!("<{element}>"))?.1.split_once('<')?.0)
}
