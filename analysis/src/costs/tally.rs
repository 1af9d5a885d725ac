//! Adds up stacks and calls into the rows of a [`Profile`].

use rustc_hash::{FxHashMap, FxHashSet};

use super::selection::{self, SelectedCalls, Selection};
use super::{CallArc, Frame, Function, FunctionId, Line, LineCall, Profile, Stack, View};
use crate::events::ordered::OrderedMap;
use crate::measure::Measure;
use crate::symbols::symbolized::{Identity, Symbolized};

/// The figures of a function, an arc, a line or a line's call.
#[derive(Clone, Copy, Default)]
struct Figures {
    calls: Option<u64>,
    self_amount: f64,
    self_samples: u64,
    total_amount: f64,
    /// The last stack that was billed, so that recursion counts once.
    last_stack: usize,
}

#[derive(Default)]
struct Tally {
    functions: OrderedMap<FunctionId, Figures>,
    arcs: OrderedMap<(FunctionId, FunctionId), Figures>,
    lines: OrderedMap<Frame, Figures>,
    line_calls: OrderedMap<(Frame, FunctionId), Figures>,
    stacks_billed: usize,
}

impl Profile {
    pub(crate) fn new(run: &Symbolized, measure: Measure, view: &View) -> Self {
        let mut selection = selection::select(run, measure, view);
        let mut tally = Tally::of(&selection);
        if view.by.is_some() {
            // A step within a group is no call of it.
            tally.arcs.retain(|(caller, callee), _| caller != callee);
            tally.line_calls.retain(|(caller, callee), _| caller.function != *callee);
            for stack in &mut selection.stacks {
                stack.frames.dedup_by_key(|frame| frame.function);
            }
        }
        let (functions, ids) = tally.functions(&selection);
        let counted_only = tally.counted_only(&selection, view);
        let mut sampling = run.sampling.clone();
        if view.focus.is_some() || view.pid.is_some() {
            // It is known only for the whole run.
            sampling.recorder_seconds = 0.0;
        }
        for frame in selection.stacks.iter_mut().flat_map(|stack| &mut stack.frames) {
            frame.function = ids[frame.function];
        }
        Self {
            command: Vec::new(),
            measure,
            view: view.clone(),
            sampling,
            unbilled: selection.unbilled,
            order: None,
            samples: selection
                .stacks
                .iter()
                .fold(0, |sum, stack| stack.samples.saturating_add(sum)),
            amount: functions.iter().fold(0.0, |sum, function| sum + function.self_amount),
            wall_seconds: None,
            repeats: None,
            heap: None,
            latencies: Vec::new(),
            live_heap: None,
            resident_peak: None,
            wrappers: Vec::new(),
            ready_seconds: measure
                .parts()
                .contains(&Measure::Wait)
                .then(|| ready_seconds(run, view)),
            awaits: None,
            time_range: None,
            slice_seconds: None,
            functions,
            counted_only,
            arcs: tally.arcs(&ids, &selection.via_tail_calls),
            lines: tally.lines(&ids),
            stacks: merged(selection.stacks),
            threads: run.threads.clone(),
            sources: run.sources.clone(),
        }
    }
}

impl Figures {
    fn bill(&mut self, stack: usize, amount: f64) {
        if std::mem::replace(&mut self.last_stack, stack) != stack {
            self.total_amount += amount;
        }
    }

    fn count(&mut self, calls: u64) {
        self.calls = Some(self.calls.unwrap_or(0).saturating_add(calls));
    }
}

impl Tally {
    fn of(selection: &Selection) -> Self {
        let mut tally = Self::default();
        for Stack { frames, samples, amount, .. } in &selection.stacks {
            let function = tally.functions.entry(frames[0].function).or_default();
            function.self_amount += amount;
            function.self_samples = function.self_samples.saturating_add(*samples);
            tally.lines.entry(frames[0]).or_default().self_amount += amount;
            tally.bill(None, frames, *amount);
        }
        for calls in &selection.calls {
            tally.add_calls(calls, selection.is_shown[calls.callee]);
        }
        if let Some(totals) = &selection.estimated_totals {
            let real =
                tally.functions.iter_mut().filter(|(id, _)| !selection.functions[**id].inlined);
            real.for_each(|(&id, figures)| {
                figures.total_amount = totals[id].max(figures.self_amount)
            });
        }
        tally
    }

    fn add_calls(&mut self, calls: &SelectedCalls, has_row: bool) {
        let SelectedCalls { ref frames, is_indirect, callee, count, amount } = *calls;
        let caller = frames.first().filter(|_| has_row && !is_indirect);
        if has_row {
            self.functions.entry(callee).or_default().count(count);
        }
        if let Some(&caller) = caller {
            self.arcs.entry((caller.function, callee)).or_default().count(count);
            self.line_calls.entry((caller, callee)).or_default().count(count);
        }
        if has_row || amount > 0.0 {
            self.bill(caller.map(|_| callee), frames, amount);
        }
    }

    /// Adds to the total time of each frame, and of each step down to `callee`.
    fn bill(&mut self, mut callee: Option<FunctionId>, frames: &[Frame], amount: f64) {
        self.stacks_billed += 1;
        let stack = self.stacks_billed;
        for &frame in frames {
            self.functions.entry(frame.function).or_default().bill(stack, amount);
            self.lines.entry(frame).or_default().bill(stack, amount);
            if let Some(callee) = callee.replace(frame.function) {
                self.arcs.entry((frame.function, callee)).or_default().bill(stack, amount);
                self.line_calls.entry((frame, callee)).or_default().bill(stack, amount);
            }
        }
    }

    /// The rows in their order, and each of the run's functions' place among them.
    fn functions(&self, selection: &Selection) -> (Vec<Function>, Vec<FunctionId>) {
        let identities = &selection.functions;
        let mut rows: Vec<(FunctionId, Figures)> =
            self.functions.iter().map(|(&id, &figures)| (id, figures)).collect();
        rows.sort_by(|(one_id, one), (other_id, other)| {
            (other.self_amount.total_cmp(&one.self_amount))
                .then(other.calls.cmp(&one.calls))
                .then(other.total_amount.total_cmp(&one.total_amount))
                .then_with(|| identities[*one_id].name.cmp(&identities[*other_id].name))
                .then(one_id.cmp(other_id))
        });
        let mut ids = vec![0; identities.len()];
        let mut cycle_numbers = FxHashMap::default();
        let functions = rows.into_iter().enumerate().map(|(place, (id, figures))| {
            ids[id] = place;
            let next_number = cycle_numbers.len() + 1;
            let cycle =
                selection.cycles[id].map(|it| *cycle_numbers.entry(it).or_insert(next_number));
            Function { cycle, ..row(id, &identities[id], figures) }
        });
        (functions.collect(), ids)
    }

    /// Without these, a gate would miss a loop that calls only inlined parts of the library.
    fn counted_only(&self, selection: &Selection, view: &View) -> Vec<Function> {
        if view.focus.is_some() || view.hide.is_some() || view.own || view.by.is_some() {
            return Vec::new();
        }
        let mut counts = OrderedMap::<FunctionId, Figures>::default();
        for calls in selection.calls.iter().filter(|it| !self.functions.contains_key(&it.callee)) {
            counts.entry(calls.callee).or_default().count(calls.count);
        }
        counts.into_iter().map(|(id, figures)| row(id, &selection.functions[id], figures)).collect()
    }

    fn arcs(
        &self,
        ids: &[FunctionId],
        via_tail_calls: &FxHashSet<(FunctionId, FunctionId)>,
    ) -> Vec<CallArc> {
        let arcs = self.arcs.iter().map(|(&(caller, callee), figures)| CallArc {
            caller: ids[caller],
            callee: ids[callee],
            calls: figures.calls,
            amount: figures.total_amount,
            via_tail_call: via_tail_calls.contains(&(caller, callee)),
        });
        let mut arcs: Vec<CallArc> = arcs.collect();
        arcs.sort_unstable_by_key(|arc| (arc.caller, arc.callee));
        arcs
    }

    fn lines(&self, ids: &[FunctionId]) -> Vec<Line> {
        let mut calls_by_line = FxHashMap::<Frame, Vec<LineCall>>::default();
        for (&(frame, callee), figures) in &self.line_calls {
            let call = LineCall {
                callee: ids[callee],
                calls: figures.calls,
                amount: figures.total_amount,
            };
            calls_by_line.entry(frame).or_default().push(call);
        }
        let lines = self.lines.iter().filter_map(|(frame, figures)| {
            let mut calls = calls_by_line.remove(frame).unwrap_or_default();
            calls.sort_unstable_by_key(|call| call.callee);
            let Figures { self_amount, total_amount, .. } = *figures;
            Some(Line {
                function: ids[frame.function],
                location: frame.location?,
                self_amount,
                total_amount,
                calls,
            })
        });
        let mut lines: Vec<Line> = lines.collect();
        lines.sort_unstable_by(|one, other| {
            (other.self_amount.total_cmp(&one.self_amount))
                .then(other.total_amount.total_cmp(&one.total_amount))
                .then((one.function, one.location).cmp(&(other.function, other.location)))
        });
        lines
    }
}

fn ready_seconds(run: &Symbolized, view: &View) -> f64 {
    let is_wanted = |thread: usize| view.pid.is_none_or(|pid| pid == run.threads[thread].pid);
    let sums = run.sums_of(Measure::Ready).filter(|(key, _)| is_wanted(key.thread));
    sums.map(|(_, sum)| sum.amount).sum()
}

/// A row without figures.
pub(super) fn bare_row(id_in_run: FunctionId, identity: &Identity) -> Function {
    row(id_in_run, identity, Figures::default())
}

fn row(id_in_run: FunctionId, identity: &Identity, figures: Figures) -> Function {
    let Identity { name, module, location, inlined, alias, owning_crate, is_recounted, .. } =
        identity.clone();
    Function {
        id_in_run,
        name,
        alias,
        owning_crate,
        module,
        location,
        inlined,
        is_recounted,
        calls: figures.calls,
        calls_partial: identity.calls_partial && figures.calls.is_some(),
        is_library: identity.is_library,
        self_amount: figures.self_amount,
        self_samples: figures.self_samples,
        total_amount: figures.total_amount,
        ..Function::default()
    }
}

/// Stacks that differed only in frames that are left out become one.
fn merged(mut stacks: Vec<Stack>) -> Vec<Stack> {
    stacks.sort_by(|one, other| {
        (one.thread, &one.frames, one.wait).cmp(&(other.thread, &other.frames, other.wait))
    });
    stacks.dedup_by(|next, kept| {
        let is_same =
            (next.thread, &next.frames, next.wait) == (kept.thread, &kept.frames, kept.wait);
        if is_same {
            kept.samples = kept.samples.saturating_add(next.samples);
            kept.amount += next.amount;
            kept.longest = kept.longest.max(next.longest);
            kept.weights.append(&next.weights);
            kept.calls.append(&mut next.calls);
        }
        is_same
    });
    stacks.iter_mut().for_each(|stack| stack.weights = stack.weights.tidied());
    stacks
}
