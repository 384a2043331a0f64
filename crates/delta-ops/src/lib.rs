//! Delta Lake snapshots, commits and maintenance on any object store.
