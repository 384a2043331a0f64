//! Work that runs ahead of a blocking loop, and whose results come back in order.

use std::collections::VecDeque;

use delta_ops::{block_on, runtime};
use tokio::task::JoinHandle;

use crate::error::Result;

/// The most bytes that the running tasks may stand for, unless there is only one.
const MOST_BYTES: u64 = 128 << 20;

/// Runs up to `count` of `tasks` at once. Each comes with the bytes that it will hold.
pub(super) fn ahead<T, F>(
    tasks: impl Iterator<Item = Result<(u64, F)>>,
    count: usize,
) -> impl Iterator<Item = Result<T>>
where
    F: Future<Output = Result<T>> + Send + 'static,
    T: Send + 'static,
{
    let mut tasks = tasks.fuse();
    let mut running: VecDeque<(u64, JoinHandle<Result<T>>)> = VecDeque::new();
    std::iter::from_fn(move || {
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
        Some(block_on(task).unwrap_or_else(|error| Err(delta_ops::Error::from(error).into())))
    })
}

/// How many row groups to work on at once: enough to keep the cores, and a network, busy.
pub(super) fn groups_at_once(storage: &delta_ops::Storage) -> usize {
    let threads = polars_core::runtime::RAYON.current_num_threads();
    threads.div_ceil(2) + if storage.is_local() { 2 } else { 12 }
}
