//! Every way of keeping debug information gives the same functions and places.

use crate::analysis::{assert_graph_counts, programs};
use crate::support::Report;

fn report(build: &str) -> Report {
    let scratch = programs();
    scratch.sh(&format!("{build} && ./p"));
    let report = scratch.report("p");
    assert_graph_counts(&report, 1);
    assert_eq!(report.warnings(), ["few-samples"], "{build}");
    report
}

#[test]
fn old_compressed_and_split_dwarf_give_the_same_places() {
    for build in [
        "gcc -O1 -pg -gdwarf-2 -gstrict-dwarf graph.c -o p",
        "gcc -O1 -pg -gdwarf-3 -no-pie graph.c -o p",
        "gcc -O1 -pg -g -gdwarf64 graph.c -o p",
        "gcc -O1 -pg -g -gz=zlib graph.c -o p",
        "gcc -O1 -pg -g graph.c -o p && objcopy --compress-debug-sections=zlib-gnu p",
        "gcc -O1 -pg -g graph.c -o p && objcopy --compress-debug-sections=zstd p",
        "gcc -O1 -pg -g -gsplit-dwarf graph.c -o p",
        "gcc -O1 -pg -gdwarf-4 -gsplit-dwarf graph.c -o p && dwp -e p && rm *.dwo",
        "clang -O1 -pg -g -gsplit-dwarf -c graph.c && clang -pg graph.o -o p",
        "clang -O1 -pg -gline-tables-only graph.c -o p",
        "gcc -O1 -pg -g graph.c -o p && mkdir .debug && objcopy --only-keep-debug p .debug/p.debug \
         && objcopy --strip-all --add-gnu-debuglink=.debug/p.debug p",
    ] {
        let report = report(build);
        let odd = report.functions("odd")[0];
        assert!(odd["file"] == "graph.c" && odd["line"] == 32, "{build}: {odd}");
    }
}

#[test]
fn symbols_alone_give_counts_and_no_places() {
    assert!(report("gcc -O1 -pg graph.c -o p").functions("odd")[0]["file"].is_null());
}

#[test]
fn a_debug_file_can_stand_in_for_its_program() {
    let scratch = programs();
    scratch.sh("gcc -O1 -pg -g -falign-functions=16 graph.c -o p && ./p && objcopy --only-keep-debug p p.debug");
    assert_graph_counts(&scratch.report("p.debug gmon.out"), 1);
}
