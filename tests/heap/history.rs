//! The heap over time, temporary allocations, and the way past wrappers.

use super::*;

fn recorded(scenario: &str) -> Scratch {
    let scratch = built("gcc", "history.c");
    scratch.sh(&format!("{RECORD} -- ./app {scenario}"));
    scratch
}

/// What each function has in itself.
fn amounts<const N: usize>(scratch: &Scratch, flags: &str, functions: [&str; N]) -> [u64; N] {
    let folded = scratch
        .sh(&format!("cargo-gprof report run --format folded --inlined none {flags}"))
        .stdout;
    functions.map(|function| {
        let stacks = folded.lines().filter_map(|line| line.rsplit_once(' '));
        let own = stacks.filter(|(stack, _)| stack.ends_with(&format!(";{function}")));
        own.map(|(_, amount)| amount.parse::<u64>().unwrap()).sum()
    })
}

#[test]
fn a_time_range_narrows_allocations_and_the_page_marks_the_peak() {
    let scratch = recorded("phases");
    let page = scratch.sh("cargo-gprof report run --format html -o -").stdout;
    let heap = &page[page.find(r#""heap":{"#).unwrap() + r#""heap":"#.len()..];
    let heap: serde_json::Value = serde_json::from_str(&heap[..=heap.find('}').unwrap()]).unwrap();
    assert_eq!(heap["label"], "peak 8.00MiB");
    let heights = heap["heights"].as_array().unwrap();
    assert!(heights.ends_with(&[25.into()]) && heights.contains(&100.into()), "{heights:?}");

    // The middle of the sleep.
    let run: serde_json::Value = serde_json::from_str(&scratch.read("run/run.json")).unwrap();
    let middle = format!("{:.3}s", run["wall_seconds"].as_f64().unwrap() - 0.8);
    let narrowed = |flags: &str| amounts(&scratch, &format!("{flags} {middle}"), ["early", "late"]);
    assert_eq!(narrowed("--measure allocations --to"), [1000, 0]);
    assert_eq!(narrowed("--measure bytes --from"), [0, 500 * 4096]);
    scratch.try_sh("cargo-gprof report run --measure peak --to 1s").exits_with(1).says("timeline");
}

#[test]
fn a_block_is_temporary_if_its_thread_frees_it_next() {
    let functions = ["at_once", "outer", "resized", "beside_a_thread", "neighbour"];
    let found = amounts(&recorded("temporaries"), "--measure temporary", functions);
    assert_eq!(found, [70, 0, 1, 1, 0]);
}

#[test]
fn the_summary_gives_the_flag_that_looks_past_wrappers() {
    let scratch = recorded("wrapped");
    let report = "cargo-gprof report run --measure peak";
    let table = scratch.sh(report).prints("only pass a size on").stdout;
    let flag = table.lines().find(|line| line.contains("--hide")).unwrap();
    let flags = format!("--measure peak {flag}");
    assert_eq!(amounts(&scratch, &flags, ["keys", "values", "new_node"]), [1600, 20_000, 9600]);
    assert!(!scratch.sh(&format!("{report} {flag}")).stdout.contains("a size on"));
}
