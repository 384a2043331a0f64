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
        ErrorKind::Unavailable if from_catalog.is_none() => disk_refusal(error),
        ErrorKind::Denied => Some("denied"),
        ErrorKind::NotFound => Some("missing"),
        ErrorKind::Damaged => Some("damaged"),
        ErrorKind::Unsupported => Some("unsupported"),
        _ => Some("other"),
    }
}

/// object_store gives a failed listing of a local folder no kind.
fn disk_refusal(error: &Error) -> Option<&'static str> {
    match cause::<io::Error>(error)?.kind() {
        io::ErrorKind::PermissionDenied => Some("denied"),
        io::ErrorKind::NotADirectory => Some("missing"),
        _ => None,
    }
}

/// The first error of type `T` under `error`.
pub(crate) fn cause<T: std::error::Error + 'static>(error: &Error) -> Option<&T> {
    std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source())
        .find_map(|error| error.downcast_ref())
}
