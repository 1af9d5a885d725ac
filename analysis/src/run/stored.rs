//! A run as `run.json` holds it.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::time_range::TimeRange;
use super::{format_1, slow_calls};
use crate::compare::gate;
use crate::costs::{Awaits, Latency, Profile, View, wrappers};
use crate::events::facts::Ending;
use crate::events::heap::LiveHeap;
use crate::events::{Thread, TotalTimes};
use crate::file::Limit;
use crate::file::error::Fault;
use crate::finding::{Code, Finding};
use crate::measure::Measure;
use crate::render::secrets::mask_stored;
use crate::render::text::elided;
use crate::symbols::symbolized::{BuildInfo, Symbolized};

const FORMAT_VERSION: u64 = 3;
pub(super) const LIMIT: Limit = Limit(1 << 30, "1 GiB for a run.json");

/// All that reports need of one run. It no longer depends on the program's files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    format_version: u64,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// Unknown for a bare `gmon.out`, a snapshot and a process that we attached to.
    pub ending: Option<Ending>,
    /// Unknown for a bare `gmon.out`.
    pub wall_seconds: Option<f64>,
    /// Whether `--duration` stopped the program.
    #[serde(default)]
    pub timed_out: bool,
    /// How many runs `--repeat` added up. Unknown for a bare `gmon.out`.
    #[serde(default)]
    pub(super) repeats: Option<u32>,
    /// Under `--heap`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) live_heap: Option<LiveHeap>,
    /// Warnings first.
    pub findings: Vec<Finding>,

    pub(super) recording: Symbolized,
}

#[derive(Deserialize)]
struct Versioned {
    format_version: u64,
}

impl Run {
    pub(super) fn new(command: Vec<String>, findings: Vec<Finding>, recording: Symbolized) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            command,
            ending: None,
            wall_seconds: None,
            timed_out: false,
            repeats: None,
            live_heap: None,
            findings,
            recording,
        }
    }

    /// Reads the text of a `run.json`, of this format or an earlier one.
    pub fn parse(json: &[u8]) -> Result<Self, Fault> {
        if json.len() as u64 > LIMIT.0 {
            return Err(Fault::TooLarge(LIMIT.1));
        }
        let version = format_version(json)?;
        if version > FORMAT_VERSION {
            return Err(Fault::LaterVersion(version));
        }
        let mut run = Self { format_version: FORMAT_VERSION, ..deserialize(json)? };
        if version < 2 {
            deserialize::<format_1::Remainder>(json)?.add_to(&mut run.recording)?;
        }
        mask_stored(&mut run.command, &mut run.findings);
        if let Some(flaw) = run.recording.flaw() {
            return Err(Fault::CorruptRun(flaw.to_owned()));
        }
        if !run.recording.functions.iter().all(|function| function.owning_crate.is_known()) {
            run.recording.find_owning_crates(&BuildInfo::default(), &[]);
        }
        Ok(run)
    }

    /// The processes that have calls or time, in order.
    pub fn pids(&self) -> Vec<u32> {
        let of_threads = self.recording.threads.iter().map(|thread| thread.pid);
        let pids = self.recording.calls.iter().map(|calls| calls.pid).chain(of_threads);
        Vec::from_iter(BTreeSet::from_iter(pids.filter(|&pid| pid != 0 && pid != Thread::LATER)))
    }

    /// The measures that it can give a profile of, CPU time first.
    pub fn measures(&self) -> Vec<Measure> {
        let is_recorded =
            |part: &Measure| *part == Measure::Cpu || self.recording.more_measures.contains(part);
        Measure::ALL.iter().filter(|it| it.parts().iter().all(is_recorded)).copied().collect()
    }

    /// Whether it knows when `measure` was spent, so that a view can keep a time range of it.
    pub fn has_timeline(&self, measure: Measure) -> bool {
        self.wall_seconds.is_some()
            && self.recording.sampling.total_times == TotalTimes::Measured
            && measure.parts().iter().all(|&part| self.recording.sums.has_moments(part))
    }

    /// Whether `--latency` timed any call in it.
    pub fn has_timed_calls(&self) -> bool {
        !self.recording.timed.is_empty()
    }

    fn heap(&self, view: &View) -> Option<[f64; Measure::HEAP.len()]> {
        let sum =
            |measure| self.recording.sums_of(measure).fold(0.0, |all, (_, it)| all + it.amount);
        (view.is_whole() && self.recording.more_measures.contains(&Measure::Peak))
            .then(|| Measure::HEAP.map(sum))
    }

    fn awaits(&self, recording: &Symbolized) -> Option<Awaits> {
        if self.findings.iter().any(|finding| finding.code == Code::AwaitsUnseen) {
            return Some(Awaits::Unseen);
        }
        recording
            .more_measures
            .contains(&Measure::Await)
            .then(|| Awaits::Seconds(recording.awaited_seconds()))
    }

    /// One of its [measures](Self::measures) under one view. Any other has calls and no amounts,
    /// and a time range of one without a [timeline](Self::has_timeline) has neither.
    pub fn profile(&self, measure: Measure, view: &View) -> Profile {
        let time_range = TimeRange::of(&self.recording, self.wall_seconds.unwrap_or(0.0), view);
        let recording =
            time_range.as_ref().map_or(&self.recording, |time_range| &time_range.recording);
        let slow_calls = slow_calls::narrowed(recording, view);
        let recording = slow_calls.as_ref().unwrap_or(recording);
        let mut profile = Profile::new(recording, measure, view);
        if measure.includes_kernel() && recording.sums_of(Measure::Kernel).next().is_some() {
            profile.mark_kernel_time(&Profile::new(recording, Measure::Kernel, view));
        }
        profile.wrappers = wrappers::find(recording, &profile);
        profile.awaits = measure.is_sampled().then(|| self.awaits(recording)).flatten();
        let time_range = time_range.map(|time_range| time_range.seconds);
        Profile {
            command: self.command.clone(),
            heap: self.heap(view),
            latencies: Latency::all(&self.recording, &profile),
            live_heap: self.live_heap.clone().filter(|_| view.pid.is_none()),
            resident_peak: self
                .live_heap
                .as_ref()
                .and_then(|it| it.resident_peak.filter(|_| view.is_whole())),
            wall_seconds: time_range.as_ref().map(|it| it.end - it.start).or(self.wall_seconds),
            time_range,
            slice_seconds: self.has_timeline(measure).then(|| self.recording.sums.slice_seconds()),
            repeats: self.repeats,
            ..profile
        }
    }

    /// Tells `profile`, which is from this run, which of its calls are nondeterministic. Without
    /// that, a [gate](crate::compare::Gate) holds it to its exact counts.
    pub fn prepare_for_gate(&self, profile: &mut Profile) {
        gate::prepare(profile, &self.recording);
    }
}

/// This pass keeps nothing, so a broken file costs no memory.
pub(super) fn format_version(json: &[u8]) -> Result<u64, Fault> {
    deserialize(json).map(|Versioned { format_version }| format_version)
}

fn deserialize<T: DeserializeOwned>(json: &[u8]) -> Result<T, Fault> {
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    serde_json::from_slice(json).map_err(|error| Fault::CorruptRun(elided(&error.to_string(), 200)))
}
