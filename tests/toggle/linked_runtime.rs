//! The linked runtime, in programs that are run by hand.

use super::*;

const DIED_BY_SIGABRT: i32 = 134;
const DIED_BY_SIGSEGV: i32 = 139;
const ARM: &str = "qemu-arm -L /usr/arm-linux-gnueabihf";
const AARCH64: &str = "qemu-aarch64 -L /usr/aarch64-linux-gnu";

/// `./app`, from one of the cases or from `scenes.c`.
fn built(compiler: &str, source: &str) -> Scratch {
    let scratch = Scratch::with_cases();
    scratch.copy("tests/fixtures/toggle");
    scratch.sh(&format!("cargo-gprof build -- {compiler} -pthread {source} -o app"));
    scratch
}

#[track_caller]
fn by_hand(scratch: &Scratch, command: &str) -> Report {
    scratch.sh(command);
    take_profile(scratch, "app")
}

#[track_caller]
fn assert_counts_threads(compiler: &str, emulator: &str) -> Scratch {
    let scratch = built(&format!("{compiler} -O2"), "scenes.c");
    scratch.sh(&format!("{emulator} ./app threads"));
    let gnu = scratch.sh("gprof -b -p app gmon.out").stdout;
    let report = take_profile(&scratch, "app");
    for (name, calls) in [("tick", 2_000_000), ("runner", 20), ("main", 1), ("last_words", 1)] {
        assert_eq!(report.calls(name), calls, "{name} with {compiler}");
        let row = gnu.lines().find(|row| row.ends_with(&format!(" {name}")));
        assert!(row.is_some_and(|row| row.contains(&format!(" {calls} "))), "{compiler}: {gnu}");
    }
    assert_eq!(report.arc_calls("runner", "tick"), 2_000_000, "{compiler}");
    assert!(report.functions("gprof_*").is_empty(), "{compiler}");
    assert!(report.finding("lossy-counts").is_none() && report.finding("stale-profile").is_none());
    scratch
}

#[test]
fn threads_are_counted_exactly_with_every_compiler_and_kind_of_link() {
    for compiler in ["gcc -flto", "gcc -static", "clang -no-pie", "clang -static-pie"] {
        assert_counts_threads(compiler, "");
    }
}

#[test]
fn threads_are_counted_and_sampled_on_arm() {
    for (compiler, emulator) in [
        ("arm-linux-gnueabihf-gcc -mthumb", ARM),
        ("arm-linux-gnueabihf-gcc -marm -static", ARM),
        ("clang --target=arm-linux-gnueabihf -mthumb", ARM),
        ("aarch64-linux-gnu-gcc", AARCH64),
    ] {
        let scratch = assert_counts_threads(compiler, emulator);
        by_hand(&scratch, &format!("{emulator} ./app sleeper"))
            .assert_split("before", "after", 50.0);
    }
}

#[test]
fn a_cross_build_gives_a_line_that_runs_it() {
    let scratch = Scratch::with_cases();
    let build = scratch.sh("cargo-gprof build -- arm-linux-gnueabihf-gcc arc_overflow.c -o app");
    let build = build.says("cargo gprof report ./app gmon.out");
    let exec = build.stderr.lines().find_map(|line| line.split_once("qemu-user: "));
    scratch.sh(exec.unwrap().1);
    assert_eq!(scratch.report("").arc_calls("from_*", "to_*"), 1024);
}

#[test]
fn musl_programs_run_by_hand_and_under_exec() {
    for compiler in ["musl-gcc", "musl-gcc -static"] {
        let scratch = assert_counts_threads(compiler, "");
        for launch in ["./app", "sh -c './app $0; true'", "env PATH=\"$PWD\" app"] {
            scratch.sh(&format!("cargo-gprof exec -- {launch} threads"));
            assert_eq!(scratch.report("").calls("tick"), 2_000_000, "{compiler}: {launch}");
        }
    }
}

#[test]
fn a_plugin_for_musl_finds_a_hook() {
    let scratch = built("musl-gcc", "stoppable.c");
    scratch.write("plugin.c", "int answer(void) { return 42; }");
    scratch.sh("cargo-gprof build -- musl-gcc -shared -fPIC -Wl,-z,defs plugin.c -o plugin.so");
    scratch.try_sh("exec ./app plugin 3").exits_with(DIED_BY_SIGTERM);
    assert_eq!(take_profile(&scratch, "app").calls("step"), 3);
}

#[test]
fn a_signal_handler_loses_no_call() {
    for (compiler, emulator) in [("gcc", ""), ("arm-linux-gnueabihf-gcc", ARM)] {
        let scratch = built(compiler, "scenes.c");
        let printed = scratch.sh(&format!("{emulator} ./app handlers")).stdout;
        let report = take_profile(&scratch, "app");
        assert_eq!(printed, format!("{} {}\n", report.calls("on_alarm"), report.calls("tick")));
    }
}

#[test]
fn a_count_goes_past_32_bits_and_a_bin_past_16() {
    let scratch = project("build-helpers/c");
    // So many calls would take seconds, so the program gives itself a head start.
    scratch.write(
        "wide.c",
        r#"#include "gprof_runtime.c"
        __attribute__((noinline)) void tick(void) { __asm__ volatile(""); }
        int main(void) {
            for (volatile int call = 0; call < 10; call++) {
                tick();
                if (call) continue;
                EACH_ARC(arc, this_thread->arcs) if (is_in_program(arc->caller)) arc->calls = UINT32_MAX;
                process->bins[((word)tick - text_start) / BIN_BYTES] = 200000;
            }
        }"#,
    );
    for (compiler, emulator) in [("gcc", ""), ("arm-linux-gnueabihf-gcc", ARM)] {
        scratch.sh(&format!(
            "{compiler} -O1 -falign-functions=4 -pg wide.c -o app && {emulator} ./app"
        ));
        scratch.sh("gprof -b -p app").prints("4294967304");
        let report = take_profile(&scratch, "app");
        assert_eq!(report.calls("tick"), (1 << 32) + 8);
        assert!(report.0["samples"].as_u64() >= Some(200_000));
        assert_eq!(report.warnings(), ["biased-samples"], "no CPU time goes with those samples");
    }
}

#[test]
fn blocked_signals_libcs_own_signals_and_library_calls_hide_no_time() {
    for compiler in ["gcc", "musl-gcc"] {
        let scratch = built(compiler, "scenes.c");
        for scene in ["sleeper", "libcs_signals"] {
            let report = by_hand(&scratch, &format!("./app {scene}"));
            report.assert_split("before", "after", 50.0);
            assert!(report.0["recorder_seconds"].as_f64().unwrap() < 0.04, "{compiler}: {scene}");
        }
        let report = by_hand(&scratch, "./app in_library");
        report.assert_split("before", "formatter", 50.0);
        if compiler == "gcc" {
            assert!(
                report.seconds("decoy", "self_seconds")
                    < report.seconds("formatter", "self_seconds") / 2.0
            );
        }
    }
}

#[test]
fn forked_children_add_their_own_part_with_and_without_a_prefix() {
    let scratch = built("gcc", "scenes.c");
    scratch.sh(
        "mkdir one each && cd one && ../app forks && GMON_OUT_PREFIX=../each/gmon.out ../app forks",
    );
    assert_eq!(scratch.sh("ls -A one; ls -A each | wc -l").stdout, "gmon.out\n10\n");
    for folder in ["one", "each"] {
        let report = scratch.report(&format!("app {folder}"));
        assert_eq!(
            ["main", "before", "after", "relay"].map(|name| report.calls(name)),
            [1, 1, 1, 8]
        );
        report.assert_split("before", "after", 50.0);
        assert!(report.finding("lossy-counts").is_none());
    }
}

#[test]
fn a_crash_writes_the_profile_and_ends_the_program_as_it_would_have() {
    let scratch = built("gcc", "scenes.c");
    scratch.sh("gcc -O1 -pthread scenes.c -o plain");
    let trapped = scratch.try_sh("ulimit -c 0; exec ./plain traps").status;
    for (scene, status, printed) in [
        ("fault", DIED_BY_SIGSEGV, ""),
        ("overflow", DIED_BY_SIGSEGV, ""),
        ("aborts", DIED_BY_SIGABRT, ""),
        ("traps", trapped, ""),
        ("own_handler", DIED_BY_SIGSEGV, "handled"),
    ] {
        scratch
            .try_sh(&format!("ulimit -c 0; exec ./app {scene}"))
            .exits_with(status)
            .prints(printed);
        assert_eq!(take_profile(&scratch, "app").calls("tick"), 1, "{scene}");
    }
}

#[test]
fn rust_still_reports_a_stack_overflow_and_its_crashes_leave_a_profile() {
    let scratch = project("tests/fixtures/toggle/crashes");
    let program = scratch.sh("cargo gprof build").stdout;
    let program = program.trim();
    for (scene, status, message) in [
        ("overflow", DIED_BY_SIGABRT, "has overflowed its stack"),
        ("overflow-in-thread", DIED_BY_SIGABRT, "has overflowed its stack"),
        ("fault", DIED_BY_SIGSEGV, ""),
    ] {
        scratch
            .try_sh(&format!("ulimit -c 0; exec {program} {scene}"))
            .exits_with(status)
            .says(message);
        assert_eq!(take_profile(&scratch, program).calls("crashes::step"), 7, "{scene}");
    }
}

#[test]
fn a_file_that_cannot_be_written_is_absent_and_explained() {
    let scratch = built("gcc", "arc_overflow.c");
    scratch.sh("GMON_OUT_PREFIX=missing/gmon.out ./app").says("cannot write missing/gmon.out.");
    scratch.sh("mkdir out && cd out && trap '' XFSZ && ulimit -f 1 && ../app").says("cannot write");
    assert_eq!(scratch.sh("ls -A out").stdout, "");
}

#[test]
fn the_timer_does_not_survive_exec() {
    built("gcc", "exec_timer.c").sh("./app").prints("finished");
}

#[test]
fn moncontrol_pauses_it_and_the_recorder_takes_over_on_its_fast_path() {
    let scratch = built("gcc", "paused.c");
    let alone = by_hand(&scratch, "./app");
    scratch.sh("cargo-gprof exec -- ./app && test ! -e gmon.out");
    for report in [alone, scratch.report("")] {
        assert_eq!([report.calls("warm_up"), report.calls("measured")], [0, 3]);
        assert!(report.functions("warm_up").is_empty());
    }

    let scratch = built("gcc", "scenes.c");
    let said = scratch.sh("cargo-gprof exec -v -- ./app threads").stderr;
    assert_eq!(said.contains("by stubs"), cfg!(target_arch = "x86_64"), "{said}");
    for flags in ["--no-fast-path", "--runtime glibc"] {
        scratch.sh(&format!("cargo-gprof exec {flags} -- ./app threads"));
        let report = scratch.report("");
        assert_eq!(report.calls("tick"), 2_000_000, "{flags}");
        assert!(
            report.functions("__fentry__").is_empty() && report.finding("lossy-counts").is_none()
        );
    }
}

#[test]
fn another_processor_keeps_glibcs_runtime_with_the_clean_exit() {
    let scratch = built("i686-linux-gnu-gcc -static", "stoppable.c");
    scratch
        .try_sh("exec env --default-signal qemu-i386 ./app interrupted 5")
        .exits_with(DIED_BY_SIGINT);
    assert_eq!(take_profile(&scratch, "app").calls("step"), 5);
}
