//! Functions, arcs, lines and stacks, each with its amounts.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::latency::Latency;
use super::variable_calls::VariableCalls;
use super::view::{Order, View};
use crate::events::heap::LiveHeap;
use crate::events::latency::EnclosingCall;
use crate::events::off_cpu::WaitKind;
use crate::events::{Sampling, Slices, Thread};
use crate::measure::{Measure, Unit};
use crate::symbols::owner::OwningCrate;
use crate::symbols::source::{Location, Source};
use crate::symbols::symbolized::{Frame, FunctionId};

/// One measure of one run, ready to be shown. Every amount in it has its [unit](Self::unit).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// What its amounts are of.
    pub measure: Measure,
    /// The part of the run that it shows.
    pub view: View,
    /// How time was measured.
    pub sampling: Sampling,
    /// How many observations its amounts rest on.
    pub samples: u64,
    /// The sum of all [`Function::self_amount`].
    pub amount: f64,
    /// Unknown for a bare `gmon.out`.
    pub wall_seconds: Option<f64>,
    /// How many runs it adds up, if that is known.
    pub(crate) repeats: Option<u32>,
    /// For a measure that has waits: how long its threads were ready, but had no core.
    pub ready_seconds: Option<f64>,
    /// For a measure of threads: what the run has to tell of async tasks, if it has any.
    pub(crate) awaits: Option<Awaits>,
    /// The seconds of the run that it covers, if the view narrows it: the nearest whole slices.
    pub time_range: Option<Range<f64>>,
    /// The length of each of [`Stack::slices`]; `None` if the amounts have no moments.
    pub slice_seconds: Option<f64>,
    /// Each of [`Measure::HEAP`] for the whole run, if it has them and the view shows all of it.
    pub(crate) heap: Option<[f64; Measure::HEAP.len()]>,
    /// How large the heap was over the whole run, unless the view keeps one process.
    pub(crate) live_heap: Option<LiveHeap>,
    /// The peak resident memory of the process whose heap grew largest, if it has [`Self::heap`].
    pub(crate) resident_peak: Option<u64>,
    /// The names of the functions that have nearly all of its amount, but only pass a size on.
    pub(crate) wrappers: Vec<String>,
    /// The timed functions, the most time first. They are the same for every measure.
    pub latencies: Vec<Latency>,
    /// What has no row, because `--own` or `--hide` left none of its callers.
    pub(crate) unbilled: f64,
    /// What it was [sorted](Self::sort) by. Without that, each format has an order of its own.
    pub(crate) order: Option<Order>,
    /// Unless sorted: the largest self amount first, then the most calls, then the largest total.
    pub functions: Vec<Function>,
    /// The inlined functions that a second run counted, but that have no rows. They have no amounts.
    pub(crate) counted_only: Vec<Function>,
    /// One for each pair of functions, ordered by caller and callee.
    pub arcs: Vec<CallArc>,
    /// The largest self amount first.
    pub lines: Vec<Line>,
    /// All of the amount. Where totals are estimated, a stack holds no more than one real function
    /// and what was inlined into it.
    pub stacks: Vec<Stack>,
    /// Those of the whole run.
    pub threads: Vec<Thread>,
    /// The files that locations refer to.
    pub sources: Vec<Source>,
}

/// What is known of the time for which a run's tasks were suspended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Awaits {
    /// In all, without what is set apart.
    Seconds(f64),
    Unseen,
}

/// A function with its compiler clones. Its inlined copies, whose calls nothing counts, are a
/// second function of the same name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    /// The same in every profile of one run.
    pub(crate) id_in_run: usize,
    /// Demangled, without a Rust hash.
    pub name: String,
    pub(crate) alias: Option<String>,
    pub(crate) owning_crate: OwningCrate,
    /// The file name of its executable or library.
    pub module: String,
    /// Where it is defined.
    pub location: Option<Location>,
    /// Recursive calls included. `None` where nothing counted them.
    pub calls: Option<u64>,
    /// Whether they may be only a part of its calls, as when others were inlined.
    pub calls_partial: bool,
    /// Whether it is in a prebuilt library, so that its calls were counted in its callers.
    pub is_library: bool,
    /// Whether they are those of a second run, with inlining off.
    pub(crate) is_recounted: bool,
    /// Those of them that may differ from run to run, once it is prepared for a gate.
    pub(crate) variable_calls: Option<VariableCalls>,
    /// Likewise the fewest and the most in one of its repeats, if those differ.
    pub(crate) calls_per_run: Option<[u64; 2]>,
    /// Spent in its own code.
    pub self_amount: f64,
    /// How many observations that rests on; 0 if a report does not tell.
    pub(crate) self_samples: u64,
    /// The part of it that the kernel spent, where the measure includes that.
    pub(crate) self_in_kernel: f64,
    /// In it and beneath it; recursion counts once.
    pub total_amount: f64,
    /// Whether this stands for its inlined copies.
    pub inlined: bool,
    /// Functions that can reach each other through calls share a number, from 1.
    pub cycle: Option<usize>,
}

/// All calls from one function to another.
#[derive(Clone, Debug, PartialEq)]
pub struct CallArc {
    /// The function that makes the calls.
    pub caller: FunctionId,
    /// The function that they lead to.
    pub callee: FunctionId,
    /// `None` where only samples saw the arc.
    pub calls: Option<u64>,
    /// Spent in and beneath the callee when called from here.
    pub amount: f64,
    /// Whether tail calls may have hidden functions between the two.
    pub via_tail_call: bool,
}

/// A source line, as part of one function.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    /// The function that it is counted in.
    pub function: FunctionId,
    /// Its file and number.
    pub location: Location,
    /// Spent in the line's own code.
    pub self_amount: f64,
    /// On the line and beneath its calls.
    pub total_amount: f64,
    /// Ordered by callee.
    pub calls: Vec<LineCall>,
}

/// The part of an [`CallArc`] that starts on one line.
#[derive(Clone, Debug, PartialEq)]
pub struct LineCall {
    /// The function that the line calls.
    pub callee: FunctionId,
    /// `None` where only samples saw the call.
    pub calls: Option<u64>,
    /// Spent in and beneath the callee when called from the line.
    pub amount: f64,
}

/// What one thread spent with one stack.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stack {
    /// Index into [`Profile::threads`].
    pub thread: usize,
    /// Innermost frame first; never empty.
    pub frames: Vec<Frame>,
    /// How many observations the amount rests on.
    pub samples: u64,
    /// What was spent.
    pub amount: f64,
    /// The longest single await in it; 0 if that is not known.
    pub(crate) longest: f64,
    /// What the thread waited for, if it did.
    pub wait: Option<WaitKind>,
    pub(crate) weights: Slices,
    /// The parts of the amount that were spent in timed calls.
    pub(crate) calls: Vec<(EnclosingCall, f64)>,
}

impl Stack {
    /// When its amount was spent: each slice of the run that has some, in order. Slice `n` starts
    /// `n` times [`Profile::slice_seconds`] into the run.
    pub fn slices(&self) -> impl Iterator<Item = (u32, f64)> {
        let scale = self.amount / self.weights.weight();
        self.weights.iter().map(move |(slice, weight)| (slice, f64::from(weight) * scale))
    }
}

impl Profile {
    /// What its amounts count.
    pub fn unit(&self) -> Unit {
        self.measure.unit(&self.sampling.unit)
    }

    /// `amount` as a fraction of the whole; 0 in an empty profile.
    pub fn share(&self, amount: f64) -> f64 {
        if self.amount > 0.0 { amount / self.amount } else { 0.0 }
    }

    /// Tells each function its part of `kernel`, which is that measure of the same run and view.
    pub(crate) fn mark_kernel_time(&mut self, kernel: &Self) {
        let times =
            kernel.functions.iter().map(|function| (function.id_in_run, function.self_amount));
        let times: FxHashMap<usize, f64> = times.collect();
        for function in &mut self.functions {
            function.self_in_kernel = times.get(&function.id_in_run).copied().unwrap_or(0.0);
        }
    }

    /// Whether it has counts from a second run, with inlining off.
    pub fn counts_inlined(&self) -> bool {
        self.functions.iter().chain(&self.counted_only).any(|function| function.is_recounted)
    }

    /// For each function, whether it is one that the view's focus asks for.
    pub(crate) fn in_focus(&self) -> Vec<bool> {
        let focus = self.view.focus.as_ref().filter(|_| self.view.by.is_none());
        let matches = |it: &Function| {
            focus.is_some_and(|focus| focus.is_match(&it.name) || focus.is_match(it.title()))
        };
        self.functions.iter().map(matches).collect()
    }

    /// `src/work.c:7`.
    pub fn place(&self, location: Location) -> String {
        format!("{}:{}", self.sources[location.source].name, location.line)
    }
}

impl Function {
    /// What a reader is shown. An `async fn` has its own name here, and a closure's in `name`.
    pub(crate) fn title(&self) -> &str {
        self.alias.as_ref().unwrap_or(&self.name)
    }

    /// Its calls, if they are all that its amounts were spent in.
    pub(crate) fn all_calls(&self) -> Option<u64> {
        self.calls.filter(|_| !self.calls_partial)
    }

    /// Whether it ran as a function of its own.
    pub(crate) fn ran(&self) -> bool {
        !self.inlined && (self.calls > Some(0) || self.total_amount > 0.0)
    }
}
