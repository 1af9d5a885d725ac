//! What changed between two profiles, and the CI gate that limits it.

mod change;
mod closures;
mod diff;
pub(crate) mod gate;
mod matching;
mod noise;
mod report;

pub use diff::{Diff, Side};
pub use gate::{Gate, Gauge, Violation};
pub use report::DiffReport;
