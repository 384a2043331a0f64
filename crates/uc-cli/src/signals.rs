//! Ctrl-C, SIGTERM and SIGHUP: the work stops, and its files go.

use std::time::Duration;

use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use uc_facade::delta_ops::runtime;

use crate::scratch;

/// How long the clean-up may take, if the storage does not answer.
pub const PATIENCE: Duration = Duration::from_secs(20);
/// A shell gives a process that a signal ended this status, plus the signal's number.
const SIGNALLED: i32 = 128;

/// Cleans up and ends the process at the first signal, and ends it at once at the second. A command
/// that has committed is left to finish, so that its status says so.
pub fn watch() {
    let mut signals = {
        let _runtime = runtime().enter();
        listen()
    };
    runtime().spawn(async move {
        let Some(signal) = signals.next().await else { return };
        crate::exit::note_signal(SIGNALLED + signal);
        let wind_down = async {
            if uc_facade::shut_down(PATIENCE).await {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            () = wind_down => {}
            Some(_) = signals.next() => {}
        }
        let _no_more_files = scratch::remove_all();
        std::process::exit(SIGNALLED + signal);
    });
}

/// The number of each signal that arrives. One that the caller had ignored, as `nohup` does, stays so.
#[cfg(unix)]
fn listen() -> BoxStream<'static, i32> {
    use tokio::signal::unix::{SignalKind, signal};

    #[allow(unsafe_code)]
    let is_heeded = |number: &i32| {
        // SAFETY: zeros are a valid `sigaction`, and with no new action the call only reads.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(*number, std::ptr::null(), &mut action);
            action.sa_sigaction != libc::SIG_IGN
        }
    };
    let numbers = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].into_iter().filter(is_heeded);
    let each = numbers.filter_map(|number| {
        let mut arrivals = signal(SignalKind::from_raw(number)).ok()?;
        Some(stream::poll_fn(move |task| arrivals.poll_recv(task)).map(move |()| number))
    });
    stream::select_all(each).boxed()
}

#[cfg(not(unix))]
fn listen() -> BoxStream<'static, i32> {
    const SIGINT: i32 = 2;
    stream::unfold((), |()| async { tokio::signal::ctrl_c().await.ok().map(|()| (SIGINT, ())) })
        .boxed()
}
