//! One module for each subcommand.

pub mod attach;
pub mod build;
pub mod clean;
pub mod completions;
pub mod diff;
pub mod doctor;
pub mod exec;
pub mod init;
pub mod nextest;
pub mod report;
pub mod run;
pub mod snapshot;
pub mod sweep;
