//! How signals end a program with the linked runtime.

use std::io::{BufRead, BufReader};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant};

use libc::{SIGINT, SIGTERM};

use super::*;

/// `./app`, with two copies of the file.
fn program(flags: &str) -> Scratch {
    let scratch = project("tests/fixtures/toggle");
    scratch.write("exit.c", gprof_build::RUNTIME_SOURCE);
    scratch.sh(&format!(
        "mkdir out && cc -c exit.c && cc -pg {flags} stoppable.c exit.o exit.o -o app -pthread"
    ));
    scratch
}

/// Starts `./app`, and sends it the signals once it is ready. Its profile goes in `out/`.
fn stop(scratch: &Scratch, arguments: [&str; 2], signals: &[i32]) -> ExitStatus {
    let mut command = scratch.command("./app");
    command.args(arguments).env("GMON_OUT_PREFIX", "out/gmon.out").stdout(Stdio::piped());
    // SAFETY: `signal` is async-signal-safe. A shell's background job starts with SIGINT ignored.
    unsafe {
        command.pre_exec(|| {
            libc::signal(SIGINT, libc::SIG_DFL);
            Ok(())
        })
    };
    let mut child = command.spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    for signal in signals {
        // SAFETY: the child has not been waited for, so the id is still its own.
        unsafe { libc::kill(child.id() as i32, *signal) };
    }
    let started = Instant::now();
    while child.try_wait().unwrap().is_none() {
        if started.elapsed() > Duration::from_secs(60) {
            child.kill().unwrap();
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    child.wait().unwrap()
}

fn files_left(scratch: &Scratch) -> usize {
    scratch.path("out").read_dir().unwrap().count()
}

#[test]
fn three_instances_stopped_by_sigterm_add_up() {
    let scratch = program("");
    for steps in ["100", "20", "3"] {
        assert_eq!(stop(&scratch, ["waiting", steps], &[SIGTERM]).signal(), Some(SIGTERM));
    }
    assert_eq!(files_left(&scratch), 3);
    assert_eq!(scratch.report("app out").calls("step"), 123);
}

#[test]
fn two_quick_signals_inside_malloc_never_lose_the_profile() {
    let scratch = &program("");
    std::thread::scope(|scope| {
        for signals in [[SIGINT, SIGINT], [SIGINT, SIGTERM], [SIGTERM, SIGINT], [SIGTERM, SIGTERM]]
        {
            scope.spawn(move || {
                for _ in 0..50 {
                    let status = stop(scratch, ["allocating", "10"], &signals);
                    assert!(status.signal().is_some_and(|by| signals.contains(&by)), "{status}");
                }
            });
        }
    });
    assert_eq!(files_left(scratch), 200);
    assert_eq!(scratch.report("app out").calls("step"), 2000);
}

#[test]
fn a_signal_during_a_normal_exit_leaves_one_whole_profile() {
    let scratch = program("");
    for _ in 0..100 {
        let status = stop(&scratch, ["exiting", "10"], &[]);
        assert!(status.success() || status.signal() == Some(SIGTERM), "{status}");
    }
    assert_eq!(scratch.report("app out").calls("step"), 1000);
}

#[test]
fn sigint_stops_a_program_that_blocks_every_other_signal() {
    for flags in ["", "-static", "-no-pie -fno-pie"] {
        let scratch = program(flags);
        assert_eq!(stop(&scratch, ["rtos", "5"], &[SIGINT]).signal(), Some(SIGINT), "{flags}");
        assert_eq!(scratch.report("app out").calls("step"), 5, "{flags}");
    }
}

#[test]
fn the_programs_own_handler_and_an_ignored_signal_win() {
    let scratch = program("");
    scratch.try_sh("./app own-handler 5").exits_with(7);
    assert_eq!(take_profile(&scratch, "app").calls("step"), 6);
    scratch.sh("env --ignore-signal=INT ./app interrupted 5");
    scratch.try_sh("exec env --default-signal ./app interrupted 5").exits_with(DIED_BY_SIGINT);
}

#[test]
fn a_daemon_writes_the_profile_and_a_worker_leaves_it_to_its_parent() {
    let scratch = program("");
    scratch.sh("./app daemon 8 | cat");
    assert_eq!(take_profile(&scratch, "app").calls("step"), 8);
    scratch.sh("./app worker 8");
}

#[test]
fn a_program_that_its_own_signal_cannot_kill_exits_with_128_plus_n() {
    // That is a container's PID 1. Not every user may make a PID namespace, so `raise` is emptied.
    let scratch = program("");
    scratch.write("pid1.c", "int raise(int number) { return 0; }");
    scratch.sh("cc -pg stoppable.c exit.o pid1.c -o app -pthread");
    assert_eq!(stop(&scratch, ["waiting", "4"], &[SIGTERM]).code(), Some(143));
    assert_eq!(scratch.report("app out").calls("step"), 4);
}

#[test]
fn it_is_inert_in_a_shared_library() {
    let scratch = program("");
    scratch.sh("cc -pg -shared -fPIC exit.c -o plugin.so");
    for build in ["cc -pg stoppable.c", "cc stoppable.c"] {
        scratch.sh(&format!("{build} -o app -pthread -ldl"));
        scratch.try_sh("exec ./app plugin 1").exits_with(DIED_BY_SIGTERM);
        assert!(!scratch.path("gmon.out").exists(), "{build}");
    }
}

#[test]
fn it_sets_no_handler_under_the_recorder() {
    let scratch = program("");
    scratch.write(
        "probe.c",
        "#include <signal.h>\nint main(void) { return signal(SIGTERM, SIG_DFL) != SIG_DFL; }",
    );
    scratch.sh("cc -pg -no-pie -fno-pie probe.c exit.c -o probe && cargo-gprof exec -- ./probe");
    scratch.try_sh("./probe").exits_with(1);
}

#[test]
fn it_compiles_without_a_warning_as_c_and_as_cpp() {
    let scratch = project("build-helpers/c");
    for compiler in ["gcc -std=c99", "clang -std=c99", "g++ -x c++", "clang++ -x c++"] {
        let strict = "-O2 -Wall -Wextra -Werror -pedantic";
        scratch.sh(&format!("{compiler} {strict} -Wno-overlength-strings -c gprof_runtime.c"));
    }
    scratch.sh("gcc -O2 -Wall -Wextra -Werror -c gprof_dependency.c gprof_threads.c");
}
