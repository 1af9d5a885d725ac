//! Turns what a profiling run recorded into a profile, findings and reports.

pub mod diff;
mod error;
pub mod facts;
pub mod findings;
pub mod profile;
pub mod recording;
pub mod report;
pub mod text;

pub use error::{Error, Fault};
