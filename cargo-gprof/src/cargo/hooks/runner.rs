//! Our runner. It starts nothing: it writes down what Cargo chose to run, and in what environment.
//!
//! The program then runs as our own child, with no Cargo between it and our signals or its status.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::failure::{Failure, OrFail, Result};
use crate::launch::Launch;

/// Names the file that the runner appends to, which is one for each command of ours.
pub const LAUNCHES_VARIABLE: &str = "CARGO_GPROF_LAUNCHES";

#[derive(Serialize, Deserialize)]
struct Request {
    command: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
    folder: OsString,
}

pub(super) fn write_down(command: Vec<OsString>) -> Result<()> {
    let path = env::var_os(LAUNCHES_VARIABLE)
        .ok_or_else(|| Failure::new("this runner works only under `cargo gprof`"))?;
    let folder = env::current_dir().or_cannot("find the current folder")?.into();
    let request = Request { command, environment: env::vars_os().collect(), folder };
    let action = "write down the program to run";
    let request = serde_json::to_vec(&request).or_cannot(action)?;
    File::options().append(true).open(path).or_cannot(action)?.write_all(&request).or_cannot(action)
}

/// The programs that Cargo would have run, in its order, each with its whole environment.
pub fn read_launches(path: &Path) -> Result<Vec<Launch>> {
    let action = "read which programs Cargo chose";
    let bytes = fs::read(path).or_cannot(action)?;
    let launch = |request: serde_json::Result<Request>| {
        let Request { command, environment, folder } = request.or_cannot(action)?;
        let folder = PathBuf::from(folder);
        let mut words = command.into_iter();
        Ok(Launch {
            program: folder.join(words.next().unwrap_or_default()),
            arguments: words.collect(),
            environment,
            folder: Some(folder),
            ..Launch::default()
        })
    };
    serde_json::Deserializer::from_slice(&bytes).into_iter().map(launch).collect()
}
