//! The library side of the benchmark.
fn main() {}
