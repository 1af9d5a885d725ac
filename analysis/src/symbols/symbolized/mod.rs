//! A recording with names in place of addresses.
//!
//! It needs no executable any more, so it is what a run folder stores. It keeps every inlined
//! frame and every process, so that any [`View`](crate::costs::View) can be taken of it later.

pub(crate) mod aliases;
mod build;
mod build_info;
mod crates;
mod imports;
mod lookups;
mod named;
mod recount;
mod resolver;
mod sources;
mod timed;

pub(crate) use build::symbolize;
pub use build_info::Detail;
pub(crate) use build_info::{BuildInfo, ModuleBuild};
pub(crate) use named::{Calls, Identity, SiteId, Symbolized};
pub use named::{Frame, FunctionId};
pub(crate) use recount::Disagreement;
