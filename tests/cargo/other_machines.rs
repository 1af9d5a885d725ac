//! C gets our flags when it is for the program's own machine, and only then.

use super::mixed;

#[test]
fn guests_that_a_build_script_compiles_are_as_they_are_without_us() {
    let scratch = mixed();
    scratch.write("guest.c", "int guest(int x) { return x + 1; }");
    let guests = "
        clang -target bpf -O2 -c guest.c -o $1/bpf.o
        clang --target=wasm32 -O2 -c guest.c -o $1/wasm.o
        clang --target=thumbv7em-none-eabi -c guest.c -o $1/firmware.o
        aarch64-linux-gnu-gcc -c guest.c -o $1/other-linux.o
        gcc -m32 -c guest.c -o $1/narrow.o
        gcc -ffreestanding -c guest.c -o $1/bare.o";
    scratch.write("guests.sh", guests);
    let run = r#"fn main() {
        std::process::Command::new("sh").args(["guests.sh", "ours"]).status().unwrap();"#;
    scratch.write("build.rs", scratch.read("build.rs").replace("fn main() {", run));
    scratch.sh("mkdir ours plain && sh -e guests.sh plain && cargo gprof run").says("freestanding");
    scratch.sh("diff -r ours plain");
    assert_eq!(scratch.report("").calls("c_step"), 1000);
}

#[test]
fn a_cross_gcc_is_reached_through_the_linkers_path_and_through_cross_compile() {
    let target = "aarch64-unknown-linux-gnu";
    let scratch = mixed();
    // So that Rust's standard library for that target is not needed.
    scratch.write("src/lib.rs", "#![feature(no_core)]\n#![no_core]");
    let library = "[lib]\ncrate-type = ['staticlib']\n[workspace]";
    scratch.write("Cargo.toml", scratch.read("Cargo.toml").replace("[workspace]", library));
    scratch.write(
        "main.c",
        "long c_step(long); int main() { for (int i = 0; i < 9; i++) c_step(i); }",
    );
    scratch.sh(
        "mkdir sdk && for t in gcc ar; do ln -s $(which aarch64-linux-gnu-$t) sdk/board-$t; done",
    );

    for naming in [
        "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=$PWD/sdk/board-gcc",
        "CROSS_COMPILE=$PWD/sdk/board-",
    ] {
        let build = format!("cargo gprof build --lib -F cc --target {target}");
        let library =
            scratch.sh(&format!("touch c/work.c; RUSTC_BOOTSTRAP=1 {naming} {build}")).stdout;
        scratch.sh(&format!("aarch64-linux-gnu-gcc -pg -static main.c -o app {library}"));
        scratch.sh("qemu-aarch64 ./app");
        assert_eq!(scratch.report("app gmon.out").calls("c_step"), 9, "{naming}");
    }
}
