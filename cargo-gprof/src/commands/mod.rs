//! One module for each subcommand.

pub mod build;
pub mod clean;
pub mod completions;
pub mod init;
