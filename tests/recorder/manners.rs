//! The program behaves as it does without us, and is still sampled. It checks that itself.

use super::*;

fn behaves(scenario: &str) {
    let report = profile(&built("manners"), &format!("./manners {scenario}"));
    assert_eq!(report.calls("work"), 1);
    let seconds = report.seconds("work", "total_seconds");
    assert!((0.12..0.3).contains(&seconds), "{seconds}");
}

scenarios! { behaves:
    a_program_keeps_its_own_sigprof_and_timers = "own_timers",
    a_program_keeps_every_realtime_signal = "every_signal",
    a_program_may_block_and_reset_every_signal = "no_signals",
    a_program_may_do_so_without_libc = "no_signals_without_libc",
    a_program_may_close_every_descriptor = "no_descriptors",
    a_small_signal_stack_is_neither_replaced_nor_overrun = "signal_stack",
    threads_can_be_cancelled = "cancellation",
    no_sleep_is_interrupted_and_errno_is_kept = "short_sleeps",
    a_fork_with_gigabytes_mapped_ends = "big_fork",
}

#[test]
fn the_program_keeps_its_streams_and_exit_status() {
    let line = format!("echo in | {RECORD} -- sh -c 'cat; echo error >&2; exit 7'");
    let output = Scratch::new().try_sh(&line).exits_with(7);
    assert_eq!((output.stdout.as_str(), output.stderr.lines().next()), ("in\n", Some("error")));
}

#[test]
fn the_program_gets_no_descriptor_of_ours() {
    let (scratch, list) = (Scratch::new(), "ls /proc/self/fd");
    assert_eq!(record(&scratch, list).stdout, scratch.sh(list).stdout);
}

#[test]
fn the_program_inherits_which_signals_are_blocked_and_ignored() {
    let (scratch, show) = (Scratch::new(), "grep -E '^Sig(Blk|Ign)' /proc/self/status");
    let masks = |command: &str| {
        let status = scratch.sh(&format!("trap '' HUP USR1; {command} {show}")).stdout;
        let hex = status.lines().map(|line| u64::from_str_radix(&line[8..], 16).unwrap());
        // The real-time signals begin with two that are glibc's own.
        hex.map(|mask| mask & !(0b11 << 31)).collect::<Vec<_>>()
    };
    assert_eq!(masks(&format!("{RECORD} --")), masks(""));
}

#[test]
fn sanitized_programs_run_and_are_counted() {
    for sanitizer in ["address", "undefined", "thread"] {
        let scratch = built_by(&format!("gcc -fsanitize={sanitizer}"), "worker");
        // ThreadSanitizer needs the addresses that older kernels chose.
        let command = "env ASAN_OPTIONS=detect_leaks=0 setarch -R ./worker 5 100";
        let report = profile(&scratch, command);
        assert_eq!(report.calls("tick"), 5, "{sanitizer}");
        assert!(report.seconds("work", "total_seconds") > 0.05, "{sanitizer}");
    }
}
