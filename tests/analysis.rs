//! From counts and samples to functions, arcs and times.

use crate::support::{Report, Scratch};

/// A folder with the programs in `fixtures/analysis`.
pub fn programs() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/analysis");
    scratch
}

/// Asserts every count of `runs` runs of `graph.c`.
#[track_caller]
pub fn assert_graph_counts(report: &Report, runs: u64) {
    let calls = ["leaf", "even", "odd", "fibonacci", "by_pointer"].map(|name| report.calls(name));
    assert_eq!(calls, [30, 11, 10, 177, 7].map(|calls| calls * runs));
    for (caller, callee, calls) in [
        ("main", "leaf", 10),
        ("even", "leaf", 10),
        ("odd", "leaf", 10),
        ("odd", "even", 10),
        ("fibonacci", "fibonacci", 176),
        ("main", "by_pointer", 7),
    ] {
        assert_eq!(report.arc_calls(caller, callee), calls * runs, "{caller} -> {callee}");
    }
    assert!(report.functions("never_called").is_empty());
}

/// One program's reports under glibc's runtime and under the recorder, whose run is in `run`.
fn under_both_runtimes(scratch: &Scratch, build: &str, flags: &str) -> [Report; 2] {
    scratch.sh(&format!("{build} -o p && ./p && cargo gprof exec --out run -- ./p"));
    ["p", "run"].map(|input| scratch.report(&format!("{input} {flags}")))
}

#[track_caller]
fn assert_close(seen: f64, expected: f64, what: &str) {
    assert!((seen - expected).abs() <= expected / 100.0 + 1e-9, "{what}: {seen}, not {expected}");
}

#[test]
fn counts_and_times_equal_gnu_gprofs() {
    let scratch = Scratch::with_cases();
    for source in ["control.c", "caller_cost.c"] {
        scratch.sh(&format!("gcc -O1 -g -pg -falign-functions=32 {source} -o p && ./p"));
        let report = scratch.report("p");
        let graph = scratch.sh("gprof -b -q p").stdout;
        // "[2]  75.0  0.61  0.00  30  heavy [2]": share, self, children, calls.
        let rows = graph.lines().filter(|line| line.starts_with('['));
        let rows: Vec<Vec<&str>> = rows.map(|row| row.split_whitespace().collect()).collect();
        assert!(rows.len() >= 3, "{graph}");
        for row in rows {
            let (name, figure) =
                (row[row.len() - 2], |index: usize| row[index].parse::<f64>().unwrap());
            let is_near = |field, gnus: f64| {
                (report.seconds(name, field) - gnus).abs() <= 0.011 + gnus / 100.0
            };
            assert!(is_near("self_seconds", figure(2)), "{name} in\n{graph}");
            assert!(is_near("total_seconds", figure(2) + figure(3)), "{name} in\n{graph}");
            assert!((report.percent(name, "total_seconds") - figure(1)).abs() <= 1.0, "{name}");
            assert_eq!(report.calls(name), if row.len() == 7 { figure(4) as u64 } else { 0 });
        }
    }
}

#[test]
fn recursion_and_cycles_count_every_call_and_their_time_once() {
    let scratch = programs();
    let [estimated, measured] =
        under_both_runtimes(&scratch, "gcc -O1 -g -pg -DWORK=1000000 graph.c", "--inlined none");
    for (report, times) in [(&estimated, "estimated"), (&measured, "measured")] {
        assert_graph_counts(report, 1);
        assert_eq!(report.0["total_times"], times);
        assert_close(report.percent("*", "self_seconds"), 100.0, "self times");
        assert!((95.0..100.001).contains(&report.percent("main", "total_seconds")));
        assert!(report.seconds("even", "total_seconds") <= report.seconds("leaf", "total_seconds"));
    }
    let leaf = estimated.seconds("leaf", "self_seconds");
    assert_close(estimated.seconds("even", "total_seconds"), leaf * 2.0 / 3.0, "the cycle");
    assert!(estimated.functions("main")[0]["calls"].is_null(), "glibc does not count main");
}

#[test]
fn views_move_time_between_rows_and_lose_none() {
    let scratch = programs();
    under_both_runtimes(&scratch, "gcc -O1 -g -pg -DWORK=500000 graph.c", "");
    for input in ["p", "run"] {
        let view = |flags: &str| scratch.report(&format!("{input} {flags}"));
        let (own, folded) = (view(""), view("--inlined none"));
        let spin = own.functions("spin")[0];
        assert!(spin["inlined"] == true && spin["calls"].is_null() && spin["line"] == 12);
        assert!(folded.functions("spin").is_empty());
        assert_close(
            folded.seconds("*", "self_seconds"),
            own.seconds("*", "self_seconds"),
            "folded",
        );

        let leaf = folded.seconds("leaf", "total_seconds");
        let hidden = view("--inlined none --hide '^leaf$'");
        assert!(hidden.functions("leaf").is_empty());
        let callers = |report: &Report| {
            ["main", "even", "odd"]
                .map(|name| report.seconds(name, "self_seconds"))
                .iter()
                .sum::<f64>()
        };
        assert_close(callers(&hidden), callers(&folded) + leaf, "hidden");

        let focused = view("--focus '^leaf$'");
        assert!(
            focused.functions("by_pointer").is_empty() && focused.functions("fibonacci").is_empty()
        );
        assert_close(focused.0["cpu_seconds"].as_f64().unwrap(), leaf, "focused");
        assert_eq!(focused.calls("leaf"), 30);
    }
}

#[test]
fn cpp_names_are_demangled_and_overloads_stay_apart() {
    for compiler in ["g++", "clang++"] {
        for report in
            under_both_runtimes(&programs(), &format!("{compiler} -O1 -g -pg shapes.cpp"), "")
        {
            let names = [
                "geom::Square::Square(int)",
                "geom::Square::area() const",
                "geom::scale(int)",
                "geom::scale(double)",
                "void geom::store<char>(char)",
            ];
            assert_eq!(names.map(|name| report.calls(name)), [1, 2, 3, 4, 5], "{compiler}");
        }
    }
}

#[test]
fn going_into_a_split_body_is_not_a_second_call() {
    let scratch = programs();
    for flags in ["", "-fno-optimize-sibling-calls"] {
        let build = format!("gcc -O2 -g -pg {flags} split.c");
        for report in under_both_runtimes(&scratch, &build, "") {
            assert_eq!([report.calls("guarded*"), report.arc_calls("main", "guarded")], [100, 100]);
        }
        scratch.sh("nm p").prints("guarded.part.0");
    }
}

#[test]
fn link_time_optimization_keeps_names_and_places() {
    for report in under_both_runtimes(&programs(), "gcc -O1 -flto -g -pg graph.c", "") {
        assert_graph_counts(&report, 1);
        assert_eq!(report.functions("leaf")[0]["file"], "graph.c");
    }
}
