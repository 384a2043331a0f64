//! Telling a table that cannot be read from a moment when nothing can.

use std::io;

use delta_ops::{Error, ErrorKind};
use uc_client::NoDirectAccess;

/// A label for what is wrong with the table, or `None` if the fault is not the table's or may pass.
pub(super) fn lasting_reason(error: &Error) -> Option<&'static str> {
    let from_catalog = cause::<uc_client::Error>(error);
    if from_catalog.is_some_and(uc_client::Error::is_transient) {
        return None;
    }
    if let Some(reason) = cause::<NoDirectAccess>(error) {
        return Some(reason.label());
    }
    match error.kind() {
        ErrorKind::Unauthenticated => None,
        ErrorKind::Unavailable if from_catalog.is_none() => storage_refusal(error),
        ErrorKind::Denied => Some("denied"),
        ErrorKind::NotFound => Some("missing"),
        ErrorKind::Damaged => Some("damaged"),
        ErrorKind::Unsupported => Some("unsupported"),
        _ => Some("other"),
    }
}

/// object_store gives a refused listing no kind, and shows its HTTP status only as text.
fn storage_refusal(error: &Error) -> Option<&'static str> {
    let text = error.message();
    let status = text.split_once("status code: ").and_then(|(_, rest)| rest.get(..3)?.parse().ok());
    match (status, cause::<io::Error>(error).map(io::Error::kind)) {
        // S3 gives these the status of a bad request.
        _ if text.contains("RequestTimeout") || text.contains("ExpiredToken") => None,
        (Some(408 | 429), _) => None,
        (Some(401 | 403), _) | (_, Some(io::ErrorKind::PermissionDenied)) => Some("denied"),
        (Some(404), _) | (_, Some(io::ErrorKind::NotADirectory)) => Some("missing"),
        (Some(400..500), _) => Some("other"),
        // The bucket is in another region.
        _ => text.contains("redirect without LOCATION").then_some("other"),
    }
}

/// The first error of type `T` under `error`.
pub(crate) fn cause<T: std::error::Error + 'static>(error: &Error) -> Option<&T> {
    std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source())
        .find_map(|error| error.downcast_ref())
}
