//! The timed functions, as the page's script is given them.

use serde::Serialize;

use crate::costs::{Latency, Profile};
use crate::events::latency::{DurationClass, middle_seconds};
use crate::render::figures::{duration, seconds};
use crate::render::latency::threshold;
use crate::render::text::{counted, printable};
use crate::render::{Report, threads};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Timed {
    /// What the stacks call it.
    id: usize,
    name: String,
    summary: String,
    /// The place of the first bar among all durations.
    first: usize,
    /// The calls in each bar.
    bars: Vec<u64>,
    /// Where each bar starts, and where the last one ends.
    edges: Vec<String>,
    /// Whether any sample fell in a call of it that was in no other timed call.
    can_narrow: bool,
    /// The start and the length of each of the slowest calls, and what to say of it.
    slowest: Vec<(f64, f64, String)>,
}

impl Timed {
    /// Those that have calls.
    pub fn all(report: &Report) -> Vec<Self> {
        let (shown, measures) =
            (report.split_top(&report.profile.latencies).0, report.every_measure());
        shown.iter().filter_map(|latency| Self::of(latency, &measures)).collect()
    }

    fn of(latency: &Latency, measures: &[&Profile]) -> Option<Self> {
        let mut bars = vec![0_u64; DurationClass::all().count()];
        for (&bucket, &calls) in &latency.durations.buckets {
            let bar = &mut bars[DurationClass::of(middle_seconds(bucket)).place()];
            *bar = bar.saturating_add(calls);
        }
        // A call that is rounded into a bar may have its samples in the next.
        let first = bars.iter().position(|&calls| calls > 0)?.saturating_sub(1);
        let end = (bars.iter().rposition(|&calls| calls > 0)? + 2).min(bars.len());
        let edges = DurationClass::all().map(threshold).chain(["∞".to_owned()]);
        let percentiles = [("p50", 0.5), ("p90", 0.9), ("p99", 0.99), ("max", 1.0)].into_iter();
        let percentiles = percentiles.filter_map(|(name, part)| {
            Some(format!("{name} {}", duration(latency.percentile(part)?)))
        });
        let calls = counted(latency.durations.calls(), "call");
        let (id, name) = (latency.function.id_in_run, printable(latency.function.title()));
        let mut enclosing = measures.iter().flat_map(|it| &it.stacks).flat_map(|it| &it.calls);
        let slowest = latency.slowest.iter().map(|call| {
            let caller =
                call.caller.as_ref().map(|it| format!(", from {}", it.name)).unwrap_or_default();
            let (length, start) = (duration(call.seconds), seconds(call.moment));
            let label = format!(
                "{name} took {length} at {start} in {}{caller}",
                threads::label(&call.thread)
            );
            (call.moment, call.seconds, printable(&label).into_owned())
        });
        Some(Self {
            id,
            summary: Vec::from_iter([calls].into_iter().chain(percentiles)).join(", "),
            first,
            bars: bars[first..end].to_vec(),
            edges: edges.take(end + 1).skip(first).map(|it| it.replace("us", "µs")).collect(),
            can_narrow: enclosing.any(|(call, _)| call.function as usize == id),
            slowest: slowest.collect(),
            name: name.into_owned(),
        })
    }
}
