//! The builtin runtime, on the programs in `tests/fixtures/recorder`.

mod aarch64;
mod children;
mod clocks;
mod counts;
mod endings;
mod job_control;
mod library_calls;
mod limits;
mod manners;
mod off_cpu;
mod plugins;
mod stacks;
mod surroundings;
mod timers;
mod undisturbed;

use crate::support::{Output, Report, Scratch, TOOL};

const RECORD: &str = "cargo-gprof exec --out run";
const FLAGS: &str = "-O1 -g -pg -pthread -Wall -Wextra -Werror";

/// The fixtures, with `NAME.c` built as `NAME`.
fn built_by(compiler: &str, name: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/recorder");
    compile(&scratch, compiler, name);
    scratch
}

fn built(name: &str) -> Scratch {
    built_by("gcc", name)
}

fn compile(scratch: &Scratch, compiler: &str, name: &str) {
    scratch.sh(&format!("{compiler} {FLAGS} {name}.c -o {name}"));
}

/// `./without-perf COMMAND` runs it with `perf_event` refused.
fn build_without_perf(scratch: &Scratch) {
    scratch.write("without-perf.c", include_str!("../cases/without-perf.c"));
    scratch.sh("test -e without-perf || gcc without-perf.c -o without-perf");
}

/// Records a command that must succeed.
#[track_caller]
fn record(scratch: &Scratch, command: &str) -> Output {
    scratch.sh(&format!("{RECORD} -- {command}"))
}

/// The report on a command that must succeed, with nothing dropped.
#[track_caller]
fn profile(scratch: &Scratch, command: &str) -> Report {
    record(scratch, command);
    whole_report(scratch)
}

#[track_caller]
fn whole_report(scratch: &Scratch) -> Report {
    let report = scratch.report("run");
    for code in ["lossy-counts", "basic-runtime", "no-profile"] {
        assert_eq!(report.finding(code), None);
    }
    report
}

#[track_caller]
fn assert_mostly_beneath(report: &Report, name: &str) {
    let share = report.percent(name, "total_seconds");
    assert!(share > 80.0, "{name} has {share:.0}%: {:#?}", report.list("functions"));
}

/// A prefix that runs a command without root's rights, and a copy of ours that it can reach.
fn unprivileged(scratch: &Scratch) -> &'static str {
    scratch.sh(&format!("ln '{TOOL}' tool 2>/dev/null || cp '{TOOL}' tool; chmod 777 ."));
    match scratch.sh("id -u").stdout.trim() {
        "0" => "setpriv --reuid 65534 --regid 65534 --clear-groups",
        _ => "",
    }
}

/// One test for each scenario of a fixture, which `check` gets the name of.
macro_rules! scenarios {
    ($check:ident: $($test:ident = $scenario:literal,)*) => {$(
        #[test]
        fn $test() {
            $check($scenario);
        }
    )*};
}
use scenarios;
