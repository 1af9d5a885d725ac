//! `test` and `bench` give a profile for each program.

use super::mixed;
use crate::support::Report;

#[test]
fn each_test_and_benchmark_program_gets_its_own_run_and_report() {
    let scratch = mixed();
    let steps = |run: &str| scratch.report(run).calls("c_step");

    let output =
        scratch.sh("cargo gprof test --out runs -o tests.json").says("doctests are skipped");
    output.prints("test unit ... ok").prints("test integration ... ok");
    assert_eq!([steps("runs/mixed"), steps("runs/outside")], [11, 22]);
    assert_eq!(Report::parse(&scratch.read("tests-outside.json")).calls("c_step"), 22);

    scratch.sh("cargo gprof test --lib --out filtered no_such_test").prints("1 filtered out");
    assert_eq!(steps("filtered"), 0);

    scratch.try_sh("FAIL=1 cargo gprof test --out first").exits_with(101);
    assert!(scratch.path("first/mixed").exists() && !scratch.path("first/outside").exists());
    scratch.try_sh("FAIL=1 cargo gprof test --no-fail-fast").exits_with(101);
    assert_eq!(steps(""), 22);

    scratch.sh("cargo gprof test --tests --out all").prints("test unit ... ok");
    assert_eq!(steps("all/outside"), 22);

    scratch.sh("cargo gprof bench --bench steps");
    assert_eq!(steps(""), 33);
    scratch.try_sh("cargo gprof run --bench steps").exits_with(2).says("cargo gprof bench");
}
