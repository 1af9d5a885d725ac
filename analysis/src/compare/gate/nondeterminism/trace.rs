//! Follows nondeterminism down the call graph, through the inlined frames of each call site.

use petgraph::graph::DiGraph;

use super::roles::{Role, roles};
use super::source::{Evidence, Source};
use crate::symbols::owner::Owner;
use crate::symbols::symbolized::{Calls, FunctionId, Symbolized};

/// A number of calls, and how many of them depend on each source. The rest are steady.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Mix {
    calls: u64,
    by_source: [u64; Source::ALL.len()],
    /// Those that own code makes itself, whatever was inlined between.
    pub requested: u64,
}

impl Mix {
    fn steady(calls: u64) -> Self {
        Self { calls, ..Self::default() }
    }

    pub fn of(&self, source: Source) -> u64 {
        self.by_source[source as usize]
    }

    fn steady_calls(&self) -> u64 {
        self.by_source.iter().fold(self.calls, |left, &part| left.saturating_sub(part))
    }

    fn add(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.requested = self.requested.saturating_add(other.requested);
        for (part, more) in self.by_source.iter_mut().zip(other.by_source) {
            *part = part.saturating_add(more);
        }
    }

    fn keep(&mut self, is_kept: impl Fn(Source) -> bool) {
        let dropped = Source::ALL.into_iter().filter(|&source| !is_kept(source));
        dropped.for_each(|source| self.by_source[source as usize] = 0);
    }

    /// The mix of `calls` that a function with this mix makes at one site. If there are fewer of
    /// them than of its own calls, they may all have come from the variable ones.
    fn passed_on(&self, calls: u64) -> Self {
        let each = (calls as f64 / self.calls.max(1) as f64).max(1.0);
        let mut made = Self::steady(calls);
        for (source, &part) in self.by_source.iter().enumerate() {
            made.by_source[source] = made.steady_calls().min((part as f64 * each).ceil() as u64);
        }
        made
    }
}

struct Tracer<'a> {
    run: &'a Symbolized,
    evidence: Evidence,
    counts: Vec<u64>,
    roles: Vec<Role>,
    mixes: Vec<Mix>,
}

/// The mix of each function's calls, and `evidence` with the requests that were found on the way.
pub(super) fn trace(run: &Symbolized, evidence: Evidence) -> (Vec<Mix>, Evidence) {
    let roles = roles(&run.functions);
    let mixes = vec![Mix::default(); run.functions.len()];
    let mut tracer = Tracer { run, evidence, counts: run.counts(), roles, mixes };
    let mut calls_to = vec![Vec::new(); run.functions.len()];
    run.calls.iter().for_each(|calls| calls_to[calls.callee].push(calls));
    for cycle in tracer.callers_first() {
        tracer.trace_cycle(&cycle, &calls_to);
    }
    run.calls.iter().for_each(|calls| tracer.count_requests(calls));
    (0..run.functions.len()).for_each(|function| tracer.loosen_if_recounted(function));
    (tracer.mixes, tracer.evidence)
}

impl Tracer<'_> {
    /// The groups of functions that reach each other, each in order.
    fn callers_first(&self) -> Vec<Vec<FunctionId>> {
        let mut graph = DiGraph::<(), (), usize>::default();
        self.counts.iter().for_each(|_| _ = graph.add_node(()));
        let calls = self.run.calls.iter();
        graph.extend_with_edges(calls.filter_map(|it| Some((*self.path(it).first()?, it.callee))));
        let groups = petgraph::algo::kosaraju_scc(&graph).into_iter().rev();
        let sorted = |mut group: Vec<petgraph::graph::NodeIndex<usize>>| {
            group.sort_unstable();
            group.into_iter().map(|node| node.index()).collect()
        };
        groups.map(sorted).collect()
    }

    /// The calls within a cycle start out with the mix of those that enter it.
    fn trace_cycle(&mut self, cycle: &[FunctionId], calls_to: &[Vec<&Calls>]) {
        let is_inside = |id: &FunctionId| cycle.binary_search(id).is_ok();
        let all = cycle.iter().flat_map(|&callee| &calls_to[callee]);
        let entering = all.filter(|calls| !self.path(calls).first().is_some_and(is_inside));
        let entering = self.sum(entering.copied());
        for &function in cycle {
            self.mixes[function] = entering.passed_on(self.counts[function]);
        }
        for _ in 0..cycle.len().min(3) {
            for &function in cycle {
                self.mixes[function] = self.sum(calls_to[function].iter().copied());
            }
        }
    }

    fn sum<'c>(&self, calls: impl Iterator<Item = &'c Calls>) -> Mix {
        let mut sum = Mix::default();
        calls.for_each(|calls| sum.add(self.mix_of(calls)));
        sum
    }

    /// The frames that lead to a call, from the innermost one with a count of its own inwards.
    fn path(&self, calls: &Calls) -> Vec<FunctionId> {
        let frames = calls.site.map_or(&[][..], |site| &self.run.sites[site]);
        let counted = frames.iter().position(|frame| self.counts[frame.function] > 0);
        let frames = counted.map_or(frames, |last| &frames[..=last]);
        frames.iter().rev().map(|frame| frame.function).collect()
    }

    fn mix_of(&self, calls: &Calls) -> Mix {
        let path = self.path(calls);
        let mut mix = Mix::steady(calls.count);
        if let Some(&caller) = path.first() {
            mix = self.mixes[caller].passed_on(calls.count);
            match self.roles[caller] {
                Role::Concurrent => self.vary(&mut mix, Source::Scheduling),
                _ if self.counts[caller] == 0 => self.vary(&mut mix, Source::Untraced),
                _ => {}
            }
        }
        for &frame in &path {
            self.enter(&mut mix, frame);
            match self.roles[frame] {
                Role::Coroutine => mix = Mix::steady(calls.count),
                Role::Makes(source) => self.vary(&mut mix, source),
                _ => {}
            }
        }
        self.enter(&mut mix, calls.callee);
        if path.iter().chain([&calls.callee]).all(|&it| self.is_within_library(it))
            && path.first().is_some_and(|&caller| self.roles[caller] == Role::Concurrent)
        {
            // What a library does within a poll varies more than the polls do.
            mix.keep(|source| !matches!(source, Source::Retry | Source::Repetition));
            self.vary(&mut mix, Source::Scheduling);
        }
        if path.iter().any(|&frame| self.is_own(frame)) {
            mix.requested = mix.steady_calls() + mix.of(Source::Merging);
        } else if self.run.functions[calls.callee].calls_partial
            && path.iter().any(|&frame| self.roles[frame] == Role::Concurrent)
        {
            // A job may be inlined where its owner runs it, and called where it is stolen.
            self.vary(&mut mix, Source::Upkeep);
        }
        mix
    }

    fn is_within_library(&self, function: FunctionId) -> bool {
        matches!(self.roles[function], Role::Concurrent | Role::Neutral)
    }

    fn is_own(&self, function: FunctionId) -> bool {
        self.run.functions[function].owning_crate.is_own()
    }

    /// From the calls at a site to those of the `function` that it calls, or has inlined.
    fn enter(&self, mix: &mut Mix, function: FunctionId) {
        let is_own = self.is_own(function);
        match self.roles[function] {
            // A dependency's state machine runs again each time that it is polled.
            Role::Workload => {
                mix.keep(|it| it.reaches_own_code() || it == Source::Retry && !is_own)
            }
            Role::Coroutine => {
                mix.keep(|source| !is_own && source == Source::Scheduling);
                self.vary(mix, Source::Retry);
            }
            Role::Output => mix.keep(|source| source != Source::Untraced),
            Role::Is(Source::Scheduling) if Source::Scheduling.is_possible(&self.evidence) => {
                mix.keep(|_| false);
                self.vary(mix, Source::Scheduling);
            }
            // An insertion has a count of its own where it is not inlined.
            Role::Is(source) | Role::Makes(source @ Source::Merging) => self.vary(mix, source),
            _ => {}
        }
    }

    /// Makes all of the calls variable, if the run shows a cause for `source`.
    fn vary(&self, mix: &mut Mix, source: Source) {
        if source.is_possible(&self.evidence) {
            mix.keep(|other| !source.outranks(other));
            mix.by_source[source as usize] += mix.steady_calls();
        }
    }

    /// `--count-inlined` counts each step of an iterator, and so each item that threads happen to
    /// have collected.
    fn loosen_if_recounted(&mut self, id: FunctionId) {
        let function = &self.run.functions[id];
        let is_helper = function.owning_crate.owner == Owner::Toolchain
            && matches!(self.roles[id], Role::Neutral | Role::Hashing);
        if function.is_recounted && is_helper && self.evidence.threads > 0 {
            let mut mix = Mix { requested: 0, ..self.mixes[id] };
            self.vary(&mut mix, Source::Untraced);
            self.mixes[id] = mix;
        }
    }

    fn count_requests(&mut self, calls: &Calls) {
        let (path, mix) = (self.path(calls), self.mix_of(calls));
        let role = |id: &FunctionId| self.roles[*id];
        let caller = path.first().map(role);
        let is_entry = |is_library: fn(Role) -> bool| {
            !caller.is_some_and(is_library)
                && path.iter().chain([&calls.callee]).map(role).any(is_library)
        };
        let asked = mix.steady_calls() + mix.of(Source::Merging) + mix.of(Source::Upkeep);
        let Evidence { concurrent_requests, hash_requests, allocator_requests, writes, .. } =
            &mut self.evidence;
        let count = |requests: &mut u64, calls| *requests = requests.saturating_add(calls);
        if is_entry(|it| matches!(it, Role::Concurrent | Role::Makes(Source::Scheduling))) {
            count(concurrent_requests, asked);
        }
        if is_entry(|it| it == Role::Hashing) {
            count(hash_requests, asked);
        }
        if is_entry(|it| it == Role::Makes(Source::Allocator)) {
            count(allocator_requests, calls.count);
        }
        if is_entry(|it| it == Role::Writing) {
            count(writes, calls.count);
        }
    }
}
