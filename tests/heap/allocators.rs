//! A program with an allocator of its own gets right figures, or else `heap-unseen`.

use super::figures::{RUST, rust_project};
use super::*;

const UNSEEN: &str = "warning[heap-unseen]";
const RUN: &str = "cargo-gprof run --heap --out run";
/// Of `public_calls.c`.
const PUBLIC: [(&str, [u64; 4]); 5] = [
    ("main;churn", [50_000, 2_000_000, 0, 0]),
    ("main;zeroed", [1, 9_000_000, 9_000_000, 0]),
    ("main;grows", [2, 1100, 0, 1000]),
    ("main;aligned", [1, 90, 0, 90]),
    ("map_pool", [0; 4]),
];

#[track_caller]
fn assert_rust_is_exact(scratch: &Scratch, command: &str) {
    assert_nothing_missed(&scratch.sh(command));
    let heap = Heap::stored(scratch, "run");
    heap.has(&RUST);
    assert!(heap.beneath("")[2] < 3_200_000, "an allocator's pool is in the peak");
}

#[test]
fn a_global_allocator_in_rust_is_seen_and_one_that_calls_malloc_counts_once() {
    let scratch = rust_project();
    assert_rust_is_exact(&scratch, &format!("{RUN} --features wrapping"));
    // A build without the flag leaves the entries to the optimizer, and is not taken for one with it.
    let program = scratch.sh("cargo-gprof build --features pool").stdout;
    scratch.sh(&format!("{RECORD} -- {program}")).says(UNSEEN).says("#[global_allocator]");
    assert_rust_is_exact(&scratch, &format!("{RUN} --features pool"));
    assert_rust_is_exact(&scratch, &format!("CARGO_PROFILE_RELEASE_LTO=fat {RUN} --features pool"));
}

#[test]
fn a_global_allocator_in_a_library_crate_is_seen() {
    let scratch = rust_project();
    scratch.sh("mkdir src; mv own.rs src/lib.rs; echo 'use app as _;' >> collections.rs");
    assert_rust_is_exact(&scratch, RUN);
}

#[test]
fn the_flag_rebuilds_nothing_under_the_default_allocator() {
    let scratch = rust_project();
    scratch.sh("cargo-gprof build").says("Compiling");
    assert!(!scratch.sh(RUN).stderr.contains("Compiling"));
}

#[test]
fn the_mimalloc_and_jemalloc_crates_are_seen() {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/heap");
    // The system's jemalloc saves minutes of building it.
    let run = "cd crates; JEMALLOC_OVERRIDE=$(gcc -print-file-name=libjemalloc_pic.a) \
        cargo-gprof run --locked --heap --out ../run --opt-level 1";
    for allocator in ["mimalloc", "jemalloc"] {
        assert_rust_is_exact(&scratch, &format!("{run} --features {allocator}"));
    }
}

#[test]
fn real_allocators_are_seen_by_their_public_calls() {
    let allocators = [
        ("mi_##name", "-lmimalloc"),
        ("tc_##name", "-ltcmalloc_minimal"),
        ("tc_##name", "-l:libtcmalloc_minimal.a -lstdc++ -lm"),
        ("name", "-l:libjemalloc_pic.a -lm"),
    ];
    for (name, library) in allocators {
        let scratch =
            built(&format!("gcc '-DNAMED(name)={name}'"), &format!("public_calls.c {library}"));
        Heap::of(&scratch, "./app").has(&PUBLIC);
    }
}

fn a_linked_allocator_is_seen(compiler: &str, name: &str, emulator: &str) {
    let compiler = format!("{compiler} -fno-builtin '-DNAMED(name)={name}'");
    let scratch = built(&compiler, "public_calls.c pool.c");
    Heap::of(&scratch, &format!("{emulator} ./app")).has(&PUBLIC);
    assert_eq!(scratch.report("run").calls("*free"), 50_001);
}

#[test]
fn a_linked_allocator_is_seen_under_any_prefix_and_keeps_its_counts() {
    a_linked_allocator_is_seen("gcc", "name", "");
    a_linked_allocator_is_seen("gcc -mfentry", "any_##name", "");
    a_linked_allocator_is_seen("clang -mfentry -fno-omit-frame-pointer", "je_##name", "");
}

#[test]
fn a_linked_allocator_is_seen_on_aarch64() {
    let compiler = "aarch64-linux-gnu-gcc -mbranch-protection=standard";
    a_linked_allocator_is_seen(compiler, "name", "qemu-aarch64 -L /usr/aarch64-linux-gnu");
}

#[test]
fn a_preloaded_allocator_is_seen_with_its_own_new_which_may_throw() {
    let scratch = built("g++ -std=c++17", "objects.cpp");
    let preloaded = "env LD_PRELOAD=$(gcc -print-file-name=libjemalloc.so) ./app";
    Heap::of(&scratch, preloaded).has(&[
        ("main;array", [1, 100, 100, 100]),
        ("main;aligned", [1, 256, 0, 0]),
        ("main;grows", [18, 4 * ((1 << 18) - 1), 4 * (3 << 16), 0]),
        ("main;after_failure;one", [1, 8, 0, 0]),
    ]);
}

#[test]
fn a_programs_own_new_is_seen_unless_it_is_inlined_which_is_said_first() {
    Heap::of(&built("g++ -fno-inline", "inlined_new.cpp"), "./app").has(&[("one", [1, 8, 8, 0])]);
    for level in ["-O1", "-O2"] {
        let scratch = built("g++", &format!("{level} inlined_new.cpp"));
        let text = scratch.sh(&format!("{RECORD} -- ./app")).says("which was inlined").stderr;
        assert!(text.find(UNSEEN) < text.find("Heap:"), "{text}");
    }
}

#[test]
fn a_new_that_adds_a_header_leaks_nothing_however_it_is_inlined() {
    let heap = Heap::of(&built("g++", "header_new.cpp"), "./app");
    for function in ["inlined_delete", "inlined_new"] {
        let [allocations, .., leaked] = heap.beneath(function);
        assert_eq!([allocations, leaked], [1, 0], "{function}");
    }
}

#[test]
fn a_static_program_is_reported() {
    let scratch = built("gcc -static", "tasks.c");
    scratch.sh(&format!("{RECORD} -- ./app by_exit")).says(UNSEEN).says("dynamically");
}
