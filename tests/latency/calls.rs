//! Every call is timed, and the program goes on as without us.

use super::{built, figure, latency};
use crate::support::Scratch;

/// Those that end, those that are running, and those that are abandoned.
const SHAPES: [(&str, [u64; 3]); 17] = [
    ("timed_large", [100, 0, 0]),
    ("timed_mixed", [100, 0, 0]),
    ("timed_wide", [100, 0, 0]),
    ("timed_x87", [100, 0, 0]),
    ("timed_variadic", [100, 0, 0]),
    ("timed_jumping", [100, 0, 0]),
    ("timed_last", [101, 0, 0]),
    ("timed_catching", [100, 0, 0]),
    ("timed_escaping", [0, 0, 100]),
    ("timed_recursive", [10_000, 0, 0]),
    ("timed_tracing", [1, 0, 0]),
    ("timed_yielding", [20, 0, 0]),
    ("timed_interrupted", [1_000_000, 0, 0]),
    ("timed_thread", [20, 0, 0]),
    ("timed_forking", [1, 0, 0]),
    ("timed_exiting", [0, 1, 0]),
    ("mkdir", [100, 0, 0]),
];

#[test]
fn calls_of_every_shape_are_timed_and_keep_their_callers() {
    for build in ["cargo-gprof build -- gcc -O2", "gcc -O2 -pg", "clang -O0 -pg", "gcc -O2"] {
        let scratch = built(&format!("{build} -g -pthread shapes.c -o app"));
        (scratch.sh("cargo-gprof exec --out run --latency ^timed_ --latency '^mkdir$' -- ./app"))
            .says("timed_exiting: 1 call still running");
        let report = scratch.report("run");
        let seen = SHAPES.map(|(name, _)| {
            let count = |field| latency(&report, name)[field].as_u64().unwrap();
            (name, ["calls", "running", "abandoned"].map(count))
        });
        assert_eq!(seen, SHAPES, "{build}");
        assert!(report.finding("untimed").is_none(), "{build}");
        assert_eq!(latency(&report, "timed_wide")["slowest"][0]["caller"], "main");
        let [all, outermost] = ["seconds", "max"].map(|it| figure(&report, "timed_recursive", it));
        assert_eq!(all, outermost, "recursion counts once");
        if build != "gcc -O2" {
            assert_eq!(report.arc_calls("main", "timed_wide"), 100, "{build}");
            assert_eq!(report.arc_calls("timed_jumping", "timed_last"), 100, "{build}");
            assert_eq!(report.arc_calls("timed_recursive", "timed_recursive"), 9_999, "{build}");
            assert_eq!(report.calls("timed_interrupted"), 1_000_000, "{build}");
        }
    }
}

#[test]
fn an_exception_passes_through_under_either_unwinder() {
    for compiler in ["g++ -pg", "clang++ -stdlib=libc++ -l:libunwind.so.1"] {
        let scratch = built(&format!("{compiler} -O2 -pthread exceptions.cpp -o app"));
        (scratch.sh("cargo-gprof exec --out run --latency '^(inner|outer)$' -- ./app"))
            .prints("caught 100, destroyed 200");
        let report = scratch.report("run");
        for name in ["inner", "outer"] {
            assert_eq!(figure(&report, name, "calls"), 200.0, "{compiler}");
            assert!(figure(&report, name, "min") > 0.00098, "{compiler}");
        }
    }
}

#[test]
fn panics_backtraces_and_polls_work_in_rust_with_the_patterns_from_the_manifest() {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/latency");
    scratch.write(
        "Cargo.toml",
        "[package]\nname = 'app'\nedition = '2024'\n[[bin]]\nname = 'app'\npath = 'panics.rs'\n\
         [package.metadata.gprof]\nlatency = ['^app::handle$', '^app::fetch$']\n",
    );
    scratch.sh("cargo-gprof run --out run").prints("40 panics").says("each poll is a call");
    let report = scratch.report("run");
    assert_eq!(figure(&report, "app::handle", "calls"), 200.0);
    assert_eq!(report.calls("app::handle"), 200);
    assert!(figure(&report, "app::handle", "min") > 0.00098);
    assert_eq!(figure(&report, "app::fetch (async)", "calls"), 3.0);
}

#[test]
fn a_pattern_that_cannot_match_is_refused_before_the_run() {
    let scratch = built("gcc -O2 -g -pg service.c -o app");
    let refused = |flags: &str| {
        let output = scratch.try_sh(&format!("cargo-gprof exec {flags} -- ./app")).exits_with(1);
        assert_eq!(output.stdout, "");
        output
    };
    refused("--latency '^handel$'").says("matches no function").says("nearest names are `handle`");
    refused("--latency is_stale").says("only inlined code").says("noinline");
    refused("--latency handle --runtime glibc").says("needs the recorder");
    scratch.sh("aarch64-linux-gnu-gcc -O2 -pg service.c -o app");
    refused("--latency handle").says("AArch64");
}
