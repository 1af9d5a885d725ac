//! The file that makes SIGINT and SIGTERM write a `gmon.out`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use gprof_analysis::text::shell_command;

use super::toolbox;
use crate::failure::{OrFail, Result};

pub const OBJECT: &str = "gprof_clean_exit.o";

/// Its text, unless the user's `PROFILE_CLEAN_EXIT` turns it off.
pub fn source(setting: Option<OsString>) -> Option<&'static str> {
    let means_on = |value: OsString| {
        ["", "1", "true", "yes", "on"].iter().any(|word| value.eq_ignore_ascii_case(word))
    };
    setting.is_none_or(means_on).then_some(gprof_build::CLEAN_EXIT_SOURCE)
}

/// Compiles it once for `folder`, without `-pg`, and gives the object file.
pub fn compile(source: &str, mut compiler: Command, folder: &Path) -> Result<PathBuf> {
    let (file, object) = (folder.join("gprof_clean_exit.c"), folder.join(OBJECT));
    let words = [compiler.get_program()].into_iter().chain(compiler.get_args());
    let shown = shell_command(words.map(|word| word.to_string_lossy()));
    let compile = |output: &Path| {
        toolbox::replace(&file, |new| fs::write(new, source))?;
        compiler.args(["-c", "-O2", "-g", "-fPIC", "-fno-lto", "-std=gnu11", "-w"]);
        let outcome = compiler.arg(&file).arg("-o").arg(output).output()?;
        if outcome.status.success() {
            return Ok(());
        }
        Err(io::Error::other(String::from_utf8_lossy(&outcome.stderr).into_owned()))
    };
    if !object.exists() {
        toolbox::replace(&object, compile)
            .or_cannot(format_args!("compile C with `{shown}`"))
            .map_err(|failure| {
                failure.help("`cargo gprof doctor` checks the compiler and its C library")
            })?;
    }
    Ok(object)
}
