//! Integration tests and their fixtures.

#[cfg(doctest)]
mod manual;
