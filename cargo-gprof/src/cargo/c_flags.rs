//! What makes C and C++ fit for profiling. The lists themselves belong to `gprof-build`.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use gprof_analysis::text::shell_command;
use serde::{Deserialize, Serialize};

use super::{BuildOptions, toolbox};
use crate::failure::{OrFail, Result};
use crate::launch::command_of;

/// The flags that go last in every compile.
#[derive(Debug, Hash, Serialize, Deserialize)]
pub struct CFlags {
    /// What gets calls counted.
    pub counting: Vec<String>,
    /// What gcc needs for that besides, and clang would refuse.
    pub for_gcc: Vec<String>,
    /// What `--no-inline` and `--opt-level` ask for.
    pub tuning: Vec<String>,
}

impl CFlags {
    pub fn choose(options: &BuildOptions) -> Self {
        let owned = |flags: &[&str]| flags.iter().map(|&flag| flag.to_owned()).collect::<Vec<_>>();
        let mut tuning = owned(if options.no_inline { gprof_build::NO_INLINE_FLAGS } else { &[] });
        tuning.extend(options.opt_level.as_ref().map(|level| format!("-O{level}")));
        Self {
            // rust-lld cannot link what gcc's `-flto` makes.
            counting: owned(&[gprof_build::COMPILE_FLAGS, &["-fno-lto"]].concat()),
            for_gcc: owned(gprof_build::GCC_COMPILE_FLAGS),
            tuning,
        }
    }

    /// The flags that get calls counted with this compiler. `cc` may be gcc or clang, so it is asked.
    pub fn counting_with(&self, mut compiler: Command) -> Vec<String> {
        let version = compiler.arg("--version").stdin(Stdio::null()).output();
        let is_gcc = version.is_ok_and(|version| {
            String::from_utf8_lossy(&version.stdout).contains("Free Software")
        });
        self.counting.iter().chain(self.for_gcc.iter().filter(|_| is_gcc)).cloned().collect()
    }
}

/// The file that makes SIGINT and SIGTERM write a `gmon.out`, unless the user's
/// `PROFILE_CLEAN_EXIT` turns it off.
pub fn clean_exit_source(setting: Option<OsString>) -> Option<&'static str> {
    let means_on = |value: OsString| {
        ["", "1", "true", "yes", "on"].iter().any(|word| value.eq_ignore_ascii_case(word))
    };
    setting.is_none_or(means_on).then_some(gprof_build::CLEAN_EXIT_SOURCE)
}

/// Compiles it once for `folder`, without `-pg`, and gives the object file.
pub fn compile_clean_exit(source: &str, compiler: &[OsString], folder: &Path) -> Result<PathBuf> {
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
