//! What text reports leave out, and how they fit a log.

use serde_json::json;

use super::{invented, invented_executor, printed, profiled, row};
use crate::support::Scratch;

#[test]
fn the_runtimes_plumbing_has_rows_only_under_top_0() {
    let scratch = profiled();
    for format in ["flat", "flat --top 20", "graph", "markdown"] {
        let text = printed(&scratch, &format!("run --format {format}"));
        let rows = Vec::from_iter(text.lines().filter(|line| !line.contains(" from ")));
        let has = |name| rows.iter().any(|line| line.contains(name));
        assert!(has("leaf") && !has("_start") && !has("atexit"), "{text}");
    }
    assert!(printed(&scratch, "run --format graph --top 0").contains(" _start "));
}

#[test]
fn libraries_that_only_lead_to_own_code_give_way_where_totals_rank() {
    let scratch = Scratch::new();
    scratch.write("pool.json", invented_executor());
    let table = printed(&scratch, "pool.json --sort total");
    assert_eq!(row(&table, "parse")[2], "4.000s");
    assert!(!table.contains("executor::") && table.contains("40 library functions"), "{table}");
    assert_eq!(printed(&scratch, "pool.json --sort total --top 0").matches("::level_").count(), 40);
    let graph = printed(&scratch, "pool.json --format graph --top 4");
    assert_eq!(row(&graph, "40.0%")[4], "parse");
}

#[test]
fn piped_tables_are_aligned_within_120_columns() {
    let scratch = Scratch::new();
    let long = format!("app::{}Parser::next", "a_long_module::".repeat(12));
    let mut report = invented(&[("main", 1, 2.0), (long.as_str(), 12_345_678_901, 1.0)]);
    report["functions"][1]["file"] = format!("{}app.c", "folder/".repeat(20)).into();
    scratch.write("long.json", report.to_string());
    for (prefix, columns) in [("env -u COLUMNS", 120), ("COLUMNS=90", 90)] {
        for format in ["flat", "graph"] {
            let command = format!("{prefix} cargo-gprof report long.json --format {format}");
            let text = scratch.sh(&command).stdout;
            assert!(text.lines().all(|line| line.chars().count() <= columns), "{text}");
            let start_of_place = |line: &str| Some(line.rsplit_once(' ')?.0.chars().count());
            let mut starts =
                Vec::from_iter(text.lines().filter(|it| it.contains("app.c")).map(start_of_place));
            starts.dedup();
            assert_eq!(starts.len(), 1, "{text}");
        }
    }
}

#[test]
fn a_piped_finding_fits_120_columns_and_its_command_can_be_pasted() {
    let scratch = Scratch::new();
    let arguments = Vec::from_iter((0..30).map(|at| format!("'file  {at}'"))).join(" ");
    let mut report = invented(&[("main", 1, 2.0)]);
    let (message, help) = ("a few words ".repeat(20), format!("run `printf %s, {arguments}`"));
    report["findings"] = json!([{"level": "warning", "code": "inlined", "message": message.trim(), "help": help, "functions": []}]);
    scratch.write("saved.json", report.to_string());
    let report =
        |flags| scratch.sh(&format!("env -u COLUMNS cargo-gprof report saved.json {flags}"));
    for text in [report("").stdout, report("-o page.html").stderr] {
        assert!(text.lines().all(|line| line.chars().count() <= 120), "{text}");
        let pasted = scratch.sh(text.split('`').nth(1).unwrap()).stdout;
        assert_eq!(pasted, String::from_iter((0..30).map(|at| format!("file  {at},"))));
    }
}

#[test]
fn a_stored_runs_notes_are_only_named_and_its_warnings_are_repeated() {
    let scratch = Scratch::new();
    let mut report = invented(&[("main", 1, 2.0)]);
    let finding = |level, code| json!({"level": level, "code": code, "message": "seen", "help": "act", "functions": []});
    report["findings"] =
        json!([finding("warning", "inlined"), finding("note", "counting-overhead")]);
    scratch.write("saved.json", report.to_string());
    let again = printed(&scratch, "saved.json");
    assert!(again.starts_with("warning[inlined]") && !again.contains("note["), "{again}");
    assert!(
        again.ends_with("Notes on this run: counting-overhead (--notes prints them).\n"),
        "{again}"
    );
    assert!(printed(&scratch, "saved.json --notes").contains("note[counting-overhead]: seen"));
    report["measures"] = json!({"allocations": {"unit": "count", "total": 5, "samples": 5}});
    report["functions"][0]["measures"] = json!({"allocations": {"self": 5, "total": 5}});
    scratch.write("heap.json", report.to_string());
    let of_heap = printed(&scratch, "heap.json --notes --measure allocations");
    assert!(!of_heap.contains("counting-overhead"), "{of_heap}");
    let said = scratch.sh("cargo-gprof report saved.json -o saved.txt").says("warning[inlined]");
    assert!(!said.stderr.contains("note[") && scratch.read("saved.txt").contains("note["));
}
