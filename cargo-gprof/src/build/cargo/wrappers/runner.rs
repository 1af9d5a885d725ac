//! Our runner. It starts nothing: it writes down what Cargo chose to run, and in what environment.
//!
//! The program then runs as our own child, with no Cargo between it and our signals or its status.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use gprof_recorder::launch::Launch;
use serde::{Deserialize, Serialize};

use crate::build::shims::Journal;
use crate::failure::{OrFail, Result};

/// Names the journal of [`Request`]s. Like [`OMISSIONS`](super::OMISSIONS), it lacks `CARGO_`.
pub const JOURNAL: &str = "GPROF_REQUESTS";

/// A program that Cargo asked its runner to start.
#[derive(Serialize, Deserialize)]
pub struct Request {
    command: Vec<OsString>,
    /// The whole of it.
    environment: Vec<(OsString, OsString)>,
    folder: OsString,
}

pub(super) fn write_down(command: Vec<OsString>) -> Result<()> {
    let folder = env::current_dir().or_cannot("find the current folder")?.into();
    let environment = env::vars_os().collect();
    Journal::append(JOURNAL, &Request { command, environment, folder })
}

impl From<Request> for Launch {
    fn from(Request { command, environment, folder }: Request) -> Self {
        let folder = PathBuf::from(folder);
        let mut words = command.into_iter();
        Self {
            program: folder.join(words.next().unwrap_or_default()),
            arguments: words.collect(),
            environment,
            folder: Some(folder),
            ..Self::default()
        }
    }
}
