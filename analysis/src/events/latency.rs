//! How long the calls of timed functions took.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Address, Thread};

/// A histogram has two to the power of this many buckets for each doubling.
pub const BUCKET_BITS: u32 = 5;
/// Enough for three days.
pub const BUCKETS: u16 = 1408;
/// How many of a function's slowest calls are kept.
pub const SLOWEST_CALLS: usize = 10;

/// Round numbers, in tenths, at which a decade of [`DurationClass`]es is cut.
const STEPS: [u64; 10] = [10, 12, 15, 20, 25, 30, 40, 50, 60, 80];

/// The calls of one function. Each duration is known to within 1.6%.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Durations {
    /// The calls that have ended, by [`bucket_of`] their duration.
    pub buckets: BTreeMap<u16, u64>,
    /// Their sum. Recursion counts once.
    pub nanoseconds: u64,
    /// Calls that had not ended.
    pub running: u64,
    /// Calls whose end was not seen, as when `longjmp` left them.
    pub abandoned: u64,
}

/// One of a function's slowest calls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlowCall<Site> {
    /// How long it took.
    pub seconds: f64,
    /// When it began, in seconds since the run did.
    pub moment: f64,
    /// Where it ran.
    pub thread: Thread,
    /// The call instruction.
    pub caller: Option<Site>,
}

/// What was seen of the calls of one function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timings<Site> {
    /// Of all of them.
    pub durations: Durations,
    /// The slowest first.
    pub slowest: Vec<SlowCall<Site>>,
}

/// A function that was timed, and called.
#[derive(Clone, Debug, PartialEq)]
pub struct TimedFunction {
    /// As the pattern matched it. One address may have several.
    pub name: String,
    /// Its first instruction.
    pub address: Address,
    /// Its calls.
    pub timings: Timings<Address>,
}

/// What `--latency` has recorded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TimedCalls {
    /// By the numbers that [`EnclosingCall`]s have.
    pub functions: BTreeMap<u32, TimedFunction>,
    /// The functions that match, but whose calls could not be timed.
    pub untimed: Vec<(String, Obstacle)>,
    /// The patterns for which no call came.
    pub idle_patterns: Vec<String>,
    /// Calls that there was no room to time.
    pub dropped: u64,
}

/// Why a function cannot be timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    /// It is an `ifunc`, which only chooses the code that runs.
    HasVariants,
    /// What it does depends on its return address, or it has none.
    NeedsReturnAddress,
    /// Its first instructions cannot make room for a jump.
    Immovable,
    /// `--heap` has taken its entry.
    IsAllocator,
    /// Too many functions match.
    TooMany,
    /// A process has run its file without our changes.
    Unreached,
}

/// The outermost timed call that an event fell in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct EnclosingCall {
    /// In a recording, a key of [`TimedCalls::functions`]. In a run, one of its functions.
    pub function: u32,
    /// How long the call took.
    pub class: DurationClass,
}

/// The durations from one round number to the next: ten for each decade from 10 ns to 10 s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DurationClass(u8);

impl DurationClass {
    /// It has no upper end.
    pub const LONGEST: Self = Self(91);

    /// The one that holds this duration.
    pub fn of(seconds: f64) -> Self {
        let nanoseconds = (seconds * 1e9).round() as u64;
        Self::all().rfind(|class| class.least_nanoseconds() <= nanoseconds).unwrap_or(Self(0))
    }

    /// Its lower end.
    pub fn least_seconds(self) -> f64 {
        self.least_nanoseconds() as f64 / 1e9
    }

    /// The shortest first.
    pub(crate) fn all() -> impl DoubleEndedIterator<Item = Self> {
        (0..=Self::LONGEST.0).map(Self)
    }

    /// Among [`Self::all`].
    pub(crate) fn place(self) -> usize {
        self.0.into()
    }

    fn least_nanoseconds(self) -> u64 {
        let step = self.0.min(Self::LONGEST.0).checked_sub(1);
        step.map_or(0, |step| STEPS[usize::from(step % 10)] * 10_u64.pow(u32::from(step / 10)))
    }
}

/// The recorder's `latency/calls.c` does the same.
pub fn bucket_of(nanoseconds: u64) -> u16 {
    let shift = (nanoseconds | 1 << BUCKET_BITS).ilog2() - BUCKET_BITS;
    ((u64::from(shift) << BUCKET_BITS) + (nanoseconds >> shift)).min(u64::from(BUCKETS) - 1) as u16
}

fn nanoseconds_in(bucket: u16) -> Range<u64> {
    let bucket = u64::from(bucket.min(BUCKETS - 1));
    let shift = (bucket >> BUCKET_BITS).saturating_sub(1);
    let leading = bucket - (shift << BUCKET_BITS);
    leading << shift..(leading + 1) << shift
}

/// What a bucket's calls are taken to have lasted.
pub(crate) fn middle_seconds(bucket: u16) -> f64 {
    let Range { start, end } = nanoseconds_in(bucket);
    start.midpoint(end) as f64 / 1e9
}

impl Durations {
    /// Those that have ended.
    pub fn calls(&self) -> u64 {
        self.buckets.values().copied().fold(0, u64::saturating_add)
    }

    /// Whether the function was not called.
    pub fn is_empty(&self) -> bool {
        self.buckets.is_empty() && self.running == 0 && self.abandoned == 0
    }

    /// Adds `calls` to a bucket.
    pub fn count(&mut self, bucket: u16, calls: u64) {
        if calls > 0 {
            let sum = self.buckets.entry(bucket).or_default();
            *sum = sum.saturating_add(calls);
        }
    }

    /// The duration of the call with this rank, where the fastest has 1.
    pub(crate) fn at_rank(&self, rank: u64) -> Option<f64> {
        let mut calls = 0_u64;
        let mut buckets = self.buckets.iter();
        let found = buckets.find(|&(_, &more)| {
            calls = calls.saturating_add(more);
            calls >= rank
        });
        found.map(|(&bucket, _)| middle_seconds(bucket))
    }
}

impl<Site> Default for Timings<Site> {
    fn default() -> Self {
        Self { durations: Durations::default(), slowest: Vec::new() }
    }
}

impl<Site> Timings<Site> {
    /// Takes in the calls of `other`.
    pub fn add(&mut self, Self { durations: more, slowest }: Self) {
        let sum = &mut self.durations;
        more.buckets.into_iter().for_each(|(bucket, calls)| sum.count(bucket, calls));
        sum.nanoseconds = sum.nanoseconds.saturating_add(more.nanoseconds);
        sum.running = sum.running.saturating_add(more.running);
        sum.abandoned = sum.abandoned.saturating_add(more.abandoned);
        self.slowest.extend(slowest);
        self.slowest.sort_by(|one, other| other.seconds.total_cmp(&one.seconds));
        self.slowest.truncate(SLOWEST_CALLS);
    }

    /// The same with other names for the call sites.
    pub fn with_sites<New>(&self, mut name: impl FnMut(&Site) -> Option<New>) -> Timings<New> {
        let slowest = self.slowest.iter().map(|SlowCall { seconds, moment, thread, caller }| {
            let caller = caller.as_ref().and_then(&mut name);
            SlowCall { seconds: *seconds, moment: *moment, thread: thread.clone(), caller }
        });
        Timings { durations: self.durations.clone(), slowest: slowest.collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_stands_for_its_durations_within_two_percent() {
        let durations = std::iter::successors(Some(1_u64), |it| Some(it + it / 97 + 1));
        for nanoseconds in durations.take_while(|&it| it < 1 << 48) {
            let bucket = bucket_of(nanoseconds);
            assert!(nanoseconds_in(bucket).contains(&nanoseconds), "{nanoseconds}");
            let ratio = middle_seconds(bucket) * 1e9 / nanoseconds as f64;
            assert!((ratio - 1.0).abs() < 0.016, "{nanoseconds}");
        }
    }

    #[test]
    fn a_threshold_is_rounded_down_to_a_round_number() {
        let used = |seconds| DurationClass::of(seconds).least_seconds();
        assert_eq!(
            [1e-9, 1e-6, 0.015, 0.019, 10.0, 1e4].map(used),
            [0.0, 1e-6, 0.015, 0.015, 10.0, 10.0]
        );
    }
}
