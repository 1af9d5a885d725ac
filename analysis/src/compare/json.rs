//! A diff as JSON.

use std::collections::HashSet;

use serde::Serialize;

use super::{Change, Cost, DiffReport, Gauge, Side, Violation};
use crate::finding::Finding;
use crate::formats::json::{SCHEMA, to_text};

#[derive(Serialize)]
struct Document<'a> {
    schema: u64,
    old: RunRow<'a>,
    new: RunRow<'a>,
    within_noise: bool,
    functions: Vec<ChangeRow<'a>>,
    violations: &'a [Violation],
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct RunRow<'a> {
    path: &'a str,
    command: &'a [String],
    cpu_seconds: f64,
    samples: u64,
    calls: Option<u64>,
}

#[derive(Serialize)]
struct ChangeRow<'a> {
    name: &'a str,
    module: &'a str,
    file: Option<&'a str>,
    status: &'static str,
    old: Option<Cost>,
    new: Option<Cost>,
    within_noise: bool,
}

impl DiffReport<'_> {
    /// Lists the functions whose time really changed, then those whose calls did, then the noise.
    pub fn json(&self) -> String {
        let diff = self.diff;
        let (noise, real): (Vec<&Change>, _) =
            diff.ranked(Gauge::Amount).into_iter().partition(|change| change.is_noise());
        let mut seen = HashSet::new();
        let changes = real.into_iter().chain(diff.ranked(Gauge::Calls)).chain(noise);
        let changes = changes.filter(|&change| seen.insert(std::ptr::from_ref(change)));
        to_text(&Document {
            schema: SCHEMA,
            old: run_row(diff.old, diff.whole.old),
            new: run_row(diff.new, diff.whole.new),
            within_noise: diff.whole.is_noise(),
            functions: changes.take(self.top.unwrap_or(usize::MAX)).map(change_row).collect(),
            violations: self.violations,
            findings: diff.findings(),
        })
    }
}

fn run_row(side: &Side, whole: Option<Cost>) -> RunRow<'_> {
    let Cost { calls, self_amount, .. } = whole.unwrap_or_default();
    let (command, samples) = (&side.profile.command, side.profile.samples);
    RunRow { path: &side.label, command, cpu_seconds: self_amount, samples, calls }
}

fn change_row(change: &Change) -> ChangeRow<'_> {
    ChangeRow {
        name: &change.name,
        module: &change.module,
        file: change.file.as_deref(),
        status: change.novelty().unwrap_or("changed"),
        old: change.old,
        new: change.new,
        within_noise: change.is_noise(),
    }
}
