//! The runtime that does our I/O, so that callers need none of their own.

use std::cell::RefCell;
use std::sync::{Arc, LazyLock, Weak};

use tokio::runtime::{Builder, Handle, Runtime};

use crate::{Error, ErrorKind};

/// Lives as long as the process, because frames and pooled connections outlive calls.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(2, usize::from);
    Builder::new_multi_thread()
        .worker_threads(cores.clamp(2, 8))
        .thread_name("delta-io")
        // Query plans are optimized by recursion, on the blocking threads.
        .thread_stack_size(16 << 20)
        .enable_all()
        .build()
        .expect("the operating system refused to start threads")
});

/// The process-wide runtime on which storage and catalog requests run.
pub fn runtime() -> &'static Handle {
    RUNTIME.handle()
}

/// Runs any call to completion from synchronous code. Async code awaits the call instead.
pub fn block_on<F: IntoFuture>(call: F) -> F::Output {
    tokio::task::block_in_place(|| runtime().block_on(call.into_future()))
}

thread_local! {
    /// Has an owner while someone awaits the [`blocking`] work on this thread.
    static CALLER: RefCell<Option<Weak<()>>> = const { RefCell::new(None) };
}

/// Runs `work` where it may block. A panic in a library below becomes an error.
///
/// Dropping the future cannot stop a thread, so long work calls [`ensure_not_cancelled`].
pub async fn blocking<T, E>(work: impl FnOnce() -> Result<T, E> + Send + 'static) -> Result<T, E>
where
    T: Send + 'static,
    E: From<Error> + Send + 'static,
{
    /// Clears `CALLER` even after a panic, since the pool reuses the thread.
    struct ForgetCaller;
    impl Drop for ForgetCaller {
        fn drop(&mut self) {
            CALLER.set(None);
        }
    }
    let waiting = Arc::new(());
    let caller = Arc::downgrade(&waiting);
    let work = move || {
        CALLER.set(Some(caller));
        let _forget = ForgetCaller;
        work()
    };
    runtime().spawn_blocking(work).await.map_err(Error::from)?
}

/// Fails if this thread is doing [`blocking`] work whose future has been dropped.
pub fn ensure_not_cancelled() -> Result<(), Error> {
    match CALLER.with_borrow(|caller| caller.as_ref().map(Weak::strong_count)) {
        Some(0) => Err(crate::shutdown::cancelled()),
        _ => Ok(()),
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Error::new(ErrorKind::Query, format!("the work stopped unexpectedly: {error}"))
    }
}

/// Milliseconds since the epoch, the unit of every time in the log.
pub(crate) fn now_millis() -> i64 {
    chrono::Utc::now().timestamp_millis()
}

/// Sleeps on our own timer, which the caller's runtime may lack.
pub async fn pause(duration: std::time::Duration) {
    if !duration.is_zero() {
        let sleep = {
            let _context = runtime().enter();
            tokio::time::sleep(duration)
        };
        sleep.await;
    }
}
