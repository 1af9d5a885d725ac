//! `cargo gprof doctor`, on a whole machine and on machines that lack something.

use crate::support::{Output, Scratch, TOOL};

const AARCH64: &str = "cargo gprof doctor --target aarch64-unknown-linux-gnu";

/// The verdict on the check of this name.
#[track_caller]
fn verdict<'a>(doctor: &'a Output, check: &str) -> &'a str {
    let mut rows = doctor.stdout.lines().filter_map(|row| row.trim_start().split_once("  "));
    let row = rows.find(|(_, rest)| rest.starts_with(check));
    row.unwrap_or_else(|| panic!("no row for {check}:\n{}", doctor.stdout)).0
}

/// The first command that `doctor` gives which starts with `start`.
#[track_caller]
fn advice<'a>(doctor: &'a Output, start: &str) -> &'a str {
    let command = doctor.stdout.split('`').find(|quoted| quoted.starts_with(start));
    command.unwrap_or_else(|| panic!("no `{start}` in:\n{}", doctor.stdout))
}

#[test]
fn every_check_passes_here_and_leaves_nothing_behind() {
    let scratch = Scratch::new();
    let doctor = scratch.sh("mkdir 'a b' && TMPDIR=\"$PWD/a b\" cargo gprof doctor");
    for check in ["C compiler", "linker", "linked", "builtin", "Rust call counts", "gprof", "dot"] {
        assert_eq!(verdict(&doctor, check), "ok", "{}", doctor.stdout);
    }
    assert_eq!(doctor.stdout.matches("counts 1,000 calls").count(), 3);
    assert_eq!(doctor.stdout.matches("on the fast path").count(), 2);
    assert_eq!(doctor.stderr, "");
    assert_eq!(scratch.sh("find . -mindepth 1").stdout, "./a b\n");
}

#[test]
fn a_machine_with_only_a_c_compiler_passes_and_is_told_what_to_install() {
    let scratch = Scratch::new();
    scratch.sh("mkdir bin && for tool in cc as ld; do ln -s $(command -v $tool) bin; done");
    let doctor = scratch.sh(&format!("unset CARGO; PATH=$PWD/bin '{TOOL}' doctor"));
    assert_eq!(["linked", "builtin"].map(|check| verdict(&doctor, check)), ["ok"; 2]);
    assert_eq!(["Rust", "gprof", "dot"].map(|check| verdict(&doctor, check)), ["missing"; 3]);
    doctor.prints("rustup.rs").prints("apt install binutils").prints("apt install graphviz");
}

#[test]
fn a_missing_compiler_fails_once_and_skips_what_needs_it() {
    let doctor = Scratch::new().try_sh("CC=no-such-cc cargo gprof doctor").exits_with(1);
    let verdicts = ["C compiler", "linker", "linked", "dot"].map(|check| verdict(&doctor, check));
    assert_eq!(verdicts, ["FAILED", "skipped", "skipped", "ok"]);
    assert_eq!(advice(&doctor, "sudo"), "sudo apt install build-essential");
}

#[test]
fn a_link_that_fails_is_told_from_a_compile_that_does() {
    let doctor = Scratch::new().try_sh("CC='gcc -lno-such' cargo gprof doctor").exits_with(1);
    assert_eq!(["C compiler", "linker"].map(|check| verdict(&doctor, check)), ["ok", "FAILED"]);
    doctor.prints("cannot find -lno-such");
}

#[test]
fn a_compiler_that_takes_pg_but_counts_nothing_is_caught() {
    let scratch = Scratch::new();
    let drop_pg =
        r#"for word; do shift; [ "$word" = -pg ] || set -- "$@" "$word"; done; exec gcc "$@""#;
    scratch.write("deaf-cc", format!("#!/bin/sh\n{drop_pg}\n"));
    let doctor = scratch.try_sh(&format!(
        "chmod +x deaf-cc; unset CARGO; PATH=/usr/bin:/bin CC=$PWD/deaf-cc '{TOOL}' doctor"
    ));
    assert_eq!(["linker", "linked"].map(|check| verdict(&doctor, check)), ["ok", "FAILED"]);
    doctor.exits_with(1).prints("0 of 1,000 calls were counted");
}

#[test]
fn the_advice_for_a_cross_target_makes_both_runtimes_work() {
    let scratch = Scratch::new();
    let without_emulator = "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=false";
    let before = scratch.try_sh(&format!("{without_emulator} {AARCH64}")).exits_with(1);
    assert_eq!(["linker", "linked"].map(|check| verdict(&before, check)), ["ok", "FAILED"]);

    let after = scratch.sh(&format!("{}; {AARCH64}", advice(&before, "export")));
    assert_eq!(["linked", "builtin", "gprof"].map(|check| verdict(&after, check)), ["ok"; 3]);
    // Only the host's standard library is sure to be there.
    if verdict(&after, "Rust") != "ok" {
        assert_eq!(advice(&after, "rustup"), "rustup target add aarch64-unknown-linux-gnu");
    }
}

#[test]
fn a_target_without_pg_is_refused_with_the_nearest_one_that_has_it() {
    Scratch::new()
        .try_sh("cargo gprof doctor --target i686-unknown-linux-musl")
        .exits_with(1)
        .prints("--target i686-unknown-linux-gnu");
}

#[test]
fn a_cross_target_for_c_needs_no_rust() {
    let runner =
        "CARGO_TARGET_ARMV7_UNKNOWN_LINUX_GNUEABIHF_RUNNER='qemu-arm -L /usr/arm-linux-gnueabihf'";
    let doctor = Scratch::new().sh(&format!(
        "unset CARGO; PATH=/usr/bin:/bin {runner} '{TOOL}' doctor --target armv7-unknown-linux-gnueabihf"
    ));
    assert_eq!(["linked", "Rust"].map(|check| verdict(&doctor, check)), ["ok", "missing"]);
}
