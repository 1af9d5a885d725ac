//! Builds a program for profiling, with no edit to its project.

pub mod cargo;
pub mod external;
mod patch;
pub mod shims;
