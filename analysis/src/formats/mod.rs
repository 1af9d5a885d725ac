//! A profile and its findings in every format, one module for each.
//!
//! Renderers are pure, linear in the size of the profile, and the same for every measure.

pub mod annotate;
pub mod callgrind;
pub mod dot;
pub mod firefox;
pub mod flamegraph;
pub mod flat;
pub mod folded;
pub mod graph;
pub mod html;
pub mod json;
pub mod latency;
pub mod lines;
pub mod markdown;
mod off_cpu;
pub mod pprof;
pub mod threads;
