//! How a run ends: its message and its status.

use std::any::Any;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::OnceLock;

use anyhow::{Error, Result, anyhow};
use itertools::Itertools;
use uc_facade::polars::prelude::PolarsError;
use uc_facade::{ErrorKind, block_on, query_error, shut_down};

use crate::output::printable_lines;

/// A mistake in the arguments that the parser could not see. The status is 2.
#[derive(Debug)]
pub struct WrongCall(pub String);

impl std::fmt::Display for WrongCall {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for WrongCall {}

/// Returns a [`WrongCall`] with a formatted message.
macro_rules! wrong_call {
    ($($message:tt)+) => {
        return Err($crate::exit::WrongCall(format!($($message)+)).into())
    };
}
pub(crate) use wrong_call;

/// The status for a run that a signal has stopped.
static SIGNALLED: OnceLock<u8> = OnceLock::new();

/// Makes this the status of a run whose work is cancelled.
pub fn note_signal(status: i32) {
    SIGNALLED.get_or_init(|| status as u8);
}

/// Prints a failure, and gives the exit status.
pub fn status(outcome: Result<()>) -> ExitCode {
    match outcome {
        Err(error)
            if is_cancelled(&error)
                && let Some(status) = SIGNALLED.get() =>
        {
            block_on(shut_down(crate::signals::PATIENCE));
            ExitCode::from(*status)
        }
        Err(error) if !is_closed_pipe(&error) => {
            let _ = writeln!(io::stderr(), "error: {}", printable_lines(&message(&error)));
            ExitCode::from(if error.is::<WrongCall>() { 2 } else { 1 })
        }
        _ => ExitCode::SUCCESS,
    }
}

/// Polars panics on some input. The panic is reported once, as a failure, by whoever catches it.
pub fn silence_panics(verbose: bool) {
    if !verbose {
        std::panic::set_hook(Box::new(|_| {}));
    }
}

/// The failure for a caught panic.
pub fn panicked(panic: &(dyn Any + Send)) -> Error {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no reason was given");
    anyhow!("the work stopped unexpectedly: {text}; run it again with -v to see where")
}

fn is_cancelled(error: &Error) -> bool {
    error.downcast_ref::<uc_facade::Error>().is_some_and(|ours| ours.kind() == ErrorKind::Cancelled)
}

/// Only our own writes to standard output fail with a bare `io::Error` of this kind.
pub fn is_closed_pipe(error: &Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|io| io.kind() == io::ErrorKind::BrokenPipe)
}

/// The causes, down to the first from the library, whose message holds its own causes already.
fn message(error: &Error) -> String {
    error
        .chain()
        .take_while_inclusive(|cause| !cause.is::<uc_facade::Error>() && !cause.is::<PolarsError>())
        .map(|cause| match cause.downcast_ref::<PolarsError>() {
            Some(polars) => query_error(polars.clone()).to_string(),
            None => cause.to_string(),
        })
        .join(": ")
}
