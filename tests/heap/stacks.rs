//! An allocation has its whole stack, whatever lies between it and `main`.

use super::*;

fn is_walked_through_everything(compiler: &str, runner: &str) {
    let heap = Heap::of(&built(compiler, "stacks.c"), &format!("{runner} ./app awkward"));
    heap.has(&[
        ("_start;main;awkward;copies", [10, 50, 0, 0]),
        ("_start;main;awkward;sorts;compare", [1, 7, 0, 0]),
        ("_start;main;awkward;signals;handler", [1, 10, 0, 0]),
        ("_start;main;awkward;aligned", [1, 12, 0, 0]),
        ("_start;main;awkward;large", [1, 13, 0, 0]),
        ("coroutine", [1, 17, 0, 0]),
        ("main;coroutine", [0; 4]),
    ]);
    assert_eq!(heap.beneath("_start;main;awkward;opens")[0], 3);
}

#[test]
fn stacks_lead_through_libc_callbacks_signal_handlers_and_odd_frames() {
    for compiler in ["gcc", "clang"] {
        is_walked_through_everything(compiler, "");
    }
}

#[test]
fn stacks_are_whole_on_aarch64() {
    let compiler = "aarch64-linux-gnu-gcc -mbranch-protection=standard";
    is_walked_through_everything(compiler, "qemu-aarch64 -L /usr/aarch64-linux-gnu");
}

#[test]
fn a_program_needs_neither_frame_pointers_nor_pg() {
    let scratch = built("gcc", "stacks.c");
    scratch.sh("gcc -O2 -g -fomit-frame-pointer stacks.c -o app");
    Heap::of(&scratch, "./app awkward").has(&[("main;awkward;sorts;compare", [1, 7, 0, 0])]);
}

#[test]
fn a_frame_without_a_record_does_not_hide_its_caller() {
    let scratch = built("gcc", "stacks.c");
    scratch.sh("gcc -O1 -g -fomit-frame-pointer -DFRAMELESS -c guesses.c -o frameless.o");
    scratch.sh(&format!("gcc {FLAGS} guesses.c frameless.o -o app"));
    Heap::of(&scratch, "./app").has(&[
        ("_start;main;call;usual", [10_000, 100_000, 10, 0]),
        ("_start;main;call;frameless", [200, 2000, 0, 0]),
        ("_start;main;call;skipped;frameless", [100, 1000, 0, 0]),
    ]);
}

#[test]
fn recursion_keeps_its_figures_and_its_root_in_few_stacks() {
    let heap = Heap::of(&built("gcc", "stacks.c"), "./app recursive");
    let nodes = (1 << 16) - 1;
    let [ways, with_a_left_turn] = [3_u64.pow(10), 3_u64.pow(10) - 2_u64.pow(10)];
    heap.has(&[
        ("main;recursive;descend", [3001, 4000, 1000, 0]),
        ("main;recursive;branch", [nodes, 2 * nodes, 0, 0]),
        ("main;recursive;wander", [ways, 3 * ways, 0, 0]),
        ("main;recursive;left", [with_a_left_turn, 3 * with_a_left_turn, 0, 0]),
    ]);
    assert!(heap.allocating_stacks().len() < 10_000);
}

#[test]
fn a_plugin_in_the_place_of_another_has_its_own_stacks() {
    let scratch = built("gcc", "stacks.c");
    for (name, bytes) in [("red", 200), ("blue", 600)] {
        scratch.sh(&format!(
            "gcc -O1 -g -shared -fPIC -DNAME={name} -DBYTES={bytes} plugin.c -o {name}.so"
        ));
    }
    let heap = Heap::of(&scratch, "./app plugins");
    for (name, bytes) in [("red", 400), ("blue", 1200)] {
        let [allocations, all, _, leaked] = heap.beneath(&format!("main;call_plugin;entry;{name}"));
        assert_eq!([allocations, all, leaked], [2, bytes, bytes], "{name}");
    }
    scratch
        .sh(&format!("{RECORD} -- ./app deeply_bound"))
        .says("heap-unseen")
        .says("RTLD_DEEPBIND");
}
