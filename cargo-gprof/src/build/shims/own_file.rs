//! A C file of ours that goes into the user's program.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use gprof_analysis::render::text::shell_command;

use crate::failure::{OrFail, Result};

/// Compiles it into `object`, without `-pg`, unless that is done.
pub fn compile(source: &str, mut compiler: Command, object: PathBuf) -> Result<PathBuf> {
    let file = object.with_extension("c");
    let words = [compiler.get_program()].into_iter().chain(compiler.get_args());
    let shown = shell_command(words.map(|word| word.to_string_lossy()));
    let compile = |output: &Path| {
        gprof_recorder::cache::replace(&file, |new| fs::write(new, source))?;
        compiler.args(["-c", "-O2", "-g", "-fPIC", "-fno-lto", "-std=gnu11", "-w"]);
        let outcome = compiler.arg(&file).arg("-o").arg(output).output()?;
        if outcome.status.success() {
            return Ok(());
        }
        Err(io::Error::other(String::from_utf8_lossy(&outcome.stderr).into_owned()))
    };
    if !object.exists() {
        gprof_recorder::cache::replace(&object, compile)
            .or_cannot(format_args!("compile C with `{shown}`"))
            .map_err(|failure| {
                failure.help("`cargo gprof doctor` checks the compiler and its C library")
            })?;
    }
    Ok(object)
}
