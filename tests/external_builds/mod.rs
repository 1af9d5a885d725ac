//! `build -- COMMAND`, with the real build systems.

mod advice;
mod arguments;
mod findings;
#[cfg(target_arch = "x86_64")]
mod prefixes;
mod systems;

use crate::support::{Output, Scratch};

/// One program with an archive, a shared library and a generator, and a file for each system.
fn project() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/external_builds");
    scratch
}

/// Keeps the compiler shims and ccache's files in the scratch folder.
const APART: &str = "export XDG_DATA_HOME=$PWD/data CCACHE_DIR=$PWD/ccache;";

#[track_caller]
fn sh(scratch: &Scratch, line: &str) -> Output {
    scratch.sh(&format!("{APART} {line}"))
}

/// Runs a build that must go well, and pastes the `exec` line that it gives for `program`.
#[track_caller]
fn assert_builds(scratch: &Scratch, line: &str, program: &str) -> Output {
    let exec = format!("cargo gprof exec -- {program}");
    let output = sh(scratch, line).says(&format!("{exec}\n")).says("until a clean build");
    assert!(!output.stderr.contains("warning: the build"), "{}", output.stderr);
    assert!(!output.stderr.contains("without"), "{}", output.stderr);
    assert_eq!(scratch.sh("find . -name gmon.out -not -path './gprof-runs/*'").stdout, "");
    scratch.sh(&exec);
    assert_eq!(counts(scratch), [70, 140, 210], "{line}");
    output
}

fn counts(scratch: &Scratch) -> [u64; 3] {
    let report = scratch.report("");
    ["in_program", "in_archive", "in_library"].map(|name| report.calls(name))
}

fn is_profiled(scratch: &Scratch, file: &str) -> bool {
    let symbols = scratch.sh(&format!("readelf --syms --wide {file}")).stdout;
    symbols.contains(" mcount") || symbols.contains(" _mcount") || symbols.contains(" __fentry__")
}
