//! Shares and waits that are known by construction, as an ordinary user sees them.

use super::*;

/// Of the run's length.
fn share_waited(report: &Report, name: &str) -> f64 {
    let waited = report.functions(name)[0]["measures"]["wait"]["total"].as_f64().unwrap();
    waited / report.0["wall_seconds"].as_f64().unwrap()
}

fn has_true_shares_and_waits(scratch: &Scratch, command: &str, prefix: &str) -> Report {
    let running = Running::as_user(scratch, command);
    let report = running.profile(scratch);
    running.assert_undisturbed();
    report.assert_split(&format!("{prefix}heavy"), &format!("{prefix}light"), 75.0);
    let waited = share_waited(&report, &format!("{prefix}await_input"));
    assert!((0.9..1.1).contains(&waited), "{waited}");
    assert_eq!(report.finding("not-instrumented").unwrap()["level"], "note");
    assert!(report.list("functions").iter().all(|function| function["calls"].is_null()));
    report
}

#[test]
fn a_threaded_glibc_program_has_stacks_waits_and_a_timeline() {
    let scratch = server();
    let report = has_true_shares_and_waits(&scratch, "./server steady", "");
    assert!(report.seconds("worker", "total_seconds") >= report.seconds("heavy", "total_seconds"));
    scratch
        .sh("cargo-gprof report run --measure wait --format folded")
        .prints("await_events;epoll_wait;[events]");
    assert!(scratch.report("run --from 500ms --to 1s").samples("heavy") > 0);
    for format in ["graph", "lines", "html", "flamegraph", "dot", "callgrind", "firefox"] {
        scratch.sh(&format!("cargo-gprof report run --format {format} -o -")).prints("heavy");
    }
}

#[test]
fn a_static_musl_program_does_too() {
    let scratch = built(&format!("musl-gcc {FLAGS} -static server.c -o server"));
    has_true_shares_and_waits(&scratch, "./server steady", "");
}

#[test]
fn a_rust_program_does_too() {
    let scratch = built("rustc -O --edition 2024 service.rs");
    has_true_shares_and_waits(&scratch, "./service", "service::");
}

#[test]
fn threads_that_are_shorter_than_the_period_get_their_share() {
    let scratch = server();
    let report = Running::as_user(&scratch, "./server threads").profile(&scratch);
    // The last period of each thread is only estimated.
    let [own, threads] = ["in_main", "in_thread"].map(|name| report.seconds(name, "total_seconds"));
    assert!((0.4..0.6).contains(&(threads / (own + threads))), "{threads} s beside {own} s");
}

#[test]
fn exec_samples_a_static_program_without_pg_from_outside() {
    let scratch = built(&format!("gcc {FLAGS} -static server.c -o server"));
    scratch.try_sh(&format!("{} ./tool exec --out run -- ./server", as_user())).exits_with(7);
    let report = scratch.report("run");
    report.assert_split("heavy", "light", 75.0);
    assert!(report.percent("main", "total_seconds") > 80.0);
    assert!(report.finding("not-instrumented").is_some() && report.finding("no-profile").is_none());
}
