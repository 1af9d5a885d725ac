//! Adds events up, keeping when they happened as finely as a bounded size allows.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::latency::EnclosingCall;
use super::off_cpu::WaitKind;
use super::ordered::OrderedMap;
use super::slices::{MOST_SLICES, Slices};
use super::stack_table::StackId;
use crate::measure::Measure;

/// A power of two, so that whole seconds fall between slices.
const FINEST_SLICE_SECONDS: f64 = 1.0 / 1024.0;
/// A slice's weight counts time in these.
const WEIGHT_SECONDS: f64 = FINEST_SLICE_SECONDS / 8.0;
/// Slices double in length when a run has more than [`MOST_SLICES`], and when the sums have more
/// spans than this many, and this many for each sum: those take as much room as the sum itself.
const MOST_SPANS: usize = 4096;
const MORE_SPANS_FOR_A_SUM: usize = 32;

/// Who spent what, and where.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    /// Index into [`Recording::threads`](super::Recording::threads).
    pub thread: usize,
    /// From [`Recording::stacks`](super::Recording::stacks).
    pub stack: StackId,
    /// What the amount is of.
    pub measure: Measure,
    /// What [`Measure::Wait`] or [`Measure::Await`] was spent on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait: Option<WaitKind>,
    /// The timed call that it was spent in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<EnclosingCall>,
}

/// Something that a thread spent with one stack.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event {
    /// Who spent what, and where.
    pub key: Key,
    /// Seconds since the run began, where the runtime tells. A time ends at its moment.
    pub moment: Option<f64>,
    /// In the measure's unit.
    pub amount: f64,
    /// How many observations it rests on.
    pub samples: u64,
    /// For a measure that is exact, the length of what it is a part of. Else 0.
    pub longest: f64,
}

/// The events of one [`Key`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sum {
    pub samples: u64,
    pub amount: f64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub longest: f64,
    /// How the amount is shared among the slices of the run.
    #[serde(default, skip_serializing_if = "Slices::is_empty")]
    pub slices: Slices,
}

/// All the events of a run. Its size follows the number of stacks, not the length of the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sums {
    /// How often slices have doubled in length.
    doublings: u8,
    #[serde(with = "indexmap::map::serde_seq")]
    sums: OrderedMap<Key, Sum>,
    #[serde(skip)]
    spans: Spans,
}

/// How many spans the sums have. It only tells when to double, so it is no part of their value.
#[derive(Clone, Debug, Default)]
struct Spans(usize);

impl PartialEq for Spans {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Event {
    /// One observation, at no known moment.
    pub fn new(thread: usize, stack: StackId, measure: Measure, amount: f64) -> Self {
        Self {
            key: Key { thread, stack, measure, wait: None, call: None },
            moment: None,
            amount,
            samples: 1,
            longest: 0.0,
        }
    }

    /// The same at `moment`.
    pub fn at(self, moment: f64) -> Self {
        Self { moment: Some(moment), ..self }
    }
}

fn is_zero(number: &f64) -> bool {
    *number == 0.0
}

impl Sum {
    fn add_amount(&mut self, amount: f64, samples: u64, longest: f64) {
        self.amount += amount;
        self.longest = self.longest.max(longest);
        self.samples = self.samples.saturating_add(samples);
    }

    fn place(&mut self, event: Event, moment: f64, slice_seconds: f64) {
        let Event { key: Key { measure, .. }, amount, .. } = event;
        let weight = if measure.is_time() { amount / WEIGHT_SECONDS } else { amount };
        let end = moment / slice_seconds;
        let start = (end - amount / slice_seconds).max(0.0);
        // A sample stays whole. Waits are cut to size, so that one after another they fill slices.
        let lasts = measure.is_off_cpu() || (measure.is_time() && amount > 2.0 * slice_seconds);
        if !lasts || start >= end {
            return self.slices.add(end as u32, weight as f32);
        }
        let part = |length: f64| (weight * length / (end - start)) as f32;
        let (first, last) = (start.floor(), end.ceil() - 1.0);
        self.slices.add(first as u32, part(end.min(first + 1.0) - start));
        if first < last {
            self.slices.add_to_each(first as u32 + 1..last as u32, part(1.0));
            self.slices.add(last as u32, part(end - last));
        }
    }
}

impl Sums {
    /// Adds one event.
    pub fn add(&mut self, event: Event) {
        let moment = event.moment.filter(|moment| moment.is_finite() && event.amount > 0.0);
        while moment.is_some_and(|at| at >= self.slice_seconds() * f64::from(MOST_SLICES))
            && self.doublings < u8::MAX
        {
            self.double();
        }
        let slice_seconds = self.slice_seconds();
        let sum = self.sums.entry(event.key).or_default();
        sum.add_amount(event.amount, event.samples, event.longest);
        if let Some(moment) = moment {
            let before = sum.slices.spans();
            sum.place(event, moment, slice_seconds);
            self.spans.0 += sum.slices.spans() - before;
        }
        self.keep_within_bounds();
    }

    /// The same events under other keys, in the order of those. `None` leaves a key's events out.
    pub fn regrouped(&self, mut new_key: impl FnMut(Key) -> Option<Key>) -> Self {
        let mut new = Self { doublings: self.doublings, ..Self::default() };
        for (key, old) in self.sums.iter().filter_map(|(&key, sum)| Some((new_key(key)?, sum))) {
            let sum = new.sums.entry(key).or_default();
            sum.add_amount(old.amount, old.samples, old.longest);
            sum.slices.append(&old.slices);
        }
        // A mapping that turned out to be an allocator's pool has been taken back.
        new.sums.retain(|key, sum| !key.measure.is_heap() || sum.amount > 0.0);
        new.sums.sort_unstable_keys();
        new.rewrite_slices(Slices::tidied);
        new.keep_within_bounds();
        new.rewrite_slices(Slices::rounded);
        new
    }

    /// The whole slices that come nearest to a time range of seconds; at least one.
    pub(crate) fn slices_nearest(&self, seconds: Range<f64>) -> Range<u32> {
        let [start, end] = [seconds.start, seconds.end].map(|at| at / self.slice_seconds());
        let middle = (start.midpoint(end) as u32).min(MOST_SLICES - 1);
        middle.min(start.round() as u32)..(middle + 1).max(end.round() as u32)
    }

    /// Only the events in `slices`.
    pub(crate) fn within(&self, slices: &Range<u32>) -> Self {
        // What rounding takes from one sum's samples goes to the next.
        let mut owed = OrderedMap::<Measure, f64>::default();
        let narrowed = self.sums.iter().filter_map(|(&key, sum)| {
            let slices = sum.slices.renumbered(|slice| slices.contains(&slice).then_some(slice));
            let share = Some(slices.weight() / sum.slices.weight()).filter(|&share| share > 0.0)?;
            let owed = owed.entry(key.measure).or_default();
            *owed += sum.samples as f64 * share;
            let samples = owed.round() as u64;
            *owed -= samples as f64;
            let amount = sum.amount * share;
            let amount = if key.measure.is_time() { amount } else { amount.round() };
            Some((key, Sum { samples, amount, longest: 0.0, slices }))
        });
        Self { doublings: self.doublings, sums: narrowed.collect(), ..Self::default() }
    }

    /// Only the events whose keys are wanted.
    pub(crate) fn filtered(&self, is_wanted: impl Fn(&Key) -> bool) -> Self {
        let sums = self.sums.iter().filter(|(key, _)| is_wanted(key));
        let sums = sums.map(|(&key, sum)| (key, sum.clone())).collect();
        Self { doublings: self.doublings, sums, ..Self::default() }
    }

    /// Each key with its whole amount.
    pub fn amounts(&self) -> impl Iterator<Item = (Key, f64)> {
        self.sums.iter().map(|(&key, sum)| (key, sum.amount))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Key, &Sum)> + Clone {
        self.sums.iter().map(|(&key, sum)| (key, sum))
    }

    pub(crate) fn of(&self, measure: Measure) -> impl Iterator<Item = (Key, &Sum)> + Clone {
        self.iter().filter(move |(key, _)| key.measure == measure)
    }

    /// How long a slice is by now. Moments within one are not told apart.
    pub fn slice_seconds(&self) -> f64 {
        FINEST_SLICE_SECONDS * f64::from(self.doublings).exp2()
    }

    /// Whether all the events of `measure` have moments.
    pub(crate) fn has_moments(&self, measure: Measure) -> bool {
        self.of(measure).all(|(_, sum)| sum.amount == 0.0 || !sum.slices.is_empty())
    }

    fn keep_within_bounds(&mut self) {
        while self.spans.0 > MOST_SPANS + MORE_SPANS_FOR_A_SUM * self.sums.len() {
            // Events that came out of order may be all that takes the room.
            self.rewrite_slices(Slices::tidied);
            if self.spans.0 > (MOST_SPANS + MORE_SPANS_FOR_A_SUM * self.sums.len()) * 3 / 4 {
                self.double();
            }
        }
    }

    fn double(&mut self) {
        self.doublings = self.doublings.saturating_add(1);
        self.rewrite_slices(|slices| slices.tidied().renumbered(|slice| Some(slice / 2)));
    }

    fn rewrite_slices(&mut self, rewrite: impl Fn(&Slices) -> Slices) {
        self.spans.0 = 0;
        for sum in self.sums.values_mut() {
            sum.slices = rewrite(&sum.slices);
            self.spans.0 += sum.slices.spans();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::StackTable;

    /// A sample every millisecond, in one of twenty stacks by irregular turns.
    fn steady(seconds: usize) -> Sums {
        let (mut stacks, mut sums) = (StackTable::default(), Sums::default());
        for sample in 0..seconds * 1000 {
            let stack = stacks.push(None, sample * sample % 1009 % 20);
            sums.add(Event::new(0, stack, Measure::Cpu, 0.001).at(sample as f64 / 1000.0));
        }
        sums
    }

    fn amount_within(sums: &Sums, seconds: Range<f64>) -> f64 {
        sums.within(&sums.slices_nearest(seconds)).amounts().map(|(_, amount)| amount).sum()
    }

    #[test]
    fn a_long_run_gets_coarser_and_no_larger_and_loses_nothing() {
        let [short, long] = [8, 80].map(steady);
        let [short_bytes, long_bytes] =
            [&short, &long].map(|sums| serde_json::to_vec(sums).unwrap().len());
        assert!(long_bytes <= 2 * short_bytes, "{short_bytes} and {long_bytes}");
        assert!(long.slice_seconds() >= 8.0 * short.slice_seconds());
        assert!((amount_within(&long, 0.0..80.0) - 80.0).abs() < 1e-6);
        assert!((amount_within(&long, 2.0..5.0) - 3.0).abs() < 0.01);
    }

    #[test]
    fn a_wait_is_spread_over_its_length_and_idle_threads_cost_no_precision() {
        let (stack, mut sums) = (StackTable::default().push(None, 0), Sums::default());
        for look in 1..=100 {
            for thread in 0..300 {
                sums.add(Event::new(thread, stack, Measure::Wait, 0.07).at(look as f64 * 0.07));
            }
        }
        assert_eq!(sums.slice_seconds(), 8.0 / 1024.0);
        assert!((amount_within(&sums, 2.0..2.125) / 300.0 - 0.125).abs() < 1e-3);
    }

    #[test]
    fn a_time_range_inside_one_slice_gets_that_slice() {
        let sums = Sums { doublings: 10, ..Sums::default() };
        assert_eq!(
            [2.6..2.7, 2.1..2.2, 1.9..3.2].map(|it| sums.slices_nearest(it)),
            [2..3, 2..3, 2..3]
        );
    }
}
