//! The programs in `cases/`, whose right profiles are known by construction.

use toml_edit::{DocumentMut, Item};

use crate::support::{Report, Scratch};

/// How many percentage points a share of the time may be off. A busy machine stays well inside.
const MARGIN: f64 = 20.0;

fn expected() -> DocumentMut {
    include_str!("cases/expected.toml").parse().unwrap()
}

fn texts<'a>(case: &'a Item, key: &str) -> Vec<&'a str> {
    let items = case.get(key).and_then(Item::as_array).into_iter().flatten();
    items.map(|item| item.as_str().unwrap()).collect()
}

fn figures<'a>(case: &'a Item, key: &str) -> Vec<(&'a str, u64)> {
    let table = case.get(key).and_then(Item::as_inline_table).into_iter().flatten();
    table.map(|(name, figure)| (name, figure.as_integer().unwrap() as u64)).collect()
}

fn profile(name: &str, case: &Item, runtime: &str) -> Report {
    let text = |key| case.get(key).and_then(Item::as_str);
    let scratch = Scratch::with_cases();
    scratch.sh(text("build").unwrap_or(&format!("gcc -O1 -g -pg -pthread {name}.c -o p")));
    let arguments = texts(case, "args").join(" ");
    scratch
        .try_sh(&format!("cargo-gprof exec --runtime {runtime} --out run -- ./p {arguments}"))
        .exits_with(case.get("status").and_then(Item::as_integer).unwrap_or(0) as i32)
        .prints(text("stdout").unwrap_or_default());
    scratch.report("run")
}

fn check(name: &str, runtime: &str) {
    let case = &expected()[name];
    let report = profile(name, case, runtime);
    for (function, calls) in figures(case, "calls") {
        assert_eq!(report.calls(function), calls, "calls of {function}");
    }
    for (arc, calls) in figures(case, "arcs") {
        let (caller, callee) = arc.split_once(" -> ").unwrap();
        assert_eq!(report.arc_calls(caller, callee), calls, "calls of {arc}");
    }
    for kind in ["self", "total"] {
        for (function, share) in figures(case, kind) {
            let seen = report.percent(function, &format!("{kind}_seconds"));
            assert!((seen - share as f64).abs() <= MARGIN, "{function} has {seen:.0}% {kind}");
        }
    }
    for function in texts(case, "absent") {
        assert_eq!(report.calls(function) + report.arc_calls(function, "*"), 0, "{function}");
        assert_eq!(report.seconds(function, "self_seconds"), 0.0, "{function}");
    }
    for code in texts(case, "findings") {
        assert!(report.finding(code).is_some(), "no {code} in {}", report.0["findings"]);
    }
    if case.get("quiet").is_some() {
        assert!(report.warnings().is_empty(), "{}", report.0["findings"]);
    }
}

macro_rules! cases {
    ($runtime:ident: $($name:ident)*) => {
        mod $runtime {
            $(#[test]
            fn $name() {
                super::check(stringify!($name), stringify!($runtime));
            })*
        }
    };
    (all under $runtime:ident: $($name:ident)*) => {
        cases!($runtime: $($name)*);

        #[test]
        fn every_case_is_tried() {
            let expected = expected();
            let names: Vec<&str> = expected.iter().map(|(name, _)| name).collect();
            assert_eq!(names, [$(stringify!($name)),*]);
        }
    };
}

cases! { all under builtin:
    control control_optimized control_clang control_fentry control_static control_debuglink
    control_without_pg inlined dead_code_unoptimized dead_code_inlined dead_code short_run sleeping
    caller_cost clones split_cold rust_names same_name_static caller_rounding arc_overflow arguments
    thread_counts masked_signals eintr shared_lib libc_time kernel_time libc_callback fork_child
    exec_timer chdir_exit abrupt_exit abrupt_term abrupt_kill paused
}

// Those that a gmon.out has room for, and that GNU gprof nonetheless gets wrong or says nothing of.
cases! { glibc:
    control inlined dead_code_inlined dead_code clones split_cold rust_names caller_rounding
    chdir_exit
}
