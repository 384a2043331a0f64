//! Integration tests and their fixtures.

pub mod by_hand;
#[cfg(doctest)]
mod manual;
pub mod scratch;
pub mod spy;
pub mod unity;
