//! `--count-inlined`, and the views that find one's own code.

use serde_json::json;

use crate::support::{Report, Scratch};

fn shop() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/cargo/shop");
    scratch
}

fn names(report: &Report) -> Vec<&str> {
    report.list("functions").iter().map(|function| function["name"].as_str().unwrap()).collect()
}

#[test]
fn inlined_functions_get_their_times_from_one_run_and_their_calls_from_another() {
    let scratch = shop();
    let ran = scratch.sh("echo input | cargo gprof run -q --count-inlined");
    assert_eq!(ran.stdout, "input\n");
    ran.says("heavy (inlined, run 2)").says("from run 2, which had inlining off");
    let report = scratch.report("");
    assert_eq!(["heavy", "light", "shop::stock::seen"].map(|it| report.calls(it)), [10, 10, 4000]);
    assert_eq!(report.arc_calls("rounds", "heavy"), 10);
    assert_eq!(report.arc_calls("shop::main", "shop::main::{closure#*}"), 4000);
    report.assert_split("heavy", "light", 75.0);
    let marks =
        |name| Vec::from_iter(report.functions(name).iter().map(|it| &it["counted_in_second_run"]));
    assert_eq!([marks("heavy"), marks("rounds")], [[&json!(true)], [&json!(null)]]);
    assert!(report.finding("inlined").is_none() && report.finding("unrepeatable").is_none());

    let erratic = "echo | cargo gprof run -q --count-inlined --ignore-status -- diary";
    (scratch.sh(erratic).says("warning[unrepeatable]: the program does not repeat itself"))
        .says("the first run exited with 0, and the second exited with 1")
        .says("shop::stock::label had 1 call in the first run, and 2 in the second");
    scratch.try_sh(&erratic.replace("--ignore-status", "")).exits_with(2);
    scratch.try_sh(&erratic.replace("-q", "--deny-warnings")).exits_with(3);
}

#[test]
fn views_find_the_workspaces_own_code_and_each_crates_c() {
    let scratch = shop();
    scratch.sh("cargo gprof run -q --out run </dev/null");
    let whole = scratch.report("run");

    let own = scratch.report("run --own");
    let is_own =
        |name: &&str| name.starts_with("shop::") || ["rounds", "heavy", "light"].contains(name);
    assert!(names(&own).iter().all(is_own), "{:?}", names(&own));
    let billed = own.seconds("shop::stock::order", "self_seconds");
    assert!(
        billed > 0.0
            && (billed - whole.seconds("shop::stock::order", "total_seconds")).abs() < 1e-9
    );
    scratch
        .sh("cargo-gprof report run --focus mill --top 1")
        .prints("With --own, shop::stock::order comes first");

    let crates = scratch.report("run --by crate");
    assert_eq!(crates.calls("vendored"), 2);
    assert_eq!(crates.arc_calls("shop", "vendored"), 1);
    let total = |report: &Report, name| report.seconds(name, "total_seconds");
    assert!((total(&crates, "vendored") - total(&whole, "vendored::mill")).abs() < 1e-9);
    // The row also has the executable's start-up code, and counts each sample once.
    let between =
        total(&whole, "shop::main") - 1e-9..whole.0["cpu_seconds"].as_f64().unwrap() + 1e-9;
    assert!(between.contains(&total(&crates, "shop")), "{between:?}");
    assert_eq!(scratch.report("run --by module").calls("shop::stock"), 1);
    assert_eq!(scratch.report("run --by file").calls("vendored/c/work.c"), 1);

    for (order, field) in [("self", "self_seconds"), ("total", "total_seconds"), ("calls", "calls")]
    {
        let sorted = scratch.report(&format!("run --sort {order}"));
        let figures = sorted.list("functions").iter().map(|it| it[field].as_f64().unwrap_or(-1.0));
        assert!(figures.rev().is_sorted(), "{order}");
        assert_eq!(sorted.arc_calls("vendored::mill", "grind"), 1);
    }
    for format in
        "flat graph lines annotate markdown html flamegraph dot folded pprof callgrind firefox"
            .split(' ')
    {
        scratch.sh(&format!(
            "cargo-gprof report run --own --by file --sort total --format {format} -o out"
        ));
    }
    scratch
        .sh("cargo-gprof diff run run --own --by crate --fail-on calls=0%")
        .prints("No crate's count changed");

    scratch.sh("cargo-gprof report run --top 0").prints("shop::deliver (async)");
    assert_eq!(whole.calls("shop::deliver::{closure#0}"), 1);
    let focused = scratch.sh("cargo-gprof report run --focus grind --format graph --top 1").stdout;
    let first_row = focused.lines().find(|line| line.starts_with("100.0%")).unwrap();
    assert!(first_row.contains("grind") && !focused.contains("for counting"), "{focused}");

    scratch.sh("printf '[package.metadata.gprof]\nown = true\nby = \"crate\"\n' >>Cargo.toml");
    assert_eq!(names(&scratch.report("run")), ["shop"]);
}
