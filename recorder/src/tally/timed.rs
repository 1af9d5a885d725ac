//! The calls of one timed function. A part of a run gets the difference of two readings.

use std::collections::BTreeMap;

use gprof_analysis::events::Address;
use gprof_analysis::events::latency::{Durations, SlowCall, Timings};

#[derive(Clone, Default)]
pub struct TimedTotals {
    all: Timings<Address>,
    /// The slowest calls that ended between each two readings.
    epochs: BTreeMap<u32, Timings<Address>>,
}

impl TimedTotals {
    pub fn add_durations(&mut self, durations: Durations) {
        self.all.add(Timings { durations, slowest: Vec::new() });
    }

    pub fn add_slow_call(&mut self, epoch: u32, call: SlowCall<Address>) {
        self.epochs
            .entry(epoch)
            .or_default()
            .add(Timings { slowest: vec![call], ..Timings::default() });
    }

    /// Leaves what has ended since `earlier`. What is running is a level, and stays as it is.
    pub fn subtract(&mut self, earlier: &Self) {
        let (now, then) = (&mut self.all.durations, &earlier.all.durations);
        now.buckets.retain(|bucket, calls| {
            *calls = calls.saturating_sub(then.buckets.get(bucket).copied().unwrap_or(0));
            *calls > 0
        });
        now.nanoseconds = now.nanoseconds.saturating_sub(then.nanoseconds);
        now.abandoned = now.abandoned.saturating_sub(then.abandoned);
        self.epochs.retain(|epoch, _| !earlier.epochs.contains_key(epoch));
    }

    /// With moments that count from `start`.
    pub fn timings(&self, start: f64) -> Timings<Address> {
        let mut timings = self.all.clone();
        self.epochs.values().for_each(|slowest| timings.add(slowest.clone()));
        timings.slowest.iter_mut().for_each(|call| call.moment = (call.moment - start).max(0.0));
        timings
    }
}
