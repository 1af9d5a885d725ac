//! What a user may not see is left unseen, with its true size and the command that gets it.

use super::*;

#[test]
fn without_perf_event_cpu_time_has_its_size_but_no_stacks_and_waits_have_theirs() {
    let scratch = server();
    scratch.sh("gcc without-perf.c -o without-perf");
    let running = Running::as_user(&scratch, "./server steady");
    let advice = format!(
        "`sudo {} attach {}` gets the rest",
        scratch.path("tool").display(),
        running.0.id()
    );
    running.attach(&scratch, &format!("{} ./without-perf", as_user())).prints(&advice);
    let report = scratch.report("run");
    assert!(report.0["cpu_seconds"].as_f64().unwrap() > 0.0);
    assert_eq!(report.percent("[stack unseen]", "self_seconds").round(), 100.0);
    assert_eq!(report.warnings().first(), Some(&"unsampled-time"));
    scratch.sh("cargo-gprof report run --measure wait").prints("await_input");
}

#[test]
fn time_in_the_kernel_is_its_callers_or_unseen_and_never_another_functions() {
    let scratch = server();
    let running = Running::as_user(&scratch, "./server kernel");
    for prefix in [as_user(), ""] {
        running.attach(&scratch, prefix);
        let report = scratch.report("run");
        let sees_kernel = !report.0["measures"]["kernel"].is_null();
        let bearer = if sees_kernel { "copy_zeros" } else { "[stack unseen]" };
        assert!(report.percent(bearer, "total_seconds") > 60.0, "{:#?}", report.list("functions"));
        assert!(sees_kernel || report.warnings().contains(&"unsampled-time"));
    }
}

/// Only root can play two users. Anyone else tries the first process, which is root's.
#[test]
fn another_users_process_has_only_its_sums_and_a_run_under_sudo_is_the_callers() {
    let scratch = server();
    if as_user().is_empty() {
        scratch.sh("./tool attach 1 --for 200ms").prints("attach 1` gets the rest");
        return;
    }
    let running = Running::start(&scratch, "./server steady");
    running.attach(&scratch, as_user()).prints("gets the rest");
    assert!(scratch.report("run").functions("heavy").is_empty());

    let pid = running.0.id();
    scratch
        .sh(&format!("SUDO_UID=65534 SUDO_GID=65534 ./tool attach {pid} --for 500ms -o page.html"));
    assert!(scratch.report("gprof-runs/run-1").samples("heavy") > 0);
    assert_eq!(scratch.sh("find gprof-runs page.html ! -uid 65534").stdout, "");
}
