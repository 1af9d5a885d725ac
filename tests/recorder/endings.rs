//! However a program ends, the profile up to then is kept.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use super::*;

#[track_caller]
fn assert_work_is_kept(scratch: &Scratch) {
    let report = whole_report(scratch);
    assert_eq!(report.calls("*work"), 4);
    assert!(report.seconds("*work", "total_seconds") > 0.0);
}

#[test]
fn a_crash_keeps_the_profile_and_its_status() {
    let scratch = built("endings");
    for (ending, signal) in [("abort", libc::SIGABRT), ("segfault", libc::SIGSEGV)] {
        scratch.try_sh(&format!("{RECORD} -- ./endings {ending}")).exits_with(128 + signal);
        assert_work_is_kept(&scratch);
    }
}

#[test]
fn a_rust_panic_and_a_stack_overflow_keep_the_profile_and_their_messages() {
    let scratch = built("worker");
    let flags = "-O -g -Zinstrument-mcount -Cforce-frame-pointers -Clink-arg=-pg";
    scratch.sh(&format!("RUSTC_BOOTSTRAP=1 rustc {flags} crash.rs"));
    scratch.try_sh(&format!("{RECORD} -- ./crash")).exits_with(101).says("on purpose");
    assert_work_is_kept(&scratch);
    let overflow = scratch.try_sh(&format!("{RECORD} -- ./crash deeply"));
    overflow.exits_with(128 + libc::SIGABRT).says("has overflowed its stack");
    assert_work_is_kept(&scratch);
}

#[test]
fn a_duration_ends_with_sigterm_and_then_sigkill() {
    let scratch = built("endings");
    for (ending, signal) in [("forever", libc::SIGTERM), ("stubborn", libc::SIGKILL)] {
        let line = format!("{RECORD} --duration 2s -- ./endings {ending}");
        scratch.try_sh(&line).exits_with(128 + signal);
        assert_work_is_kept(&scratch);
    }
}

/// The command, in a process group of its own, once the program has done its work.
fn start(scratch: &Scratch, ending: &str) -> Child {
    let mut command = scratch.command(TOOL);
    command.args(["exec", "--out", "run", "--", "./endings", ending]);
    // SAFETY: the call is async-signal-safe. A shell starts background jobs with SIGINT ignored.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            Ok(())
        })
    };
    command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    child
}

#[test]
fn a_program_that_is_replaced_while_it_runs_keeps_its_profile() {
    for runtime in ["builtin", "glibc"] {
        let scratch = built("endings");
        scratch.sh(&format!("{RECORD} --runtime {runtime} -- ./endings replaced"));
        let report = scratch.report("run");
        assert_eq!(report.calls("work"), 4, "{runtime}");
        assert_eq!(report.functions("work")[0]["module"], "endings");
    }
}

#[test]
fn ctrl_c_keeps_the_profile() {
    let scratch = built("endings");
    let mut command = start(&scratch, "forever");
    scratch.sh(&format!("kill -INT -{}", command.id()));
    assert_eq!(command.wait().unwrap().code(), Some(128 + libc::SIGINT));
    assert_work_is_kept(&scratch);
}

#[test]
fn a_signal_to_us_or_to_the_group_reaches_the_program_once() {
    let scratch = built("endings");
    for kill in ["kill -INT -", "kill -INT ", "kill -TERM "] {
        let mut command = start(&scratch, "graceful");
        scratch.sh(&format!("{kill}{}", command.id()));
        assert_eq!(command.wait().unwrap().code(), Some(1), "{kill}");
        assert_work_is_kept(&scratch);
    }
}

#[test]
fn signals_that_mean_something_to_a_service_reach_it_once_and_spare_us() {
    let scratch = built("endings");
    let mut command = start(&scratch, "listening");
    let pid = command.id();
    scratch.sh(&format!("for name in USR1 USR2 ALRM WINCH 40 40 40; do kill -$name {pid}; done"));
    scratch.sh(&format!("kill -41 -{pid}; kill -TERM {pid}"));
    assert_eq!(command.wait().unwrap().code(), Some(9));
    assert_work_is_kept(&scratch);
}

#[test]
fn killing_the_command_leaves_no_process_and_no_memory_behind() {
    let scratch = built("endings");
    let mut command = start(&scratch, "stubborn");
    let pid = command.id();
    let segments = format!("awk '$5 == {pid}' /proc/sysvipc/shm | grep -q .");
    let processes = format!("grep -qs ') [^Z] [0-9]* {pid} ' /proc/[0-9]*/stat");
    scratch.sh(&format!("{segments} && {processes}"));
    command.kill().unwrap();
    command.wait().unwrap();
    scratch.sh(&format!(
        "for _ in $(seq 300); do {segments} || {processes} || exit 0; sleep 0.1; done; exit 1"
    ));
    scratch.try_sh(&format!("{RECORD} -- ./endings abort")).exits_with(128 + libc::SIGABRT);
    assert_work_is_kept(&scratch);
}
