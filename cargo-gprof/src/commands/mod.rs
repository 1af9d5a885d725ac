//! One module for each subcommand.

pub mod build;
pub mod clean;
