//! What we do when Cargo or a build script starts us in place of one of its tools.
//!
//! Each hook is a link to this executable, and is told apart by the link's name. No shell stands
//! before `rustc` or the program, because some shells drop variables such as `CARGO_BIN_EXE_my-app`.

mod compiler;
pub mod journal;
mod runner;
mod rustc;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use serde::de::DeserializeOwned;

use crate::failure::{Failure, OrFail, Result};

pub use compiler::CompilerPlan;
pub use rustc::{RustcPlan, WRAPPER_VARIABLE};

pub const RUSTC: &str = "cargo-gprof-rustc";
pub const COMPILER: &str = "cargo-gprof-cc";
pub const RUNNER: &str = "cargo-gprof-runner";

/// Does a hook's work and gives its exit status; `None` if we were not started as a hook.
pub fn intercept() -> Option<Result<u8>> {
    let mut words = std::env::args_os();
    let link = words.next()?;
    let link = Path::new(&link);
    let command: Vec<OsString> = words.collect();
    let outcome = match link.file_name()?.to_str()? {
        RUSTC => plan(link).and_then(|plan: RustcPlan| hand_over(plan.command(command))),
        COMPILER => plan(link).and_then(|plan: CompilerPlan| plan.compile(&command)),
        RUNNER => runner::write_down(command),
        _ => return None,
    };
    Some(outcome.map(|()| 0))
}

/// A hook's instructions lie beside its link.
fn plan<T: DeserializeOwned>(link: &Path) -> Result<T> {
    let path = link.with_extension("json");
    let reading = format_args!("read {}", path.display());
    serde_json::from_slice(&std::fs::read(&path).or_cannot(reading)?).or_cannot(reading)
}

/// Replaces this process, so that the tool's output, status and jobserver are its own.
fn hand_over(mut command: Command) -> Result<()> {
    let error = command.exec();
    Err(cannot_start(&command, &error))
}

fn cannot_start(command: &Command, error: &std::io::Error) -> Failure {
    Failure::new(format_args!("cannot start {}: {error}", command.get_program().display()))
}
