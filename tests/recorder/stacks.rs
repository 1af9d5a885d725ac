//! Time is billed to the whole stack that it was spent in.

use super::*;

/// With `-mfentry`, as in our own builds, gcc keeps no frame pointer.
const FRAMELESS: &str = "gcc -mfentry -fstack-clash-protection";

fn profile_beneath_outer(scenario: &str) -> Report {
    profile_built_by("gcc", scenario);
    profile_built_by(FRAMELESS, scenario)
}

fn profile_built_by(compiler: &str, scenario: &str) -> Report {
    let scratch = built_by(&format!("{compiler} -Wl,-z,now"), "stacks");
    let report = profile(&scratch, &format!("./stacks {scenario}"));
    assert_mostly_beneath(&report, "outer");
    assert_eq!(report.0["total_times"], "measured");
    let modules = report.list("functions").iter().map(|function| function["module"].to_string());
    assert_eq!(modules.filter(|module| module.contains("recorder")).count(), 0);
    report
}

scenarios! { profile_beneath_outer:
    a_recursion_forty_thousand_deep_keeps_its_root = "deep",
    libc_at_the_end_of_a_deep_recursion_keeps_its_root = "deep_in_libc",
    libc_beneath_a_megabyte_frame_keeps_its_callers = "big_frame",
    the_probing_of_a_large_frame_keeps_its_callers = "probing",
    a_handler_on_a_stack_of_its_own_is_beneath_what_it_interrupted = "other_stack",
    a_one_page_coroutine_stack_is_walked = "coroutine",
    a_stack_with_no_room_for_a_signal_is_sampled = "tiny_stack",
    a_signal_handler_is_beneath_what_it_interrupted = "handler",
    the_vdso_is_beneath_its_caller = "vdso",
}

#[test]
fn longjmp_leaves_counts_and_stacks_right() {
    let report = profile_beneath_outer("jumps");
    assert_eq!((report.calls("leap"), report.calls("ping")), (1_000, 11_000));
}

#[test]
fn generated_code_has_one_row_beneath_its_caller() {
    assert_mostly_beneath(&profile_beneath_outer("generated"), "[generated code]");
}

#[test]
fn code_without_rules_or_a_frame_pointer_gets_its_callers_and_no_stale_one() {
    for compiler in ["gcc", FRAMELESS, "clang"] {
        let scratch = built_by(compiler, "stacks");
        let has = |flags: &str, callers: &str, name: &str, callee: &str| {
            let stacks = scratch.sh(&format!("cargo-gprof report run --format folded {flags}"));
            let mut through_it = stacks.stdout.lines().filter(|it| it.contains(name));
            assert!(through_it.all(|stack| !stack.contains("bygone")), "{}", stacks.stdout);
            stacks.prints(&format!("outer;{callers};{name}{callee}"));
        };
        assert_mostly_beneath(&profile(&scratch, "./stacks assembly"), "outer");
        has("", "run_assembly", "aligning", "");
        has("", "run_assembly;[frames left out]", "foreign", ";called_back");
        assert_mostly_beneath(&profile(&scratch, "./stacks frameless_jit"), "outer");
        has("", "run_copy;[frames left out]", "[generated code]", ";called_back");
        has("--measure wait", "run_copy;[frames left out]", "[generated code]", ";napping");
    }
}

#[test]
fn a_deep_stack_goes_on_through_a_timed_call() {
    let scratch = built_by(FRAMELESS, "stacks");
    scratch.sh(&format!("{RECORD} --latency '^with_buffer$' -- ./stacks big_frame"));
    let report = whole_report(&scratch);
    assert_mostly_beneath(&report, "outer");
    assert!(report.percent("[frames left out]", "total_seconds") < 20.0);
}

#[test]
fn clangs_frames_are_walked() {
    assert_mostly_beneath(&profile(&built_by("clang", "stacks"), "./stacks big_frame"), "outer");
}

#[test]
fn a_program_without_pg_or_frame_pointers_gets_stacks_and_a_finding() {
    let scratch = built("worker");
    scratch.sh("gcc -O1 -g -fomit-frame-pointer stacks.c -o plain");
    let report = profile(&scratch, "./plain handler");
    assert_mostly_beneath(&report, "outer");
    assert!(report.functions("work")[0]["calls"].is_null());
    assert!(report.finding("not-instrumented").is_some());
}

#[test]
fn samples_add_up_to_the_cpu_time() {
    let seconds = profile(&built("worker"), "./worker 0 400").seconds("work", "total_seconds");
    assert!((0.32..0.46).contains(&seconds), "{seconds}");
}

#[test]
fn counting_is_billed_to_no_function() {
    let scratch = built("worker");
    let report = profile(&scratch, "./worker 100000000");
    assert!(report.0["recorder_seconds"].as_f64().unwrap() > 0.0);
    assert!(report.functions("*mcount*").is_empty());
}

#[test]
fn repeats_of_a_one_millisecond_program_get_its_time() {
    let scratch = built("worker");
    scratch.sh(&format!("{RECORD} --repeat 400 -- ./worker 2 1"));
    let report = whole_report(&scratch);
    assert_eq!(report.calls("tick"), 800);
    let seconds = report.seconds("work", "total_seconds");
    assert!((0.1..1.2).contains(&seconds), "{seconds}");
}
