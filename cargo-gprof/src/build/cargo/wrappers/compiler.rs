//! Keeps the C compilers' shim away from code that only runs during the build.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::build::shims::{Call, Journal, Shim, Step};
use crate::failure::Result;

/// Names the journal of the files that were built without some of our flags. Its path is new
/// each time, so the name must not start with `CARGO_`: sccache hashes all of those.
pub const OMISSIONS: &str = "GPROF_OMISSIONS";

/// What to add to the compiler calls of one Cargo build.
#[derive(Debug, Serialize, Deserialize)]
pub struct CompilerPlan {
    pub shim: Shim,
    /// Where Cargo builds what runs during the build. It has our own target's folder inside.
    pub host_output: PathBuf,
    pub target_output: PathBuf,
}

impl CompilerPlan {
    pub(super) fn compile(&self, words: &[OsString]) -> Result<()> {
        let call = Call::read(words);
        // A call that links a program makes a generator or a configure test. With `-pg` it would
        // drop a `gmon.out` into the package's source folder.
        let makes_library_code =
            matches!(call.step(), Step::Compile | Step::LinkLibrary) && !call.sources().is_empty();
        if !makes_library_code || self.is_for_the_host() || self.shim.is_for_another_machine(&call)
        {
            return self.shim.pass(&call);
        }
        if let Some(omission) = self.shim.instrument(&call, &[])? {
            // A launcher may have cleared the environment, which is no reason to fail.
            let _ = Journal::append(OMISSIONS, &omission);
        }
        Ok(())
    }

    /// Whether this is the C of a build script's or proc-macro's dependency.
    fn is_for_the_host(&self) -> bool {
        env::var_os("OUT_DIR").map(PathBuf::from).is_some_and(|folder| {
            folder.starts_with(&self.host_output) && !folder.starts_with(&self.target_output)
        })
    }
}
