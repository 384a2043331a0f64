//! ucp: Delta Lake tables in Unity Catalog, from the command line.
fn main() {}
