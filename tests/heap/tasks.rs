//! Threads, forks and endings.

use super::*;

#[test]
fn the_peak_is_one_moment_of_all_threads_which_free_each_others_blocks() {
    let scratch = built("gcc", "tasks.c");
    Heap::of(&scratch, "./app threads").has(&[
        ("work;together", [80_000, 8_000_000, 8_000_000, 400]),
        ("work;resize", [80_000, 40_000 * 2010, 0, 0]),
        ("work;alone", [4, 20_000_000, 0, 0]),
    ]);
    let threads = scratch.sh("cargo-gprof report run --measure peak --threads").stdout;
    assert_eq!(threads.matches("worker").count(), 4, "{threads}");
}

#[test]
fn threads_beyond_those_kept_apart_still_count() {
    let heap = Heap::of(&built("gcc", "tasks.c"), "./app many_threads");
    let [allocations, bytes, _, leaked] = heap.beneath("job");
    assert_eq!([allocations, bytes, leaked], [400, 1200, 1200]);
}

#[test]
fn an_inherited_block_counts_once_and_is_part_of_a_childs_peak() {
    Heap::of(&built("gcc", "tasks.c"), "./app forks").has(&[
        ("main;forks;in_parent", [1, 1_000_000, 1_000_000, 1_000_000]),
        ("main;forks;in_child", [6, 6015, 3000, 6015]),
    ]);
}

#[test]
fn threads_may_fork_while_others_allocate() {
    let heap = Heap::of(&built("gcc", "tasks.c"), "./app forks_in_threads");
    for (function, expected) in [("in_parent", [80_000, 0]), ("in_child", [40, 40])] {
        let [allocations, .., leaked] = heap.beneath(function);
        assert_eq!([allocations, leaked], expected, "{function}");
    }
}

#[test]
fn every_ending_keeps_the_figures() {
    let scratch = built("gcc", "tasks.c");
    let endings =
        [("exit", 0), ("bare_exit", 0), ("abort", 134), ("crash", 139), ("kill", 137), ("exec", 0)];
    for (ending, status) in endings {
        scratch.try_sh(&format!("ulimit -c 0; {RECORD} -- ./app by_{ending}")).exits_with(status);
        Heap::stored(&scratch, "run").has(&[("main;hold", [2, 540, 500, 40])]);
    }
}

#[test]
fn a_fork_waits_for_no_thread_that_allocates_and_its_child_is_exact() {
    let heap = Heap::of(&built("gcc", "forks.c"), "./app");
    let [allocations, bytes, _, leaked] = heap.beneath("main;in_child");
    assert_eq!([allocations, bytes, leaked], [150, 150_000, 0]);
}
