//! Keeps the C compilers' shim away from code that only runs during the build.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::failure::Result;
use crate::toolchain::Shim;

/// What to add to the compiler calls of one Cargo build.
#[derive(Debug, Serialize, Deserialize)]
pub struct CompilerPlan {
    pub shim: Shim,
    /// Where Cargo builds what runs during the build. It has our own target's folder inside.
    pub host_output: PathBuf,
    pub target_output: PathBuf,
}

impl CompilerPlan {
    /// `words` is the real compiler and its arguments.
    pub(super) fn compile(&self, words: &[OsString]) -> Result<()> {
        if self.is_for_the_host() { self.shim.pass(words) } else { self.shim.compile(words) }
    }

    /// Whether this is the C of a build script's or proc-macro's dependency.
    fn is_for_the_host(&self) -> bool {
        env::var_os("OUT_DIR").map(PathBuf::from).is_some_and(|folder| {
            folder.starts_with(&self.host_output) && !folder.starts_with(&self.target_output)
        })
    }
}
