//! Project chores: ci, interop, bench.
fn main() {}
