//! What the reports make of waits.

use super::*;
use crate::support::repository;

#[test]
fn parked_workers_are_set_apart_in_the_table_and_kept_in_exports() {
    let scratch = scene("pool");
    let rows = rows(&scratch, "");
    let (parked, others): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row[KIND] == "parked");
    assert_eq!([&parked[0][SHARE], &parked[0][FUNCTION]], ["-", "take_job"], "{rows:?}");
    assert_eq!(rows.last(), parked.last().copied());
    let job = others.iter().find(|row| row[FUNCTION] == "once").unwrap();
    assert!(job[SHARE].trim_end_matches('%').parse::<f64>().unwrap() > 10.0, "{rows:?}");
    scratch.sh("cargo-gprof report run --measure wait").prints("40 threads spent parked");

    let stacks = Stacks::waits(&scratch);
    assert!(stacks.seconds("[parked]") > 30.0, "{:#?}", stacks.0);
    stacks.assert_about("once", 0.4);
    assert!(message(&scratch.report("run"), "mostly-waiting").contains("once (sleep)"));
}

#[test]
fn wall_time_is_cpu_time_and_waiting_in_every_format() {
    let scratch = scene("mixed");
    let [cpu, wait, wall] = ["cpu", "wait", "wall"]
        .map(|it| Stacks::of(&scratch, &format!("--measure {it}")).seconds("mixed"));
    assert!(cpu > 0.1 && wait > 0.3 && (cpu + wait - wall).abs() < 1e-3, "{cpu} {wait} {wall}");
    let table = scratch.sh("cargo-gprof report run --measure wall");
    table.prints("running").prints("sleep").prints("Shares are of the");
    let formats = "graph lines annotate json markdown html flamegraph dot callgrind firefox";
    for (format, measure) in formats.split(' ').zip(["wait", "wall"].into_iter().cycle()) {
        scratch
            .sh(&format!("cargo-gprof report run --measure {measure} --format {format} -o -"))
            .prints("once");
    }
    scratch.sh("cargo-gprof report run -o saved.json");
    let [saved, run] = ["saved.json", "run"]
        .map(|it| scratch.sh(&format!("cargo-gprof report {it} --top 0")).stdout);
    assert_eq!(saved, run);
    let of_waits = scratch.sh("cargo-gprof report run --measure wait --threads").prints("(thread ");
    assert!(!of_waits.stdout.contains("few-samples"), "{}", of_waits.stdout);
}

#[test]
fn a_diff_shows_the_wait_that_grew() {
    let scratch = scene("once");
    scratch.sh("cargo-gprof exec --out longer -- ./scenes thrice");
    let diff = scratch.try_sh("cargo-gprof diff run longer --measure wait --fail-on time=50%");
    diff.exits_with(3).prints("once");
    scratch.sh("cargo-gprof diff longer run --measure wait --fail-on time=50%");
}

#[test]
fn a_run_without_waits_says_so_when_asked_for_them() {
    let scratch = scenes();
    scratch
        .sh("cargo-gprof exec --out off --no-waits -- ./scenes once")
        .says("without `--no-waits`");
    scratch.try_sh("cargo-gprof report off --measure wait").exits_with(1).says("no measure `wait`");
    let first = repository("tests/fixtures/run-format-1/run");
    scratch.sh(&format!("{RECORD} --runtime glibc -- ./scenes once")).says("--runtime builtin");
    for run in [first.to_str().unwrap(), "run"] {
        for asking in ["report RUN --measure wait", "diff RUN RUN --measure wall"] {
            let asked = scratch
                .try_sh(&format!("cargo-gprof {}", asking.replace("RUN", &format!("'{run}'"))));
            asked
                .exits_with(1)
                .says("this run has no measure `wa")
                .says("only cpu")
                .says("an earlier release");
        }
    }
}
