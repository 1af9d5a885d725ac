//! A function that ends in a call is that call's caller, whether or not it became a jump.

use super::machine_code::MachineCode;
use super::{fixtures, marked_arcs};
use crate::support::{Report, Scratch};

const ARCS: [(&str, &str, u64); 17] = [
    ("encode", "leaf", 3000),
    ("decode", "leaf", 1000),
    ("code", "leaf", 0),
    ("nest", "outer", 4000),
    ("outer", "middle", 4000),
    ("middle", "inner", 3000),
    ("add", "command", 2000),
    ("increment", "command", 1000),
    ("obey", "command", 1000),
    ("doubt", "sometimes", 2000),
    ("*", "doubtful", 3000),
    ("forward", "dispatch", 4000),
    ("dispatch", "handler", 4000),
    ("choose", "chooser", 2000),
    ("choose", "sibling", 2000),
    ("leave", "out_of_program", 4000),
    ("allocate", "make", 4000),
];

fn jumps(compiler: &str) -> Scratch {
    let scratch = fixtures();
    scratch.sh(&format!("{compiler} -O2 -g -pg -DLIBRARY -shared -fPIC jumps.c -o libjumps.so"));
    scratch.sh(&format!("{compiler} -O2 -g -pg jumps.c ./libjumps.so -o jumps"));
    scratch
}

#[track_caller]
fn record(scratch: &Scratch, command: &str) -> Report {
    scratch.sh(&format!("cargo-gprof exec --out run {command}"));
    let report = scratch.report("run");
    for (caller, callee, calls) in ARCS {
        assert_eq!(report.arc_calls(caller, callee), calls, "{command}: {caller} -> {callee}");
    }
    report
}

#[track_caller]
fn assert_library_arcs(report: &Report) {
    assert_eq!(report.arc_calls("out_of_program", "into_library"), 4000);
    assert_eq!(report.arc_calls("into_library", "in_library"), 4000);
}

/// The counts tell which ways led to `command`. A sample that happens to fall in it does not.
fn marked_by_counts(report: &Report) -> Vec<String> {
    marked_arcs(report).into_iter().filter(|arc| arc != "obey -> command").collect()
}

fn beneath(scratch: &Scratch, flags: &str, frames: &str) -> u64 {
    let stacks = scratch.sh(&format!("cargo-gprof report --format folded {flags}")).stdout;
    let stacks = stacks.lines().filter(|stack| stack.contains(frames));
    stacks.map(|stack| stack.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
}

#[test]
fn jumps_are_followed_where_that_is_certain_and_marked_where_it_is_not() {
    for compiler in ["gcc", "gcc -mfentry -fno-plt", "clang -mfentry"] {
        let scratch = jumps(compiler);
        for path in ["", "--no-fast-path"] {
            let report = record(&scratch, &format!("{path} -- ./jumps"));
            assert_library_arcs(&report);
            assert_eq!(marked_by_counts(&report), ["doubt -> doubtful"], "{compiler}");
        }
        let code = MachineCode::of(&scratch, &scratch.report("run"));
        code.check(&scratch, "run", 20);
        assert!(!code.has_call("code", "leaf") && !code.has_call("doubt", "inner"));
    }
}

#[test]
fn a_gmon_out_has_the_real_callers_though_their_addresses_are_rounded() {
    for compiler in ["gcc", "gcc -mfentry -no-pie -fcf-protection"] {
        let report = record(&jumps(compiler), "--runtime glibc -- ./jumps");
        assert_eq!(marked_by_counts(&report), ["doubt -> doubtful"], "{compiler}");
    }
}

#[test]
fn jumps_are_followed_on_aarch64() {
    for compiler in ["aarch64-linux-gnu-gcc", "clang --target=aarch64-linux-gnu"] {
        let report = record(&jumps(compiler), "-- qemu-aarch64 -L /usr/aarch64-linux-gnu ./jumps");
        assert_library_arcs(&report);
        assert_eq!(marked_by_counts(&report), ["doubt -> doubtful"], "{compiler}");
    }
}

#[test]
fn a_function_that_jumped_has_its_time_its_waits_and_its_allocations() {
    let scratch = jumps("gcc");
    record(&scratch, "--heap -- ./jumps 100000").assert_split("encode", "decode", 75.0);
    assert_eq!(beneath(&scratch, "run", "code;leaf"), beneath(&scratch, "run", "leaf"));
    assert_eq!(beneath(&scratch, "run", ";code;leaf"), 0);
    assert_eq!(beneath(&scratch, "run --measure allocations", "allocate;make"), 4000);
    assert!(beneath(&scratch, "run --measure wait", "main;nap;") > 0);

    for format in ["graph", "dot"] {
        scratch
            .sh(&format!("cargo-gprof report run --top 0 --format {format}"))
            .prints("via tail call");
    }
    scratch
        .sh("cargo-gprof report run --format callgrind")
        .prints("tail calls: doubt -> doubtful.");
    scratch.sh("cargo-gprof report run -o report.json");
    assert_eq!(marked_by_counts(&scratch.report("report.json")), ["doubt -> doubtful"]);
}

#[test]
fn our_builds_leave_no_doubt() {
    let scratch = jumps("cargo-gprof build -- gcc");
    let report = record(&scratch, "-- ./jumps");
    assert_eq!(report.arc_calls("sometimes", "doubtful"), 1000);
    assert_eq!(marked_arcs(&report), [""; 0]);
}

#[test]
fn musttail_stays_a_jump() {
    let scratch = fixtures();
    scratch
        .sh("cargo-gprof build -- clang -O2 must_tail.c -o p && cargo-gprof exec --out run -- ./p");
    let report = scratch.report("run");
    assert_eq!(report.arc_calls("even", "odd"), 10_000_000);
    assert_eq!(report.calls("even"), 10_000_000);
    assert_eq!(marked_arcs(&report), ["main -> even"]);
}

#[test]
fn a_program_that_needs_its_jumps_is_told_of_the_flag_that_keeps_them() {
    let scratch = fixtures();
    let run = |flags: &str| {
        scratch.sh(&format!("cargo-gprof build {flags} -- gcc -O2 countdown.c -o p"));
        scratch.try_sh("ulimit -s 1024; cargo-gprof exec --out run -- ./p")
    };
    run("").exits_with(139).says("[stack-overflow]").says("build --keep-tail-calls -- make");
    run("--keep-tail-calls").success();
    assert_eq!(scratch.report("run").calls("odd"), 1_000_000);

    let sweep = "ulimit -s 1024; cargo-gprof sweep --levels 2 --keep-tail-calls countdown.c";
    scratch.sh(&format!("{sweep} --format json")).prints(r#""exit_status": 0"#);
}

#[test]
fn rust_keeps_its_tail_calls_as_calls_unless_the_manifest_says_otherwise() {
    let scratch = fixtures();
    scratch.sh("cargo gprof run --heap -- 100");
    assert_eq!(beneath(&scratch, "--measure allocations", "app::main;app::label"), 1000);
    assert_eq!(scratch.report("").arc_calls("app::count_down", "app::count_down"), 100);
    let deep = "ulimit -s 1024; cargo gprof run -- 1000000";
    scratch.try_sh(deep).exits_with(134).says("`cargo gprof run --keep-tail-calls -- 1000000`");

    scratch.sh("sed -i 's/edition/metadata.gprof.keep-tail-calls = true, &/' Cargo.toml");
    scratch.sh("ulimit -s 1024; cargo gprof run --heap -- 1000000");
    assert_eq!(beneath(&scratch, "--measure allocations", "app::main;app::label"), 1000);
}
