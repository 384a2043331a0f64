//! Ending the process without leaving half-done work behind.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::sync::watch;

use crate::{Error, ErrorKind, pause};

#[derive(Default)]
struct State {
    stopping: bool,
    /// How many [`Unfinished`] there are.
    unfinished: usize,
    has_committed: bool,
}

static STATE: LazyLock<watch::Sender<State>> = LazyLock::new(watch::Sender::default);

/// Stops every write in this process, for good, and waits up to `patience` until their files have
/// been deleted. A commit that is under way is finished. It is for a program that has been told to
/// end; to cancel one operation, drop its future.
///
/// Returns whether this process has committed anything, or may have.
pub async fn shut_down(patience: Duration) -> bool {
    STATE.send_modify(|state| state.stopping = true);
    let mut states = STATE.subscribe();
    tokio::select! {
        _ = states.wait_for(|state| state.unfinished == 0) => {}
        () = pause(patience) => {}
    }
    STATE.borrow().has_committed
}

pub(crate) fn is_stopping() -> bool {
    STATE.borrow().stopping
}

/// Waits until [`shut_down`] is called.
pub(crate) async fn stopping() {
    let _ = STATE.subscribe().wait_for(|state| state.stopping).await;
}

pub(crate) fn note_commit() {
    STATE.send_modify(|state| state.has_committed = true);
}

pub(crate) fn cancelled() -> Error {
    Error::new(ErrorKind::Cancelled, "the work was stopped, and no rows were changed; run it again")
}

/// Holds up [`shut_down`] for as long as it lives.
#[derive(Debug)]
pub(crate) struct Unfinished(());

impl Unfinished {
    /// `None` if [`shut_down`] may have returned already.
    pub fn begin() -> Option<Self> {
        let mut begun = None;
        // Returning false wakes no one: those who wait do so for a count of zero.
        STATE.send_if_modified(|state| {
            if !state.stopping || state.unfinished > 0 {
                state.unfinished += 1;
                begun = Some(Self(()));
            }
            false
        });
        begun
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        STATE.send_if_modified(|state| {
            state.unfinished -= 1;
            state.stopping
        });
    }
}
