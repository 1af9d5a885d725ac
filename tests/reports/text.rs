//! The formats that are read in a terminal.

use super::{built, invented, on_terminal, printed, profiled, row};
use crate::support::Scratch;

#[test]
fn text_formats_give_the_figures_of_the_json_report() {
    let scratch = profiled();
    let json = scratch.report("run");
    let [flat, graph, markdown] = ["flat", "graph", "markdown"]
        .map(|format| printed(&scratch, &format!("run --format {format}")));
    for (name, calls, line) in [("heavy", "30", 11), ("light", "10", 22), ("leaf", "12,340", 15)] {
        let [own, total] = ["self", "total"]
            .map(|kind| format!("{:.3}s", json.seconds(name, &format!("{kind}_seconds"))));
        let share = format!("{:.1}%", json.percent(name, "self_seconds"));
        let words = row(&flat, name);
        assert_eq!(words[..4], [&share, &own, &total, calls]);
        assert_eq!(words[6], format!("work.c:{line}"));
        assert!(
            markdown.contains(&format!("| {share} | {own} | {total} | {calls} |")),
            "{markdown}"
        );
        let mut entries = graph.split("\n\n").map(|entry| entry.lines().next().unwrap());
        assert_eq!(
            row(entries.find(|it| it.contains(name)).unwrap(), name)[1..4],
            [&total, &own, calls]
        );
    }
    let arcs: Vec<String> = graph
        .lines()
        .map(|line| line.split_whitespace().skip(1).collect::<Vec<_>>().join(" "))
        .collect();
    for arc in ["12,340 to leaf", "12,340 from light", "40 from descend (itself)", "10 to descend"]
    {
        assert!(arcs.iter().any(|line| line.starts_with(arc)), "no {arc} in:\n{graph}");
    }
    assert!(
        graph.lines().find(|line| line.contains(" work.c:")).unwrap().contains(" main "),
        "{graph}"
    );
}

#[test]
fn a_table_fits_the_terminal_and_has_colour_only_there() {
    let scratch = Scratch::new();
    let long =
        |format| format!("<app::formats::{format}::Parser<'a, R> as core::iter::Iterator>::next");
    let functions = [(long("json"), 12_345_678_901, 2.0), (long("yaml"), 1, 1.0)];
    scratch.write("long.json", invented(&functions).to_string());
    for (format, columns) in [("flat", 60), ("flat", 80), ("graph", 80), ("flat", 100)] {
        let command = format!("cargo-gprof report long.json --format {format}");
        let shown = on_terminal(&scratch, columns, &command);
        assert!(shown.contains("\x1b[1m"));
        let plain = on_terminal(&scratch, columns, &format!("NO_COLOR=1 {command}"));
        assert_eq!(anstream::adapter::strip_str(&shown).to_string(), plain);
        assert!(plain.lines().all(|line| line.chars().count() <= columns), "{plain}");
        assert!(["12,345,678,901", "json", "yaml"].iter().all(|it| plain.contains(it)), "{plain}");
    }
    let piped = scratch.sh("COLUMNS=160 cargo-gprof report long.json").stdout;
    assert!(piped.contains(&long("json")) && !piped.contains('\x1b'));
}

#[test]
fn lines_and_annotate_put_time_and_calls_beside_the_source() {
    let scratch = profiled();
    let lines = printed(&scratch, "run --format lines");
    let hottest = lines.lines().find(|line| line.contains("work.c:")).unwrap();
    assert_eq!(row(hottest, "heavy")[3..6], ["work.c:12", "heavy", "SPEND(10);"]);
    let from_line_24 = lines.split_once("work.c:24").unwrap().1;
    assert_eq!(row(from_line_24, "to")[1..], ["12,340", "to", "leaf"]);

    let source = printed(&scratch, "run --format annotate");
    assert_eq!(row(&source, "heavy(void)")[..2], ["30", "11"]);
    assert!(row(&source, "hottest")[0].ends_with('%'));
    assert!(row(&source, "leaf();").join(" ").contains("12,340 24 for"), "{source}");
}

#[test]
fn a_source_that_has_moved_or_changed_is_said_to_be_so() {
    let scratch = profiled();
    scratch.sh("mkdir elsewhere && mv work.c elsewhere");
    for format in ["lines", "annotate", "html"] {
        let missing = printed(&scratch, &format!("run --format {format}"));
        assert!(missing.contains("work.c was not found") && !missing.contains("hottest line"));
        let found = printed(&scratch, &format!("run --format {format} --source-dir elsewhere"));
        assert!(found.contains("hottest line") && !found.contains("work.c has changed"));
    }
    scratch.sh("(echo; cat elsewhere/work.c) >work.c");
    for format in ["lines", "annotate", "html"] {
        assert!(
            printed(&scratch, &format!("run --format {format}")).contains("work.c has changed")
        );
    }
    scratch.try_sh("cargo-gprof report run -A --source-dir nowhere").exits_with(1).says("nowhere");
}

#[test]
fn only_the_views_by_line_miss_debug_information() {
    let scratch = built();
    scratch.sh("gcc -O1 -pg work.c -o work && cargo-gprof exec --out run -- ./work");
    assert!(!printed(&scratch, "run").contains("no-symbols"));
    for format in ["lines", "annotate"] {
        let report = format!("cargo-gprof report run --format {format} --deny-warnings");
        scratch.try_sh(&report).exits_with(3).prints("warning[no-symbols]").prints("`-g`");
    }
}

#[test]
fn gprofs_letters_choose_the_parts_that_they_do_in_gprof() {
    let scratch = profiled();
    for (letters, format) in
        [("-b", "flat"), ("-bp", "flat"), ("-q", "graph"), ("-l", "lines"), ("-A", "annotate")]
    {
        let named = printed(&scratch, &format!("run --format {format}"));
        assert_eq!(printed(&scratch, &format!("run {letters}")), named);
    }
    let both = printed(&scratch, "run -p -q");
    assert!(both.contains("per call") && both.contains(" from "), "{both}");
}

#[test]
fn the_gprof_format_is_what_gnu_gprof_prints() {
    let scratch = profiled();
    scratch.sh("./work 2");
    for letters in ["", "-b", "-b -p", "-q", "-b -l", "-A"] {
        let theirs = scratch.sh(&format!("gprof {letters} work gmon.out")).stdout;
        assert_eq!(printed(&scratch, &format!("work gmon.out --format gprof {letters}")), theirs);
    }
    scratch.sh("rm work");
    assert_eq!(row(&printed(&scratch, "run --format gprof -b -p"), "leaf")[3], "12340");

    scratch.write("other-gprof", "#!/bin/sh\necho \"asked $1\"");
    scratch.sh("chmod +x other-gprof");
    scratch.sh("GPROF=./other-gprof cargo-gprof report run --format gprof -q").prints("asked -q");
}

#[test]
fn threads_splits_the_time_by_process_and_thread() {
    let scratch = built();
    scratch.sh("gcc -O1 -g -pg -pthread crew.c -o crew && cargo-gprof exec --out run -- ./crew");
    let json = scratch.report("run --threads");
    let runner = |name: &str| {
        let id = &json.functions(name)[0]["id"];
        json.list("threads").iter().find(|it| it["functions"][0]["function"] == *id).unwrap()
    };
    let [dig, haul, sift] = ["dig", "haul", "sift"].map(runner);
    assert!(dig["pid"] == haul["pid"] && dig["tid"] != haul["tid"] && sift["pid"] != haul["pid"]);
    let sum: f64 = json.list("threads").iter().map(|it| it["cpu_seconds"].as_f64().unwrap()).sum();
    assert!((sum - json.0["cpu_seconds"].as_f64().unwrap()).abs() < 1e-9);

    let digger = format!("digger (thread {})", dig["tid"]);
    let table = printed(&scratch, "run --threads");
    assert!(table.split_once(&digger).unwrap().1.lines().nth(1).unwrap().ends_with(" dig"));
    assert!(table.contains(&format!("process {}", sift["pid"])));
    let stacks = printed(&scratch, "run --threads --format folded");
    let stack = stacks.lines().find(|stack| stack.contains(";dig ")).unwrap();
    assert!(stack.starts_with(&format!("process {};{digger};", dig["pid"])));
}
