//! Every way to allocate has its exact figures.

use super::*;

#[test]
fn each_function_of_the_malloc_family_counts_once_with_the_bytes_asked_for() {
    let kept = |bytes| [1, bytes, bytes, bytes];
    Heap::of(&built("gcc", "family.c"), "./app").has(&[
        ("by_malloc", kept(1)),
        ("by_calloc", kept(20)),
        ("by_realloc", kept(300)),
        ("by_reallocarray", kept(4000)),
        ("by_memalign", kept(50)),
        ("by_aligned_alloc", kept(640)),
        ("by_valloc", kept(70)),
        ("by_pvalloc", kept(80)),
        ("by_posix_memalign", kept(90)),
        ("empty", [1, 0, 0, 0]),
        ("refused", [0; 4]),
        // A realloc frees the old block and allocates the new one in one step.
        ("first", [1, 100_000, 0, 0]),
        ("grown", [1, 900_000, 900_000, 0]),
        ("shrunk", [1, 10, 0, 10]),
        ("not_grown", [0; 4]),
        ("emptied", [1, 77, 0, 0]),
        // A pause hides allocations, but not frees.
        ("before_pause", [1, 11, 0, 0]),
        ("in_pause", [0; 4]),
    ]);
}

#[test]
fn every_form_of_new_is_seen_through_libstdcxx() {
    for compiler in ["g++", "clang++ -static-libstdc++"] {
        Heap::of(&built(&format!("{compiler} -std=c++17"), "objects.cpp"), "./app").has(&[
            ("main;one", [2, 16, 0, 0]),
            ("main;array", [1, 100, 100, 100]),
            ("main;no_throw", [1, 30, 30, 30]),
            ("main;aligned", [1, 256, 0, 0]),
            ("main;strings", [10, 1000, 0, 0]),
            ("main;grows", [18, 4 * ((1 << 18) - 1), 4 * (3 << 16), 0]),
            ("main;after_failure;one", [1, 8, 0, 0]),
        ]);
    }
}

pub const RUST: [(&str, [u64; 4]); 5] = [
    ("app::main;app::three_boxes", [3000, 24_000, 0, 0]),
    ("app::main;app::zeroed", [1, 3_000_000, 3_000_000, 0]),
    ("app::main;app::aligned", [1, 512, 0, 0]),
    ("app::main;app::grows", [2, 1100, 0, 1000]),
    ("app::sends", [1, 4, 0, 0]),
];

/// A Cargo project whose program is `collections.rs`.
pub fn rust_project() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/heap");
    let manifest = "[package]\nname = 'app'\nedition = '2024'\n[features]\nwrapping = []\npool = []\nmimalloc = []\njemalloc = []\n\
        [[bin]]\nname = 'app'\npath = 'collections.rs'\n";
    scratch.write("Cargo.toml", manifest);
    scratch
}

#[test]
fn rusts_default_allocator_is_seen() {
    let scratch = rust_project();
    assert_nothing_missed(&scratch.sh("cargo-gprof run --heap --out run"));
    Heap::stored(&scratch, "run").has(&RUST);
    let table = scratch.sh("cargo-gprof report run --measure allocations --top 5");
    table.prints("app::three_boxes makes 3 allocations a call.");
    let grows = scratch.report("run").functions("app::grows")[0]["measures"]["bytes"].clone();
    assert_eq!(grows["self"], 1100);
}

#[test]
fn the_totals_are_those_that_valgrind_finds() {
    let scratch = built("g++", "objects.cpp");
    // Without the request that fails, which Valgrind cannot turn into an exception.
    scratch.sh(&format!(
        "sed -i 's/, after_failure();/;/' objects.cpp; g++ {FLAGS} objects.cpp -o app"
    ));
    scratch.sh("g++ -O1 objects.cpp -o plain");
    let [allocations, bytes, ..] = Heap::of(&scratch, "./app").beneath("");
    let theirs = scratch.sh("valgrind --read-inline-info=no ./plain").stderr.replace(',', "");
    let ours = format!(r"usage: {allocations} allocs \d+ frees {bytes} bytes");
    assert!(regex::Regex::new(&ours).unwrap().is_match(&theirs), "{ours} in {theirs}");
}

#[test]
fn repeats_add_up_but_for_the_peak() {
    let scratch = built("gcc", "family.c");
    scratch.sh(&format!("{RECORD} --repeat 3 -- sh -c './app; true'"));
    Heap::stored(&scratch, "run").has(&[("by_calloc", [3, 60, 20, 60])]);
}

#[test]
fn malloc_is_left_alone_without_the_flag() {
    let scratch = Scratch::new();
    let exports = |flag: &str| {
        let list = r#"sh -c 'nm -D --defined-only "${LD_PRELOAD%%:*}"'"#;
        scratch.sh(&format!("cargo-gprof exec --out run {flag} -- {list}")).stdout
    };
    assert!(exports("--heap").contains(" malloc\n"));
    assert!(!exports("").contains("alloc\n"));
    scratch.try_sh("cargo-gprof report run --measure bytes").exits_with(1).says("--heap");
}
