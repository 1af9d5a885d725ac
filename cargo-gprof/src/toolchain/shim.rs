//! Stands before a C or C++ compiler and puts our flags last.
//!
//! `CFLAGS` would not do: a Makefile may add `-fomit-frame-pointer` after it, which `-pg` rejects,
//! and the `cmake` crate takes `-g` and `-O` out of it.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use gprof_analysis::text::shell_command;
use serde::{Deserialize, Serialize};

use super::flags::CFlags;
use super::hook::{cannot_start, hand_over};
use super::journal::Journal;
use crate::console;
use crate::failure::{Result, require_success};
use crate::launch::command_of;

/// Names the journal of [`Refusal`]s.
pub const JOURNAL: &str = "CARGO_GPROF_JOURNAL";

const SOURCE_EXTENSIONS: [&str; 8] = ["c", "cc", "cp", "cpp", "cxx", "c++", "C", "CPP"];
const ASSEMBLY_EXTENSIONS: [&str; 4] = ["s", "S", "sx", "asm"];

/// What to add to the compiler calls of one build.
#[derive(Debug, Serialize, Deserialize)]
pub struct Shim {
    pub flags: CFlags,
    /// The folder that we put first on the `PATH`.
    pub stand_ins: PathBuf,
}

/// A C or C++ file that compiled only without some of our flags.
#[derive(Serialize, Deserialize)]
pub struct Refusal {
    flags: Vec<String>,
    file: String,
}

impl Shim {
    /// `words` is the real compiler and its arguments.
    pub fn compile(&self, words: &[OsString]) -> Result<()> {
        if !compiles_library_code(words) {
            return self.pass(words);
        }
        let counting = self.flags.counting_with(self.unchanged(words));
        let all = [&counting[..], &self.flags.tuning].concat();
        // Without a named file the source may come from stdin, which can be read only once.
        let Some(source) = file_with(&SOURCE_EXTENSIONS, words) else {
            let mut command = self.unchanged(words);
            command.args(all);
            return hand_over(command);
        };

        // One file that insists on `-O0`, or whose assembly needs the frame pointer's register,
        // must not cost the whole profile. If all fail, the user sees the error of their own flags.
        let mut outcome = self.attempt(words, &all)?;
        let retries = [(&self.flags.tuning, &counting[..]), (&all, &["-g".to_owned()])];
        for (refused, flags) in retries.into_iter().filter(|(refused, _)| !refused.is_empty()) {
            if matches!(outcome.status.code(), Some(0) | None) {
                break;
            }
            outcome = self.attempt(words, flags)?;
            if outcome.status.success() {
                let file = source.file_name().unwrap_or_default().to_string_lossy().into_owned();
                let refused = refused.iter().filter(|flag| !flags.contains(flag)).cloned();
                // A launcher may have cleared the environment, which is no reason to fail.
                let _ = Journal::append(JOURNAL, &Refusal { flags: refused.collect(), file });
            }
        }
        let _ = io::stdout().write_all(&outcome.stdout);
        let _ = io::stderr().write_all(&outcome.stderr);
        require_success(outcome.status)
    }

    /// Runs the compiler as if we were not there.
    pub fn pass(&self, words: &[OsString]) -> Result<()> {
        hand_over(self.unchanged(words))
    }

    fn attempt(&self, words: &[OsString], flags: &[String]) -> Result<Output> {
        let mut command = self.unchanged(words);
        let outcome = command.args(flags).stdin(Stdio::inherit()).output();
        outcome.map_err(|error| cannot_start(&command, &error))
    }

    fn unchanged(&self, words: &[OsString]) -> Command {
        let mut command = command_of(words);
        // From here on `gcc` must be the real one, also for a `ccache gcc`.
        let path = env::var_os("PATH").unwrap_or_default();
        let others = env::split_paths(&path).filter(|folder| *folder != self.stand_ins);
        command.env("PATH", env::join_paths(others).unwrap_or_default());
        command
    }
}

pub fn note_refusals(refusals: &[Refusal]) {
    let mut files: BTreeMap<&[String], BTreeSet<&str>> = BTreeMap::new();
    for refusal in refusals {
        files.entry(&refusal.flags).or_default().insert(&refusal.file);
    }
    for (flags, files) in files {
        let (flags, files) = (shell_command(flags), Vec::from_iter(files).join(", "));
        console::note(format_args!("built without `{flags}`, which would not compile: {files}"));
    }
}

fn file_with<'a>(extensions: &[&str], words: &'a [OsString]) -> Option<&'a Path> {
    let is_listed =
        |found: &std::ffi::OsStr| extensions.iter().any(|extension| found == *extension);
    words.iter().map(Path::new).find(|path| path.extension().is_some_and(is_listed))
}

/// A call that links an executable makes a generator or a configure test. With `-pg` it would drop
/// a `gmon.out` into the package's source folder.
fn compiles_library_code(words: &[OsString]) -> bool {
    let has = |flag: &str| words.iter().any(|word| word == flag);
    let has_file = |extensions| file_with(extensions, words).is_some();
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
