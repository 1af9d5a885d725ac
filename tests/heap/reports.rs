//! How the heap's measures are shown and gated.

use super::*;
use crate::reports::decoded_pprof;

fn recorded() -> Scratch {
    let scratch = built("g++", "objects.cpp");
    scratch.sh(&format!("{RECORD} -- ./app")).says("Heap: 3").says("at the peak");
    scratch
}

#[test]
fn tables_bill_the_caller_of_the_standard_library_and_stacks_keep_it() {
    let scratch = recorded();
    let own = |flags: &str| {
        let report = scratch.report(&format!("run {flags}"));
        report.functions("grows()")[0]["measures"]["allocations"]["self"].as_u64()
    };
    assert_eq!([own(""), own("--inlined all")], [Some(18), Some(0)]);
    let table = scratch.sh("cargo-gprof report run --measure allocations --top 1").stdout;
    assert!(regex::Regex::new(r"18 +18 +1 +18 +grows\(\)").unwrap().is_match(&table), "{table}");
    assert_eq!(Heap::stored(&scratch, "run").beneath("grows;operator")[0], 18);
}

#[test]
fn every_format_speaks_of_bytes_and_not_of_time() {
    let scratch = recorded();
    let formats = [
        ("flat", "768KiB"),
        ("graph", "768KiB"),
        ("lines", "768KiB"),
        ("annotate", "768KiB"),
        ("markdown", "768KiB"),
        ("dot", "768KiB"),
        ("flamegraph", "786,432 bytes"),
        ("callgrind", " 786432\n"),
        ("firefox", r#""weightType":"bytes""#),
    ];
    for (format, figure) in formats {
        let command = format!(
            "cargo-gprof report run --measure peak --format {format} --allow few-samples,counting-overhead -o -"
        );
        let text = scratch.sh(&command).prints(figure).stdout;
        assert!(!text.contains("for counting") && !text.contains("the time"), "{text}");
    }
    scratch.sh("cargo-gprof report run --measure peak --format gprof").says("--measure");
}

#[test]
fn pictures_name_the_measure_of_what_they_do_not_show() {
    let scratch = recorded();
    let report = "cargo-gprof report run --measure peak -o -";
    scratch.sh(&format!("{report} --format dot --top 1")).prints("of the self bytes");
    scratch.sh("echo 'int main(void) {}' | gcc -pg -g -xc - -o idle");
    scratch
        .sh("cargo-gprof exec --heap --measure leaked --format flamegraph -o - -- ./idle")
        .prints("holds no bytes");
}

#[test]
fn pprof_has_its_usual_sample_types() {
    let scratch = recorded();
    let kinds = ["alloc_objects", "alloc_space", "inuse_space", "inuse_space"];
    for (measure, kind) in MEASURES.into_iter().zip(kinds) {
        scratch.sh(&format!("cargo-gprof report run --measure {measure} -o heap.pb.gz"));
        let text = decoded_pprof(&scratch, "heap.pb.gz");
        assert!(text.contains(&format!("\"{kind}\"")), "{text}");
        assert_eq!(text.matches("sample_type {").count(), 2, "{text}");
    }
}

#[test]
fn a_gate_trips_on_the_measure_that_grew() {
    let scratch = recorded();
    scratch.sh("mv run old; cargo-gprof report old -o old.json");
    scratch
        .sh("sed -i 's/i < 10; i++) used(std::string/i < 20; i++) used(std::string/' objects.cpp");
    scratch.sh(&format!("g++ {FLAGS} objects.cpp -o app && {RECORD} -- ./app"));
    for old in ["old", "old.json"] {
        let gate =
            |limits| scratch.try_sh(&format!("cargo-gprof diff {old} run --fail-on {limits}"));
        gate("allocations=5%").exits_with(3).prints("strings");
        gate("peak=10%").success();
    }
}

#[test]
fn a_gate_lets_an_allocation_move_out_to_the_caller() {
    let scratch = built("gcc", "hoisted.c");
    scratch.sh(&format!("{RECORD} -- ./app inside && mv run old && {RECORD} -- ./app outside"));
    let gate = "--fail-on allocations=5%,bytes=10%,peak=10%";
    scratch.sh(&format!("cargo-gprof diff old run {gate}"));
    scratch.try_sh(&format!("cargo-gprof diff run old {gate}")).exits_with(3).says("step: 0 -> 3");
}
