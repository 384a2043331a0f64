//! A setting of the whole process that keeps a write's memory down. A library may not change it.

#![allow(unsafe_code)]

/// Polars decodes at least 16 row groups ahead, to hide a network that local files do not have.
/// Only this variable changes that. Call it before any thread is started.
pub fn limit_read_ahead() {
    const VARIABLE: &str = "POLARS_ROW_GROUP_PREFETCH_SIZE";
    if std::env::var_os(VARIABLE).is_none() {
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        // SAFETY: there is no other thread to read the environment.
        unsafe { std::env::set_var(VARIABLE, cores.max(2).to_string()) };
    }
}
