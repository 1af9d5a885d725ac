//! What changed between two profiles, and whether that is more than a gate allows.

mod change;
mod closures;
mod diff;
mod excuses;
mod gate;
mod json;
mod matching;
mod noise;
mod page;
mod render;
mod tables;

pub use diff::{Diff, Side};
pub use gate::{Gate, Gauge, Violation};
pub use render::DiffReport;
