//! The program's registers, stacks, code, sandbox and libraries are as they would be without us.

use super::*;

const FENTRY: &str = "gcc -O2 -mfentry";

/// Runs a command as most users' machines would, beneath a container's filter.
fn without_perf(scratch: &Scratch, command: &str) -> Output {
    build_without_perf(scratch);
    scratch.sh(&format!("./without-perf {RECORD} -- {command}"))
}

#[test]
fn stubs_keep_every_register() {
    let scratch = built_by("gcc -mfentry -mno-red-zone", "scratch_registers");
    for (argument, calls) in [("", 520_000), ("threads_first", 280_000)] {
        scratch.sh(&format!("{RECORD} -v -- ./scratch_registers {argument}")).says("by stubs");
        assert_eq!(whole_report(&scratch).calls("bare"), calls);
    }
}

fn handlers_get_their_own_stack(compiler: &str, runner: &str) {
    let scratch = built_by(compiler, "handlers");
    for scenario in ["in_main", "in_a_thread", "in_a_fiber", "on_own_stack"] {
        let report = profile(&scratch, &format!("{runner} ./handlers {scenario}"));
        assert_eq!(report.calls("large_handler"), 2, "{scenario}");
    }
    for scenario in ["resumed", "asked_for"] {
        record(&scratch, &format!("{runner} ./handlers {scenario}"));
    }
}

#[test]
fn a_handler_with_sa_onstack_gets_the_stack_and_the_mask_that_it_would_have_had() {
    handlers_get_their_own_stack("gcc", "");
}

#[test]
fn it_does_so_on_aarch64() {
    handlers_get_their_own_stack("aarch64-linux-gnu-gcc", "qemu-aarch64 -L /usr/aarch64-linux-gnu");
}

fn survives_its_filter(scenario: &str) {
    let scratch = built_by(FENTRY, "sandbox");
    for run in [record, without_perf] {
        run(&scratch, &format!("./sandbox {scenario}"));
        let report = whole_report(&scratch);
        assert_eq!(report.calls("tick"), 1_000_000);
        assert!(report.seconds("work", "total_seconds") > 0.0);
    }
}

scenarios! { survives_its_filter:
    a_filter_that_is_set_by_prctl_is_obeyed = "by_prctl",
    a_filter_that_is_set_by_syscall_is_obeyed = "by_syscall",
    a_filter_that_is_set_without_libc_is_noticed = "by_instruction",
    a_filter_for_all_threads_is_obeyed_in_each = "for_all_threads",
    a_new_thread_obeys_the_filter_that_it_inherits = "in_a_later_thread",
    a_filter_that_allows_only_signals_still_gives_samples = "allowing_signals",
}

#[test]
fn strict_mode_is_obeyed() {
    assert_eq!(
        profile(&built_by(FENTRY, "sandbox"), "./sandbox strictly").calls("tick"),
        1_000_000
    );
}

#[test]
fn a_filter_that_rules_out_sampling_leaves_the_counts_exact_and_is_reported() {
    let scratch = built_by(FENTRY, "sandbox");
    for scenario in ["allowing_nothing", "before_exec"] {
        record(&scratch, &format!("./sandbox {scenario}")).says("no sampling timer");
        assert_eq!(scratch.report("run").calls("tick"), 1_000_000, "{scenario}");
    }
}

#[test]
fn a_filter_that_allows_our_calls_or_is_another_threads_costs_neither_stubs_nor_samples() {
    let scratch = built_by(FENTRY, "sandbox");
    for scenario in ["allowing_ours", "in_another_thread"] {
        scratch.sh(&format!("{RECORD} -v -- ./sandbox {scenario}")).says("and 1 hot call site,");
        assert!(scratch.report("run").seconds("work", "total_seconds") > 0.0, "{scenario}");
    }
}

#[test]
fn code_that_the_program_makes_writable_stays_so_and_its_mock_is_called() {
    let scratch = built_by(FENTRY, "own_code");
    for way in ["early", "syscall", "pkey"] {
        assert_eq!(profile(&scratch, &format!("./own_code {way}")).calls("real"), 20_000, "{way}");
    }
}

fn with_libraries() -> Scratch {
    let scratch = built_by(FENTRY, "unloading");
    let library = format!("{FENTRY} {FLAGS} -shared -fPIC -DLIBRARY unloading.c");
    scratch.sh(&format!("{library} -o sound.so && {library} -DBROKEN -o broken.so"));
    scratch
}

#[test]
fn calls_are_exact_while_another_thread_unloads_libraries() {
    let scratch = with_libraries();
    // glibc then fills what is freed with junk.
    let ticks = record(&scratch, "env MALLOC_PERTURB_=165 ./unloading beside_calls").stdout;
    let report = whole_report(&scratch);
    assert_eq!([report.calls("tick"), report.calls("plugged")], [ticks.parse().unwrap(), 300]);
}

#[test]
fn a_child_that_was_forked_during_dlclose_goes_on_following_the_loader() {
    let scratch = with_libraries();
    let report = profile(&scratch, "./unloading in_a_child");
    assert_eq!([report.calls("tick"), report.calls("plugged")], [400_000, 20]);
}

#[test]
fn a_fiber_with_512_bytes_of_stack_may_call_and_allocate() {
    for compiler in ["gcc -Wl,-z,now", "gcc -mfentry -Wl,-z,now"] {
        let scratch = built_by(compiler, "fiber");
        for (flag, scenario, function, calls) in
            [("", "counting", "step", 200_000), ("--heap", "allocating", "allocating", 1)]
        {
            let output = scratch.sh(&format!("{RECORD} {flag} -- ./fiber {scenario}"));
            let bytes: u64 = output.stdout.parse().unwrap();
            assert!(bytes <= 512, "{compiler}: {scenario} took {bytes} bytes");
            assert_eq!(whole_report(&scratch).calls(function), calls);
        }
    }
}
