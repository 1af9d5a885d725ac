//! A count that lacks the calls that were inlined says so.

use super::fixtures;
use crate::support::Report;

fn is_partial(report: &Report, name: &str) -> bool {
    report.functions(name).iter().any(|function| function["calls_partial"] == true)
}

#[test]
fn a_function_that_was_also_inlined_is_marked_in_every_format_until_it_is_counted_whole() {
    let scratch = fixtures();
    scratch.sh("cargo gprof run");
    let report = scratch.report("");
    assert_eq!((report.calls("app::mix"), is_partial(&report, "app::mix")), (10, true));
    assert!(!is_partial(&report, "app::label") && !is_partial(&report, "app::count_down"));

    scratch.sh("cargo gprof report -o report.json");
    for (flags, text) in [
        ("", " 10+ "),
        ("report.json", " 10+ "),
        ("--format graph", " 10+ "),
        ("--format annotate", " 10+ "),
        ("--format markdown", "10+"),
        ("--format dot", "10+ calls"),
        ("--format callgrind", "app::mix 10+"),
        ("--format pprof -o - | gunzip | strings", "app::mix 10+"),
        ("--format html -o -", r#""callsPartial":true"#),
    ] {
        scratch.sh(&format!("cargo gprof report --top 0 {flags}")).prints(text);
    }

    scratch.sh("cargo gprof run --count-inlined");
    let report = scratch.report("");
    assert_eq!((report.calls("app::mix"), is_partial(&report, "app::mix")), (1010, false));
}

#[test]
fn partial_inlining_is_off_in_our_builds_and_marked_in_others() {
    let scratch = fixtures();
    for (compiler, calls) in [("cargo-gprof build -- gcc", 100_000), ("gcc -g", 100), ("gcc", 100)]
    {
        scratch.sh(&format!("{compiler} -O2 -pg partly_inlined.c -o p"));
        scratch.sh("cargo-gprof exec --out run -- ./p");
        let report = scratch.report("run");
        assert_eq!(report.calls("log_line"), calls, "{compiler}");
        assert_eq!(is_partial(&report, "log_line"), calls < 100_000, "{compiler}");
        assert!(!is_partial(&report, "load") && !is_partial(&report, "save"), "{compiler}");
    }
}

#[test]
fn a_split_body_is_no_inlined_copy_and_a_part_has_no_amount_per_call() {
    let scratch = fixtures();
    scratch.sh(
        "gcc -O2 -g -pg -DBY_POINTER partly_inlined.c -o p && cargo-gprof exec --out run -- ./p",
    );
    let report = scratch.report("run");
    assert_eq!((report.calls("log_line"), is_partial(&report, "log_line")), (100_000, false));

    scratch.write(
        "make.c",
        "#include <stdlib.h>
         void *volatile block;
         static inline __attribute__((always_inline)) void make(void) { block = malloc(8); }
         void (*volatile pointer)(void) = make;
         int main(void) { for (int i = 0; i < 10; i++) make(), pointer(); }",
    );
    scratch.sh("gcc -O2 -g -pg make.c -o p && cargo-gprof exec --heap --out run -- ./p");
    let flat = scratch.sh("cargo-gprof report run --measure allocations").stdout;
    let row = flat.lines().find(|row| row.contains("10+")).expect(&flat);
    assert_eq!(Vec::from_iter(row.split_whitespace())[3..6], ["10+", "-", "make"]);
}
