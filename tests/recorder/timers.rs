//! Where `perf_event` is refused: wall-clock timers, and the guards that hide them from the program.

use super::*;

const AARCH64: [&str; 2] = ["aarch64-linux-gnu-gcc", "qemu-aarch64 -L /usr/aarch64-linux-gnu"];

fn guarded_by(compiler: &str) -> Scratch {
    let scratch = built_by(&format!("{compiler} -fexceptions -rdynamic"), "guarded");
    scratch.sh(&format!("{compiler} -O2 -shared -fPIC -DPLUGIN guarded.c -o plugin.so"));
    build_without_perf(&scratch);
    scratch
}

/// A scene fails if it was disturbed.
#[track_caller]
fn play(scratch: &Scratch, command: &str, clock: &str) -> Report {
    scratch.sh(&format!("./without-perf {RECORD} -- {command}"));
    let report = scratch.report("run");
    assert_eq!(report.0["clock"], clock, "{command}");
    assert!(report.samples("work") > 0, "{command}");
    report
}

fn is_undisturbed(scenes: &str) {
    let scratch = guarded_by("gcc");
    for scene in scenes.split(' ') {
        play(&scratch, &format!("./guarded {scene}"), "timer");
    }
}

scenarios! { is_undisturbed:
    no_sleep_is_cut_short_and_no_idle_thread_woken = "sleeps idle",
    libraries_are_guarded_before_their_constructors_run = "plugins",
    a_blocked_thread_can_be_cancelled_and_its_user_changed = "cancellation change_user",
    children_and_signal_actions_are_as_without_us = "children actions",
    generated_code_without_system_calls_keeps_the_timers = "generated_work",
}

#[cfg(target_arch = "x86_64")]
scenarios! { is_undisturbed:
    a_guard_keeps_the_flags_the_registers_and_the_red_zone = "registers",
}

#[test]
fn code_that_cannot_be_guarded_gets_the_tick() {
    let scratch = guarded_by("gcc");
    for scene in ["generated_calls", "writable_code"] {
        play(&scratch, &format!("./guarded {scene}"), "tick");
    }
}

#[test]
fn a_cheap_system_call_is_not_billed_for_its_guard() {
    let scratch = built("clocks");
    build_without_perf(&scratch);
    scratch.sh(&format!("./without-perf {RECORD} --rate 4000 -- ./clocks cheap_calls"));
    let report = whole_report(&scratch);
    assert_eq!(report.0["clock"], "timer");
    // With the guard's cost it has 70%. That cost is itself an estimate, so the samples give no margin.
    let share = report.percent("asks_for_user", "total_seconds");
    assert!((40.0..62.0).contains(&share), "{share}% for 50%");
}

#[test]
fn a_loop_that_spins_in_step_with_the_tick_gets_its_true_shares() {
    let scratch = guarded_by("gcc");
    let report = play(&scratch, "./guarded in_step >share", "timer");
    report.assert_split("work", "other_work", scratch.read("share").trim().parse().unwrap());
}

#[test]
fn a_handler_that_interrupts_a_sleep_gets_its_own_time() {
    let report = play(&guarded_by("gcc"), "./guarded in_handlers", "timer");
    report.assert_split("work", "other_work", 50.0);
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_program_with_system_calls_of_its_own_still_counts_on_the_fast_path() {
    let command = "./without-perf cargo-gprof exec {} -- ./guarded hot_calls";
    let report = crate::fast_path::on_both_paths(&guarded_by("gcc"), command, 80);
    assert_eq!((report.calls("tick"), &report.0["clock"]), (30_000_000, &"timer".into()));
}

#[test]
fn a_wait_has_its_whole_stack_and_a_long_call_its_time_in_the_kernel() {
    let scratch = guarded_by("gcc");
    play(&scratch, "./guarded idle", "timer");
    let waits = scratch.sh("cargo-gprof report run --measure wait --format folded").stdout;
    assert!(waits.contains("main;idle;usleep;") && !waits.contains("guard_"), "{waits}");

    let report = play(&scratch, "./guarded in_kernel", "timer");
    report.assert_split("read_zeros", "work", 50.0);
    let kernel = &report.functions("read_zeros")[0]["measures"]["kernel"]["total"];
    assert!(kernel.as_f64().unwrap() > 0.8 * report.seconds("read_zeros", "total_seconds"));
}

#[test]
fn aarch64_has_guards_too() {
    let [compiler, qemu] = AARCH64;
    let scratch = guarded_by(compiler);
    for scene in ["sleeps", "plugins", "cancellation", "change_user", "actions"] {
        play(&scratch, &format!("{qemu} ./guarded {scene}"), "timer");
    }
    // Timers serve until the code is generated, which under qemu can be a notable part of the run.
    scratch.sh(&format!("./without-perf {RECORD} -- {qemu} ./guarded generated_calls"));
    assert_ne!(scratch.report("run").0["clock"], "timer");
}
