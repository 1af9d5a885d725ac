//! The C file that goes into every program, and writes its `gmon.out` unless the recorder runs.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use gprof_build::{RUNTIME_FLAGS, RUNTIME_SOURCE};

use super::own_file;
use crate::failure::Result;

pub const OBJECT: &str = "gprof_runtime.o";

/// Its text for a program, as the user's `PROFILE_CLEAN_EXIT` has it.
pub fn source(clean_exit: Option<OsString>) -> String {
    let means_on = |value: OsString| {
        ["", "1", "true", "yes", "on"].iter().any(|word| value.eq_ignore_ascii_case(word))
    };
    format!(
        "#define GPROF_CLEAN_EXIT {}\n{RUNTIME_SOURCE}",
        u8::from(clean_exit.is_none_or(means_on))
    )
}

/// For a program with Rust's `main`. A thread that makes no counted call needs help to be sampled.
pub fn source_for_rust(clean_exit: Option<OsString>, counts_rust: bool) -> String {
    let threads = if counts_rust { "" } else { gprof_build::THREADS_SOURCE };
    format!("#define GPROF_RUST 1\n{}{threads}", source(clean_exit))
}

/// It comes to nothing with glibc, which has hooks for a library to call.
pub fn source_for_library() -> String {
    format!("#define GPROF_IN_LIBRARY 1\n{RUNTIME_SOURCE}")
}

/// Compiles it once for `folder`, without `-pg`, and gives the object file.
pub fn compile(source: &str, mut compiler: Command, folder: &Path) -> Result<PathBuf> {
    compiler.args(RUNTIME_FLAGS);
    own_file::compile(source, compiler, folder.join(OBJECT))
}
