//! The JSON report. Its writer and its reader share one description of the fields.

mod layout;
mod read;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Report, threads};
use crate::findings::Finding;
use crate::profile::{Edition, Line, Location, Profile};
use crate::recording::{Sampling, TotalTimes};

pub use layout::to_text;
pub use read::{is_cut, read};

/// Goes up when a field changes its meaning or goes away, not when one is added.
pub const SCHEMA: u64 = 1;

pub fn render(report: &Report) -> String {
    to_text(&Document::of(report))
}

/// A report as a value that can stand inside a larger document.
#[derive(Debug, Serialize, Deserialize)]
pub struct Document {
    schema: u64,
    #[serde(default)]
    command: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    view: Vec<String>,
    cpu_seconds: f64,
    #[serde(default)]
    wall_seconds: Option<f64>,
    #[serde(default)]
    recorder_seconds: f64,
    samples: u64,
    #[serde(default)]
    sample_rate: u32,
    #[serde(default = "seconds")]
    unit: String,
    total_times: TotalTimes,
    /// How many functions `--top` left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    omitted_functions: Option<usize>,
    findings: Vec<Finding>,
    functions: Vec<FunctionRow>,
    arcs: Vec<ArcRow>,
    #[serde(default)]
    lines: Vec<LineRow>,
    #[serde(default)]
    sources: Vec<SourceRow>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    threads: Option<Vec<ThreadRow>>,
}

fn seconds() -> String {
    Sampling::SECONDS.to_owned()
}

#[derive(Debug, Serialize, Deserialize)]
struct FunctionRow {
    id: usize,
    name: String,
    module: String,
    file: Option<String>,
    line: Option<u32>,
    calls: Option<u64>,
    self_seconds: f64,
    total_seconds: f64,
    inlined: bool,
    cycle: Option<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
struct ArcRow {
    caller: usize,
    callee: usize,
    calls: Option<u64>,
    seconds: f64,
}

#[derive(Debug, Serialize, Deserialize)]
struct LineRow {
    function: usize,
    file: String,
    line: u32,
    self_seconds: f64,
    total_seconds: f64,
    callees: Vec<CalleeRow>,
}

#[derive(Debug, Serialize, Deserialize)]
struct CalleeRow {
    callee: usize,
    calls: Option<u64>,
    seconds: f64,
}

#[derive(Debug, Serialize, Deserialize)]
struct SourceRow {
    file: String,
    path: String,
    edition: Edition,
}

#[derive(Debug, Serialize)]
struct ThreadRow {
    pid: u32,
    tid: u32,
    name: String,
    samples: u64,
    cpu_seconds: f64,
    functions: Vec<ThreadFunctionRow>,
}

#[derive(Debug, Serialize)]
struct ThreadFunctionRow {
    function: usize,
    self_seconds: f64,
}

impl Document {
    pub fn of(report: &Report) -> Self {
        let profile = report.profile;
        let shown = report.top_functions().len();
        let arcs = profile.arcs.iter().filter(|arc| arc.caller < shown && arc.callee < shown);
        let lines = profile.lines.iter().filter(|line| line.function < shown);
        let definitions = report.top_functions().iter().filter_map(|function| function.location);
        let locations = definitions.chain(lines.clone().map(|line| line.location));
        Self {
            schema: SCHEMA,
            command: profile.command.clone(),
            view: profile.view.clone(),
            cpu_seconds: profile.cpu_seconds + 0.0,
            wall_seconds: profile.wall_seconds,
            recorder_seconds: profile.sampling.recorder_seconds,
            samples: profile.samples,
            sample_rate: profile.sampling.rate,
            unit: profile.sampling.unit.clone(),
            total_times: profile.sampling.total_times,
            omitted_functions: Some(profile.functions.len() - shown).filter(|&count| count > 0),
            findings: report.findings.to_vec(),
            functions: (0..shown).map(|id| function_row(profile, id)).collect(),
            arcs: arcs
                .map(|arc| ArcRow {
                    caller: arc.caller,
                    callee: arc.callee,
                    calls: arc.calls,
                    seconds: arc.seconds,
                })
                .collect(),
            lines: lines.map(|line| line_row(profile, line, shown)).collect(),
            sources: source_rows(profile, locations),
            threads: report.threads.then(|| thread_rows(profile, shown)),
        }
    }
}

fn function_row(profile: &Profile, id: usize) -> FunctionRow {
    let function = &profile.functions[id];
    FunctionRow {
        id,
        name: function.name.clone(),
        module: function.module.clone(),
        file: function.location.map(|location| profile.sources[location.source].name.clone()),
        line: function.location.map(|location| location.line),
        calls: function.calls,
        self_seconds: function.self_seconds,
        total_seconds: function.total_seconds,
        inlined: function.inlined,
        cycle: function.cycle,
    }
}

fn line_row(profile: &Profile, line: &Line, shown: usize) -> LineRow {
    let calls = line.calls.iter().filter(|call| call.callee < shown);
    LineRow {
        function: line.function,
        file: profile.sources[line.location.source].name.clone(),
        line: line.location.line,
        self_seconds: line.self_seconds,
        total_seconds: line.total_seconds,
        callees: calls
            .map(|call| CalleeRow { callee: call.callee, calls: call.calls, seconds: call.seconds })
            .collect(),
    }
}

fn source_rows(profile: &Profile, locations: impl Iterator<Item = Location>) -> Vec<SourceRow> {
    let used: BTreeSet<usize> = locations.map(|location| location.source).collect();
    let rows = used.into_iter().map(|id| &profile.sources[id]).map(|source| SourceRow {
        file: source.name.clone(),
        path: source.path.to_string_lossy().into_owned(),
        edition: source.edition,
    });
    rows.collect()
}

fn thread_rows(profile: &Profile, shown: usize) -> Vec<ThreadRow> {
    let rows = threads::times(profile).into_iter().map(|time| ThreadRow {
        pid: time.thread.pid,
        tid: time.thread.tid,
        name: time.thread.name.clone(),
        samples: time.samples,
        cpu_seconds: time.seconds,
        functions: (time.functions.into_iter().filter(|&(function, _)| function < shown))
            .map(|(function, self_seconds)| ThreadFunctionRow { function, self_seconds })
            .collect(),
    });
    rows.collect()
}
