//! Turns what a profiling run recorded into a profile, findings and reports.

pub mod facts;
pub mod findings;
pub mod profile;
pub mod recording;
pub mod text;
