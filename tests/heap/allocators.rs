//! A program with an allocator of its own gets right figures or `heap-unseen`.

use super::figures::{RUST, rust_project};
use super::*;

const UNSEEN: &str = "warning[heap-unseen]";

#[test]
fn a_global_allocator_is_reported_unless_it_calls_the_systems() {
    let scratch = rust_project();
    let run =
        |feature| scratch.sh(&format!("cargo-gprof run --heap --out run --features {feature}"));
    run("pool").says(UNSEEN).says("#[global_allocator]");
    assert_nothing_missed(&run("wrapping"));
    Heap::stored(&scratch, "run").has(&RUST);
}

#[test]
fn a_preloaded_malloc_is_seen_but_its_own_new_is_reported() {
    let scratch = built("gcc", "tasks.c");
    scratch.sh("gcc -O1 -fno-builtin -shared -fPIC -DMALLOC -DNEW pool.c -o pool.so");
    let preloaded = "env LD_PRELOAD=./pool.so ./app";
    Heap::of(&scratch, &format!("{preloaded} by_exit")).has(&[("main;hold", [2, 540, 500, 40])]);

    scratch.sh(&format!("g++ {FLAGS} objects.cpp -o app"));
    scratch
        .sh(&format!("{RECORD} -- {preloaded}"))
        .says(UNSEEN)
        .says("pool.so serves `operator new`");
}

#[test]
fn an_allocator_that_is_linked_in_is_reported() {
    for (entries, words) in
        [("MALLOC", "`malloc`"), ("NEW", "`operator new`"), ("NAMED", "mimalloc")]
    {
        let scratch = built(&format!("gcc -fno-builtin -D{entries}"), "tasks.c pool.c");
        scratch.sh(&format!("{RECORD} -- ./app by_exit")).says(UNSEEN).says(words);
    }
}

#[test]
fn a_static_program_is_reported() {
    let scratch = built("gcc -static", "tasks.c");
    scratch.sh(&format!("{RECORD} -- ./app by_exit")).says(UNSEEN).says("without -static");
}
