//! The stack and the kind of each wait.

use super::*;

/// Each function's name starts with the kind of its wait.
#[track_caller]
fn assert_kinds(stacks: &Stacks, prefix: &str, functions: &str) {
    for function in functions.split_whitespace() {
        let frame = format!("{prefix}{function}");
        let (stack, kind) = (stacks.main_with(&frame), function.split('_').next().unwrap());
        assert!(stack.ends_with(&format!(";[{kind}]")), "{stack}");
    }
}

/// A folder that is on a disk, which the one for temporary files need not be.
fn on_disk() -> tempfile::TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

#[test]
fn each_wait_of_c_has_its_kind() {
    let (scratch, disk) = (fixtures(), on_disk());
    compile(&scratch, "gcc", "kinds");
    scratch.sh(&format!("{RECORD} -- env -C '{}' \"$PWD/kinds\"", disk.path().display()));
    let functions = "lock_mutex lock_shared lock_file condition_variable condition_semaphore
        condition_several
        sleep_plain sleep_in_poll disk_sync socket_read socket_receive socket_poll pipe_read
        pipe_select pipe_open pipe_named events_epoll child_wait join_thread signal_pause";
    assert_kinds(&Stacks::waits(&scratch), "", functions);
}

#[test]
fn a_sleep_that_was_stopped_and_continued_is_still_a_sleep() {
    let stacks = Stacks::waits(&scene("resumed"));
    assert!(stacks.main_with("in_child").ends_with("[sleep]"), "{:#?}", stacks.0);
}

#[test]
fn each_wait_of_rusts_library_has_its_kind_and_its_callers() {
    let scratch = fixtures();
    scratch.sh("rustc -O -g -Cforce-frame-pointers --edition 2024 library.rs");
    scratch.sh(&format!("{RECORD} -- ./library"));
    let stacks = Stacks::waits(&scratch);
    let functions = "lock_mutex lock_shared condition_variable condition_channel socket_read
        child_wait join_thread";
    assert_kinds(&stacks, "library::", &format!("{functions} sleep_plain"));
    let rows = rows(&scratch, "--top 0");
    for function in functions.split_whitespace().map(|name| format!("library::{name}")) {
        let stack = stacks.main_with(&function);
        assert!(stack.contains(&format!(";library::job;{function};")), "{stack}");
        assert!(rows.iter().any(|row| row[FUNCTION] == function), "{rows:?}");
    }
}

fn stacks_are_whole_and_hold_nothing_stale(compiler: &str) {
    let scratch = fixtures();
    scratch.sh(&format!("{compiler} -g -pg -pthread -Wall -Wextra -Werror frames.c -o frames"));
    scratch.sh(&format!("{RECORD} -- ./frames"));
    let stacks = Stacks::waits(&scratch);
    let shapes = "small large huge variable aligned pushing branching without_libc interrupted";
    for shape in shapes.split(' ') {
        let stack = stacks.main_with(shape);
        assert!(stack.contains(&format!(";{shape}_thread;{shape}_middle;{shape};")), "{stack}");
        assert!(!stack.contains("litter") && stack.ends_with("[pipe]"), "{stack}");
    }
    assert!(stacks.main_with("interrupted").contains(";handler;"));
}

scenarios! { stacks_are_whole_and_hold_nothing_stale:
    frames_of_any_shape_are_found_without_optimization = "gcc -O0",
    frames_of_any_shape_are_found_among_stack_probes = "gcc -O2 -fstack-clash-protection",
    frames_of_any_shape_are_found_in_clangs_code = "clang -O2 -fstack-clash-protection",
}

#[test]
fn a_lock_that_a_tokio_service_holds_across_a_slow_call_comes_first() {
    let (scratch, disk) = (fixtures(), on_disk());
    let built = scratch.sh("cargo gprof build --locked --manifest-path ledger/Cargo.toml").stdout;
    scratch.sh(&format!("{RECORD} -- env -C '{}' '{}'", disk.path().display(), built.trim()));
    let rows = rows(&scratch, "--top 0");
    let row = |function: &str, kind: &str| {
        let place = rows.iter().position(|row| row[FUNCTION] == function && row[KIND] == kind);
        place.unwrap_or_else(|| panic!("no {kind} in {function}: {rows:#?}"))
    };
    assert_eq!(row("ledger::balance", "lock"), 0, "{rows:#?}");
    assert!(rows[row("ledger::deposit", "disk")].last().unwrap().ends_with("sync_all"));
    assert_eq!(rows[row("ledger::main", "parked")][SHARE], "-");

    let stacks = Stacks::waits(&scratch);
    assert!(stacks.seconds("[parked]") > stacks.seconds("[lock]"), "{:#?}", stacks.0);
    assert!(message(&scratch.report("run"), "mostly-waiting").contains("ledger::balance (lock)"));
}
