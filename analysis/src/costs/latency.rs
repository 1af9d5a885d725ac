//! The percentiles of each timed function, and what its slow calls did.

use std::collections::BTreeMap;

use super::{Function, FunctionId, Profile, tally};
use crate::events::Key;
use crate::events::latency::{DurationClass, Durations, SlowCall, Timings};
use crate::measure::Measure;
use crate::symbols::symbolized::{Frame, SiteId, Symbolized};

/// A percentile that is this many times the median is worth explaining.
const FAR_ABOVE_MEDIAN: f64 = 5.0;
/// The calls that explain a percentile are those down to this part of it.
const NEARLY: f64 = 0.8;
/// With fewer, no function is blamed.
const LEAST_SAMPLES: u64 = 5;

/// The calls of one timed function, in wall time.
#[derive(Clone, Debug, PartialEq)]
pub struct Latency {
    /// Without its amounts. It need not have a row in the profile.
    pub function: Function,
    /// Of all its calls.
    pub durations: Durations,
    /// The slowest first.
    pub slowest: Vec<SlowCall<Caller>>,
    pub(crate) tail: Option<Tail>,
}

/// Where a call was made.
#[derive(Clone, Debug, PartialEq)]
pub struct Caller {
    /// The function.
    pub name: String,
    /// `src/work.c:7`.
    pub place: Option<String>,
}

/// The calls that are far slower than most.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tail {
    pub slower_than: DurationClass,
    /// The measure that shows what they did.
    pub measure: Measure,
    /// Where they spent the most, and which share.
    pub culprit: Option<(String, f64)>,
}

impl Latency {
    /// The shortest duration that this part of the calls stayed within. 0 gives the least.
    pub fn percentile(&self, part: f64) -> Option<f64> {
        let calls = self.durations.calls();
        let rank = ((calls as f64 * part - 1e-6).ceil() as u64).max(1);
        let (seconds, exact_max) = (self.durations.at_rank(rank)?, self.slowest.first());
        // The slowest may be missing from a part of a run.
        Some(match exact_max.map(|call| call.seconds) {
            Some(max) if rank >= calls && max > 0.97 * seconds => max,
            Some(max) if (0.97 * seconds..seconds).contains(&max) => max,
            _ => seconds,
        })
    }

    /// The time in its calls. Recursion counts once.
    pub fn seconds(&self) -> f64 {
        self.durations.nanoseconds as f64 / 1e9
    }

    /// Those that `profile`'s view of `run` has, the most time first. Durations are not kept by
    /// process, moment or group.
    pub(crate) fn all(run: &Symbolized, profile: &Profile) -> Vec<Self> {
        let view = &profile.view;
        if view.pid.is_some() || view.is_time_range() || view.by.is_some() {
            return Vec::new();
        }
        let is_selective = view.focus.is_some() || view.hide.is_some() || view.own;
        let has_row = |id: FunctionId| profile.functions.iter().any(|row| row.id_in_run == id);
        let shown = run.timed.iter().filter(|&(&id, _)| !is_selective || has_row(id));
        let mut all =
            Vec::from_iter(shown.map(|(&id, timings)| Self::of(run, profile, id, timings)));
        all.sort_by_key(|latency| std::cmp::Reverse(latency.durations.nanoseconds));
        all
    }

    fn of(run: &Symbolized, profile: &Profile, id: FunctionId, timings: &Timings<SiteId>) -> Self {
        let Timings { durations, slowest } = timings.with_sites(|&site| {
            let frames = &run.sites[site];
            let frame = frames.iter().find(|it| !run.is_toolchains(it.function));
            let Frame { function, location } = *frame.or(frames.last())?;
            Some(Caller { name: title(run, function), place: location.map(|it| profile.place(it)) })
        });
        let identity = &run.functions[id];
        let calls_partial = identity.calls_partial && !identity.is_library;
        let function = Function { calls_partial, ..tally::bare_row(id, identity) };
        let mut latency = Self { function, durations, slowest, tail: None };
        latency.tail = latency.find_tail(run);
        latency
    }

    fn find_tail(&self, run: &Symbolized) -> Option<Tail> {
        let far = FAR_ABOVE_MEDIAN * self.percentile(0.5)?;
        let tail =
            [0.99, 0.999].into_iter().find_map(|it| self.percentile(it).filter(|&it| it >= far))?;
        let (id, slower_than) = (self.function.id_in_run, DurationClass::of(NEARLY * tail));
        let is_slow = |key: &Key| {
            let is_part = matches!(key.measure, Measure::Cpu | Measure::Wait | Measure::Ready);
            is_part
                && key.call.is_some_and(|it| it.function as usize == id && it.class >= slower_than)
        };
        let (mut spent, mut samples) = (BTreeMap::<Option<FunctionId>, f64>::new(), 0_u64);
        for (key, sum) in run.sums.iter().filter(|(key, _)| is_slow(key)) {
            let spender = (key.measure != Measure::Ready).then(|| spender(run, key, id));
            *spent.entry(spender).or_default() += sum.amount;
            samples = samples.saturating_add(sum.samples);
        }
        let whole: f64 = spent.values().sum();
        // Without samples there is nothing to show, as for calls inside another timed function.
        let (spender, most) = spent.into_iter().max_by(|one, other| one.1.total_cmp(&other.1))?;
        let name = spender.map_or("the run queue".to_owned(), |id| title(run, id));
        let measure = match spender {
            None => Measure::Ready,
            Some(_) if run.more_measures.contains(&Measure::Wait) => Measure::Wall,
            Some(_) => Measure::Cpu,
        };
        let culprit = (samples >= LEAST_SAMPLES).then(|| (name, most / whole));
        Some(Tail { slower_than, measure, culprit })
    }
}

/// The innermost of the user's own functions beneath `timed`, or else `timed` itself.
fn spender(run: &Symbolized, key: Key, timed: FunctionId) -> FunctionId {
    let frames = run.stack_table.frames(key.stack).flat_map(|site| &run.sites[site]);
    let mut functions = frames.map(|frame| frame.function);
    functions.find(|&id| id == timed || run.functions[id].owning_crate.is_own()).unwrap_or(timed)
}

fn title(run: &Symbolized, id: FunctionId) -> String {
    run.functions[id].title().to_owned()
}
