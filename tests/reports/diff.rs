//! `cargo gprof diff`.

use serde_json::{Value, json};

use super::{built, invented, row};
use crate::support::{Output, Report, Scratch};

fn compare(old: &Value, new: &Value, flags: &str) -> Output {
    let scratch = Scratch::new();
    scratch.write("old.json", old.to_string());
    scratch.write("new.json", new.to_string());
    scratch.try_sh(&format!("cargo-gprof diff old.json new.json {flags}"))
}

#[test]
fn a_gate_on_calls_passes_the_same_work_and_fails_a_tenth_more() {
    let scratch = built();
    scratch.sh("cargo-gprof exec -o baseline.json -- ./work 10");
    scratch.try_sh("cargo-gprof diff").exits_with(1).says("no second run");
    scratch.sh("cargo-gprof exec -- ./work 10");
    scratch.sh("cargo-gprof diff --fail-on calls=0%,time=1%").prints("Passed");

    scratch.sh("cargo-gprof exec -- ./work 11");
    let named = "leaf: 12,340 -> 13,574 calls (+10.0%, over calls=5%)";
    for flags in ["", "baseline.json", "-o diff.md", "--format json"] {
        scratch
            .try_sh(&format!("cargo-gprof diff {flags} --fail-on calls=5%"))
            .exits_with(3)
            .says(named);
    }
    assert!(scratch.read("diff.md").contains("| 12,340 | 13,574 | +1,234 | +10.0% |  | `leaf` |"));
    scratch.sh("cargo-gprof diff --fail-on calls=10%");
    scratch.sh("cargo-gprof diff gprof-runs/run-3 baseline.json --fail-on calls=0%");
}

#[test]
fn functions_are_matched_across_a_rebuild_that_moves_them() {
    let scratch = built();
    scratch.sh("cargo-gprof exec --out old -- ./work 1");
    let edited = scratch.read("work.c").replace("descend", "climb");
    scratch.write("src/moved.c", format!("void padding(void) {{}}\n\n{edited}"));
    scratch.sh("rm work; gcc -O0 -g -pg -I. src/moved.c -o renamed && cargo-gprof exec --out new -- ./renamed 1");
    let diff = Report::parse(&scratch.sh("cargo-gprof diff old new --format json").stdout);
    let changes =
        diff.list("functions").iter().filter(|it| it["old"]["calls"] != it["new"]["calls"]);
    let changes: Vec<Value> = changes.map(|it| json!([it["name"], it["status"]])).collect();
    assert_eq!(changes.len(), 2, "{changes:?}");
    assert!(
        changes.contains(&json!(["climb", "new"]))
            && changes.contains(&json!(["descend", "vanished"]))
    );
}

#[test]
fn a_narrowed_report_is_compared_only_with_its_like() {
    let scratch = built();
    scratch.sh("cargo-gprof exec --hide leaf -o baseline.json -- ./work 1");
    let diff = "cargo-gprof diff baseline.json --fail-on calls=0%";
    scratch.try_sh(diff).exits_with(1).says("baseline.json was made with --hide leaf");
    scratch.sh(&format!("{diff} --hide leaf")).prints("Passed");
}

#[test]
fn static_functions_of_one_name_stay_apart() {
    let [old, new] = [[100, 900], [900, 100]].map(|[first, second]| {
        let mut report = invented(&[("main", 1, 0.0), ("step", first, 0.0), ("step", second, 0.0)]);
        report["functions"][2]["file"] = json!("other.c");
        report
    });
    compare(&old, &new, "--fail-on calls=5%").exits_with(3).says("step: 100 -> 900 calls");
}

#[test]
fn only_time_beyond_sampling_noise_trips_a_gate() {
    let old = invented(&[("main", 1, 2.0), ("parse", 1, 1.0), ("tiny", 1, 0.004)]);
    let noisy = invented(&[("main", 1, 1.9), ("parse", 1, 1.1), ("tiny", 1, 0.02)]);
    let slower = invented(&[("main", 1, 2.0), ("parse", 1, 1.6), ("tiny", 1, 0.02)]);
    let shown = compare(&old, &noisy, "--fail-on time=0%").success().stdout;
    assert_eq!(row(&shown, "tiny")[3..5], ["+400.0%", "noise"]);

    let failed = compare(&old, &slower, "--fail-on time=20%").exits_with(3);
    assert_eq!(
        row(&failed.stdout, "parse")[..5],
        ["1.000s", "1.600s", "+0.600s", "+60.0%", "parse"]
    );
    assert!(failed.stderr.contains("parse: 1.000s -> 1.600s") && !failed.stderr.contains("tiny"));
    compare(&old, &slower, "--fail-on time=70%").success();
    compare(&slower, &old, "--fail-on time=0%").success();
}

#[test]
fn a_new_function_is_weighed_against_the_whole_and_the_largest_change_comes_first() {
    let old = invented(&[("main", 1, 0.0), ("parse", 1000, 0.0), ("log", 10, 0.0)]);
    let new =
        invented(&[("main", 1, 0.0), ("parse", 700, 0.0), ("log", 10, 0.0), ("check", 40, 0.0)]);
    let shown = compare(&old, &new, "--fail-on calls=5%").success().stdout;
    assert!(shown.find("parse").unwrap() < shown.find("check").unwrap() && !shown.contains("log"));
    compare(&old, &new, "--fail-on calls=3%").exits_with(3).says("check: 0 -> 40 calls");
    compare(&old, &new, "--fail-on calls=3% --hide ^check").success();
    compare(&old, &new, "--fail-on calls=3% --focus parse").success();
}

#[test]
fn a_gate_with_nothing_to_measure_does_not_pass() {
    let old = invented(&[("main", 1, 1.0), ("parse", 9, 1.0)]);
    let mut uncounted = invented(&[("main", 1, 1.0)]);
    uncounted["functions"][0]["calls"] = Value::Null;
    compare(&old, &uncounted, "--fail-on calls=5%")
        .exits_with(1)
        .says("new.json has no call counts");
    compare(&old, &old, "--fail-on calls=5% --focus prase").exits_with(1).says("no function");
    let mut cut = old.clone();
    cut["omitted_functions"] = json!(3);
    compare(&cut, &old, "").exits_with(1).says("old.json was cut short by --top");
}

#[test]
fn a_limit_or_a_format_that_makes_no_sense_is_a_usage_error() {
    let report = invented(&[("main", 1, 1.0)]);
    for limit in ["calls", "calls=5", "calls=-1%", "size=5%", "time=nan%"] {
        compare(&report, &report, &format!("--fail-on {limit}"))
            .exits_with(2)
            .says("calls=5%,time=20%");
    }
    compare(&report, &report, "-o diff.svg").exits_with(2).says("flat, json, markdown, html");
}

#[test]
fn closures_are_found_again_when_a_new_one_renumbers_them() {
    let with = |calls: &[u64]| {
        let closures = calls.iter().enumerate();
        let closures =
            closures.map(|(at, &calls)| (format!("app::main::{{closure#{at}}}"), calls, 0.0));
        invented(&Vec::from_iter(
            [("app::work".to_owned(), 100_000, 0.0)].into_iter().chain(closures),
        ))
    };
    let old = with(&[3000, 20, 100]);
    for harmless in [&[7, 3000, 20, 100][..], &[3000, 100], &[20, 100, 3000]] {
        compare(&old, &with(harmless), "--fail-on calls=5%").success();
    }
    for slower in [&[20, 3000, 40, 100][..], &[3000, 40, 100]] {
        compare(&old, &with(slower), "--fail-on calls=5%").exits_with(3).says(": 20 -> 40 calls");
    }
}

/// `app::work` calls `Waker::notify`, all of whose calls depend on timing.
pub(super) fn with_wakes(wakes: u64, bound: Value) -> Value {
    let mut report = invented(&[("app::work", 30, 0.0), ("Waker::notify", wakes, 0.0)]);
    let functions = report["functions"].as_array_mut().unwrap();
    for (function, owner) in functions.iter_mut().zip(["project", "toolchain"]) {
        (function["crate"], function["owner"]) = (json!("app"), json!(owner));
    }
    functions[1]["chance"] = json!({"cause": "timing", "calls": wakes, "bound": bound});
    report
}

#[test]
fn the_verdict_says_how_much_was_tolerated_and_why() {
    let gated = |wakes, flags: &str| {
        let [old, new] = [38, wakes].map(|wakes| with_wakes(wakes, json!(5000)));
        compare(&old, &new, &format!("--fail-on calls=5% {flags}"))
    };
    let brief = gated(4500, "").success().prints("Tolerated: 4,462 of 4,462 added calls");
    assert!(!brief.prints("4,462 for thread timing: how often").stdout.contains("notify"));
    let all = gated(4500, "--top 0").stdout;
    assert_eq!(row(&all, "Waker::notify")[4..6], ["thread", "timing"]);
    let diff = Report::parse(&gated(4500, "--format json").stdout);
    assert_eq!(diff.list("excused")[0]["reason"], "thread-timing");
    assert_eq!(diff.0["tolerated_calls"], json!({"thread-timing": 4462}));
    gated(6000, "").exits_with(3).says("over calls=5%, with 5,000 tolerated");
}

#[test]
fn a_report_of_the_first_release_has_no_unlimited_tolerance() {
    let with = |wakes| with_wakes(wakes, Value::Null);
    compare(&with(38), &with(4500), "--fail-on calls=5%").success();
    compare(&with(38), &with(450_000), "--fail-on calls=5%").exits_with(3);
}

#[test]
fn calls_that_only_one_side_counted_stay_out_of_the_totals() {
    let old = invented(&[("main", 1, 0.0), ("parse", 100, 0.0)]);
    let mut new = invented(&[("main", 1, 0.0), ("parse", 100, 0.0), ("malloc", 900, 0.0)]);
    (new["library_calls_counted"], new["functions"][2]["library"]) = (json!(true), json!(true));
    new["functions"][1]["calls_partial"] = json!(true);
    for (old, new) in [(&old, &new), (&new, &old)] {
        let passed = compare(old, new, "--fail-on calls=0%").success().prints("Calls: 101 -> 101");
        passed.prints("counted library calls");
    }
    let mut more = new.clone();
    (more["functions"][1]["calls"], more["functions"][2]["calls"]) = (json!(150), json!(1350));
    let failed = compare(&new, &more, "--fail-on calls=5%").exits_with(3);
    failed.says("malloc: 900 -> 1,350 calls").says("parse: 100+ -> 150+ calls");
}

#[test]
fn a_baseline_of_several_runs_is_scaled_and_gives_its_own_spread() {
    let scratch = built();
    scratch.sh("gcc -O1 -g -pg retries.c -o retries");
    scratch.sh("cargo-gprof exec --repeat 3 -o base.json -- ./retries 0");
    let baseline = Report::parse(&scratch.read("base.json"));
    assert_eq!(baseline.functions("attempt")[0]["calls_per_run"], json!([100, 108]));
    let gate = |more: u32| {
        scratch.sh(&format!("rm runs; cargo-gprof exec -- ./retries {more}"));
        scratch.try_sh("cargo-gprof diff base.json --fail-on calls=0%")
    };
    gate(10).success().prints("scaled from 3 runs to 1 run").prints("6 for spread of repeats");
    gate(50).exits_with(3).says("attempt: 104 -> 150 calls");
}

#[test]
fn a_diff_of_the_same_code_is_a_few_lines_and_gives_each_note_once() {
    let with = |seconds: f64| {
        let functions = (0..200).map(|id| (format!("f{id}"), 10, seconds));
        let mut report = invented(&Vec::from_iter(functions));
        report["findings"] = json!([{"code": "few-samples", "level": "note", "functions": [],
                                     "message": "too few\nin detail", "help": "run for longer"}]);
        report
    };
    let shown = compare(&with(0.010), &with(0.011), "--fail-on calls=5%").success().stdout;
    assert!(shown.lines().count() <= 12 && shown.matches("note[").count() == 1, "{shown}");
    assert!(compare(&with(0.010), &with(0.011), "--top 0").stdout.contains("f199"));
    assert!(!compare(&with(0.010), &with(0.0102), "--top 0").stdout.contains("+0.000s"));
}

#[test]
fn two_runs_with_the_heap_show_its_totals_unasked() {
    let scratch = Scratch::new();
    scratch.write(
        "blocks.c",
        "#include <stdlib.h>
         int main(int n, char **words) { for (n = atoi(words[1]); n; n--) free(malloc(10)); }",
    );
    scratch.sh("gcc -pg blocks.c -o blocks");
    scratch.sh("for n in 50 89; do cargo-gprof exec --heap -- ./blocks $n; done");
    for format in ["flat", "markdown"] {
        let shown = scratch.sh(&format!("cargo-gprof diff --format {format}"));
        let shown = shown.prints("Allocations: 50 -> 89 (+78.0%)").prints("500B -> 890B");
        shown.prints("Bytes at the peak: 10B -> 10B");
    }
}

#[test]
fn any_measure_can_be_gated_and_seconds_stay_cpu_time() {
    let with = |bytes: u64| {
        let mut report = invented(&[("main", 1, 2.0)]);
        report["measures"] = json!({"bytes": {"unit": "bytes", "total": bytes, "samples": 1}});
        report["functions"][0]["measures"] = json!({"bytes": {"self": bytes, "total": bytes}});
        report
    };
    let (old, new) = (with(100), with(111));
    compare(&old, &new, "--fail-on bytes=10%").exits_with(3).says("main: 100B -> 111B allocated");
    compare(&old, &new, "--fail-on peak=10%").exits_with(1).says("no measure `peak`");
    let json = compare(&old, &new, "--fail-on bytes=11%,time=0% --measure bytes --format json");
    let diff = Report::parse(&json.success().stdout);
    let main = &diff.functions("main")[0]["new"];
    assert_eq!([&diff.0["new"]["cpu_seconds"], &main["self_seconds"]], [2.0, 2.0]);
    assert_eq!(
        [&diff.0["new"]["measures"]["bytes"], &main["measures"]["bytes"]["self"]],
        [111, 111]
    );
}
