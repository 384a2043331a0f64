//! HTTP: connections, retries, and the meaning of replies.

mod call;
mod endpoint;
mod network;
mod refusal;
mod retry;
mod transport;

pub(crate) use call::{Call, Effect, Subject};
pub(crate) use endpoint::{Endpoint, is_loopback, require_tls};
pub use network::Network;
#[cfg(any(feature = "aws", feature = "azure", feature = "gcp"))]
pub(crate) use network::Timeouts;
pub(crate) use retry::Backoff;
pub use retry::RetryPolicy;
pub(crate) use transport::{Reply, Transport};
