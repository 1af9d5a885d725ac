//! Turns what a profiling run recorded into a profile, findings and reports.

pub mod checks;
pub mod compare;
pub mod costs;
mod deprecated;
mod error;
pub mod events;
mod file;
pub mod finding;
pub mod formats;
pub mod gmon;
mod layout;
pub mod levels;
pub mod measure;
pub mod observed;
mod ordered;
pub mod render;
pub mod run;
pub mod source;
mod symbolized;
pub mod symbols;
pub mod text;

#[allow(deprecated)]
pub use deprecated::{diff, facts, findings, profile, recording, report, run_folder, sweep};
pub use error::{Error, Fault};
