//! Has Cargo build a project for profiling, without an edit to it and apart from its other builds.
//!
//! ```text
//! options + Project + Settings -> BuildPlan -> Cargo, with our wrappers -> programs or Launches
//! ```
//!
//! Cargo stays in charge of what is built and run. We only stand before its tools: see [`wrappers`].

mod allocator_entries;
pub mod compilers;
mod config;
mod invocation;
mod metadata;
mod nextest;
mod nextest_flags;
mod options;
mod plan;
mod program;
mod project;
mod rust_flags;
mod settings;
mod toolchain;
pub mod wrappers;

pub use nextest::require_nextest;
pub use nextest_flags::NextestFlags;
pub use options::{BuildOptions, CargoOptions, OPT_LEVELS, Verb};
pub use plan::{BuildPlan, require_profiling_support, target_variable};
pub use program::is_cargo_installed;
pub use project::{Project, target_directory};
pub use settings::Settings;
