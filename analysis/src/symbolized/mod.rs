//! A recording with names in place of addresses.
//!
//! It needs no executable any more, so it is what a run folder stores. It keeps every inlined
//! frame and every process, so that any [`View`](crate::costs::View) can be taken of it later.

mod aliases;
mod build;
mod chance;
mod homes;
mod named;
mod provenance;
mod recount;
mod resolver;
mod sources;
mod waits;

pub(crate) use build::symbolize;
pub(crate) use chance::{Cause, Chance};
pub(crate) use named::{Calls, Identity, SiteId, Symbolized};
pub use named::{Frame, FunctionId};
pub use provenance::Detail;
pub(crate) use provenance::{ModuleBuild, Provenance};
pub(crate) use recount::Disagreement;
