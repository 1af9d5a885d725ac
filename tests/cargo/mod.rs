//! `run`, `test`, `bench`, `build` and `clean`, on real Cargo projects.

mod as_cargo_does;
mod defaults;
mod errors;
mod gate;
mod harnesses;
mod manners;
mod nextest;
mod other_machines;
mod reach;
mod views;

use crate::support::Scratch;

/// A package `app` without dependencies, which builds in a moment.
pub fn rust_only(main: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("Cargo.toml", MANIFEST);
    scratch.write("src/main.rs", main);
    scratch
}

const MANIFEST: &str = "[package]\nname = \"app\"\nversion = \"0.1.0\"\nedition = \"2024\"\n";

/// Calls `app::work` 12 times.
const TWELVE_CALLS: &str = "
    #[inline(never)]
    fn work(x: u32) { std::hint::black_box(x); }
    fn main() { (0..12).for_each(work); }";

/// A library with C inside, a binary, tests and a benchmark.
fn mixed() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/cargo/mixed");
    scratch
}

fn write_script(scratch: &Scratch, name: &str, body: &str) {
    scratch.write(&format!("{name}.text"), format!("#!/bin/sh\n{body}\n"));
    // A file that another test's fork still has open for writing could not be executed.
    scratch.sh(&format!("install {name}.text {name}"));
}
