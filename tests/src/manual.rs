//! The manual's code samples, compiled and run as doctests.
