//! Memory that the program maps itself.

use super::*;

const MIB: u64 = 1 << 20;

#[test]
fn anonymous_mappings_are_allocations_but_for_stacks_and_reservations() {
    let scratch = built("gcc", "mapped.c");
    Heap::of(&scratch, "./app").has(&[
        ("touched", [1, 40 * MIB, 40 * MIB, 0]),
        ("by_malloc", [1, 35 * MIB, 0, 0]),
        ("reserved", [0; 4]),
        ("stack", [0; 4]),
        ("file", [0; 4]),
        ("with_a_hole", [1, 4 * MIB, 0, 3 * MIB]),
        ("mapped_over", [1, 2 * MIB, 0, MIB]),
        ("committed", [1, 2 * MIB, 0, 2 * MIB]),
        ("first", [1, MIB, 0, 0]),
        ("grown", [1, 5 * MIB, 0, 5 * MIB]),
        ("not_grown", [0; 4]),
        ("committed_after_a_move", [1, 3 * MIB, 0, 3 * MIB]),
        ("not_unmapped", [1, MIB, 0, MIB]),
        ("left_behind", [2, 2 * MIB, 0, 2 * MIB]),
    ]);
    let summary = scratch.sh("cargo-gprof report run").stdout;
    let resident = regex::Regex::new(r"40.0MiB at the peak, .* peak resident memory [45]\d.\dMiB");
    assert!(resident.unwrap().is_match(&summary), "{summary}");
}
