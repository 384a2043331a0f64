//! Scan, write and change Delta Lake tables with Polars.
