//! The fields of the report, for its writer and its reader.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::latency::LatencyRow;
use crate::costs::VariableCalls;
use crate::events::{Clock, TotalTimes};
use crate::finding::Finding;
use crate::measure::{Measure, Unit};
use crate::symbols::owner::Owner;
use crate::symbols::source::Edition;

/// Goes up when a field changes its meaning or goes away, not when one is added.
pub const SCHEMA: u64 = 1;

/// A report as a value that can stand inside a larger document.
#[derive(Debug, Serialize, Deserialize)]
pub struct Document {
    pub(super) schema: u64,
    #[serde(default)]
    pub(super) command: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) view: Vec<String>,
    pub(super) cpu_seconds: f64,
    #[serde(default)]
    pub(super) wall_seconds: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) repeats: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) stretch_seconds: Option<[f64; 2]>,
    /// The threshold that `--slower-than` came to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) slower_than_seconds: Option<f64>,
    #[serde(default)]
    pub(super) recorder_seconds: f64,
    pub(super) samples: u64,
    #[serde(default)]
    pub(super) sample_rate: u32,
    /// The lowest and the highest rate, where `sample_rate` is their mean.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) sample_rate_range: Option<[u32; 2]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) clock: Option<Clock>,
    #[serde(default)]
    pub(super) unit: Unit,
    pub(super) total_times: TotalTimes,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) library_calls_counted: bool,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) measures: BTreeMap<Measure, MeasureRow>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) peak_resident_bytes: Option<u64>,
    /// How many functions `--top` left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) omitted_functions: Option<usize>,
    pub(super) findings: Vec<Finding>,
    pub(super) functions: Vec<FunctionRow>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) counted_only: Vec<FunctionRow>,
    pub(super) arcs: Vec<ArcRow>,
    #[serde(default)]
    pub(super) lines: Vec<LineRow>,
    #[serde(default)]
    pub(super) sources: Vec<SourceRow>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub(super) threads: Option<Vec<ThreadRow>>,
}

/// A row's amounts of the measures other than CPU time. Those that are 0 are left out.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Measures<T>(BTreeMap<Measure, T>);

/// Written without a fraction if it is whole, as counts of bytes are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub(crate) struct Amount(pub f64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Amounts {
    #[serde(rename = "self")]
    pub own: Amount,
    pub total: Amount,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct MeasureRow {
    pub unit: Unit,
    pub total: Amount,
    pub samples: u64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct FunctionRow {
    pub id: usize,
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alias: Option<String>,
    pub module: String,
    #[serde(default, rename = "crate")]
    pub krate: String,
    #[serde(default)]
    pub owner: Owner,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub calls: Option<u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub calls_partial: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub library: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub counted_in_second_run: bool,
    #[serde(default, rename = "chance", skip_serializing_if = "Option::is_none")]
    pub variable_calls: Option<VariableCalls>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calls_per_run: Option<[u64; 2]>,
    pub self_seconds: f64,
    pub total_seconds: f64,
    /// Of its self time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub samples: Option<u64>,
    pub inlined: bool,
    pub cycle: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub latency: Option<LatencyRow>,
    #[serde(default, skip_serializing_if = "Measures::is_empty")]
    pub measures: Measures<Amounts>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct ArcRow {
    pub caller: usize,
    pub callee: usize,
    pub calls: Option<u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub via_tail_call: bool,
    pub seconds: f64,
    #[serde(default, skip_serializing_if = "Measures::is_empty")]
    pub measures: Measures<Amount>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct LineRow {
    pub function: usize,
    pub file: String,
    pub line: u32,
    pub self_seconds: f64,
    pub total_seconds: f64,
    pub callees: Vec<CalleeRow>,
    #[serde(default, skip_serializing_if = "Measures::is_empty")]
    pub measures: Measures<Amounts>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct CalleeRow {
    pub callee: usize,
    pub calls: Option<u64>,
    pub seconds: f64,
    #[serde(default, skip_serializing_if = "Measures::is_empty")]
    pub measures: Measures<Amount>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct SourceRow {
    pub file: String,
    pub path: String,
    pub edition: Edition,
}

#[derive(Debug, Default, Serialize)]
pub(super) struct ThreadRow {
    pub pid: u32,
    pub tid: u32,
    pub name: String,
    pub samples: u64,
    pub cpu_seconds: f64,
    pub functions: Vec<ThreadFunctionRow>,
    #[serde(skip_serializing_if = "Measures::is_empty")]
    pub measures: Measures<Amount>,
}

#[derive(Debug, Serialize)]
pub(super) struct ThreadFunctionRow {
    pub function: usize,
    pub self_seconds: f64,
}

impl<T> Measures<T> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Measures<Amount> {
    /// Keeps `amount` here, or in the row's field for CPU time.
    pub fn set(&mut self, cpu: &mut f64, measure: Measure, amount: f64) {
        match measure {
            Measure::Cpu => *cpu = amount,
            _ if amount == 0.0 => {}
            _ => _ = self.0.insert(measure, Amount(amount)),
        }
    }

    pub fn get(&self, cpu: f64, measure: Measure) -> f64 {
        if measure == Measure::Cpu { cpu } else { self.0.get(&measure).map_or(0.0, |it| it.0) }
    }
}

/// The same for a self amount and a total one.
impl Measures<Amounts> {
    pub fn set(&mut self, cpu: [&mut f64; 2], measure: Measure, [own, total]: [f64; 2]) {
        match measure {
            Measure::Cpu => (*cpu[0], *cpu[1]) = (own, total),
            _ if total == 0.0 => {}
            _ => _ = self.0.insert(measure, Amounts { own: Amount(own), total: Amount(total) }),
        }
    }

    pub fn get(&self, cpu: [f64; 2], measure: Measure) -> [f64; 2] {
        let Amounts { own, total } = self.0.get(&measure).copied().unwrap_or_default();
        if measure == Measure::Cpu { cpu } else { [own.0, total.0] }
    }
}

impl Serialize for Amount {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let whole = self.0 as u64;
        if whole as f64 == self.0 {
            whole.serialize(serializer)
        } else {
            self.0.serialize(serializer)
        }
    }
}
