//! `diff --fail-on` on real Rust programs.

use std::fs;

use serde_json::Value;

use super::rust_only;
use crate::support::{Report, Scratch, repository};

const GATE: &str = "--fail-on calls=5%";

fn races() -> Scratch {
    rust_only(&fs::read_to_string(repository("tests/fixtures/cargo/races.rs")).unwrap())
}

#[test]
fn races_and_hash_seeds_pass_a_gate_that_a_few_more_calls_of_own_code_trip() {
    let scratch = races();
    for flags in ["", "--count-inlined"] {
        let run = |arguments: &str| scratch.sh(&format!("cargo gprof run -q {flags} {arguments}"));
        run("-o old.json");
        for _ in 0..2 {
            run("");
            scratch.sh(&format!("cargo-gprof diff old.json {GATE}"));
        }
        run("-- audits");
        let failed = scratch.try_sh(&format!("cargo-gprof diff old.json {GATE} --format json"));
        let diff = Report::parse(&failed.exits_with(3).says("app::audit: 30 -> 60 calls").stdout);
        let names_audit = |it: &Value| it["function"].as_str().unwrap().contains("app::audit");
        assert!(diff.list("violations").iter().all(names_audit), "{}", diff.0["violations"]);
    }
    scratch.sh("cargo gprof run -q --count-inlined -- scans");
    scratch.try_sh(&format!("cargo-gprof diff old.json {GATE}")).exits_with(3);
    scratch.sh("cargo gprof run -q");
    let unlike = scratch.try_sh(&format!("cargo-gprof diff old.json {GATE}"));
    unlike.exits_with(1).says("make both with `--count-inlined`");
}

#[test]
fn half_as_many_requests_again_fail_whatever_they_are_called() {
    let scratch =
        rust_only(&fs::read_to_string(repository("tests/fixtures/cargo/requests.rs")).unwrap());
    let program = scratch.sh("cargo gprof build -q").stdout;
    for work in ["messages", "sensors", "sort", "lookups"] {
        let gate = |times: u32| {
            scratch.sh(&format!("cargo-gprof exec --out new -- {} {work} {times}", program.trim()));
            scratch.try_sh(&format!("cargo-gprof diff old.json new {GATE}"))
        };
        scratch.sh(&format!("cargo-gprof exec -o old.json -- {} {work} 2000", program.trim()));
        let same = gate(2000).success().stdout;
        assert!(same.lines().count() <= 25, "{same}");
        gate(3000).exits_with(3).prints("The arguments differ");
    }
}

#[test]
fn each_test_program_is_compared_with_itself_under_one_verdict() {
    let test = |calls: &str| {
        format!(
            "#[inline(never)] fn work(x: u32) {{ std::hint::black_box(x); }}
             #[test] fn it() {{ (0..{calls}).for_each(work); }}"
        )
    };
    let scratch = rust_only("fn main() {}");
    scratch.write("tests/few.rs", test(r#"std::env::var("N").unwrap().parse().unwrap()"#));
    scratch.write("tests/many.rs", test("5000"));
    let diff = |paths: &str| scratch.try_sh(&format!("cargo-gprof diff {paths} {GATE}"));

    scratch.sh("N=30 cargo gprof test -q --out old -o base.json");
    diff("").exits_with(1).says("no second run");
    scratch.sh("N=30 cargo gprof test -q");
    diff("").success().prints("Passed");
    scratch.sh("N=60 cargo gprof test -q --out new");
    for paths in ["", "old", "old new", "base.json", "old/few new"] {
        let failed = diff(paths).exits_with(3).says("few::work in few: 30 -> 60 calls");
        assert_eq!(failed.stdout.matches("Failed").count(), 1);
    }
    for tool in ["test", "nextest"] {
        scratch.sh(&format!("N=30 cargo gprof {tool} --test few --count-inlined"));
        let report = scratch.report("");
        assert_eq!([report.calls("few::work"), report.calls("few::it")], [30, 1], "{tool}");
        assert!(report.finding("unrepeatable").is_none(), "{tool}");
    }
    scratch.try_sh("N=none cargo gprof test -q --out new").exits_with(101);
    diff("old new").exits_with(1).says("the new suite lacks the runs of 1 program");
}
