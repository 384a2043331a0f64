//! Keeping a table in shape: checkpoints, log clean-up, compaction plans, restore and vacuum.

mod checkpoint;
mod compaction;
mod restore;
mod sidecars;
mod vacuum;

pub(crate) use checkpoint::after_commit;
pub use checkpoint::{CheckpointReport, checkpoint};
pub use compaction::{Layout, plan_rewrite};
pub use restore::Restore;
pub use vacuum::{Vacuum, VacuumReport};
