//! The precise clock and the tick: true times from both, and a program that notices neither.

use super::*;

fn is_sampled(scenario: &str) -> Report {
    let report = profile(&built("clocks"), &format!("./clocks {scenario}"));
    // Ten ticks. Samples are not counted, since a command that lags gets fewer, which weigh more.
    assert!(report.seconds("work", "self_seconds") >= 0.04, "{:#?}", report.list("functions"));
    assert!(report.0["cpu_seconds"].as_f64().unwrap() < 60.0);
    assert_eq!(report.finding("counting-overhead"), None);
    report
}

scenarios! { is_sampled:
    thousands_of_threads_cost_the_program_no_descriptor = "crowd",
    closing_every_descriptor_stops_no_clock = "closes_all",
    a_filter_that_refuses_to_tell_the_time_stops_no_clock = "no_clock_gettime",
}

fn falls_back_to_the_tick(scenario: &str) {
    assert_ne!(is_sampled(scenario).0["clock"], "perf_event");
}

scenarios! { falls_back_to_the_tick:
    a_thread_with_no_descriptor_to_spare_gets_the_tick = "no_descriptors",
    a_program_with_no_room_for_signals_gets_the_tick = "no_signals",
    a_program_whose_filter_kills_for_perf_event_gets_the_tick = "fatal_filter",
}

#[test]
fn the_command_survives_a_filter_that_kills_for_perf_event_and_names_the_timers() {
    let scratch = built("clocks");
    scratch.sh("gcc -pthread clocks.c -o launcher");
    scratch
        .sh(&format!("./launcher under_fatal_filter {RECORD} -- ./clocks steady"))
        .says("by per-thread timers");
    let report = whole_report(&scratch);
    assert_eq!(report.0["clock"], "timer");
    assert_eq!(report.finding("biased-samples"), None);
}

#[test]
fn an_ordinary_user_gets_the_precise_clock_at_the_rate_asked_for() {
    let scratch = built("clocks");
    let user = unprivileged(&scratch);
    for rate in [100.0, 1000.0, 4000.0] {
        let command = format!("{user} ./tool exec --out run --rate {rate} -- ./clocks steady");
        scratch.sh(&command).says("by perf_event");
        let report = whole_report(&scratch);
        assert_eq!(
            (&report.0["clock"], report.0["sample_rate"].as_f64()),
            (&"perf_event".into(), Some(rate))
        );
        let seen = report.samples("work") as f64 / report.seconds("work", "self_seconds");
        assert!((0.5..1.5).contains(&(seen / rate)), "{seen} samples a second at {rate}");
    }
    scratch.try_sh("cargo-gprof exec --rate 0 -- ./clocks steady").exits_with(2);
}

#[test]
fn a_thread_that_computes_for_long_gets_fewer_samples_which_weigh_more() {
    let scratch = built("clocks");
    build_without_perf(&scratch);
    for sandbox in ["", "./without-perf"] {
        let record = |flags: &str, scenario: &str| {
            scratch.sh(&format!("{sandbox} {RECORD} {flags} -- ./clocks {scenario}"));
            whole_report(&scratch)
        };
        let slowed = record("", "long_halves");
        assert_eq!(slowed.0["sample_rate_range"], serde_json::json!([400, 1000]), "{sandbox}");
        slowed.assert_split("opening", "closing", 50.0);
        let [rate, samples, seconds] =
            ["sample_rate", "samples", "cpu_seconds"].map(|key| slowed.0[key].as_f64().unwrap());
        assert_eq!(rate, (samples / seconds).round().clamp(400.0, 1000.0), "{sandbox}");
        assert!(rate < 900.0, "{rate} {sandbox}");

        for kept in [record("--rate 1000", "long_halves"), record("", "bursts")] {
            assert_eq!(kept.0["sample_rate"], 1000, "{sandbox}");
            assert_eq!(kept.0.get("sample_rate_range"), None, "{sandbox}");
        }
    }
}

#[test]
fn both_halves_of_threads_shorter_than_an_interval_are_billed_alike() {
    let report = profile(&built("clocks"), "./clocks tiny_threads");
    report.assert_split("early", "late", 50.0);
}

#[test]
fn samples_keep_while_the_command_gets_no_turn() {
    let report = profile(&built("clocks"), "./clocks unattended");
    assert!(report.samples("early") + report.samples("late") > 256, "more than the usual slots");
}

#[test]
fn a_busy_loop_with_the_period_of_the_rate_is_not_locked_on_to() {
    let report = profile(&built("clocks"), "./clocks in_step");
    report.assert_split("first_half", "second_half", 50.0);
}

#[test]
fn the_interval_that_is_fitted_to_a_threads_bursts_covers_them_evenly_whatever_their_length() {
    let runtime = crate::support::repository("recorder/runtime");
    let compiler = format!(
        "gcc -D_GNU_SOURCE -ffunction-sections -Wl,--gc-sections -I '{}'",
        runtime.display()
    );
    built_by(&compiler, "fitted_interval").sh("./fitted_interval");
}

#[test]
fn a_recursion_through_two_sites_stops_adding_stacks() {
    let scratch = built("clocks");
    let stacks = |arguments| {
        assert_mostly_beneath(&profile(&scratch, &format!("./clocks {arguments}")), "main");
        let run = Report::parse(&scratch.read("run/run.json")).0;
        run["recording"]["stack_table"].as_array().unwrap().len()
    };
    let (short, long) = (stacks("recursion"), stacks("recursion ten_times"));
    assert!(long <= 2 * short, "{short} -> {long}");
}

#[test]
fn the_kernels_time_is_marked_in_the_table_and_is_a_measure_of_its_own() {
    let scratch = Scratch::with_cases();
    scratch.sh("gcc -O1 -g -pg page_faults.c -o p");
    let table = record(&scratch, "./p").stderr;
    let is_marked = |name| table.lines().any(|row| row.contains(name) && row.contains("% kernel)"));
    assert_eq!(["touch", "compute"].map(is_marked), [true, false], "{table}");

    let report = whole_report(&scratch);
    let touch = report.functions("touch")[0];
    let [kernel, cpu] = [&touch["measures"]["kernel"]["total"], &touch["total_seconds"]]
        .map(|it| it.as_f64().unwrap());
    assert!(0.0 < kernel && kernel <= cpu, "{kernel} of {cpu}");
    let whole = report.0["measures"]["kernel"]["total"].as_f64().unwrap();
    assert!(kernel > 0.9 * whole, "{kernel} of {whole}");
    for format in ["flat", "graph", "lines", "markdown", "folded", "callgrind", "dot", "flamegraph"]
    {
        scratch
            .sh(&format!("cargo-gprof report run --measure kernel --format {format}"))
            .prints("touch");
    }
}

#[test]
fn a_thread_that_loses_its_core_between_ticks_keeps_its_time_in_the_kernel() {
    let scratch = Scratch::with_cases();
    scratch.sh("gcc -O1 -g -pg kernel_time.c -o p && gcc without-perf.c -o without-perf");
    let core = "taskset -c $(taskset -pc $$ | sed 's/.*[ ,-]//')";
    let rival = format!("{core} sh -c 'while :; do :; done' & trap \"kill $!\" EXIT");
    for sandbox in ["", "./without-perf"] {
        scratch.sh(&format!("{rival}; {sandbox} {RECORD} -- {core} ./p"));
        whole_report(&scratch).assert_split("reader", "worker", 75.0);
    }
}

#[test]
fn runs_at_different_rates_compare_as_equal() {
    let scratch = built("worker");
    for rate in [100, 5000] {
        scratch.sh(&format!("cargo-gprof exec --rate {rate} --out at-{rate} -- ./worker 0 300"));
    }
    for runs in ["at-100 at-5000", "at-5000 at-100"] {
        scratch.sh(&format!("cargo-gprof diff {runs} --fail-on time=1%"));
    }
}
