//! Integration tests and their fixtures.

pub mod by_hand;
#[cfg(doctest)]
mod manual;
pub mod unity;
pub mod scratch;
pub mod spy;
