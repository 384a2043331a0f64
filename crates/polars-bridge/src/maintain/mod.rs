//! The maintenance that has to look at rows, or returns some.

mod alter;
mod history;
mod optimize;
mod z_order;

pub use alter::Alter;
pub use history::history;
pub use optimize::Optimize;
