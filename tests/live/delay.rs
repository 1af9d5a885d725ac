use super::built;

const JOBS: &str = "./service requests=5000 child=70 keep=9 warm=100 doze=1400 \
                    requests=3000 thread=20 child=1 keep=4 serve=200";

#[test]
fn the_start_of_each_repeat_is_left_out_and_the_rest_is_exact() {
    let scratch = built();
    for (flags, repeats) in [("--no-fast-path", 1), ("--repeat 2 --heap", 2)] {
        scratch.sh(&format!("cargo-gprof exec --out run --delay 1s {flags} -- {JOBS}"));
        let report = scratch.report("run");
        assert_eq!(report.calls("handle"), 3021 * repeats);
        assert_eq!(report.arc_calls("handle", "parse"), 9063 * repeats);
        assert!(report.functions("warm").is_empty());
        assert!(report.seconds("serve", "total_seconds") > 0.0);
        assert_eq!(report.functions("main")[0]["calls"], 0);
        assert_eq!(report.finding("partial-run").unwrap()["level"], "note");
        assert_eq!(report.finding("lossy-counts"), None);
        // The sleep ends at 1.5 s or later, and its first 0.9 s or so are left out.
        let wall = report.0["wall_seconds"].as_f64().unwrap() / repeats as f64;
        let dozed = scratch.folded("run --measure wait", "doze") / 1e6 / repeats as f64;
        assert!((0.4..wall - 0.15).contains(&dozed), "{dozed} of {wall}");
    }
    assert_eq!(scratch.folded("run --measure allocations", "keep"), 8.0);
}

#[test]
fn the_duration_follows_the_delay() {
    let scratch = built();
    let line = "cargo-gprof exec --out run --delay 600ms --duration 300ms -- ./service doze=60000";
    scratch.try_sh(line).says("--delay left out the program's first 600ms");
    let wall = scratch.report("run").0["wall_seconds"].as_f64().unwrap();
    assert!((0.1..30.0).contains(&wall), "{wall}");
}

#[test]
fn a_program_that_ends_during_the_delay_has_no_profile_and_says_why() {
    let scratch = built();
    let line = "cargo-gprof exec --out run --delay 1h -- ./service requests=5 warm=20";
    scratch.sh(line).says("the program ended before --delay 3600s was over");
    let report = scratch.report("run");
    assert_eq!((report.warnings(), report.list("functions")), (vec!["no-profile"], &[][..]));
}

#[test]
fn counts_of_a_second_run_are_refused_since_its_delay_would_end_elsewhere() {
    let line = "cargo-gprof run --count-inlined --delay 1s";
    built().try_sh(line).exits_with(2).says("cannot be used with");
}

#[test]
fn glibcs_runtime_is_refused_before_the_program_starts() {
    let scratch = built();
    let line =
        "echo requests=1 | cargo-gprof exec --out run --runtime glibc --delay 1s -- ./service";
    assert_eq!(scratch.try_sh(line).exits_with(1).says("--delay needs the recorder").stdout, "");
    assert!(!scratch.path("run").exists());
}
