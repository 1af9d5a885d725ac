//! `--latency` and `--slower-than`, on the programs in `tests/fixtures/latency`.

mod calls;
mod reports;

use serde_json::Value;

use crate::support::{Report, Scratch};

/// The fixtures, after a line of shell that builds one.
fn built(line: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.copy("tests/fixtures/latency");
    scratch.sh(line);
    scratch
}

#[track_caller]
fn latency<'a>(report: &'a Report, name: &str) -> &'a Value {
    let is_named = |function: &&Value| function["name"] == name || function["alias"] == name;
    let named = report.list("functions").iter().filter(is_named);
    named
        .map(|it| &it["latency"])
        .find(|it| it.is_object())
        .unwrap_or_else(|| panic!("{name} is not timed"))
}

#[track_caller]
fn figure(report: &Report, name: &str, field: &str) -> f64 {
    latency(report, name)[field].as_f64().unwrap()
}
