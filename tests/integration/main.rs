//! One binary, so that Polars is linked once, with a module for each behaviour.

mod pitfalls;
