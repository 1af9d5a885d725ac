//! The three examples with threads, built by the toggle and run by hand.

use super::*;
use crate::support::repository;

/// A `main` whose four threads each do `work` 50 times, on a `state` of their own.
fn threaded_main(header: &str, state: &str, work: &str) -> String {
    format!(
        r#"#include <pthread.h>
        #include "{header}"
        static void *run(void *state) {{
            for (int round = 0; round < 50; round++) {work};
            return NULL;
        }}
        int main(void) {{
            static {state} states[4][2];
            pthread_t threads[4];
            for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, run, states[i]);
            for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
        }}"#
    )
}

#[test]
fn the_scons_example_counts_threads_with_musl_too() {
    let scratch = project("scons-example");
    let work = "step_board(state, (struct board *)state + 1)";
    scratch.write("src/main.c", threaded_main("life.h", "struct board", work));
    for compiler in ["gcc", "musl-gcc"] {
        scratch.sh(&format!("CC={compiler} scons -Q PROFILE=1 && build/app"));
        assert_eq!(take_profile(&scratch, "build/app").calls("count_neighbours"), 200 * 256);
    }
}

#[test]
fn the_cmake_example_counts_threads_and_no_linker_folds_its_functions() {
    let scratch = project("cmake-example");
    let twins = "static volatile int total;
        __attribute__((noipa)) static void twin(void) { total = 1; }
        __attribute__((noipa)) static void other_twin(void) { total = 1; }\n";
    let work = "twin(), other_twin(), relax_plate(state)";
    scratch.write("main.c", twins.to_owned() + &threaded_main("heat.h", "struct plate", work));
    scratch.sh(
        "rm -rf build && CC=gcc CFLAGS=-ffunction-sections LDFLAGS='-fuse-ld=gold -Wl,--icf=all' \
         cmake -B build -DPROFILE=1 && cmake --build build && build/app",
    );
    let report = take_profile(&scratch, "build/app");
    assert_eq!(
        ["relax_row", "twin", "other_twin"].map(|name| report.calls(name)),
        [200 * 254, 200, 200]
    );
}

#[test]
fn the_cargo_example_counts_threads_and_samples_those_without_c() {
    let scratch = project("cargo-example");
    let helpers = format!("{:?}", repository("build-helpers"));
    let manifest = scratch.read("Cargo.toml").replace(r#""../build-helpers""#, &helpers);
    scratch.write("Cargo.toml", manifest + "[workspace]\n");
    scratch.write(
        "src/main.rs",
        "mod fractal;
        mod image;
        fn main() {
            std::thread::scope(|scope| {
                scope.spawn(|| (0..2).for_each(|_| _ = fractal::render(1.0)));
                for _ in 0..4 {
                    scope.spawn(|| (0..5).for_each(|_| _ = image::Image::black().checksum()));
                }
            });
        }",
    );
    scratch.sh("PROFILE=1 cargo build -q && target/debug/app");
    let report = take_profile(&scratch, "target/debug/app");
    assert_eq!(report.calls("crc_row"), 20 * 480);
    assert!(report.seconds("*fractal*", "self_seconds") > 0.0);
}
