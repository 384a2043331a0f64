//! When to try again.

use std::time::{Duration, Instant};

/// Retries and time-outs, for catalog, sign-in and storage alike.
///
/// A request that changes something is never repeated after it may have taken effect unnoticed;
/// the call fails with [`Error::OutcomeUnknown`](crate::Error::OutcomeUnknown) instead.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RetryPolicy {
    /// Repeats of one request after network and server faults. The default is 6.
    pub max_retries: u32,
    /// Repeats of one catalog or sign-in request after throttling, which is worth waiting out for
    /// longer than a fault. The default is 60.
    pub max_throttled_retries: u32,
    /// The first wait, which then doubles. The default is 200 ms.
    pub initial_backoff: Duration,
    /// The longest wait, unless `Retry-After` asks for more. The default is 10 s.
    pub max_backoff: Duration,
    /// No repeat starts later than this after the first try. The default is 5 minutes.
    pub max_elapsed: Duration,
    /// The time allowed for connecting. The default is 10 s.
    pub connect_timeout: Duration,
    /// The time allowed for one try. A download from storage may take longer so long as it never
    /// stalls for this long. The default is 60 s.
    pub request_timeout: Duration,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self {
            max_retries: 6,
            max_throttled_retries: 60,
            initial_backoff: Duration::from_millis(200),
            max_backoff: Duration::from_secs(10),
            max_elapsed: Duration::from_secs(300),
            connect_timeout: Duration::from_secs(10),
            request_timeout: Duration::from_secs(60),
        }
    }
}

impl RetryPolicy {
    /// One try for each request, with the default time-outs.
    pub fn none() -> Self {
        Self { max_retries: 0, max_throttled_retries: 0, ..Self::default() }
    }
}

/// What is left of a policy for one request.
pub(crate) struct Backoff {
    left: RetryPolicy,
    step: Duration,
    started: Instant,
}

impl Backoff {
    pub fn new(policy: &RetryPolicy) -> Self {
        Self {
            left: policy.clone(),
            step: policy.initial_backoff.min(policy.max_backoff),
            started: Instant::now(),
        }
    }

    /// The wait before the next try, or `None` to give up.
    pub fn next(&mut self, throttled: bool, retry_after: Option<Duration>) -> Option<Duration> {
        let count = if throttled {
            &mut self.left.max_throttled_retries
        } else {
            &mut self.left.max_retries
        };
        *count = count.checked_sub(1)?;
        // Jitter comes on top of `Retry-After`, so that callers throttled together return apart.
        let half = self.step / 2;
        let wait =
            retry_after.unwrap_or_default().max(half).saturating_add(half.mul_f64(fastrand::f64()));
        self.step = self.step.saturating_mul(2).min(self.left.max_backoff);
        (self.started.elapsed().saturating_add(wait) <= self.left.max_elapsed).then_some(wait)
    }
}
