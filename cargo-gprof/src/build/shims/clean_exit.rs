//! The file that makes SIGINT and SIGTERM write a `gmon.out`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::own_file;
use crate::failure::Result;

pub const OBJECT: &str = "gprof_clean_exit.o";

/// Its text, unless the user's `PROFILE_CLEAN_EXIT` turns it off.
pub fn source(setting: Option<OsString>) -> Option<&'static str> {
    let means_on = |value: OsString| {
        ["", "1", "true", "yes", "on"].iter().any(|word| value.eq_ignore_ascii_case(word))
    };
    setting.is_none_or(means_on).then_some(gprof_build::CLEAN_EXIT_SOURCE)
}

/// Compiles it once for `folder`, without `-pg`, and gives the object file.
pub fn compile(source: &str, compiler: Command, folder: &Path) -> Result<PathBuf> {
    own_file::compile(source, compiler, folder.join(OBJECT))
}
