//! Real `gmon.out` files, written by each target's own glibc under qemu.

use crate::analysis::{assert_graph_counts, programs};

fn check(triple: &str, emulator: &str, flags: &str) {
    let scratch = programs();
    scratch.sh(&format!("{triple}-gcc -O1 -g -pg -DWORK=400000 {flags} graph.c -o p"));
    scratch.sh(&format!("qemu-{emulator} -L /usr/{triple} ./p"));
    let report = scratch.report("p gmon.out --inlined none");
    assert_graph_counts(&report, 1);
    let leaf = report.functions("leaf")[0];
    assert!(leaf["file"] == "graph.c" && leaf["line"] == 20, "{leaf}");
    assert!(report.seconds("leaf", "self_seconds") > 0.0, "{}", report.0);
    assert!(
        report.warnings().iter().all(|&code| code == "few-samples"),
        "{}",
        report.0["findings"]
    );

    // Another build of the same source must not pass for the one that ran.
    scratch.sh(&format!("{triple}-gcc -O0 -g -pg {flags} graph.c -o other"));
    scratch.try_sh("cargo gprof report other gmon.out").exits_with(1).says("stale-profile");
}

#[test]
fn arm() {
    check("arm-linux-gnueabihf", "arm", "-marm -no-pie");
}

#[test]
fn thumb() {
    check("arm-linux-gnueabihf", "arm", "-mthumb");
}

#[test]
fn thumb_linked_statically() {
    check("arm-linux-gnueabihf", "arm", "-mthumb -static");
}

#[test]
fn aarch64() {
    check("aarch64-linux-gnu", "aarch64", "-mbranch-protection=standard");
}

#[test]
fn big_endian_powerpc() {
    check("powerpc-linux-gnu", "ppc", "-gdwarf-2 -gz");
}

#[test]
fn riscv() {
    check("riscv64-linux-gnu", "riscv64", "");
}

#[test]
fn i386() {
    check("i686-linux-gnu", "i386", "-static");
}
