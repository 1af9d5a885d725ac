//! Applies a [`View`] to a run: which stacks, calls and frames are left.

use std::borrow::Cow;

use regex::Regex;
use rustc_hash::FxHashSet;

use super::allocators;
use super::call_graph::{CallGraph, Edge, Estimate};
use super::grouping::Groups;
use super::off_cpu::Waits;
use super::{Frame, FunctionId, Inlined, Stack, View};
use crate::events::latency::EnclosingCall;
use crate::events::off_cpu::WaitKind;
use crate::events::{Slices, TotalTimes};
use crate::measure::Measure;
use crate::symbols::symbolized::{Calls, Identity, SiteId, Symbolized};

/// What a profile is added up from. Function ids are still those of the run, or of its groups.
pub(super) struct Selection<'a> {
    pub functions: Cow<'a, [Identity]>,
    /// What was in the stacks that have no frame left.
    pub unbilled: f64,
    pub stacks: Vec<Stack>,
    pub calls: Vec<SelectedCalls>,
    /// Callers and callees between which tail calls may have hidden other functions.
    pub via_tail_calls: FxHashSet<(FunctionId, FunctionId)>,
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
    longest: f64,
    wait: Option<WaitKind>,
    weights: Slices,
    call: Option<EnclosingCall>,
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

pub(super) fn select<'a>(run: &'a Symbolized, measure: Measure, view: &View) -> Selection<'a> {
    let is_wanted = |pid: u32| view.pid.is_none_or(|wanted| wanted == pid || pid == 0);
    let all_calls = run.calls.iter().filter(|calls| is_wanted(calls.pid));
    let stacks = run.sums_of(measure).filter(|(key, _)| is_wanted(run.threads[key.thread].pid));
    let calls = all_calls.clone().filter_map(|&calls| Some((calls.site?, calls))).collect();
    let mut selector = Selector::new(run, view, calls);

    let mut waits = Waits::of(run);
    let stacks = stacks.map(|(key, sum)| Sampled {
        thread: key.thread,
        sites: run.stack_table.frames(key.stack).collect(),
        samples: sum.samples,
        amount: sum.amount,
        longest: sum.longest,
        wait: waits.kind(key),
        weights: sum.slices.clone(),
        call: key.call,
    });
    let mut stacks: Vec<Sampled> = stacks.collect();
    let mut is_shown = vec![true; run.functions.len()];
    if view.focus.is_some() {
        is_shown = selector.focus(&matches(run, view.focus.as_ref()), &mut stacks);
    }
    for (function, is_shown) in is_shown.iter_mut().enumerate() {
        *is_shown &= selector.has_row(function);
    }

    let whole: f64 = stacks.iter().map(|stack| stack.amount).sum();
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
    let mut shown = Vec::from_iter(stacks.iter().filter_map(|stack| selector.shown_stack(stack)));
    let bills_callers = view.bills_callers(measure);
    for Stack { frames, .. } in &mut shown {
        match measure {
            Measure::Await if view.inlined != Inlined::All => {
                waits.awaited.trim(frames, bills_callers)
            }
            _ if bills_callers => allocators::leave_out(frames, &run.functions),
            _ => {}
        }
    }
    let via_tail_calls = run.via_tail_calls.iter().filter_map(|&(site, callee)| {
        let caller = run.sites[site].iter().find(|frame| selector.has_row(frame.function))?;
        Some((caller.function, callee))
    });
    let selection = Selection {
        via_tail_calls: via_tail_calls.collect(),
        functions: Cow::Borrowed(&run.functions),
        unbilled: whole - shown.iter().map(|stack| stack.amount).sum::<f64>(),
        stacks: shown,
        calls: from_sites.chain(from_nowhere).collect(),
        cycles: (0..is_shown.len()).map(|function| selector.graph.cycle_of(function)).collect(),
        is_shown,
        estimated_totals: estimate.map(|estimate| estimate.totals),
    };
    let Some(by) = view.by else { return selection };
    let groups = Groups::of(run, by);
    let totals = is_estimated.then(|| selector.estimate_groups(&groups, &stacks));
    selection.grouped(groups, totals)
}

impl Selection<'_> {
    fn grouped(mut self, Groups { rows, row_of }: Groups, totals: Option<Vec<f64>>) -> Self {
        let of_stacks = self.stacks.iter_mut().flat_map(|stack| &mut stack.frames);
        for frame in of_stacks.chain(self.calls.iter_mut().flat_map(|calls| &mut calls.frames)) {
            frame.function = row_of[frame.function];
        }
        self.calls.retain(|calls| self.is_shown[calls.callee]);
        self.calls.iter_mut().for_each(|calls| calls.callee = row_of[calls.callee]);
        (self.is_shown, self.cycles) = (vec![true; rows.len()], vec![None; rows.len()]);
        self.via_tail_calls =
            self.via_tail_calls.iter().map(|&(from, to)| (row_of[from], row_of[to])).collect();
        Self { functions: Cow::Owned(rows), estimated_totals: totals, ..self }
    }
}

fn matches(run: &Symbolized, pattern: Option<&Regex>) -> Vec<bool> {
    run.functions
        .iter()
        .map(|function| {
            let mut names = [&function.name].into_iter().chain(&function.alias);
            pattern.is_some_and(|pattern| names.any(|name| pattern.is_match(name)))
        })
        .collect()
}

impl<'a> Selector<'a> {
    fn new(run: &'a Symbolized, view: &View, calls: Vec<(SiteId, Calls)>) -> Self {
        let edge = |&(site, calls): &(SiteId, Calls)| Edge {
            caller: run.host(site),
            callee: calls.callee,
            weight: calls.count as f64,
        };
        let is_foreign =
            |function: FunctionId| view.own && !run.functions[function].owning_crate.is_own();
        let mut is_hidden = matches(run, view.hide.as_ref());
        is_hidden.iter_mut().enumerate().for_each(|(id, is_hidden)| *is_hidden |= is_foreign(id));
        let is_folded = |function: FunctionId| match view.inlined {
            _ if !run.functions[function].inlined => false,
            _ if is_foreign(function) => true,
            Inlined::Own => run.is_toolchains(function),
            Inlined::All => false,
            Inlined::None => true,
        };
        Self {
            run,
            graph: CallGraph::new(run.functions.len(), calls.iter().map(edge).collect()),
            calls,
            is_hidden,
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
        let Sampled { thread, samples, amount, longest, wait, .. } = *stack;
        let (weights, calls) =
            (stack.weights.clone(), Vec::from_iter(stack.call.map(|it| (it, amount))));
        (!frames.is_empty()).then_some(Stack {
            thread,
            frames,
            samples,
            amount,
            longest,
            wait,
            weights,
            calls,
        })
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

    /// What is spent in and beneath the functions of each group, each sample once.
    fn estimate_groups(&self, groups: &Groups, stacks: &[Sampled]) -> Vec<f64> {
        let total = |group: FunctionId| {
            let is_member = |id: FunctionId| groups.row_of[id] == group && self.has_row(id);
            let holds = |site: SiteId| self.run.sites[site].iter().any(|it| is_member(it.function));
            let members = Vec::from_iter((0..groups.row_of.len()).map(is_member));
            let edges = Vec::from_iter(self.calls.iter().map(|&(site, _)| holds(site)));
            let beneath = self.graph.fractions_beneath(&members, &edges);
            let part = |site| if holds(site) { 1.0 } else { beneath[self.run.host(site)] };
            stacks.iter().map(|stack| stack.amount * part(stack.sites[0])).sum()
        };
        (0..groups.rows.len()).map(total).collect()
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
                longest: 0.0,
                wait: None,
                weights,
                call: None,
            });
        }
        self.graph.estimate(by_host(&mut stacks.iter()))
    }
}
