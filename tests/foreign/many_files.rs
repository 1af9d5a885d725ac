//! Naming the files, and adding up many.

use crate::analysis::{assert_graph_counts, programs};
use crate::support::Scratch;

/// A program `p`, and three of its files in `files/`.
fn three_runs() -> Scratch {
    let scratch = programs();
    scratch.sh("gcc -O1 -g -pg graph.c -o p && mkdir files");
    scratch.sh("for run in 1 2 3; do ./p && mv gmon.out files/gmon.out.10$run; done");
    scratch
}

#[test]
fn the_program_and_its_file_come_in_either_order_or_alone() {
    let scratch = programs();
    scratch.sh("gcc -O1 -g -pg graph.c -o 'my app' && ./'my app' && cp gmon.out 'from board.bin'");
    for paths in [
        "'my app'",
        "'my app' gmon.out",
        "gmon.out 'my app'",
        "'from board.bin' 'my app'",
        "'my app' .",
    ] {
        assert_graph_counts(&scratch.report(paths), 1);
    }
    scratch.try_sh("cargo gprof report gmon.out").exits_with(1).says("ELF");
}

#[test]
fn a_folder_is_added_up_and_its_files_are_counted() {
    let scratch = three_runs();
    scratch.write("files/notes.txt", "not a profile");
    scratch.sh("cargo gprof report p files").says("Read 3 files");
    assert_graph_counts(&scratch.report("p files"), 3);
    assert_graph_counts(&scratch.report("p files/gmon.out.101 files/gmon.out.103"), 2);
}

#[test]
fn pid_picks_one_file() {
    let scratch = three_runs();
    assert_graph_counts(&scratch.report("p files --pid 102"), 1);
    scratch.try_sh("cargo gprof report p files --pid 10").exits_with(1).says("101, 102, 103");
}

#[test]
fn gnu_gprofs_own_sum_is_read() {
    let scratch = three_runs();
    scratch.sh("gprof -s p files/*");
    assert_graph_counts(&scratch.report("p gmon.sum"), 3);

    scratch.copy("tests/cases");
    scratch.sh("gcc -O1 -pg caller_rounding.c -o p && ./p && gprof -s p gmon.out gmon.out");
    let report = scratch.report("p gmon.sum");
    assert_eq!([report.arc_calls("used*", "target"), report.arc_calls("idle*", "*")], [32, 0]);
    assert!(report.finding("stale-profile").is_none());
}

#[test]
fn a_bad_file_among_many_is_named_and_can_be_skipped() {
    let scratch = three_runs();
    scratch.sh("head -c -3 files/gmon.out.101 >files/gmon.out.104 && : >files/gmon.out.105");
    scratch
        .try_sh("cargo gprof report p files")
        .exits_with(1)
        .says("gmon.out.104")
        .says("--skip-bad");
    scratch
        .sh("cargo gprof report p files --skip-bad")
        .says("gmon.out.104")
        .says("gmon.out.105")
        .says("Read 3 files");
    assert_graph_counts(&scratch.report("p files --skip-bad"), 3);
    scratch.try_sh("cargo gprof report p files/gmon.out.105 --skip-bad").exits_with(1);
}
