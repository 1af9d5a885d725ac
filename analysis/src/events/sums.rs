//! Adds events up, keeping when they happened as finely as a bounded size allows.

use serde::{Deserialize, Serialize};

use super::stack_table::StackId;
use crate::measure::Measure;
use crate::ordered::OrderedMap;

const FINEST_SLICE_SECONDS: f64 = 0.001;
/// Slices double in length whenever a run has more of them than this.
const MOST_SLICES: u32 = 1024;
/// They also double when the sums have more parts than this many, and this many for each sum.
const MOST_PARTS: usize = 1024;
const MORE_PARTS_FOR_A_SUM: usize = 16;

/// Who spent what, and where.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Key {
    /// Index into [`Recording::threads`](super::Recording::threads).
    pub thread: usize,
    /// From [`Recording::stacks`](super::Recording::stacks).
    pub stack: StackId,
    /// What the amount is of.
    pub measure: Measure,
}

/// Something that a thread spent with one stack.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Event {
    /// Who spent what, and where.
    pub key: Key,
    /// Seconds since the run began, where the runtime tells.
    pub moment: Option<f64>,
    /// In the measure's unit.
    pub amount: f64,
    /// How many observations it rests on.
    pub samples: u64,
}

/// The events of one [`Key`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sum {
    pub samples: u64,
    pub amount: f64,
    /// The amount in each slice of the run that has any, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<(u32, f32)>,
}

/// All the events of a run. Its size follows the number of stacks, not the length of the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sums {
    /// How often slices have doubled in length.
    doublings: u8,
    #[serde(with = "indexmap::map::serde_seq")]
    sums: OrderedMap<Key, Sum>,
    #[serde(skip)]
    parts: Parts,
}

/// How many parts the sums have. It only tells when to double, so it is no part of their value.
#[derive(Clone, Debug, Default)]
struct Parts(usize);

impl PartialEq for Parts {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Event {
    /// One observation, at no known moment.
    pub fn new(thread: usize, stack: StackId, measure: Measure, amount: f64) -> Self {
        Self { key: Key { thread, stack, measure }, moment: None, amount, samples: 1 }
    }

    /// The same at `moment`.
    pub fn at(self, moment: f64) -> Self {
        Self { moment: Some(moment), ..self }
    }
}

impl Sum {
    /// Gives whether the part is a new one.
    fn add_part(&mut self, slice: u32, amount: f32) -> bool {
        let place = self.parts.binary_search_by_key(&slice, |&(slice, _)| slice);
        match place {
            Ok(place) => self.parts[place].1 += amount,
            Err(place) => self.parts.insert(place, (slice, amount)),
        }
        place.is_err()
    }
}

impl Sums {
    /// Adds one event.
    pub fn add(&mut self, event: Event) {
        let moment = event.moment.filter(|moment| moment.is_finite());
        while moment.is_some_and(|at| at >= self.slice_seconds() * f64::from(MOST_SLICES))
            && self.doublings < u8::MAX
        {
            self.double();
        }
        let slice = moment.map(|moment| (moment / self.slice_seconds()) as u32);
        let sum = self.sums.entry(event.key).or_default();
        sum.samples = sum.samples.saturating_add(event.samples);
        sum.amount += event.amount;
        self.parts.0 += usize::from(slice.is_some_and(|at| sum.add_part(at, event.amount as f32)));
        self.keep_within_bounds();
    }

    /// The same events under other keys, in the order of those. `None` leaves a key's events out.
    pub fn regrouped(&self, mut new_key: impl FnMut(Key) -> Option<Key>) -> Self {
        let mut new = Self { doublings: self.doublings, ..Self::default() };
        for (key, old) in self.sums.iter().filter_map(|(&key, sum)| Some((new_key(key)?, sum))) {
            let sum = new.sums.entry(key).or_default();
            sum.samples = sum.samples.saturating_add(old.samples);
            sum.amount += old.amount;
            for &(slice, amount) in &old.parts {
                new.parts.0 += usize::from(sum.add_part(slice, amount));
            }
        }
        new.sums.sort_unstable_keys();
        new.keep_within_bounds();
        new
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

    pub(crate) fn slice_seconds(&self) -> f64 {
        FINEST_SLICE_SECONDS * f64::from(self.doublings).exp2()
    }

    fn keep_within_bounds(&mut self) {
        while self.parts.0 > MOST_PARTS + MORE_PARTS_FOR_A_SUM * self.sums.len() {
            self.double();
        }
    }

    fn double(&mut self) {
        self.doublings = self.doublings.saturating_add(1);
        self.parts.0 = 0;
        for sum in self.sums.values_mut() {
            for (slice, amount) in std::mem::take(&mut sum.parts) {
                self.parts.0 += usize::from(sum.add_part(slice / 2, amount));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::StackTable;

    /// A sample every millisecond, in one of twenty stacks by turns.
    fn steady(seconds: usize) -> Sums {
        let (mut stacks, mut sums) = (StackTable::default(), Sums::default());
        for sample in 0..seconds * 1000 {
            let stack = stacks.push(None, sample % 20);
            sums.add(Event::new(0, stack, Measure::Cpu, 0.001).at(sample as f64 / 1000.0));
        }
        sums
    }

    #[test]
    fn a_long_run_gets_coarser_and_no_larger_and_loses_nothing() {
        let [short, long] = [2, 200].map(steady);
        assert!(long.parts.0 <= 2 * short.parts.0);
        assert!(long.slice_seconds() > 10.0 * short.slice_seconds());
        for (_, sum) in long.iter() {
            let of_parts: f32 = sum.parts.iter().map(|(_, amount)| amount).sum();
            assert_eq!((sum.samples, sum.amount.round(), of_parts.round()), (10_000, 10.0, 10.0));
        }
    }
}
