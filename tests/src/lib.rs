//! Integration tests and their fixtures.

pub mod by_hand;
pub mod faulty;
#[cfg(doctest)]
mod manual;
pub mod scratch;
pub mod spy;
pub mod unity;
