//! What a monitoring tool does: check, sync, scan what is new, and profile it.

mod check;
mod increment;
mod profile;
mod state;
mod sync;
