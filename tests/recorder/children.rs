//! The recorder follows a program into what it starts.

use super::*;

fn with_parent() -> Scratch {
    let scratch = built("worker");
    compile(&scratch, "gcc", "parent");
    scratch
}

fn thirteen_workers_are_counted(scenario: &str) {
    assert_eq!(profile(&with_parent(), &format!("./parent {scenario}")).calls("tick"), 130);
}

scenarios! { thirteen_workers_are_counted:
    every_way_to_start_a_program_takes_the_recorder_along = "every_way",
    so_it_does_after_clearenv = "cleared",
}

#[test]
fn a_script_gives_the_profile_of_the_pg_programs_in_it() {
    let scratch = built("worker");
    scratch.write("job", "./worker 1 50\nenv -i ./worker 20 | cat\n(cd / && $OLDPWD/worker 300) &");
    let report = profile(&scratch, "sh job");
    assert_eq!((report.calls("tick"), report.calls("main")), (321, 3));
    assert_mostly_beneath(&report, "work");
}

#[test]
fn make_check_may_build_run_and_delete_its_programs() {
    let scratch = built("worker");
    let recipe = format!("gcc {FLAGS} -Dtick=$@ worker.c -o $@ && ./$@ 7 && rm $@");
    scratch.write("Makefile", format!("check: first second\nfirst second:\n\t{recipe}\n"));
    let report = profile(&scratch, "make -j2 check");
    assert_eq!((report.calls("first"), report.calls("second")), (7, 7));
    assert!(report.list("functions").iter().all(|function| function["module"] != "cc1"));
}

#[test]
fn a_daemon_is_followed_to_its_end() {
    let report = profile(&with_parent(), "./parent busy_daemon");
    assert_eq!(report.calls("serve"), 1);
}

#[test]
fn an_idle_daemon_is_left_running_with_a_warning() {
    let scratch = with_parent();
    record(&scratch, "./parent idle_daemon").says("lossy-counts").says("--duration");
    assert_eq!(scratch.report("run").calls("serve"), 1);
}

#[test]
fn a_child_of_another_user_runs_undisturbed_and_is_reported() {
    let output = record(&with_parent(), "./parent another_user");
    assert!(!output.stderr.contains("ld.so"), "{}", output.stderr);
    assert_eq!(output.stderr.contains("as another user"), output.stdout == "1");
}

#[test]
fn a_static_program_falls_back_to_glibc_also_from_a_script() {
    let scratch = built_by("gcc -static", "worker");
    for command in ["./worker 5", "sh -c './worker 5; true'"] {
        record(&scratch, command);
        let report = scratch.report("run");
        assert_eq!(report.calls("tick"), 5, "{command}");
        assert_eq!(report.finding("basic-runtime").unwrap()["level"], "note");
    }
}

#[test]
fn a_static_program_among_dynamic_ones_is_reported_as_lost() {
    let scratch = built_by("gcc -static", "worker");
    compile(&scratch, "gcc", "parent");
    record(&scratch, "./parent every_way").says("lossy-counts").says("worker is static");
}

#[test]
fn glibcs_runtime_finds_the_program_of_a_script() {
    let scratch = built("worker");
    scratch.sh(&format!("{RECORD} --runtime glibc -- sh -c './worker 5 300; true'"));
    assert_eq!(scratch.report("run").calls("tick"), 5);
}
