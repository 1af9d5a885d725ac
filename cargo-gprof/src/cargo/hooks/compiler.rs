//! Stands before a C or C++ compiler and puts our flags last.
//!
//! `CFLAGS` would not do: a Makefile may add `-fomit-frame-pointer` after it, which `-pg` rejects,
//! and the `cmake` crate takes `-g` and `-O` out of it.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

use crate::launch::command_of;

const SOURCE_EXTENSIONS: [&str; 8] = ["c", "cc", "cp", "cpp", "cxx", "c++", "C", "CPP"];
const ASSEMBLY_EXTENSIONS: [&str; 4] = ["s", "S", "sx", "asm"];

/// What to add to the compiler calls of one build.
#[derive(Debug, Serialize, Deserialize)]
pub struct CompilerPlan {
    pub flags: Vec<String>,
    /// More flags, which clang would refuse.
    pub gcc_flags: Vec<String>,
    /// The folder that we put first on the `PATH`.
    pub stand_ins: PathBuf,
    /// Where Cargo builds what runs during the build. It has our own target's folder inside.
    pub host_output: PathBuf,
    pub target_output: PathBuf,
}

impl CompilerPlan {
    /// `words` is the real compiler and its arguments.
    pub(super) fn command(&self, words: Vec<OsString>) -> Command {
        let mut command = self.unchanged(&words);
        if !self.is_for_the_host() && compiles_library_code(&words) {
            command.args(&self.flags);
            if !self.gcc_flags.is_empty() && is_gcc(self.unchanged(&words)) {
                command.args(&self.gcc_flags);
            }
        }
        command
    }

    fn unchanged(&self, words: &[OsString]) -> Command {
        let mut command = command_of(words);
        // From here on `gcc` must be the real one, also for a `ccache gcc`.
        let path = env::var_os("PATH").unwrap_or_default();
        let others = env::split_paths(&path).filter(|folder| *folder != self.stand_ins);
        command.env("PATH", env::join_paths(others).unwrap_or_default());
        command
    }

    /// Whether this is the C of a build script's or proc-macro's dependency.
    fn is_for_the_host(&self) -> bool {
        env::var_os("OUT_DIR").map(PathBuf::from).is_some_and(|folder| {
            folder.starts_with(&self.host_output) && !folder.starts_with(&self.target_output)
        })
    }
}

/// `cc` may be either compiler, so the name does not tell.
pub fn is_gcc(mut compiler: Command) -> bool {
    let version = compiler.arg("--version").stdin(Stdio::null()).output();
    version.is_ok_and(|version| String::from_utf8_lossy(&version.stdout).contains("Free Software"))
}

/// A call that links an executable makes a generator or a configure test. With `-pg` it would drop
/// a `gmon.out` into the package's source folder.
fn compiles_library_code(words: &[OsString]) -> bool {
    let has = |flag: &str| words.iter().any(|word| word == flag);
    let has_file = |extensions: &[&str]| {
        let mut found = words.iter().filter_map(|word| Path::new(word).extension()?.to_str());
        found.any(|extension| extensions.contains(&extension))
    };
    if has_file(&SOURCE_EXTENSIONS) {
        has("-c") || has("-S") || has("-shared")
    } else {
        // Clang warns that `-pg` is of no use to the assembler, which `-Werror` makes fatal.
        has("-c") && !has_file(&ASSEMBLY_EXTENSIONS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gets_flags(line: &str) -> bool {
        compiles_library_code(&line.split(' ').map(OsString::from).collect::<Vec<_>>())
    }

    #[test]
    fn objects_and_shared_libraries_get_our_flags() {
        for line in ["cc -c a.c", "c++ -o a.o -c a.cpp", "cc -shared a.c", "cc -c @arguments"] {
            assert!(gets_flags(line), "{line}");
        }
    }

    #[test]
    fn generators_links_queries_and_assembly_do_not() {
        for line in ["cc gen.c -o gen", "cc -shared a.o", "cc -E a.c", "cc -v", "cc -c vm.S"] {
            assert!(!gets_flags(line), "{line}");
        }
    }
}
