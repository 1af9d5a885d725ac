//! The recorder takes little, needs no rights after its start, and asks little of glibc.

use std::collections::BTreeSet;

use super::*;

#[test]
fn a_server_that_gives_up_its_rights_has_all_its_children_counted() {
    let report = profile(&built("limits"), "./limits forking_server");
    assert_eq!(report.calls("tick"), 3000);
    assert!(report.seconds("work", "total_seconds") > 0.0);
}

fn runs_and_is_sampled(command: &str) {
    let scratch = built("limits");
    scratch.sh(&format!("{} ./tool exec --out run -- {command}", unprivileged(&scratch)));
    let report = scratch.report("run");
    assert_eq!((report.calls("work"), report.finding("tight-limit")), (1, None));
    assert!(report.seconds("work", "total_seconds") > 0.0);
}

scenarios! { runs_and_is_sampled:
    a_program_may_lock_its_memory_under_the_usual_limit =
        "prlimit --memlock=8388608 ./limits locked",
    a_program_may_have_few_addresses = "prlimit --as=20000000 ./limits few_addresses",
    a_program_gets_every_timer_that_its_limit_allows =
        "unshare --map-current-user prlimit --sigpending=2 ./limits own_timers",
}

#[test]
fn a_failure_under_a_tight_limit_names_the_recorder_as_a_possible_cause() {
    let scratch = built("limits");
    let record = format!("{} ./tool exec --out run --", unprivileged(&scratch));
    for (limit, scenario, advice) in [
        ("--memlock=100000", "locked", "ulimit -l"),
        ("--as=10000000", "few_addresses", "ulimit -v"),
        ("--sigpending=0", "own_timers", "ulimit -i"),
    ] {
        let output = scratch.try_sh(&format!("{record} prlimit {limit} ./limits {scenario}"));
        output.exits_with(99).says("warning[tight-limit]").says("--runtime glibc").says(advice);
    }
}

#[test]
fn a_signal_stack_that_is_too_small_for_a_sample_still_serves_the_programs_handlers() {
    for bytes in [4000, 19_000] {
        let scratch = built_by(&format!("gcc -rdynamic -DFRAME_BYTES={bytes}"), "limits");
        record(&scratch, "./limits signal_stack").prints("own stack");
    }
}

#[test]
fn the_recorder_needs_nothing_that_glibc_2_17_lacks() {
    let scratch = Scratch::new();
    record(&scratch, r#"sh -c 'cp "${LD_PRELOAD%%:*}" recorder.so'"#);
    assert!(!scratch.sh("readelf --version-info recorder.so").stdout.contains("GLIBC"));

    // Each old function is still there under the version that first had it.
    let glibc = "$(ldd recorder.so | grep -o '/[^ ]*')";
    let exports = scratch.sh(&format!("nm -D --defined-only --just-symbols {glibc}")).stdout;
    let old = regex::Regex::new(r"(?m)^(\w+)@+GLIBC_2\.(\d|1[0-7])(\.\d+)?$").unwrap();
    let old: BTreeSet<_> = old.captures_iter(&exports).map(|found| found[1].to_owned()).collect();
    let imports = scratch.sh("nm -D --undefined-only --just-symbols recorder.so").stdout;
    assert!(imports.contains("getauxval"), "{imports}");
    for name in imports.lines() {
        assert!(old.contains(name), "glibc 2.17 has no `{name}`");
    }
}
