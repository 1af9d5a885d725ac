use serde_json::Value;

use super::built;
use crate::support::{Report, Scratch};

/// `warm` for a second, asleep for another, and `serve` for a third.
fn three_phases() -> Scratch {
    let scratch = built();
    scratch.sh("cargo-gprof exec --out run -- ./service warm=1000 doze=1000 serve=1000");
    scratch
}

#[test]
fn a_time_range_has_its_own_time_and_no_counts() {
    let scratch = three_phases();
    let [early, middle, late, whole] = ["--to 1s", "--from 1s --to 2", "--from 2s", ""]
        .map(|flags| scratch.report(&format!("run {flags}")));
    assert!(early.percent("warm", "total_seconds") > 90.0 && early.functions("serve").is_empty());
    assert!(late.percent("serve", "total_seconds") > 90.0 && late.functions("warm").is_empty());
    let cpu = |report: &Report| report.0["cpu_seconds"].as_f64().unwrap();
    assert!((cpu(&early) + cpu(&middle) + cpu(&late) - cpu(&whole)).abs() < 1e-6);
    assert_eq!(middle.0["stretch_seconds"], serde_json::json!([1.0, 2.0]));
    assert_eq!(middle.0["wall_seconds"], 1.0);
    assert_eq!(whole.calls("serve"), 1);
    assert!(late.list("functions").iter().chain(late.list("arcs")).all(|it| it["calls"].is_null()));

    let dozed = scratch.folded("run --measure wait --from 1.5 --to 1.75", "doze");
    assert!((dozed - 250_000.0).abs() < 5_000.0, "{dozed}");
    scratch.sh("cargo-gprof report run --from 1001ms --to 2s").prints("It shows 1.000s to 2.000s");
    scratch
        .sh("cargo-gprof report run --from 1.25 --to 1.75")
        .prints("in this time range, the shares");
    scratch.sh("cargo-gprof report run --from 2s --format folded").says("It shows 2.000s to ");
    let compared = scratch.sh("cargo-gprof diff run run --from 2s --format json").prints("serve");
    assert!(!compared.stdout.contains("warm\""), "{}", compared.stdout);
    for (flags, status, error) in [
        ("--from 1h", 1, "past the end of the run"),
        ("--from 2s --to 1s", 2, "must come before"),
        ("--to 1s --format gprof", 2, "has no timeline"),
    ] {
        scratch.try_sh(&format!("cargo-gprof report run {flags}")).exits_with(status).says(error);
    }
}

#[test]
fn a_profile_without_moments_refuses_a_time_range() {
    let scratch = built();
    scratch.copy("tests/fixtures");
    scratch.sh(
        "./service warm=100; cargo-gprof exec --heap --out run -o run.json -- ./service keep=1",
    );
    for (what, status) in
        [("service", 1), ("run-format-1/run", 1), ("run --measure peak", 1), ("run.json", 2)]
    {
        let line = format!("cargo-gprof report {what} --to 1s");
        scratch.try_sh(&line).exits_with(status).says("no timeline");
    }
}

/// Each sample's moment in milliseconds, its weight, and its frames from the innermost.
fn samples(thread: &Value) -> Vec<(f64, f64, Vec<&str>)> {
    let cell = |table: &str, column: &str, row: u64| &thread[table][column][row as usize];
    let name = |stack| {
        let function = cell("frameTable", "func", cell("stackTable", "frame", stack).as_u64()?);
        thread["stringArray"][cell("funcTable", "name", function.as_u64()?).as_u64()? as usize]
            .as_str()
    };
    let mut moment = 0.0;
    let sample = |row| {
        moment += cell("samples", "timeDeltas", row).as_f64().unwrap();
        let caller = |&stack: &u64| cell("stackTable", "prefix", stack).as_u64();
        let stacks = std::iter::successors(cell("samples", "stack", row).as_u64(), caller);
        let frames = stacks.map(|stack| name(stack).unwrap()).collect();
        (moment, cell("samples", "weight", row).as_f64().unwrap(), frames)
    };
    (0..thread["samples"]["length"].as_u64().unwrap()).map(sample).collect()
}

#[test]
fn the_firefox_profile_has_each_phase_at_its_moment_and_all_of_its_time() {
    let scratch = three_phases();
    scratch.sh("cargo-gprof report run --measure wall -o run.firefox.json");
    let profile: Value = serde_json::from_str(&scratch.read("run.firefox.json")).unwrap();
    let interval = profile["meta"]["interval"].as_f64().unwrap();
    let samples = samples(&profile["threads"][0]);
    for (phase, start) in [("warm", 0.0), ("doze", 1000.0), ("serve", 2000.0)] {
        let own = Vec::from_iter(samples.iter().filter(|(.., frames)| frames.contains(&phase)));
        let middle = own[own.len() / 2].0;
        assert!((start..start + 1000.0).contains(&middle), "{phase} is at {middle}");
        let milliseconds = own.iter().map(|(_, weight, _)| weight * interval).sum::<f64>();
        let folded = scratch.folded("run --measure wall", phase) / 1000.0;
        assert!((milliseconds - folded).abs() <= 8.0 * interval, "{milliseconds} and {folded}");
    }
    assert!(samples.iter().any(|(.., frames)| frames[0] == "[sleep]"));
}
