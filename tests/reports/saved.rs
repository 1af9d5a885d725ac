//! JSON reports, read again.

use serde_json::{Value, json};

use super::{printed, profiled};
use crate::support::{Report, Scratch, repository};

fn schema_1() -> String {
    std::fs::read_to_string(repository("tests/fixtures/reports/schema-1.json")).unwrap()
}

/// The fixture was written by the first release, and is never written again.
#[test]
fn a_report_of_schema_1_opens_whole() {
    let scratch = Scratch::new();
    scratch.write("saved.json", schema_1());
    let (saved, read) = (Report::parse(&schema_1()), scratch.report("saved.json"));
    assert_eq!((saved.calls("leaf"), saved.list("findings").len()), (2468, 1));
    assert_holds(&read.0, &saved.0);
}

/// The fixture is `cases/waits.c` under `--heap`, and is never written again.
#[test]
fn a_run_of_format_2_opens_whole_with_every_measure_and_its_timeline() {
    let (scratch, folder) = (Scratch::new(), repository("tests/fixtures/run-format-2"));
    let saved = Report::parse(&std::fs::read_to_string(folder.join("report.json")).unwrap());
    assert_eq!(saved.0["measures"].as_object().unwrap().len(), 8);
    let run = format!("'{}'", folder.join("run").display());
    assert_holds(&scratch.report(&run).0, &saved.0);
    let end =
        scratch.sh(&format!("cargo-gprof report {run} --from 0.7s --measure wait --format folded"));
    assert!(!end.prints("read_reply").stdout.contains("holder"));
}

#[test]
fn a_run_of_format_3_opens_whole_with_its_library_calls_and_timed_calls() {
    let (scratch, folder) = (Scratch::new(), repository("tests/fixtures/run-format-3"));
    let saved = Report::parse(&std::fs::read_to_string(folder.join("report.json")).unwrap());
    assert_eq!((saved.calls("usleep"), &saved.0["clock"]), (1, &"timer".into()));
    assert_eq!(saved.functions("holder")[0]["latency"]["calls"], 1);
    let run = format!("'{}'", folder.join("run").display());
    assert_holds(&scratch.report(&run).0, &saved.0);
}

/// Later versions may add fields.
#[track_caller]
fn assert_holds(read: &Value, saved: &Value) {
    match (read, saved) {
        (_, Value::Object(fields)) => {
            fields.iter().for_each(|(name, it)| assert_holds(&read[name], it))
        }
        (Value::Array(read), Value::Array(saved)) if read.len() == saved.len() => {
            read.iter().zip(saved).for_each(|(read, saved)| assert_holds(read, saved));
        }
        _ => assert_eq!(read, saved),
    }
}

#[test]
fn a_saved_report_shows_what_its_run_does() {
    let scratch = profiled();
    scratch.sh("cargo-gprof report run -o saved.json");
    for format in ["flat", "graph", "lines", "annotate", "json", "dot", "callgrind"] {
        let [saved, run] =
            ["saved.json", "run"].map(|it| printed(&scratch, &format!("{it} --format {format}")));
        assert_eq!(saved, run);
    }
}

#[test]
fn a_report_reads_the_same_however_it_was_saved() {
    let scratch = Scratch::new();
    let mut value = Report::parse(&schema_1()).0;
    value["a_later_field"] = json!([1]);
    let forms = [
        schema_1(),
        format!("\u{feff}{}", schema_1().replace('\n', "\r\n")),
        format!("\n{value}"),
        format!("{value:#}\n\n"),
    ];
    let reports = forms.map(|form| {
        scratch.write("saved.json", form);
        scratch.report("saved.json").0
    });
    assert!(reports.iter().all(|report| *report == reports[0]));
}

#[test]
fn a_bad_report_is_refused_with_its_name_and_its_fault() {
    let scratch = Scratch::new();
    let good = schema_1();
    let with = |pointer: &str, value: Value| {
        let mut report = Report::parse(&good).0;
        *report.pointer_mut(pointer).unwrap() = value;
        report.to_string()
    };
    scratch.write("good.json", &good);
    let diff = scratch.sh("cargo-gprof diff good.json good.json --format json").stdout;
    let cases = [
        (String::new(), "is empty"),
        (good[..good.len() / 2].to_owned(), "cut off"),
        ("<html>404</html>".to_owned(), "not a JSON report"),
        (r#"{"name": "left-pad"}"#.to_owned(), "not a JSON report"),
        (diff, "not a JSON report"),
        (format!("{{\"a\": {}", "[".repeat(1 << 20)), "cut off"),
        (r#"{"schema": 2, "functions": {}}"#.to_owned(), "schema 2"),
        (with("/arcs/0/callee", json!(4_000_000_000_u64)), "no function has the id 4000000000"),
        (with("/functions/1/id", json!(0)), "two functions have the id 0"),
        (with("/functions/0/self_seconds", json!(-1)), "not a possible time"),
        (with("/functions/0/calls", json!("many")), "expected u64"),
    ];
    let refused = |fault: &str| {
        for command in ["report bad.json", "diff good.json bad.json"] {
            let output = scratch.try_sh(&format!("cargo-gprof {command}"));
            output.exits_with(1).says("error: bad.json: ").says(fault).says("help: ");
        }
    };
    for (contents, fault) in cases {
        scratch.write("bad.json", contents);
        refused(fault);
    }
    scratch.sh("truncate -s 10G bad.json");
    refused("past the limit of 64 MiB");
    scratch.sh("rm bad.json && mkfifo bad.json");
    refused("not a regular file");
}
