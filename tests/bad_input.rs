//! A bad file gets an error that names it and its fault.

use std::fs;

use crate::analysis::{assert_graph_counts, programs};
use crate::foreign::GmonBytes;
use crate::support::Scratch;

/// A program `p` and its `gmon.out`.
fn profiled() -> Scratch {
    let scratch = programs();
    scratch.sh("gcc -O1 -g -pg graph.c -o p && ./p");
    scratch
}

/// The command has 200 MB for its data, so a size that it trusted would abort it.
#[track_caller]
fn assert_refused(scratch: &Scratch, arguments: &str, file: &str, fault: &str) {
    let output = scratch.try_sh(&format!("ulimit -d 200000; cargo-gprof report {arguments}"));
    let output = output.exits_with(1).says(&format!("{file}: ")).says(fault).says("help: ");
    assert!(output.stdout.is_empty() && output.stderr.lines().count() <= 2, "{output:?}");
}

#[test]
fn a_bad_gmon_out_is_refused() {
    let scratch = profiled();
    for (make, fault) in [
        (": >bad", "empty"),
        ("head -c 10 gmon.out >bad", "cut off"),
        ("head -c 20 gmon.out >bad", "cut off"),
        ("head -c 100 gmon.out >bad", "cut off"),
        ("head -c -1 gmon.out >bad", "cut off"),
        ("cp graph.c bad", "not a gmon.out"),
        ("gzip <gmon.out >bad", "not a gmon.out"),
        ("cp gmon.out bad && printf '\\11' >>bad", "record type 9"),
        ("cp gmon.out bad && truncate -s 1G bad", "limit of 256 MiB"),
        ("mkfifo bad", "not a regular file"),
        ("ln -s nowhere bad", "No such file"),
    ] {
        scratch.sh(&format!("rm -f bad && {make}"));
        assert_refused(&scratch, "p bad", "bad", fault);
    }
}

#[test]
fn no_size_in_a_header_is_trusted() {
    let scratch = profiled();
    let (start, most) = (|| GmonBytes::gnu(8), u64::from(u32::MAX));
    for (file, fault) in [
        (start().histogram_header(0, u64::MAX, most, 100, "seconds"), "cut off"),
        (start().histogram_header(0x2000, 0x1000, 0, 100, "seconds"), "no range"),
        (start().number(2, 1).number(most, 4), "cut off"),
        (start().arc(u64::MAX, u64::MAX, most), "outside the program"),
    ] {
        scratch.write("bad", file.bytes);
        assert_refused(&scratch, "p bad", "bad", fault);
    }
}

#[test]
fn a_gmon_out_of_another_machine_or_program_is_refused() {
    let scratch = profiled();
    scratch.sh(
        "powerpc-linux-gnu-gcc -pg graph.c -o big && arm-linux-gnueabihf-gcc -pg graph.c -o narrow",
    );
    scratch.sh("g++ -pg shapes.cpp -o other && gcc -O1 graph.c -o plain");
    assert_refused(&scratch, "big gmon.out", "gmon.out", "for a 32-bit big-endian");
    assert_refused(&scratch, "narrow gmon.out", "gmon.out", "64-bit");
    assert_refused(&scratch, "other gmon.out", "gmon.out", "not written by this build");
    assert_refused(&scratch, "plain gmon.out", "gmon.out", "not written by this build");
    assert_refused(&scratch, "/bin/sh gmon.out", "gmon.out", "not written by this build");
}

#[test]
fn a_bad_executable_is_refused() {
    let scratch = profiled();
    for (make, fault) in [
        (": >bad", "empty"),
        ("head -c 30 p >bad", "cut off or corrupt"),
        ("head -c -100 p >bad", "cut off or corrupt"),
        ("cp graph.c bad", "not an ELF executable"),
        ("gcc -c graph.c -o bad", "not an ELF executable"),
        ("cp p bad && printf '\\377\\377' | dd of=bad bs=1 seek=60 conv=notrunc", "corrupt"),
        ("true", "No such file"),
    ] {
        scratch.sh(&format!("rm -f bad && {make}"));
        assert_refused(&scratch, "bad gmon.out", "bad", fault);
    }
}

#[test]
fn corrupt_debug_information_costs_only_the_lines() {
    let scratch = profiled();
    scratch.sh("objcopy --update-section .debug_info=graph.c p && ./p");
    let report = scratch.report("p");
    assert_graph_counts(&report, 1);
    assert!(report.warnings().contains(&"no-symbols"));
}

#[test]
fn a_bad_run_folder_is_refused() {
    let scratch = profiled();
    scratch.sh("cargo gprof exec --out run -- ./p && mkdir empty");
    assert_refused(&scratch, "empty", "empty", "no finished run");
    let whole = scratch.read("run/run.json");
    for (text, fault) in [
        (String::new(), "empty"),
        (whole[..whole.len() / 2].to_owned(), "cut off or corrupt"),
        ("[".repeat(1_000_000), "cut off or corrupt"),
        (whole.replace(r#""callee":"#, r#""callee":99"#), "unknown caller or callee"),
        (whole.replace(r#""format_version":3"#, r#""format_version":4"#), "later cargo-gprof"),
        (r#"{"format_version": 7, "anything": []}"#.to_owned(), "format version 7"),
    ] {
        fs::write(scratch.path("run/run.json"), text).unwrap();
        assert_refused(&scratch, "run", "run.json", fault);
    }
}
