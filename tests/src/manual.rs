//! The manual's code samples, compiled and run as doctests.

#[doc = include_str!("../../docs/changing-rows.md")]
mod changing_rows {}
#[doc = include_str!("../../docs/maintenance.md")]
mod maintenance {}
#[doc = include_str!("../../docs/reading.md")]
mod reading {}
#[doc = include_str!("../../docs/writing.md")]
mod writing {}
#[doc = include_str!("../../docs/connecting.md")]
mod connecting {}
#[doc = include_str!("../../docs/monitoring.md")]
mod monitoring {}
#[doc = include_str!("../../README.md")]
mod readme {}
