//! Applies a [`View`] to a run: which stacks, calls and frames are left.

use regex::Regex;

use super::call_graph::{CallGraph, Edge, Estimate};
use super::{Frame, FunctionId, Inlined, Stack, View};
use crate::events::{Slices, TotalTimes};
use crate::measure::Measure;
use crate::symbolized::{Calls, SiteId, Symbolized};
use crate::waits::WaitKind;

/// What a profile is added up from. Function ids are still those of the run.
pub(super) struct Selection {
    pub stacks: Vec<Stack>,
    pub calls: Vec<SelectedCalls>,
    /// Which functions may have a row.
    pub is_shown: Vec<bool>,
    pub cycles: Vec<Option<usize>>,
    /// Of the real functions, where the stacks cannot tell.
    pub estimated_totals: Option<Vec<f64>>,
}

pub(super) struct SelectedCalls {
    /// The caller's frames, innermost first; none if it is unknown or left out.
    pub frames: Vec<Frame>,
    /// Whether hidden functions lie between those frames and the callee.
    pub is_indirect: bool,
    pub callee: FunctionId,
    pub count: u64,
    /// Estimated; 0 where the stacks tell.
    pub amount: f64,
}

/// What one thread spent with one stack, before any frame is left out.
struct Sampled {
    thread: usize,
    /// Innermost first; never empty.
    sites: Vec<SiteId>,
    samples: u64,
    amount: f64,
    wait: Option<WaitKind>,
    weights: Slices,
}

struct Selector<'a> {
    run: &'a Symbolized,
    /// For each edge of the graph.
    calls: Vec<(SiteId, Calls)>,
    graph: CallGraph,
    is_hidden: Vec<bool>,
    /// Inlined, and part of its caller's row.
    is_folded: Vec<bool>,
}

pub(super) fn select(run: &Symbolized, measure: Measure, view: &View) -> Selection {
    let is_wanted = |pid: u32| view.pid.is_none_or(|wanted| wanted == pid || pid == 0);
    let all_calls = run.calls.iter().filter(|calls| is_wanted(calls.pid));
    let stacks = run.sums_of(measure).filter(|(key, _)| is_wanted(run.threads[key.thread].pid));
    let calls = all_calls.clone().filter_map(|&calls| Some((calls.site?, calls))).collect();
    let mut selector = Selector::new(run, view, calls);

    let stacks = stacks.map(|(key, sum)| Sampled {
        thread: key.thread,
        sites: run.stack_table.frames(key.stack).collect(),
        samples: sum.samples,
        amount: sum.amount,
        wait: key.wait,
        weights: sum.slices.clone(),
    });
    let mut stacks: Vec<Sampled> = stacks.collect();
    let mut is_shown = vec![true; run.functions.len()];
    if view.focus.is_some() {
        is_shown = selector.focus(&matches(run, view.focus.as_ref()), &mut stacks);
    }
    for (function, is_shown) in is_shown.iter_mut().enumerate() {
        *is_shown &= selector.has_row(function);
    }

    let is_estimated = run.sampling.total_times == TotalTimes::Estimated;
    let estimate = is_estimated.then(|| selector.estimate(&mut stacks));
    let from_sites = selector.calls.iter().enumerate().map(|(edge, &(site, calls))| {
        let mut frames = run.sites[site].iter().filter(|frame| !selector.is_folded[frame.function]);
        SelectedCalls {
            frames: frames.clone().filter(|frame| is_shown[frame.function]).copied().collect(),
            is_indirect: frames.next().is_none_or(|frame| !is_shown[frame.function]),
            callee: calls.callee,
            count: calls.count,
            amount: estimate.as_ref().map_or(0.0, |estimate| estimate.beneath[edge]),
        }
    });
    let from_nowhere = all_calls.filter(|calls| calls.site.is_none()).map(|calls| SelectedCalls {
        frames: Vec::new(),
        is_indirect: true,
        callee: calls.callee,
        count: calls.count,
        amount: 0.0,
    });
    Selection {
        stacks: stacks.iter().filter_map(|stack| selector.shown_stack(stack)).collect(),
        calls: from_sites.chain(from_nowhere).collect(),
        cycles: (0..is_shown.len()).map(|function| selector.graph.cycle_of(function)).collect(),
        is_shown,
        estimated_totals: estimate.map(|estimate| estimate.totals),
    }
}

fn matches(run: &Symbolized, pattern: Option<&Regex>) -> Vec<bool> {
    run.functions
        .iter()
        .map(|function| pattern.is_some_and(|pattern| pattern.is_match(&function.name)))
        .collect()
}

impl<'a> Selector<'a> {
    fn new(run: &'a Symbolized, view: &View, calls: Vec<(SiteId, Calls)>) -> Self {
        let edge = |&(site, calls): &(SiteId, Calls)| Edge {
            caller: run.host(site),
            callee: calls.callee,
            weight: calls.count as f64,
        };
        let is_folded = |function: FunctionId| match view.inlined {
            _ if !run.functions[function].inlined => false,
            Inlined::Own => run.is_toolchains(function),
            Inlined::All => false,
            Inlined::None => true,
        };
        Self {
            run,
            graph: CallGraph::new(run.functions.len(), calls.iter().map(edge).collect()),
            calls,
            is_hidden: matches(run, view.hide.as_ref()),
            is_folded: (0..run.functions.len()).map(is_folded).collect(),
        }
    }

    fn has_row(&self, function: FunctionId) -> bool {
        !self.is_hidden[function] && !self.is_folded[function]
    }

    fn shown_stack(&self, stack: &Sampled) -> Option<Stack> {
        let frames = stack.sites.iter().flat_map(|&site| &self.run.sites[site]);
        let frames: Vec<Frame> =
            frames.filter(|frame| self.has_row(frame.function)).copied().collect();
        let Sampled { thread, samples, amount, wait, .. } = *stack;
        let weights = stack.weights.clone();
        (!frames.is_empty()).then_some(Stack { thread, frames, samples, amount, wait, weights })
    }

    /// Cuts the stacks down to the time in and beneath the chosen functions, and gives the
    /// functions that have to do with them.
    fn focus(&mut self, chosen: &[bool], stacks: &mut Vec<Sampled>) -> Vec<bool> {
        let run = self.run;
        let holds_chosen =
            |site: SiteId| run.sites[site].iter().any(|frame| chosen[frame.function]);
        let chosen_edges: Vec<bool> =
            self.calls.iter().map(|&(site, _)| holds_chosen(site)).collect();
        let beneath = self.graph.fractions_beneath(chosen, &chosen_edges);
        let mut hosts = chosen.to_vec();
        (0..run.sites.len())
            .filter(|&site| holds_chosen(site))
            .for_each(|site| hosts[run.host(site)] = true);
        let above = self.graph.with_callers(hosts);

        stacks.retain_mut(|stack| {
            let fraction = match run.sampling.total_times {
                _ if stack.sites.iter().any(|&site| holds_chosen(site)) => 1.0,
                TotalTimes::Estimated => beneath[run.host(stack.sites[0])],
                TotalTimes::Measured => 0.0,
            };
            stack.amount *= fraction;
            stack.samples = (stack.samples as f64 * fraction).round() as u64;
            fraction > 0.0
        });
        let mut is_related: Vec<bool> =
            above.iter().zip(&beneath).map(|(&above, &part)| above || part > 0.0).collect();
        let mut sites: Vec<SiteId> =
            stacks.iter().flat_map(|stack| stack.sites.iter().copied()).collect();
        for ((edge, &(site, _)), is_chosen) in
            self.graph.edges.iter_mut().zip(&self.calls).zip(chosen_edges)
        {
            if !above[edge.callee] && !is_chosen {
                edge.weight *= beneath[edge.caller];
            }
            sites.extend(Some(site).filter(|_| edge.weight > 0.0));
        }
        sites
            .into_iter()
            .flat_map(|site| &run.sites[site])
            .for_each(|frame| is_related[frame.function] = true);
        is_related
    }

    /// Also moves the time of hidden functions to the sites that call them.
    fn estimate(&self, stacks: &mut Vec<Sampled>) -> Estimate {
        let is_shown =
            |site: SiteId| self.run.sites[site].iter().any(|frame| self.has_row(frame.function));
        let by_host = |stacks: &mut dyn Iterator<Item = &Sampled>| {
            let mut amount = vec![0.0; self.run.functions.len()];
            stacks.for_each(|stack| amount[self.run.host(stack.sites[0])] += stack.amount);
            amount
        };
        let homeless: Vec<Sampled> =
            stacks.extract_if(.., |stack| !is_shown(stack.sites[0])).collect();
        let taken =
            self.graph.hand_up(by_host(&mut homeless.iter()), |edge| is_shown(self.calls[edge].0));
        let rate = f64::from(self.run.sampling.rate.max(1));
        for (&(site, _), amount) in self.calls.iter().zip(taken).filter(|&(_, amount)| amount > 0.0)
        {
            let (thread, samples) = (homeless[0].thread, (amount * rate).round() as u64);
            let weights = Slices::default();
            stacks.push(Sampled {
                thread,
                sites: vec![site],
                samples,
                amount,
                wait: None,
                weights,
            });
        }
        self.graph.estimate(by_host(&mut stacks.iter()))
    }
}
