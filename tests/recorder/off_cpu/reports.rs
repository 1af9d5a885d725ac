//! What the reports make of waits.

use super::*;
use crate::support::repository;

#[test]
fn the_workers_of_an_unknown_pool_keep_their_row_and_raise_no_note() {
    let scratch = scene("pool");
    let rows = rows(&scratch, "");
    assert_eq!([&rows[0][KIND], &rows[0][FUNCTION]], ["condition", "take_job"], "{rows:?}");
    assert!(rows.iter().all(|row| row[SHARE] != "-"), "{rows:?}");

    let report = scratch.report("run");
    let message = message(&report, "mostly-waiting");
    // On a busy machine the workers also queue for the pool's lock, which is worth the note.
    let is_about_idling = message.contains("take_job (condition)");
    assert!(message.contains("once (sleep)") && !is_about_idling, "{message}");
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
