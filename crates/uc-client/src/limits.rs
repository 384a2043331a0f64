//! Bounds on what the client accepts, set well above real use. Past one, a call fails.

/// Bytes in one reply of the catalog or of a sign-in service.
pub const MAX_REPLY_BYTES: usize = 64 << 20;

/// Pages in one listing. At the smallest page size that servers use, this is five million entries.
pub const MAX_PAGES: usize = 50_000;

/// Empty pages in a row. Databricks sends some when it filters out what the caller may not see.
pub const MAX_EMPTY_PAGES: usize = 1_000;

/// Levels of nested types in a schema.
pub const MAX_SCHEMA_DEPTH: usize = 100;

/// Characters in one part of a name, which is Unity Catalog's own limit.
pub const MAX_NAME_CHARS: usize = 255;

/// Storage credentials that one client keeps. Past this it forgets some, and asks for them again.
pub const MAX_CACHED_CREDENTIALS: u64 = 4_096;
