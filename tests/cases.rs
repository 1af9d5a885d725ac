//! The programs in `cases/`, whose right profiles are known by construction.

use toml_edit::{DocumentMut, Item};

use crate::support::{Report, Scratch, assert_share};

/// All that a case may say. A misspelt key would check nothing.
const KEYS: &str =
    "build args status stdout calls arcs self total absent findings not_found quiet defeats_tick";

fn expected() -> DocumentMut {
    parse(include_str!("cases/expected.toml"))
}

fn parse(text: &str) -> DocumentMut {
    let cases: DocumentMut = text.parse().unwrap();
    for (name, case) in cases.iter() {
        for (key, _) in case.as_table().unwrap() {
            assert!(KEYS.split(' ').any(|known| known == key), "unknown key `{key}` in [{name}]");
        }
    }
    cases
}

#[test]
#[should_panic = "unknown key `call` in [control]"]
fn a_misspelt_key_is_refused() {
    parse("[control]\ncall = { heavy = 30 }");
}

fn texts<'a>(case: &'a Item, key: &str) -> Vec<&'a str> {
    let items = case.get(key).into_iter().flat_map(|list| list.as_array().unwrap());
    items.map(|item| item.as_str().unwrap()).collect()
}

fn figures<'a>(case: &'a Item, key: &str) -> Vec<(&'a str, u64)> {
    let table = case.get(key).into_iter().flat_map(|table| table.as_table_like().unwrap().iter());
    table.map(|(name, figure)| (name, figure.as_integer().unwrap() as u64)).collect()
}

/// The start of the command that records a case in one of the four ways.
fn recording(way: &str, scratch: &Scratch) -> String {
    match way {
        "timer" | "tick" => {
            let flag = if way == "tick" { "-DNO_WRITABLE_CODE" } else { "" };
            scratch.sh(&format!("gcc {flag} without-perf.c -o without-perf"));
            "./without-perf cargo-gprof exec".to_owned()
        }
        runtime => format!("cargo-gprof exec --runtime {runtime}"),
    }
}

fn profile(name: &str, case: &Item, way: &str) -> Report {
    let text = |key| case.get(key).map(|text| text.as_str().unwrap());
    let scratch = Scratch::with_cases();
    scratch.sh(text("build").unwrap_or(&format!("gcc -O1 -g -pg -pthread {name}.c -o p")));
    let arguments = texts(case, "args").join(" ");
    scratch
        .try_sh(&format!("{} --out run -- ./p {arguments}", recording(way, &scratch)))
        .exits_with(case.get("status").map_or(0, |status| status.as_integer().unwrap()) as i32)
        .prints(text("stdout").unwrap_or_default());
    scratch.report("run")
}

fn check(name: &str, way: &str) {
    let case = &expected()[name];
    let report = profile(name, case, way);
    if matches!(way, "timer" | "tick") {
        assert_eq!(report.0["clock"], way);
    }
    for (function, calls) in figures(case, "calls") {
        assert_eq!(report.calls(function), calls, "calls of {function}");
    }
    for (arc, calls) in figures(case, "arcs") {
        let (caller, callee) = arc.split_once(" -> ").unwrap();
        assert_eq!(report.arc_calls(caller, callee), calls, "calls of {arc}");
    }
    let is_excused = case.get("defeats_tick").is_some()
        && way == "tick"
        && report.finding("biased-samples").is_some();
    for kind in ["self", "total"].into_iter().filter(|_| !is_excused) {
        for (function, share) in figures(case, kind) {
            let seen = report.percent(function, &format!("{kind}_seconds"));
            assert_share(function, seen, share as f64, report.0["samples"].as_f64().unwrap());
        }
    }
    for function in texts(case, "absent") {
        assert_eq!(report.calls(function) + report.arc_calls(function, "*"), 0, "{function}");
        assert_eq!(report.seconds(function, "self_seconds"), 0.0, "{function}");
    }
    for code in texts(case, "findings") {
        assert!(report.finding(code).is_some(), "no {code} in {}", report.0["findings"]);
    }
    for code in texts(case, "not_found") {
        assert_eq!(report.finding(code), None);
    }
    if case.get("quiet").is_some_and(|quiet| quiet.as_bool().unwrap()) {
        assert!(report.warnings().is_empty(), "{}", report.0["findings"]);
    }
}

macro_rules! cases {
    ($way:ident: $($name:ident)*) => {
        mod $way {
            $(#[test]
            fn $name() {
                super::check(stringify!($name), stringify!($way));
            })*
        }
    };
    (all under $way:ident: $($name:ident)*) => {
        cases!($way: $($name)*);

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
    exec_timer chdir_exit abrupt_exit abrupt_term abrupt_kill paused nested_function
    cxx20_names after_sleep control_loop short_threads brief_threads
    signalled uninterrupted brief_run deep_stack very_deep_stack self_cancel
}

// As in a container, which refuses `perf_event`.
cases! { timer:
    control_loop brief_threads signalled uninterrupted self_cancel masked_signals
}

// As in a service that may not make its code writable either.
cases! { tick:
    after_sleep control_loop kernel_time self_cancel eintr
}

// Those that a gmon.out has room for, and that GNU gprof nonetheless gets wrong or says nothing of.
cases! { glibc:
    control inlined dead_code_inlined dead_code clones split_cold rust_names caller_rounding
    chdir_exit
}
