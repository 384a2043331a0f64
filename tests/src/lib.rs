//! Integration tests and their fixtures.

#[cfg(doctest)]
mod manual;
pub mod unity;
