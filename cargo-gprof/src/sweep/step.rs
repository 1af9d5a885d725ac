//! One command of a level's build.

use std::io::{self, Seek, Write};
use std::process::{Command, Stdio};

use gprof_analysis::render::text::shell_command;

use crate::console;
use crate::failure::{Failure, OrFail, Result};

/// Runs a step of a build, which errors call `name`. What it prints is shown if it fails.
pub fn run_step(command: &mut Command, name: &str, is_verbose: bool) -> Result<()> {
    let starting = format_args!("start `{name}`");
    let mut log = tempfile::tempfile().or_cannot("create a temporary file")?;
    if is_verbose {
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let words = shell_command(words.map(|word| word.to_string_lossy()));
        console::status("Running", format_args!("`{words}`"));
        command.stdout(io::stderr());
    } else {
        command.stdout(log.try_clone().or_cannot(starting)?);
        command.stderr(log.try_clone().or_cannot(starting)?);
    }
    let status = command.stdin(Stdio::null()).status().or_cannot(starting)?;
    if status.success() {
        return Ok(());
    }
    let mut stderr = io::stderr();
    let _ =
        log.rewind().and_then(|()| io::copy(&mut log, &mut stderr)).and_then(|_| stderr.flush());
    Err(Failure::new(format_args!("`{name}` failed with {status}")))
}
