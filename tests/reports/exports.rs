//! Exports, read back by other people's readers.

use std::collections::HashMap;

use regex::Regex;

use super::{decoded_pprof, printed, profiled};
use crate::support::{Report, Scratch};

const COUNTS: [(&str, u64); 4] = [("heavy", 30), ("light", 10), ("leaf", 12_340), ("descend", 50)];

/// Checks an export of a recorded run, and of a bare `gmon.out`, whose stacks are estimated.
fn for_both_runtimes(check: impl Fn(&Scratch, &str, &Report)) {
    let scratch = profiled();
    scratch.sh("./work");
    for input in ["run", "work gmon.out"] {
        check(&scratch, input, &scratch.report(input));
    }
}

#[track_caller]
fn assert_times(json: &Report, exported: impl Fn(&str, &str) -> f64) {
    for name in ["heavy", "light", "one_round", "main"] {
        for field in ["self_seconds", "total_seconds"] {
            let (ours, theirs) = (json.seconds(name, field), exported(name, field));
            assert!((ours - theirs).abs() < 1e-4, "{field} of {name}: {ours} and {theirs}");
        }
    }
}

/// Adds up the stacks, each innermost first, that count for one function's `field`.
fn sum(stacks: &[(Vec<&str>, u64)], name: &str, field: &str) -> u64 {
    let counts =
        |frames: &[&str]| frames[0] == name || field == "total_seconds" && frames.contains(&name);
    stacks.iter().filter(|(frames, _)| counts(frames)).map(|(_, value)| value).sum()
}

#[test]
fn folded_stacks_add_up_to_the_profile() {
    for_both_runtimes(|scratch, input, json| {
        let text = printed(scratch, &format!("{input} --format folded"));
        let stacks = text.lines().map(|line| line.rsplit_once(' ').unwrap());
        let stacks: Vec<_> = stacks
            .map(|(frames, time)| (frames.rsplit(';').collect(), time.parse().unwrap()))
            .collect();
        assert!(text.contains("main;one_round;heavy "), "{text}");
        assert_times(json, |name, field| sum(&stacks, name, field) as f64 / 1e6);
    });
}

#[test]
fn pprofs_schema_reads_the_same_times_and_counts() {
    for_both_runtimes(|scratch, input, json| {
        scratch.sh(&format!("cargo-gprof report {input} -o work.pb.gz"));
        let text = decoded_pprof(scratch, "work.pb.gz");
        let strings = text.lines().filter_map(|line| line.strip_prefix("string_table: "));
        let strings: Vec<&str> = strings.map(|text| text.trim_matches('"')).collect();
        let links = |kind, field| -> HashMap<u64, u64> {
            messages(&text, kind).map(|it| (numbers(it, "id")[0], numbers(it, field)[0])).collect()
        };
        let (functions, names) = (links("location", "function_id"), links("function", "name"));
        let stacks = |kind: &str| -> Vec<(Vec<&str>, u64)> {
            let mut kinds = messages(&text, "sample_type").map(|it| numbers(it, "type")[0]);
            let column = kinds.position(|index| strings[index as usize] == kind).unwrap();
            let name = |location: &u64| strings[names[&functions[location]] as usize];
            let frames = |sample| numbers(sample, "location_id").iter().map(name).collect();
            messages(&text, "sample").map(|it| (frames(it), numbers(it, "value")[column])).collect()
        };
        let (times, calls) = (stacks("cpu"), stacks("calls"));
        assert_times(json, |name, field| sum(&times, name, field) as f64 / 1e9);
        assert_eq!(COUNTS.map(|(name, _)| (name, sum(&calls, name, "self"))), COUNTS);
        assert_eq!(stacks("samples").iter().map(|stack| stack.1).sum::<u64>(), json.0["samples"]);
    });
}

/// The bodies of the outermost messages of one kind, in protobuf's text form.
fn messages<'a>(text: &'a str, kind: &str) -> impl Iterator<Item = &'a str> {
    let opening = format!("{kind} {{");
    text.split("\n}\n").filter_map(move |message| message.strip_prefix(&opening))
}

fn numbers(message: &str, field: &str) -> Vec<u64> {
    let fields = message.lines().filter_map(|line| line.trim().split_once(": "));
    fields.filter(|(name, _)| *name == field).map(|(_, value)| value.parse().unwrap()).collect()
}

#[test]
fn callgrind_annotate_reads_the_same_times_and_counts() {
    for_both_runtimes(|scratch, input, json| {
        scratch.sh(&format!("cargo-gprof report {input} -o callgrind.out.1"));
        let annotate = |flags: &str| {
            let output =
                scratch.sh(&format!("callgrind_annotate --threshold=100 {flags} callgrind.out.1"));
            assert_eq!(output.stderr, "");
            output.stdout.replace(',', "")
        };
        let figure = |text: &str, pattern: &str| -> f64 {
            let found = Regex::new(pattern).unwrap().captures(text);
            found.map_or(0.0, |found| found[1].parse().unwrap())
        };
        let (own, total) = (annotate("--auto=no"), annotate("--auto=no --inclusive=yes"));
        assert_times(json, |name, field| {
            let text = if field == "self_seconds" { &own } else { &total };
            figure(text, &format!(r"(?m)^ *(\d+) .*work\.c:{name} ")) / 1e6
        });
        let whole = figure(&own, r"(?m)^ *(\d+) .*PROGRAM TOTALS") / 1e6;
        assert!((whole - json.0["cpu_seconds"].as_f64().unwrap()).abs() < 1e-4);
        let source = annotate("--auto=yes");
        assert!(source.contains(":heavy (30x)") && source.contains(":leaf (12340x)"), "{source}");
    });
}

#[test]
fn top_focus_and_hide_apply_to_every_format() {
    let scratch = profiled();
    let formats =
        ["flat", "graph", "lines", "json", "markdown", "flamegraph", "dot", "folded", "callgrind"];
    let has_light = |text: &str| Regex::new(r#"[ ;"`>]light[^(]"#).unwrap().is_match(text);
    for flags in ["", "--top 1", "--focus ^heavy", "--hide ^li.ht"] {
        scratch.sh(&format!("cargo-gprof report run {flags} -o work.pb.gz"));
        let texts = formats
            .map(|format| (format, printed(&scratch, &format!("run {flags} --format {format}"))));
        for (format, text) in
            texts.into_iter().chain([("pprof", decoded_pprof(&scratch, "work.pb.gz"))])
        {
            let is_whole = flags.is_empty();
            // The first entry of the graph is main's.
            assert!(
                text.contains("heavy") || (format, flags) == ("graph", "--top 1"),
                "{format} {flags}"
            );
            let owns_up = format == "folded" || text.contains("--focus");
            assert!(owns_up || !flags.starts_with("--focus"), "{format} passes for a whole run");
            assert_eq!(has_light(&text), is_whole, "{format} {flags}:\n{text}");
        }
    }
}
