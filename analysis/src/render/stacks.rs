//! Whole stacks for flame graphs and exports, also where the run did not record them.
//!
//! A `gmon.out` or a JSON report says only where the time was spent. Its stacks are estimated by
//! sharing each function's time among its callers, then among theirs, and so on. Self times stay
//! exact. The number of stacks is bounded, since a small piece goes whole to the main caller.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::Report;
use super::links::Links;
use crate::costs::{CallArc, Frame, FunctionId, Profile, Stack};
use crate::events::TotalTimes;
use crate::events::off_cpu::WaitKind;

/// No piece is split into parts below this share of all the time.
const SMALLEST_SHARE: f64 = 1.0 / 20_000.0;
const MOST_FRAMES: usize = 128;

/// The time spent with one stack.
#[derive(Clone, Copy)]
pub(crate) struct WholeStack<'a> {
    /// Index into [`Profile::threads`], where the profile has them.
    pub thread: Option<usize>,
    /// Innermost frame first.
    pub frames: &'a [Frame],
    pub wait: Option<WaitKind>,
    pub samples: f64,
    pub amount: f64,
    /// The stack that it is, or is a part of.
    pub recorded: Option<&'a Stack>,
}

/// The caveat for stacks that were not recorded.
pub fn estimate(profile: &Profile) -> Option<&'static str> {
    let recorded =
        profile.sampling.total_times == TotalTimes::Measured && !profile.stacks.is_empty();
    (!recorded && profile.amount > 0.0)
        .then_some("Stacks are estimated: each function's time is shared among its callers.")
}

/// Visits every stack that ends in one of the top functions. A stack may come more than once.
pub(crate) fn for_each(report: &Report, mut visit: impl FnMut(WholeStack)) {
    let profile = report.profile;
    let shown = report.top_functions();
    let spreader = estimate(profile).map(|_| Spreader::of(profile));
    let mut complete = |stack: WholeStack| match &spreader {
        Some(spreader) => spreader.spread(stack, &mut stack.frames.to_vec(), 1.0, &mut visit),
        None => visit(stack),
    };
    for stack in profile.stacks.iter().filter(|stack| stack.frames[0].function < shown.len()) {
        let (samples, amount) = (stack.samples as f64, stack.amount);
        let (thread, wait) = (Some(stack.thread), stack.wait);
        complete(WholeStack {
            thread,
            frames: &stack.frames,
            wait,
            samples,
            amount,
            recorded: Some(stack),
        });
    }
    if profile.stacks.is_empty() {
        for (id, function) in shown.iter().enumerate().filter(|(_, it)| it.self_amount > 0.0) {
            let frames = &[Frame { function: id, location: function.location }];
            let amount = function.self_amount;
            let samples = profile.share(amount) * profile.samples as f64;
            complete(WholeStack {
                thread: None,
                frames,
                wait: None,
                samples,
                amount,
                recorded: None,
            });
        }
    }
}

struct Spreader {
    /// For each function, its callers and the part of its time that each gets, the largest first.
    callers: Vec<Vec<(FunctionId, f64)>>,
    smallest_amount: f64,
}

impl Spreader {
    fn of(profile: &Profile) -> Self {
        let links = Links::of(profile);
        let (cycles, depths) = (cycles(profile), links.depths());
        // Within a cycle, only the calls that lead away from its entrances are followed back.
        let leads_to_a_root = |arc: &&CallArc| {
            cycles[arc.caller] != cycles[arc.callee] || depths[arc.caller] < depths[arc.callee]
        };
        let callers = links.callers.iter().map(|arcs| {
            parts(profile, &arcs.iter().copied().filter(leads_to_a_root).collect::<Vec<_>>())
        });
        Self { callers: callers.collect(), smallest_amount: profile.amount * SMALLEST_SHARE }
    }

    /// Extends `frames`, which stand for `part` of `stack`, to the roots.
    fn spread(
        &self,
        stack: WholeStack,
        frames: &mut Vec<Frame>,
        part: f64,
        visit: &mut impl FnMut(WholeStack),
    ) {
        let (samples, amount) = (stack.samples * part, stack.amount * part);
        let callers = &self.callers[frames[frames.len() - 1].function];
        let Some((&(main, _), others)) =
            callers.split_first().filter(|_| frames.len() < MOST_FRAMES)
        else {
            return visit(WholeStack { frames, samples, amount, ..stack });
        };
        let others =
            &others[..others.partition_point(|(_, its)| its * amount > self.smallest_amount)];
        let rest = 1.0 - others.iter().map(|(_, its)| its).sum::<f64>();
        for &(function, its) in [(main, rest)].iter().chain(others) {
            frames.push(Frame { function, location: None });
            self.spread(stack, frames, part * its, visit);
            frames.pop();
        }
    }
}

/// How the time of one function is shared among the callers in `arcs`.
fn parts(profile: &Profile, arcs: &[&CallArc]) -> Vec<(FunctionId, f64)> {
    // Estimated arcs inside a cycle have no time, so there the counts say more.
    let by_calls = profile.sampling.total_times == TotalTimes::Estimated
        && arcs.iter().all(|arc| arc.calls.is_some());
    let by_time = !by_calls && arcs.iter().any(|arc| arc.amount > 0.0);
    let weight =
        |arc: &CallArc| if by_time { arc.amount } else { arc.calls.unwrap_or(1).max(1) as f64 };
    let all: f64 = arcs.iter().map(|arc| weight(arc)).sum();
    let mut parts: Vec<_> = arcs.iter().map(|arc| (arc.caller, weight(arc) / all)).collect();
    parts.sort_by(|a, b| b.1.total_cmp(&a.1));
    parts
}

/// For each function, a number that it shares with those that it can reach and be reached from.
fn cycles(profile: &Profile) -> Vec<usize> {
    let mut graph = DiGraph::<(), (), usize>::default();
    profile.functions.iter().for_each(|_| _ = graph.add_node(()));
    graph.extend_with_edges(profile.arcs.iter().map(|arc| (arc.caller, arc.callee)));
    let mut cycles = vec![0; profile.functions.len()];
    for (number, members) in kosaraju_scc(&graph).into_iter().enumerate() {
        members.into_iter().map(NodeIndex::index).for_each(|id| cycles[id] = number);
    }
    cycles
}
