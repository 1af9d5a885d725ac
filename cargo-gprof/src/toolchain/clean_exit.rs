//! The file that makes SIGINT and SIGTERM write a `gmon.out`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use gprof_analysis::text::shell_command;

use super::toolbox;
use crate::failure::{OrFail, Result};
use crate::launch::command_of;

/// Its text, unless the user's `PROFILE_CLEAN_EXIT` turns it off.
pub fn source(setting: Option<OsString>) -> Option<&'static str> {
    let means_on = |value: OsString| {
        ["", "1", "true", "yes", "on"].iter().any(|word| value.eq_ignore_ascii_case(word))
    };
    setting.is_none_or(means_on).then_some(gprof_build::CLEAN_EXIT_SOURCE)
}

/// Compiles it once for `folder`, without `-pg`, and gives the object file.
pub fn compile(source: &str, compiler: &[OsString], folder: &Path) -> Result<PathBuf> {
    let (file, object) = (folder.join("gprof_clean_exit.c"), folder.join("gprof_clean_exit.o"));
    let compile = |output: &Path| {
        toolbox::replace(&file, |new| fs::write(new, source))?;
        let mut command = command_of(compiler);
        command.args(["-c", "-O2", "-g", "-fPIC", "-fno-lto", "-std=gnu11", "-w"]);
        let outcome = command.arg(&file).arg("-o").arg(output).output()?;
        if outcome.status.success() {
            return Ok(());
        }
        Err(io::Error::other(String::from_utf8_lossy(&outcome.stderr).into_owned()))
    };
    if !object.exists() {
        let shown = shell_command(compiler.iter().map(|word| word.to_string_lossy()));
        toolbox::replace(&object, compile)
            .or_cannot(format_args!("compile C with `{shown}`"))
            .map_err(|failure| {
                failure.help("`cargo gprof doctor` checks the compiler and its C library")
            })?;
    }
    Ok(object)
}
