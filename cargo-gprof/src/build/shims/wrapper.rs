//! A link to this executable that a build starts in place of one of its tools.
//!
//! Wrappers are told apart by the link's name.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use serde::de::DeserializeOwned;

use crate::failure::{Failure, OrFail, Result};

/// A wrapper's instructions lie beside its link.
pub fn plan<T: DeserializeOwned>(link: &Path) -> Result<T> {
    let path = link.with_extension("json");
    let reading = format_args!("read {}", path.display());
    serde_json::from_slice(&std::fs::read(&path).or_cannot(reading)?).or_cannot(reading)
}

/// Replaces this process, so that the tool's output, status and jobserver are its own.
pub fn hand_over(mut command: Command) -> Result<()> {
    let error = command.exec();
    Err(cannot_start(&command, &error))
}

pub fn cannot_start(command: &Command, error: &std::io::Error) -> Failure {
    Failure::new(format_args!("cannot start {}: {error}", command.get_program().display()))
}
