//! Settings of the whole process that keep a write's memory down. A library may not change them.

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

/// The allocator asks Linux for huge pages, which speeds up a short query, but adds about 100 MB
/// to a write and takes little off its time.
pub fn avoid_huge_pages() {
    // SAFETY: the call takes no pointers, and if it is refused nothing changes.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::prctl(libc::PR_SET_THP_DISABLE, 1_u64, 0_u64, 0_u64, 0_u64)
    };
}
