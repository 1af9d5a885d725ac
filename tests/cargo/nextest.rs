//! `nextest` adds a whole suite up in one run.

use super::{TWELVE_CALLS, mixed, rust_only, write_script};

#[test]
fn a_suite_is_added_up_and_keeps_its_filters_and_exit_status() {
    let scratch = mixed();
    let counts = |run: &str| ["c_step", "*::main"].map(|name| scratch.report(run).calls(name));

    scratch.sh("cargo gprof nextest").says("2 passed");
    // One `main` for each test: listing the tests is no part of the profile.
    assert_eq!(counts(""), [33, 2]);
    let report = scratch.report("");
    assert_eq!(["c_step", "mixed::step"].map(|name| report.functions(name).len()), [1, 1]);
    assert_eq!(report.arc_calls("mixed::step", "c_step"), 33);
    assert_eq!(["not-instrumented", "lossy-counts"].map(|code| report.finding(code)), [None; 2]);

    let mingled = "cargo gprof nextest run -E 'test(unit)' --out unit -j 1 --cargo-profile release";
    assert!(!scratch.sh(mingled).stderr.contains("Compiling"));
    assert_eq!(counts("unit"), [11, 1]);
    scratch.sh("cargo gprof nextest --repeat 2 -- --skip unit");
    assert_eq!(counts(""), [44, 2]);

    scratch.try_sh("FAIL=1 cargo gprof nextest --no-fail-fast").exits_with(100);
    assert_eq!(counts(""), [22, 2]);
    scratch.try_sh("cargo gprof nextest no_such_test").exits_with(4).says("no test ran");
    assert_eq!(counts(""), [22, 2]);
    assert!(!scratch.sh("cargo gprof test --lib").stderr.contains("Compiling"));
}

#[test]
fn tests_start_through_the_users_runner_and_see_none_of_the_builds_variables() {
    let test = r#"#[test] fn environment() {
        let set = ["PROFILE", "RUSTC_WRAPPER", "RUNNER", "GIVEN"].map(|name| std::env::var(name).is_ok());
        assert_eq!(set, [false, false, true, true]);
        (0..12).for_each(work);
    }"#;
    let scratch = rust_only(&format!("{TWELVE_CALLS}\n{test}"));
    write_script(&scratch, "runner", "RUNNER=1 exec \"$@\"");
    let host = scratch.sh("rustc --print host-tuple").stdout.trim().to_owned();
    let runner = format!("--config \"target.{host}.runner='./runner'\"");
    scratch.sh(&format!("cargo gprof nextest {runner} --config \"env.GIVEN='1'\""));
    assert_eq!(scratch.report("").calls("app::work"), 12);
}

#[test]
fn wrapper_scripts_work_as_they_do_without_us() {
    let test =
        r#"#[test] fn wrapped() { std::env::var("WRAPPED").unwrap(); (0..12).for_each(work); }"#;
    let scratch = rust_only(&format!("{TWELVE_CALLS}\n{test}"));
    write_script(&scratch, "wrapper", "WRAPPED=1 \"$@\"");
    for runner in ["ignore", "overrides-wrapper"] {
        let config = format!(
            "experimental = ['wrapper-scripts']\n\
             [scripts.wrapper.ours]\ncommand = '{}'\ntarget-runner = '{runner}'\n\
             [[profile.default.scripts]]\nfilter = 'all()'\n\
             run-wrapper = 'ours'\nlist-wrapper = 'ours'",
            scratch.path("wrapper").display()
        );
        scratch.write(".config/nextest.toml", config);
        scratch.sh(&format!("cargo gprof nextest --out {runner}")).says("1 passed");
        let report = scratch.report(runner);
        assert_eq!(["app::work", "app::main"].map(|name| report.calls(name)), [12, 1]);
    }
    let nothing = "cargo gprof nextest --no-tests pass --deny-warnings no_such_test";
    scratch.try_sh(nothing).exits_with(3).says("no test ran");
}

#[test]
fn flags_for_the_build_reach_it_and_those_for_another_are_refused_before_it() {
    let scratch =
        rust_only(&format!("{TWELVE_CALLS} #[test] fn all() {{ (0..12).for_each(work) }}"));
    for flag in ["--archive-file", "--binaries-metadata", "--cargo-message-format"] {
        scratch.try_sh(&format!("cargo gprof nextest {flag} json")).exits_with(2).says(flag);
    }
    assert!(!scratch.path("target").exists());
    scratch.sh("cargo metadata --format-version 1 >packages");
    scratch.sh("cargo gprof nextest --timings --ignore-rust-version --cargo-metadata packages");
    assert_eq!(scratch.report("").calls("app::work"), 12);
    scratch.sh("ls target/gprof/build/*/cargo-timings/cargo-timing.html");
}

#[test]
fn tests_that_only_glibc_can_profile_are_left_to_test() {
    let scratch = rust_only("fn main() {} #[test] fn empty() {}");
    scratch.try_sh("cargo gprof nextest --runtime glibc").exits_with(2).says("cargo gprof test");
    let output = scratch.try_sh("RUSTFLAGS=-Ctarget-feature=+crt-static cargo gprof nextest");
    output.exits_with(1).says("static").says("cargo gprof test");
}

#[test]
fn without_nextest_the_way_to_get_it_is_said() {
    let scratch = rust_only(TWELVE_CALLS);
    write_script(&scratch, "bare", "[ \"$1\" != nextest ] || exit 101; exec cargo \"$@\"");
    let output = scratch.try_sh("CARGO=$PWD/bare cargo-gprof nextest");
    output.exits_with(1).says("cargo install --locked cargo-nextest");
}
