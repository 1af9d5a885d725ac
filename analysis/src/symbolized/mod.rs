//! A recording with names in place of addresses.
//!
//! It needs no executable any more, so it is what a run folder stores. It keeps every inlined
//! frame and every process, so that any [`View`](crate::profile::View) can be taken of it later.

mod build;
mod provenance;
mod resolver;
mod sources;

use serde::{Deserialize, Serialize};

use crate::profile::{Frame, FunctionId, Location, Source};
use crate::recording::{Sampling, Thread};

pub(crate) use build::symbolize;
pub(crate) use provenance::{ModuleBuild, Provenance};
pub(crate) use sources::is_toolchains;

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
    pub stacks: Vec<Sampled>,
}

/// A function, without its figures.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub name: String,
    pub module: String,
    pub location: Option<Location>,
    pub inlined: bool,
}

/// How often one site called one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Calls {
    pub pid: u32,
    pub site: Option<SiteId>,
    pub callee: FunctionId,
    pub count: u64,
}

/// The time that one thread spent with one stack.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sampled {
    pub thread: usize,
    /// Innermost first; never empty.
    pub sites: Vec<SiteId>,
    pub samples: u64,
    pub seconds: f64,
}

impl Symbolized {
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
        let is_stack = |stack: &Sampled| {
            let has_sites = !stack.sites.is_empty() && stack.sites.iter().all(is_site);
            has_sites && stack.thread < self.threads.len() && is_time(stack.seconds)
        };
        if !self.functions.iter().all(|function| is_place(function.location)) {
            Some("a function is in an unknown source file")
        } else if !self.sites.iter().all(|site| !site.is_empty() && site.iter().all(is_frame)) {
            Some("a site is in an unknown function")
        } else if !self
            .calls
            .iter()
            .all(|calls| is_function(calls.callee) && calls.site.iter().all(is_site))
        {
            Some("a call has an unknown caller or callee")
        } else if !self.stacks.iter().all(is_stack) || !is_time(self.sampling.recorder_seconds) {
            Some("a stack has an unknown site or thread, or an impossible time")
        } else {
            None
        }
    }
}
