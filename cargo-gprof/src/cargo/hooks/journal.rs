//! How the hooks tell the command that started Cargo what they met.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::failure::{Failure, OrFail, Result};

/// Names the file that hooks append to, which is one for each command of ours.
pub const VARIABLE: &str = "CARGO_GPROF_JOURNAL";

#[derive(Serialize, Deserialize)]
pub enum Entry {
    Request(Request),
    Refusal(Refusal),
}

/// A program that Cargo asked its runner to start.
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub command: Vec<OsString>,
    /// The whole of it.
    pub environment: Vec<(OsString, OsString)>,
    pub folder: OsString,
}

/// A C or C++ file that compiled only without some of our flags.
#[derive(Serialize, Deserialize)]
pub struct Refusal {
    pub flags: Vec<String>,
    pub file: String,
}

/// Each entry is one write, so that those of parallel compilers do not mix.
pub(super) fn append(entry: &Entry) -> Result<()> {
    let path = env::var_os(VARIABLE)
        .ok_or_else(|| Failure::new("this hook works only under `cargo gprof`"))?;
    let action = "write to the build's journal";
    let entry = serde_json::to_vec(entry).or_cannot(action)?;
    File::options().append(true).open(path).or_cannot(action)?.write_all(&entry).or_cannot(action)
}

/// Oldest first.
pub fn read(path: &Path) -> Result<Vec<Entry>> {
    let action = "read the build's journal";
    let bytes = fs::read(path).or_cannot(action)?;
    let entries = serde_json::Deserializer::from_slice(&bytes).into_iter();
    entries.collect::<serde_json::Result<_>>().or_cannot(action)
}
