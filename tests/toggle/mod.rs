//! `PROFILE=1` in build scripts, SCons and CMake; the linked runtime; and `init`.

mod build_script;
mod clean_exit;
mod examples;
mod init;
mod linked_runtime;
mod templates;

use crate::support::{Output, Report, Scratch};

const DIED_BY_SIGINT: i32 = 130;
const DIED_BY_SIGTERM: i32 = 143;

/// A copy of one of the repository's folders.
fn project(folder: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.copy(folder);
    scratch
}

/// The report on the `gmon.out` that `program` has just left, which is then deleted.
#[track_caller]
fn take_profile(scratch: &Scratch, program: &str) -> Report {
    let report = scratch.report(&format!("{program} gmon.out"));
    scratch.sh("rm gmon.out");
    report
}

#[track_caller]
fn assert_is_ordinary(scratch: &Scratch, program: &str) {
    let symbols = scratch.sh(&format!("nm {program}")).stdout;
    assert!(!symbols.contains("mcount") && !symbols.contains("_mcleanup"), "{symbols}");
    assert!(!scratch.path("gmon.out").exists());
}

/// At `-O2`, `step` is inlined, but two functions with one body are still told apart, and a tail
/// call is still a call.
#[track_caller]
fn assert_is_optimized(report: &Report) {
    assert_eq!(["step", "twin", "other_twin"].map(|name| report.calls(name)), [0, 1, 2]);
    assert_eq!(report.arc_calls("relay", "twin"), 1);
}

/// Whether the fixtures' `relay` ends in a jump.
fn has_tail_call(scratch: &Scratch, program: &str) -> bool {
    let code =
        scratch.sh(&format!("objdump --disassemble=relay {program}")).prints("<twin>").stdout;
    code.lines()
        .any(|line| line.contains("<twin>") && !line.contains("call") && !line.contains("\tbl"))
}

/// How many times a build warned of inlining, with both cures.
fn inlining_warnings(build: &Output) -> usize {
    let words: Vec<_> = build.stderr.split_whitespace().collect();
    let warning = "inlining can empty the profile; set PROFILE_NO_INLINE=1 to keep every call, or \
                   PROFILE_OPT_LEVEL=1";
    words.join(" ").matches(warning).count()
}
