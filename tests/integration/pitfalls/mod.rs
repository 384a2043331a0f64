//! Small inputs on which Delta writers and readers tend to go wrong, with Spark's results.

mod change_feed;
mod concurrency;
mod maintenance;
mod merge;
mod partitions;
mod row_changes;
mod types;
