//! What a run folder stores of a recording.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::events::latency::Timings;
use crate::events::{Key, Sampling, StackTable, Sum, Sums, Thread};
use crate::measure::Measure;
use crate::symbols::owner::OwningCrate;
use crate::symbols::source::{Location, Source, is_toolchains};

/// Stacks are spelled out to make a profile, so a file must not claim more frames than this.
const MOST_FRAMES: u64 = 1 << 28;

/// Index into a run's or a profile's functions.
pub type FunctionId = usize;
/// Index into [`Symbolized::sites`].
pub(crate) type SiteId = usize;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Symbolized {
    pub sampling: Sampling,
    pub threads: Vec<Thread>,
    pub sources: Vec<Source>,
    pub functions: Vec<Identity>,
    /// The frames at one instruction: the inlined ones, innermost first, and then the real function.
    pub sites: Vec<Vec<Frame>>,
    pub calls: Vec<Calls>,
    /// Sites and callees between which tail calls may have hidden other functions.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub via_tail_calls: BTreeSet<(SiteId, FunctionId)>,
    #[serde(default)]
    pub stack_table: StackTable<SiteId>,
    #[serde(default)]
    pub sums: Sums,
    /// What was recorded besides CPU time.
    #[serde(default)]
    pub more_measures: Vec<Measure>,
    /// The functions whose calls were timed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub timed: BTreeMap<FunctionId, Timings<SiteId>>,
}

/// A function, without its figures.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub name: String,
    pub module: String,
    pub location: Option<Location>,
    pub inlined: bool,
    /// What the source calls it, where its symbol misleads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alias: Option<String>,
    #[serde(default, rename = "home")]
    pub owning_crate: OwningCrate,
    /// Whether its calls are those of a second run, with inlining off.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_recounted: bool,
    /// Whether it may also have run without being counted, as where it was inlined.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub calls_partial: bool,
    /// Whether it is in a prebuilt library, so that its calls were counted in its callers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_library: bool,
}

/// How often one site called one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Calls {
    pub pid: u32,
    pub site: Option<SiteId>,
    pub callee: FunctionId,
    pub count: u64,
}

impl Symbolized {
    /// The sums that make up `measure`.
    pub fn sums_of(&self, measure: Measure) -> impl Iterator<Item = (Key, &Sum)> + Clone {
        self.sums.iter().filter(move |(key, _)| measure.parts().contains(&key.measure))
    }

    /// How often each function was called; 0 where nothing counted it.
    pub fn counts(&self) -> Vec<u64> {
        let mut counts = vec![0_u64; self.functions.len()];
        for calls in &self.calls {
            counts[calls.callee] = counts[calls.callee].saturating_add(calls.count);
        }
        counts
    }

    /// [`Self::counts`] of the functions that were built to be counted; 0 for a library's.
    pub fn own_counts(&self) -> Vec<u64> {
        let counts = self.counts().into_iter().zip(&self.functions);
        counts.map(|(count, function)| if function.is_library { 0 } else { count }).collect()
    }

    /// Whether any such function was counted.
    pub fn has_own_calls(&self) -> bool {
        self.calls.iter().any(|calls| !self.functions[calls.callee].is_library)
    }

    /// The real function that a site lies in.
    pub fn host(&self, site: SiteId) -> FunctionId {
        self.sites[site][self.sites[site].len() - 1].function
    }

    /// Whether a function is from Rust's standard library or a system header.
    pub fn is_toolchains(&self, function: FunctionId) -> bool {
        let location = self.functions[function].location;
        location.is_some_and(|location| is_toolchains(&self.sources[location.source].path))
    }

    /// What is wrong with one that was read from a file. All other code trusts the indices.
    pub fn flaw(&self) -> Option<&'static str> {
        let is_place =
            |location: Option<Location>| location.is_none_or(|at| at.source < self.sources.len());
        let is_function = |function: FunctionId| function < self.functions.len();
        let is_frame = |frame: &Frame| is_function(frame.function) && is_place(frame.location);
        let is_site = |site: &SiteId| *site < self.sites.len();
        let is_time = |seconds: f64| (0.0..1e100).contains(&seconds);
        let is_sum =
            |(key, sum): (Key, &Sum)| key.thread < self.threads.len() && is_time(sum.amount);
        let frames = self.stack_table.count_frames(self.sums.iter().map(|(key, _)| key.stack));
        let has_sound_stacks = frames.is_some_and(|frames| frames <= MOST_FRAMES)
            && self.stack_table.all_frames().all(|site| is_site(&site));
        if !self.functions.iter().all(|function| is_place(function.location)) {
            Some("a function is in an unknown source file")
        } else if !self.sites.iter().all(|site| !site.is_empty() && site.iter().all(is_frame)) {
            Some("a site is in an unknown function")
        } else if !self
            .calls
            .iter()
            .all(|calls| is_function(calls.callee) && calls.site.iter().all(is_site))
            || !self.via_tail_calls.iter().all(|(site, to)| is_site(site) && is_function(*to))
        {
            Some("a call has an unknown caller or callee")
        } else if !self.timed.iter().all(|(&function, timings)| {
            let mut slowest = timings.slowest.iter();
            is_function(function) && slowest.all(|call| call.caller.iter().all(is_site))
        }) {
            Some("a timed call has an unknown caller or callee")
        } else if !has_sound_stacks
            || !self.sums.iter().all(is_sum)
            || !is_time(self.sampling.recorder_seconds)
        {
            Some("a stack has an unknown site or thread, or an impossible time")
        } else {
            None
        }
    }
}

/// A function, and the line that it had reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Frame {
    /// Perhaps an inlined one.
    pub function: FunctionId,
    /// `None` without debug information.
    pub location: Option<Location>,
}
