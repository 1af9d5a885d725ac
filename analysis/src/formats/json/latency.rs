//! The `latency` of a timed function, for the report's writer and its reader.

use serde::{Deserialize, Serialize};

use crate::costs::{Caller, Function, Latency};
use crate::events::Thread;
use crate::events::latency::{Durations, SlowCall, bucket_of, middle_seconds};

/// In seconds. The percentiles are `null` if no call has ended.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct LatencyRow {
    calls: u64,
    seconds: f64,
    min: Option<f64>,
    p50: Option<f64>,
    p90: Option<f64>,
    p99: Option<f64>,
    p999: Option<f64>,
    max: Option<f64>,
    running: u64,
    abandoned: u64,
    /// Durations, each with its number of calls.
    histogram: Vec<(f64, u64)>,
    slowest: Vec<SlowCallRow>,
}

#[derive(Debug, Serialize, Deserialize)]
struct SlowCallRow {
    seconds: f64,
    moment: f64,
    thread: Thread,
    caller: Option<String>,
    location: Option<String>,
}

impl LatencyRow {
    pub fn of(latency: &Latency) -> Self {
        let [min, p50, p90, p99, p999, max] =
            [0.0, 0.5, 0.9, 0.99, 0.999, 1.0].map(|part| latency.percentile(part));
        let Durations { ref buckets, running, abandoned, .. } = latency.durations;
        let slowest = latency.slowest.iter().map(|call| SlowCallRow {
            seconds: call.seconds,
            moment: call.moment,
            thread: call.thread.clone(),
            caller: call.caller.as_ref().map(|it| it.name.clone()),
            location: call.caller.as_ref().and_then(|it| it.place.clone()),
        });
        Self {
            calls: latency.durations.calls(),
            seconds: latency.seconds(),
            min,
            p50,
            p90,
            p99,
            p999,
            max,
            running,
            abandoned,
            histogram: buckets.iter().map(|(&it, &calls)| (middle_seconds(it), calls)).collect(),
            slowest: slowest.collect(),
        }
    }

    pub fn latency(&self, function: Function) -> Latency {
        let nanoseconds = |seconds: f64| (seconds * 1e9).round() as u64;
        let mut durations = Durations {
            nanoseconds: nanoseconds(self.seconds),
            running: self.running,
            abandoned: self.abandoned,
            ..Durations::default()
        };
        for &(seconds, calls) in &self.histogram {
            durations.count(bucket_of(nanoseconds(seconds)), calls);
        }
        let slowest = self.slowest.iter().map(|row| SlowCall {
            seconds: row.seconds,
            moment: row.moment,
            thread: row.thread.clone(),
            caller: row.caller.clone().map(|name| Caller { name, place: row.location.clone() }),
        });
        let calls_partial = function.calls_partial && !function.is_library;
        let function = Function { calls_partial, ..function };
        Latency { function, durations, slowest: slowest.collect(), tail: None }
    }
}
