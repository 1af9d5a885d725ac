//! Every call is counted once.

use super::*;

#[test]
fn every_kind_of_hook_counts_the_same_arcs_and_keeps_every_argument() {
    for compiler in
        ["gcc", "gcc -no-pie -fno-pie", "gcc -mfentry", "clang", "clang -mfentry", "clang -fno-plt"]
    {
        let report = profile(&built_by(compiler, "registers"), "./registers");
        for callee in ["integers", "vectors", "variadic", "by_address"] {
            assert_eq!(report.arc_calls("main", callee), 100_000, "{compiler}: {callee}");
        }
    }
}

#[test]
fn resolvers_constructors_and_exit_handlers_are_counted() {
    let report = profile(&built("counts"), "./counts edges");
    assert_eq!(["early", "tick", "late"].map(|name| report.calls(name)), [2, 1, 2]);
}

#[test]
fn a_signal_handler_that_interrupts_the_hook_loses_no_call() {
    let scratch = built("counts");
    let made: u64 = record(&scratch, "./counts handlers").stdout.parse().unwrap();
    assert!(made > 50_000_000);
    assert_eq!(whole_report(&scratch).calls("tick"), made);
}

#[test]
fn twenty_thousand_short_threads_are_counted_to_their_last_destructor() {
    let report = profile(&built("counts"), "./counts many_threads");
    assert_eq!((report.calls("brief"), report.calls("tick")), (20_000, 80_000));
}

#[test]
fn threads_that_libc_starts_are_counted() {
    assert_eq!(profile(&built("counts"), "./counts hidden_threads").calls("tick"), 107);
}

#[test]
fn openmp_workers_are_counted() {
    let report = profile(&built_by("gcc -fopenmp", "counts"), "./counts openmp");
    assert_eq!(report.calls("tick"), 4_000_000);
}

#[test]
fn a_fork_that_goes_round_libc_gets_its_own_tables() {
    assert_eq!(profile(&built("counts"), "./counts raw_fork").calls("tick"), 40_000_001);
}

#[test]
fn thousands_of_children_are_counted_without_a_record_for_each() {
    let scratch = built("counts");
    let report = profile(&scratch, "./counts many_forks");
    assert_eq!((report.calls("tick"), report.calls("many_forks")), (9_000, 1));
    assert!(scratch.read("run/run.json").len() < 100_000);
}

#[test]
fn moncontrol_pauses_a_process_and_its_children() {
    assert_eq!(profile(&built("counts"), "./counts paused").calls("tick"), 11);
}

#[test]
fn a_count_goes_past_32_bits() {
    let scratch = built("counts");
    for path in ["", "--no-fast-path"] {
        scratch.sh(&format!("{RECORD} {path} -- ./counts beyond_32_bits"));
        assert_eq!(whole_report(&scratch).calls("tick"), (1 << 32) - 5 + 2048);
    }
}

#[test]
fn the_programs_own_malloc_is_counted_and_never_called_by_us() {
    let scratch = built_by("gcc -fno-builtin", "own_malloc");
    let made: u64 = record(&scratch, "./own_malloc").stdout.parse().unwrap();
    assert_eq!(whole_report(&scratch).calls("take"), made);
}

#[test]
fn exceptions_pass_through_counted_frames() {
    let scratch = built("worker");
    scratch.sh(&format!("g++ {FLAGS} exceptions.cpp -o exceptions"));
    let report = profile(&scratch, "./exceptions");
    assert_eq!(report.calls("fail*"), 100_000);
    assert_mostly_beneath(&report, "main");
}

#[test]
fn gnu_gprof_reads_the_same_counts_from_the_run_folder() {
    let scratch = built("worker");
    record(&scratch, "./worker 123456");
    scratch.sh("rm worker; gprof -b -p run/program run/gmon.out | grep ' 123456 .* tick$'");
}
