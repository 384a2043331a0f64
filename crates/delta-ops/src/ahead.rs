//! Work that runs ahead of a blocking loop, and whose results come back in order.

use std::collections::VecDeque;

use tokio::task::JoinHandle;

use crate::{Error, block_on, ensure_not_cancelled, runtime};

/// The most bytes that the running tasks may stand for, unless there is only one.
const MOST_BYTES: u64 = 128 << 20;

/// Runs up to `count` of `tasks` at once. Each comes with the bytes that it will hold.
///
/// The iterator blocks, so it belongs in [`blocking`](crate::blocking) work.
pub fn ahead<T, E, F>(
    tasks: impl Iterator<Item = Result<(u64, F), E>>,
    count: usize,
) -> impl Iterator<Item = Result<T, E>>
where
    F: Future<Output = Result<T, E>> + Send + 'static,
    T: Send + 'static,
    E: From<Error> + Send + 'static,
{
    let mut tasks = tasks.fuse();
    let mut running: VecDeque<(u64, JoinHandle<Result<T, E>>)> = VecDeque::new();
    std::iter::from_fn(move || {
        if let Err(cancelled) = ensure_not_cancelled() {
            return Some(Err(cancelled.into()));
        }
        while running.len() < count
            && running.iter().map(|(bytes, _)| bytes).sum::<u64>() < MOST_BYTES
        {
            match tasks.next() {
                Some(Ok((bytes, task))) => running.push_back((bytes, runtime().spawn(task))),
                Some(Err(error)) => return Some(Err(error)),
                None => break,
            }
        }
        let (_, task) = running.pop_front()?;
        Some(block_on(task).unwrap_or_else(|error| Err(Error::from(error).into())))
    })
}
