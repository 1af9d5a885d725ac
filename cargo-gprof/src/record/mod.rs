//! Runs a program under either runtime, and gives what the runtime saw.

mod executable;
mod family;
pub mod glibc;
mod options;
mod signals;
mod supervisor;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use gprof_analysis::facts::{RunFacts, Runtime};
use gprof_analysis::recording::Recording;

use crate::failure::Result;
use crate::launch::Launch;
pub use options::{RecordOptions, Streams};
use supervisor::Supervisor;

/// Runs the program to its end, `--repeat` times. glibc's runtime writes its files in `folder`.
pub fn record(
    launch: &Launch,
    options: &RecordOptions,
    streams: &Streams,
    folder: &Path,
) -> Result<(Recording, RunFacts)> {
    let program = locate(launch);
    let mut supervisor = Supervisor::new(&program, options.duration);
    for _ in 0..options.repeat.unwrap_or(1) {
        let mut command = command(launch, glibc::environment(folder));
        streams.connect(&mut command)?;
        supervisor.run(&mut command, &mut std::thread::sleep)?;
        if !supervisor.may_repeat() {
            break;
        }
    }
    let mut facts = RunFacts { runtime: Runtime::Glibc, ..supervisor.facts.clone() };
    let recording = glibc::collect(folder, &program, &mut facts)?;
    Ok((recording, facts))
}

fn command(launch: &Launch, runtime_environment: Vec<(OsString, OsString)>) -> Command {
    let mut words = launch.runner.iter().map(OsString::as_os_str).chain([launch.program.as_ref()]);
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words).args(&launch.arguments);
    command.envs(launch.environment.iter().cloned()).envs(runtime_environment);
    if let Some(folder) = &launch.folder {
        command.current_dir(folder);
    }
    command
}

/// The file that the launch's program names.
fn locate(launch: &Launch) -> PathBuf {
    which::which(&launch.program).unwrap_or_else(|_| launch.program.clone())
}
