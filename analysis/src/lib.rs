//! Turns what a profiling run recorded into a profile, findings and reports.

pub mod diff;
mod error;
pub mod facts;
mod file;
pub mod findings;
pub mod gmon;
mod ordered;
pub mod profile;
pub mod recording;
pub mod report;
pub mod run_folder;
pub mod sweep;
mod symbolized;
pub mod symbols;
pub mod text;

pub use error::{Error, Fault};
