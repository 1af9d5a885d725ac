//! How long each wait is found to be.

use super::*;
use crate::support::assert_share;

fn waits_beside_a_busy_thread(launcher: &str) {
    let scratch = Scratch::with_cases();
    scratch.sh("gcc -O1 -g -pg -pthread waits.c -o p && gcc without-perf.c -o without-perf");
    scratch.sh(&format!("{launcher} {RECORD} -- ./p")).prints("interrupted 0");
    let stacks = Stacks::waits(&scratch);
    stacks.assert_about("holder", 0.6);
    // These two last until another thread has had a core.
    let [locked, reading] = ["lock_store", "read_reply"].map(|name| stacks.seconds(name));
    assert_at_least(&scratch, locked + reading, 0.65);
    assert!(locked > 0.45 && reading > 0.2, "{:#?}", stacks.0);
    assert_never_waits(&scratch, "busy");

    let report = scratch.report("run");
    let message = message(&report, "mostly-waiting");
    assert!(message.contains("lock_store (lock)"), "{message}");
    assert!(message.contains("holder (sleep)"), "{message}");
    assert!(
        report.finding("mostly-waiting").unwrap()["help"].to_string().contains("--measure wait")
    );
}

#[test]
fn a_busy_thread_hides_no_wait_and_none_is_interrupted() {
    waits_beside_a_busy_thread("");
}

#[test]
fn waits_need_no_perf_event() {
    waits_beside_a_busy_thread("./without-perf");
}

#[test]
fn many_short_waits_count_as_much_as_one_long_one() {
    let scratch = scene("lengths");
    let stacks = Stacks::waits(&scratch);
    stacks.assert_about("once", 0.4);
    let [brief, longer] = ["brief", "longer"].map(|name| stacks.seconds(name));
    assert_at_least(&scratch, brief + longer, 0.7);
    // A poll comes every 5 ms, and less often on a busy machine.
    assert_share("brief", 100.0 * brief / (brief + longer), 26.0, 100.0);
    let rows = rows(&scratch, "");
    assert_eq!(rows.iter().find(|row| row[FUNCTION] == "brief").unwrap()[CALLS], "1,000");
}

#[test]
fn time_without_a_core_is_no_wait() {
    let scratch = scene("crowded");
    assert_never_waits(&scratch, "spin");
    // Each of the two is ready while the other runs.
    let ready = Stacks::of(&scratch, "--measure ready").seconds("[ready]");
    assert!(ready > 0.12, "{ready}");
    scratch.sh("cargo-gprof report run --measure wait").prints("of run-queue time");
    assert_eq!(scratch.report("run").finding("mostly-waiting"), None);
}

#[test]
fn an_ordinary_user_sees_the_waits_of_children_and_orphans() {
    let scratch = scenes();
    scratch.sh(&format!("{} ./tool exec --out run -- ./scenes family", unprivileged(&scratch)));
    let stacks = Stacks::waits(&scratch);
    stacks.assert_about("once", 0.4);
    stacks.assert_about("in_child", 0.4);
    assert_eq!(scratch.report("run").finding("waits-unseen"), None);
}

#[test]
fn the_waits_of_a_shell_around_the_program_are_left_out_and_repeats_add_up() {
    let scratch = scenes();
    scratch.sh(&format!("{RECORD} --repeat 2 -- sh -c 'sleep 0.2; ./scenes once; true'"));
    let stacks = Stacks::waits(&scratch);
    stacks.assert_about("once", 0.8);
    stacks.assert_about("[sleep]", 0.8);
    assert!(!stacks.has("[child]"), "{:#?}", stacks.0);
}

#[test]
fn a_paused_program_has_no_waits() {
    let stacks = Stacks::waits(&scene("paused"));
    stacks.assert_about("once", 0.4);
    stacks.assert_about("[sleep]", 0.4);
    assert!(!stacks.has("unwanted"), "{:#?}", stacks.0);
}

#[test]
fn a_wait_is_spread_over_the_moments_that_it_covers() {
    let scratch = scenes();
    scratch.try_sh(&format!("{RECORD} --duration 1500ms -- ./scenes for_ever"));
    Stacks::of(&scratch, "--measure wait --from 750ms --to 1250ms").assert_about("for_ever", 0.5);
}
