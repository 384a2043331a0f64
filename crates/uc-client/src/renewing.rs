//! A value that expires, and that one caller renews on behalf of all.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use crate::{Error, Result};

/// How early a long-lived value is renewed. It covers clock skew and a request's own retries.
const MAX_MARGIN: Duration = Duration::from_secs(5 * 60);
/// How long a value with no expiry is kept, so that rotated keys and lost grants are noticed.
const UNDATED_LIFE: Duration = Duration::from_secs(15 * 60);
/// Keeps a value that our clock thinks expired on arrival from being fetched for every request.
const MIN_LIFE: Duration = Duration::from_millis(200);
/// The pause after an early renewal failed.
const FAILURE_PAUSE: Duration = Duration::from_secs(5);

pub(crate) trait Expires {
    fn expires_at(&self) -> Option<SystemTime>;
}

/// Holds a token or a credential.
///
/// The fetch runs inside a caller's own future, so it needs no runtime of its own, and the next
/// caller takes over if that future is dropped.
pub(crate) struct Renewing<T> {
    state: Mutex<State<T>>,
    turn: tokio::sync::Mutex<()>,
}

struct State<T> {
    lease: Option<Lease<T>>,
    /// Counts fetches, so that a caller can tell that one ended while it waited.
    fetches: u64,
    failure: Option<Error>,
}

/// Times are by the wall clock, because a monotonic one stops while a laptop sleeps.
struct Lease<T> {
    value: Arc<T>,
    renew_at: SystemTime,
    usable_until: SystemTime,
}

impl<T> Default for Renewing<T> {
    fn default() -> Self {
        Self {
            state: Mutex::new(State { lease: None, fetches: 0, failure: None }),
            turn: tokio::sync::Mutex::new(()),
        }
    }
}

impl<T: Expires> Renewing<T> {
    /// The current value, from `fetch` if it is due.
    pub async fn get<F>(&self, fetch: impl FnOnce() -> F) -> Result<Arc<T>>
    where
        F: Future<Output = Result<T>>,
    {
        let (fetches, usable) = {
            let state = self.state();
            if let Some(fresh) = state.value_before(|lease| lease.renew_at) {
                return Ok(fresh);
            }
            (state.fetches, state.value_before(|lease| lease.usable_until))
        };
        let _turn = match (self.turn.try_lock(), usable) {
            (Ok(turn), _) => turn,
            (Err(_), Some(usable)) => return Ok(usable),
            (Err(_), None) => self.turn.lock().await,
        };
        let shared = self.state().outcome_since(fetches);
        if let Some(outcome) = shared {
            return outcome;
        }
        let fetched = fetch().await;
        self.state().record(fetched)
    }

    /// Stores a value that arrived by another route.
    pub fn set(&self, value: T) {
        self.state().lease = Some(Lease::new(value));
    }

    /// Forgets a value that a server refused, unless it was already replaced.
    pub fn discard(&self, refused: &Arc<T>) {
        self.state().lease.take_if(|lease| Arc::ptr_eq(&lease.value, refused));
    }

    fn state(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T: Expires> State<T> {
    fn value_before(&self, deadline: impl Fn(&Lease<T>) -> SystemTime) -> Option<Arc<T>> {
        let lease = self.lease.as_ref()?;
        (SystemTime::now() < deadline(lease)).then(|| lease.value.clone())
    }

    /// Failures are shared too, or a hundred waiters would each repeat a doomed fetch in turn.
    fn outcome_since(&self, fetches: u64) -> Option<Result<Arc<T>>> {
        if self.fetches == fetches {
            return None;
        }
        match &self.lease {
            Some(lease) => Some(Ok(lease.value.clone())),
            None => self.failure.clone().map(Err),
        }
    }

    fn record(&mut self, fetched: Result<T>) -> Result<Arc<T>> {
        self.fetches += 1;
        self.failure = None;
        let now = SystemTime::now();
        let lease = match (fetched, self.lease.take()) {
            (Ok(value), _) => Lease::new(value),
            // Renewing early is what lets a job outlast a short outage of the catalog.
            (Err(error), Some(old)) if error.is_transient() && now < old.usable_until => {
                tracing::warn!(%error, "early renewal failed; keeping the current credential");
                let renew_at = (now + FAILURE_PAUSE).min(old.usable_until);
                Lease { renew_at, ..old }
            }
            (Err(error), _) => return Err(self.failure.insert(error).clone()),
        };
        Ok(self.lease.insert(lease).value.clone())
    }
}

impl<T: Expires> Lease<T> {
    fn new(value: T) -> Self {
        let now = SystemTime::now();
        let life = match value.expires_at() {
            Some(expiry) => expiry.duration_since(now).unwrap_or_default().max(MIN_LIFE),
            None => UNDATED_LIFE,
        };
        let margin = (life / 2).min(MAX_MARGIN);
        Self {
            value: Arc::new(value),
            renew_at: now + (life - margin),
            usable_until: now + (life - margin / 2),
        }
    }
}
