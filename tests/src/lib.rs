//! Integration tests and their fixtures.
