//! The AArch64 recorder, built on demand and run under qemu-user.

use super::*;

const GCC: &str = "aarch64-linux-gnu-gcc";
const QEMU: &str = "qemu-aarch64 -L /usr/aarch64-linux-gnu";

fn counts_and_keeps_every_argument(compiler: &str) {
    let report = profile(&built_by(compiler, "registers"), &format!("{QEMU} ./registers"));
    for callee in ["integers", "vectors", "variadic", "by_address"] {
        assert_eq!(report.arc_calls("main", callee), 100_000, "{callee}");
    }
}

scenarios! { counts_and_keeps_every_argument:
    gccs_hook_works_with_signed_return_addresses =
        "aarch64-linux-gnu-gcc -mbranch-protection=standard",
    clangs_hook_works = "clang --target=aarch64-linux-gnu",
}

#[test]
fn threads_are_counted() {
    let scratch = built_by(&format!("{GCC} -fopenmp"), "counts");
    assert_eq!(profile(&scratch, &format!("{QEMU} ./counts openmp")).calls("tick"), 4_000_000);
}

#[test]
fn plugins_keep_their_own_calls() {
    let scratch = plugins::with_plugins(GCC);
    for scenario in ["deeply_bound", "replaced"] {
        let report = profile(&scratch, &format!("{QEMU} ./host {scenario}"));
        assert_eq!((report.calls("red"), report.calls("blue")), (3, 5), "{scenario}");
    }
}

#[test]
fn stacks_are_walked_through_libc_signal_handlers_and_generated_code() {
    let scratch = built_by(GCC, "stacks");
    for scenario in ["big_frame", "handler", "generated"] {
        let report = profile(&scratch, &format!("{QEMU} ./stacks {scenario}"));
        assert_mostly_beneath(&report, "outer");
        assert_mostly_beneath(&report, "__libc_start_main");
    }
}

#[test]
fn the_recorder_is_compiled_only_once() {
    let scratch = built_by(GCC, "worker");
    let record = format!("XDG_CACHE_HOME=$PWD/cache {RECORD} -- {QEMU} ./worker 5 0");
    scratch.sh(&record);
    scratch.sh(&format!("ln -s /bin/false {GCC} && PATH=$PWD:$PATH {record}"));
    assert_eq!(whole_report(&scratch).calls("tick"), 5);
}

#[test]
fn another_architecture_falls_back_to_glibc() {
    let scratch = built_by("arm-linux-gnueabihf-gcc", "worker");
    record(&scratch, "qemu-arm -L /usr/arm-linux-gnueabihf ./worker 5 100");
    let report = scratch.report("run");
    assert_eq!(report.calls("tick"), 5);
    assert!(report.finding("basic-runtime").is_some());
    assert_eq!(report.finding("lossy-counts"), None);
}

#[test]
fn a_program_for_another_machine_is_refused_with_advice() {
    let scratch = built("worker");
    // No emulator is registered for this machine number.
    scratch.sh(r"printf '\376\177' | dd of=worker bs=1 seek=18 conv=notrunc");
    scratch.try_sh(&format!("{RECORD} -- ./worker")).exits_with(1).says("qemu-user");
}
