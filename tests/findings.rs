//! Each warning appears when it should, and following its advice makes it go away.

use crate::support::{Report, Scratch};

/// Runs a `cargo gprof` command of a finding's help, or one of our own, and gives its report.
#[track_caller]
fn profile(scratch: &Scratch, command: &str) -> Report {
    scratch.try_sh(&command.replace(" -- ", " --out run -- "));
    scratch.report("run")
}

fn exec(scratch: &Scratch, build: &str, flags: &str) -> Report {
    scratch.sh(&format!("{build} -o p"));
    profile(scratch, &format!("cargo gprof exec {flags} -- ./p"))
}

/// The report on the `gmon.out` of a program that ran on its own.
fn by_hand(scratch: &Scratch, build: &str) -> Report {
    scratch.sh(&format!("{build} -o p && ./p"));
    scratch.report("p")
}

#[track_caller]
fn warning<'a>(report: &'a Report, code: &str, part: &str) -> &'a str {
    assert!(report.warnings().contains(&code), "no {code} in {}", report.0["findings"]);
    report.finding(code).unwrap()[part].as_str().unwrap()
}

/// The first thing in backticks in a warning's help.
#[track_caller]
fn advice<'a>(report: &'a Report, code: &str) -> &'a str {
    warning(report, code, "help").split('`').nth(1).unwrap()
}

#[track_caller]
fn assert_says(report: &Report, code: &str, text: &str) {
    let message = warning(report, code, "message");
    assert!(message.contains(text), "no {text:?} in {message:?}");
}

#[track_caller]
fn assert_free_of(report: &Report, code: &str) {
    assert!(!report.warnings().contains(&code), "{}", report.0["findings"]);
}

#[test]
fn inlined_names_the_lost_functions_and_its_flags_bring_them_back() {
    let scratch = Scratch::with_cases();
    for compiler in ["gcc", "clang"] {
        let report = by_hand(&scratch, &format!("{compiler} -O2 -g -pg inlined.c"));
        assert_says(&report, "inlined", "heavy, light -> main (inlined.c:7)");
        assert!(report.functions("heavy")[0]["calls"].is_null());

        let flags = advice(&report, "inlined");
        let cured = by_hand(&scratch, &format!("{compiler} -O2 -g -pg {flags} inlined.c"));
        assert_free_of(&cured, "inlined");
        assert_eq!([cured.calls("heavy"), cured.calls("light")], [10, 10]);
    }
}

#[test]
fn inlined_is_suspected_without_debug_information() {
    let report = exec(&Scratch::with_cases(), "gcc -O2 -pg inlined.c", "");
    assert_says(&report, "inlined", "probably inlined");
}

#[test]
fn inlined_helpers_in_a_healthy_program_are_no_warning() {
    let scratch = Scratch::with_cases();
    for build in ["gcc -O2", "clang -O3"] {
        let report = exec(&scratch, &format!("{build} -g -pg healthy.c"), "");
        assert_eq!(report.warnings(), [""; 0], "{}", report.0["findings"]);
        assert_eq!([report.calls("hash_block"), report.calls("sum_block")], [300, 300]);
    }
}

#[test]
fn deleted_work_is_told_from_inlined_work() {
    let scratch = Scratch::with_cases();
    for build in ["gcc -O2 -g", "gcc -O2 -g -fno-inline", "clang -O2 -g", "gcc -O2"] {
        let build = format!("{build} -pg dead_code.c");
        for report in [exec(&scratch, &build, ""), by_hand(&scratch, &build)] {
            assert_eq!(report.warnings(), ["optimized-away"], "{build}");
            assert_says(&report, "optimized-away", "grow");
            assert!(!warning(&report, "optimized-away", "help").contains("inline"));
        }
    }
    let used = exec(&scratch, "gcc -O2 -g -pg -DUSED dead_code.c", "");
    assert_free_of(&used, "optimized-away");
}

#[test]
fn deleted_loops_are_found_when_their_functions_left_no_trace_or_still_print() {
    let scratch = Scratch::with_cases();
    for compiler in ["gcc", "clang", "g++ -xc++ -include iostream"] {
        let report = exec(&scratch, &format!("{compiler} -O2 -g -pg empty_loops.c"), "");
        assert_says(&report, "optimized-away", "empty_loops.c:8, empty_loops.c:13");
    }
}

#[test]
fn callbacks_that_were_not_needed_are_not_called_optimized_away() {
    let scratch = Scratch::with_cases();
    scratch.write(
        "table.c",
        "static volatile int n; static void up(void) { n++; } static void down(void) { n--; }
         void (*commands[])(void) = {up, down};
         int main(int argc, char **argv) { if (argc > 2) commands[*argv[1] & 1](); }",
    );
    for flags in ["gcc -g", "clang -g", "gcc -g -no-pie -fno-pie", "gcc", "g++ -xc++ -g"] {
        for source in ["unused_callbacks.c", "table.c"] {
            let report = exec(&scratch, &format!("{flags} -O2 -pg {source}"), "");
            assert_eq!(report.warnings(), ["few-samples"], "{flags} {source}");
        }
    }
    scratch.sh("aarch64-linux-gnu-gcc -O2 -g -pg unused_callbacks.c -o p");
    scratch.sh("qemu-aarch64 -L /usr/aarch64-linux-gnu ./p");
    assert_free_of(&scratch.report("p"), "optimized-away");
}

#[test]
fn folded_functions_are_named_and_come_apart_by_the_advice() {
    let scratch = Scratch::with_cases();
    let folding = "-O2 -pg -ffunction-sections -fuse-ld=gold -Wl,--icf=all folded_functions.c";
    for compiler in ["gcc -g", "clang", "g++ -xc++ -g"] {
        let report = exec(&scratch, &format!("{compiler} {folding}"), "");
        assert_says(&report, "folded-functions", "parse");
        assert_says(&report, "folded-functions", "render");
        let flag = advice(&report, "folded-functions");
        let cured = exec(&scratch, &format!("{compiler} {folding} {flag}"), "");
        assert_free_of(&cured, "folded-functions");
        assert_eq!((cured.calls("parse*"), cured.calls("render*")), (11, 900));
    }
}

#[test]
fn a_second_name_for_one_function_is_no_folding() {
    let scratch = Scratch::new();
    scratch.write(
        "alias.c",
        "void work(void) {} void old_work(void) __attribute__((alias(\"work\")));
         int main(void) { work(), old_work(); }",
    );
    let report = exec(&scratch, "gcc -g -pg alias.c", "");
    assert_eq!(report.calls("work"), 2);
    assert_free_of(&report, "folded-functions");
}

#[test]
fn a_program_with_little_to_do_is_not_called_optimized_away() {
    let scratch = Scratch::with_cases();
    scratch.write("hello.cpp", "#include <iostream>\nint main() {\n  for (int i = 0; i < 2; i++)\n    std::cout << \"hello\" << std::endl;\n}");
    for source in [
        "short_run.c",
        "healthy.c -DBLOCKS=1",
        "healthy.c -DBLOCKS='argc - 1'",
        "hello.cpp -lstdc++",
    ] {
        let report = exec(&scratch, &format!("gcc -O2 -g -pg {source}"), "");
        assert_eq!(report.warnings(), ["few-samples"], "{source}");
    }
}

#[test]
fn not_instrumented_says_which_step_lacked_the_flag() {
    let scratch = Scratch::with_cases();
    let build = |compile, link| format!("gcc -O1 -g {compile} -c short_run.c && gcc {link} *.o");
    let uncompiled = by_hand(&scratch, &build("", "-pg"));
    assert_says(&uncompiled, "not-instrumented", "compiled without -pg");

    let unlinked = exec(&scratch, &build("-pg", ""), "--runtime glibc");
    assert_says(&unlinked, "not-instrumented", "linked without -pg");
    let refusal = scratch.try_sh("rm gmon.out && ./p && cargo gprof report p").exits_with(1);
    refusal.says("not-instrumented").says("linked without -pg");

    let flags = [&uncompiled, &unlinked].map(|report| advice(report, "not-instrumented"));
    assert_free_of(&by_hand(&scratch, &build(flags[0], flags[1])), "not-instrumented");
}

#[test]
fn not_instrumented_names_the_file_or_the_library() {
    let scratch = Scratch::with_cases();
    scratch.sh("cp shared_lib.c part.c");
    let archived =
        |flags| format!("gcc -O1 -g {flags} -DLIB -c part.c && gcc -O1 -g -pg shared_lib.c part.o");
    let report = by_hand(&scratch, &archived(""));
    assert_says(&report, "not-instrumented", "in part.c");
    assert_free_of(
        &exec(&scratch, &archived(advice(&report, "not-instrumented")), ""),
        "not-instrumented",
    );

    let shared = "gcc -O1 -g -fPIC -shared -DLIB part.c -o libpart.so \
        && gcc -O1 -g -pg shared_lib.c -L. -lpart -Wl,-rpath,'$ORIGIN'";
    assert_says(&exec(&scratch, shared, ""), "not-instrumented", "in libpart.so");
}

#[test]
fn no_profile_gives_the_reason_and_the_recorder_cures_it() {
    let scratch = Scratch::with_cases();
    scratch.sh("gcc -O1 -g -pg abrupt_exit.c -o p");
    for (ending, reason) in [("kill", "SIGKILL"), ("_exit", "`_exit`")] {
        let report =
            profile(&scratch, &format!("cargo gprof exec --runtime glibc -- ./p {ending}"));
        assert_says(&report, "no-profile", reason);
        let cured = profile(&scratch, advice(&report, "no-profile"));
        assert_free_of(&cured, "no-profile");
        assert_eq!(cured.calls("worker"), 4);
    }
    scratch.try_sh("cargo gprof report p").exits_with(1).says("no-profile");
}

#[test]
fn a_full_arc_table_is_named_as_the_reason() {
    let scratch = Scratch::with_cases();
    let report = exec(&scratch, "gcc -O1 -g -pg arc_overflow.c", "--runtime glibc");
    assert_says(&report, "no-profile", "arc table");
    // In glibc's own words.
    assert_says(&report, "no-profile", &format!("\"{}\"", scratch.sh("./p").stderr.trim()));
}

#[test]
fn few_samples_suggests_enough_repeats() {
    let scratch = Scratch::with_cases();
    let report = exec(&scratch, "gcc -O1 -g -pg short_run.c", "");
    let cured = profile(&scratch, advice(&report, "few-samples"));
    assert_free_of(&cured, "few-samples");
    assert_eq!(cured.calls("heavy"), 3 * cured.calls("main"));
}

#[test]
fn mostly_waiting_goes_when_the_program_is_kept_busy() {
    let scratch = Scratch::with_cases();
    let report = exec(&scratch, "gcc -O1 -g -pg sleeping.c", "");
    assert_says(&report, "mostly-waiting", "all its threads were waiting");
    let waits = scratch.sh(advice(&report, "mostly-waiting")).prints(" sleep ");
    assert!(!waits.stdout.contains("mostly-waiting"), "{}", waits.stdout);
    let busy = "sed 's/SPIN(UNIT)/SPIN(12 * UNIT)/; s/i < 6/i < 2/' sleeping.c >busy.c && gcc -O1 -g -pg busy.c";
    assert_free_of(&exec(&scratch, busy, ""), "mostly-waiting");
}

#[test]
fn the_recorder_cures_what_glibc_misses_or_distorts() {
    let scratch = Scratch::with_cases();
    for (source, code, seen) in [
        ("libc_time.c", "unsampled-time", "the C library"),
        ("thread_counts.c", "lossy-counts", "threads"),
        ("tiny_calls.c", "counting-overhead", "most called: piece"),
    ] {
        let report =
            exec(&scratch, &format!("gcc -O1 -g -pg -pthread {source}"), "--runtime glibc");
        assert_says(&report, code, seen);
        assert_free_of(&profile(&scratch, advice(&report, code)), code);
    }
}

#[test]
fn a_bare_gmon_out_warns_of_threads_and_of_counting() {
    let scratch = Scratch::with_cases();
    for (source, code) in
        [("thread_counts.c", "lossy-counts"), ("tiny_calls.c", "counting-overhead")]
    {
        let report = by_hand(&scratch, &format!("gcc -O1 -g -pg -pthread {source}"));
        assert_eq!(advice(&report, code), "cargo gprof exec -- ./p");
    }
}

#[test]
fn no_symbols_goes_when_the_program_is_not_stripped() {
    let scratch = Scratch::with_cases();
    let stripped = "gcc -O1 -g -pg -s short_run.c";
    for report in [exec(&scratch, stripped, ""), by_hand(&scratch, stripped)] {
        assert_says(&report, "no-symbols", "p is stripped");
    }
    assert_free_of(&exec(&scratch, "gcc -O1 -g -pg short_run.c", ""), "no-symbols");
}

#[test]
fn a_gmon_out_from_before_a_rebuild_is_refused_until_the_program_runs_again() {
    let scratch = Scratch::with_cases();
    scratch.sh("sed -i 's/2 \\* UNIT/UNIT \\/ 10/' stale_profile.c");
    for flags in ["-O1 -DEDITED", "-O0", "-O1 -no-pie"] {
        assert!(
            by_hand(&scratch, "gcc -O1 -g -pg stale_profile.c").finding("stale-profile").is_none()
        );
        scratch.sh(&format!("gcc -g -pg {flags} stale_profile.c -o p"));
        scratch.try_sh("cargo gprof report p").exits_with(1).says("stale-profile").says("gmon.out");
        // Times say nothing after a copy, so the addresses alone must tell.
        scratch
            .try_sh(
                "touch gmon.out && cargo gprof report p --deny-warnings --allow few-samples >&2",
            )
            .says("stale-profile");
    }
    scratch.sh("./p");
    assert!(scratch.report("p").finding("stale-profile").is_none());
}

#[test]
fn functions_that_swapped_places_are_a_stale_profile() {
    let scratch = Scratch::with_cases();
    by_hand(&scratch, "gcc -O1 -g -pg short_run.c");
    scratch.sh("sed -i '5{h;d};6G' short_run.c && gcc -O1 -g -pg short_run.c -o p");
    warning(&scratch.report("p"), "stale-profile", "message");
}

#[test]
fn a_copied_or_identically_rebuilt_program_is_not_stale() {
    let scratch = Scratch::with_cases();
    by_hand(&scratch, "gcc -O1 -g -pg short_run.c");
    scratch.sh("cp p copy && gcc -O1 -g -pg short_run.c -o p");
    assert_free_of(&scratch.report("copy"), "stale-profile");
    assert_free_of(&scratch.report("p"), "stale-profile");
}

#[test]
fn a_static_program_gets_the_basic_runtime_note() {
    let report = exec(&Scratch::with_cases(), "gcc -O1 -g -pg -static short_run.c", "");
    assert_eq!(report.finding("basic-runtime").unwrap()["level"], "note");
    assert_eq!(report.calls("heavy"), 3);
}

#[test]
fn deny_warnings_exits_with_3_unless_each_is_allowed() {
    let scratch = Scratch::with_cases();
    scratch.sh("gcc -O1 -g -pg short_run.c -o p");
    scratch.try_sh("cargo gprof exec --deny-warnings -- ./p").exits_with(3).says("few-samples");
    scratch.try_sh("cargo gprof report --deny-warnings").exits_with(3);
    scratch.try_sh("cargo gprof report --deny-warnings --allow inlined").exits_with(3);
    assert!(scratch.report("--deny-warnings --allow few-samples").warnings().is_empty());
    scratch.try_sh("cargo gprof report --allow few-sample").exits_with(2).says("few-samples");
}
