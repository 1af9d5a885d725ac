//! What stops a Cargo project from being profiled is said, with the next step.

use super::{MANIFEST, TWELVE_CALLS, rust_only};
use crate::support::Scratch;

#[test]
fn outside_a_project_exec_is_suggested() {
    for subcommand in ["run", "test", "bench", "build"] {
        let output = Scratch::new().try_sh(&format!("cargo gprof {subcommand}"));
        output.exits_with(1).says("no Cargo.toml").says("cargo gprof exec");
    }
}

#[test]
fn the_binary_is_chosen_as_cargo_run_chooses_it() {
    let scratch = rust_only("fn main() { print!(\"app\") }");
    scratch.write("src/bin/other.rs", "fn main() { print!(\"other\") }");
    scratch.write("examples/demo.rs", "fn main() { print!(\"demo\") }");
    scratch.try_sh("cargo gprof run").exits_with(101).says("available binaries: app, other");
    scratch.try_sh("cargo gprof run --bin othr").exits_with(101).says("`othr`").says("`other`");
    assert_eq!(scratch.sh("cargo gprof build").stdout.lines().count(), 2);
    assert_eq!(scratch.sh("cargo gprof run --example demo").stdout, "demo");

    scratch.write("Cargo.toml", format!("{MANIFEST}default-run = 'other'"));
    assert_eq!(scratch.sh("cargo gprof run").stdout, "other");
    assert_eq!(scratch.sh("\"$(cargo gprof build)\"").stdout, "other");
}

#[test]
fn a_compiler_error_looks_as_it_does_under_cargo() {
    let scratch = rust_only("fn main() { let x: u8 = \"text\"; }");
    // In a home shared with other tests, Cargo may say that it waits for their lock.
    let errors = |words: &str| {
        scratch.try_sh(&format!("CARGO_HOME=\"$PWD/home\" cargo {words}")).exits_with(101).stderr
    };
    let cargos = errors("run --release");
    for subcommand in ["run", "build"] {
        assert_eq!(errors(&format!("gprof {subcommand}")), cargos);
    }
}

#[test]
fn a_broken_manifest_gives_cargos_error_once() {
    let scratch = rust_only(TWELVE_CALLS);
    scratch.write("Cargo.toml", "[package");
    let output = scratch.try_sh("cargo gprof run").exits_with(101);
    assert_eq!(output.stderr.matches("Cargo.toml:1").count(), 1, "{}", output.stderr);
}

#[test]
fn a_missing_c_compiler_is_named() {
    let output = rust_only(TWELVE_CALLS).try_sh("CC=no-such-cc cargo gprof run");
    output.exits_with(1).says("no C compiler: `no-such-cc`").says("apt install");
}

#[test]
fn targets_without_pg_are_refused_before_anything_is_built() {
    let scratch = rust_only(TWELVE_CALLS);
    for target in ["wasm32-wasip1", "x86_64-pc-windows-msvc", "aarch64-apple-darwin"] {
        let output = scratch.try_sh(&format!("cargo gprof build --target {target}"));
        output.exits_with(1).says(target).says("glibc");
    }
    let output = scratch.try_sh("cargo gprof run --target i686-unknown-linux-musl");
    output.exits_with(1).says("--target i686-unknown-linux-gnu");
    assert!(!scratch.path("target").exists());
}
