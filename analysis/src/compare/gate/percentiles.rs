//! Holds the percentiles of timed functions to a gate such as `p99=50%`.
//!
//! The number of calls below the true percentile is binomial, whatever their distribution. So a
//! range of ranks holds it, and a gate trips only if the new range is too far above the old one.

use std::ops::RangeInclusive;

use super::violations::signed_percent;
use super::{Gate, Violation};
use crate::compare::diff::{Diff, Side};
use crate::costs::Latency;
use crate::render::figures::duration;
use crate::render::names::{LONGEST, shortened};
use crate::render::text::printable;

/// In standard deviations: each end of a range is wrong about one time in a hundred.
const Z: f64 = 2.33;
/// What a histogram's buckets can add to a ratio.
const ROUNDING: f64 = 1.032;

/// A function that both sides have timed.
#[derive(Debug)]
pub(in crate::compare) struct TimedPair<'a> {
    pub program: Option<&'a str>,
    pub old: &'a Latency,
    pub new: &'a Latency,
}

impl<'a> TimedPair<'a> {
    /// By name, and among namesakes by the name of their file.
    pub fn all(old: &'a Side, new: &'a Side) -> impl Iterator<Item = Self> {
        let file = |side: &'a Side, latency: &Latency| {
            side.profile.sources[latency.function.location?.source].path.file_name()
        };
        new.profile.latencies.iter().filter_map(move |latency| {
            let olds = old.profile.latencies.iter();
            let namesakes = olds.filter(|it| it.function.name == latency.function.name);
            let partner = namesakes.min_by_key(|it| file(old, it) != file(new, latency))?;
            Some(Self { program: new.program.as_deref(), old: partner, new: latency })
        })
    }

    /// With its program, in a suite.
    pub fn title(&self) -> String {
        let of = self.program.map(|name| format!(" in {name}")).unwrap_or_default();
        shortened(&[self.new.function.title()], LONGEST).concat() + &of
    }

    /// Whether the percentile has grown by more than `percent`, beyond the margin.
    fn has_grown(&self, part: f64, percent: f64) -> bool {
        let limit = plausible(self.old, part).end() * (1.0 + percent / 100.0) * ROUNDING;
        *plausible(self.new, part).start() > limit
    }
}

impl Diff<'_> {
    pub(super) fn percentile_violations(&self, gate: Gate, part: f64) -> Vec<Violation> {
        let grown = self.timed.iter().filter(|pair| pair.has_grown(part, gate.percent));
        let violation = |pair: &TimedPair| {
            let (old, new) = (pair.old.percentile(part)?, pair.new.percentile(part)?);
            let [from, to] = [old, new].map(duration);
            let growth = signed_percent(new / old - 1.0);
            Some(Violation {
                gate,
                function: Some(pair.new.function.name.clone()),
                program: pair.program.map(str::to_owned),
                message: format!(
                    "{}: {from} -> {to} ({growth}, over {gate})",
                    printable(&pair.title())
                ),
            })
        };
        grown.filter_map(violation).collect()
    }
}

/// Where the true percentile lies. Few calls may leave it without an upper bound, and then their
/// slowest stands for that, so that a gate can still trip.
fn plausible(latency: &Latency, part: f64) -> RangeInclusive<f64> {
    let calls = latency.durations.calls();
    let (mean, margin) = (calls as f64 * part, Z * (calls as f64 * part * (1.0 - part)).sqrt());
    let (low, high) =
        ((mean - margin).floor() as u64, ((mean + margin).ceil() as u64).saturating_add(1));
    let low = latency.durations.at_rank(low).filter(|_| low > 0);
    low.unwrap_or(0.0)..=latency.durations.at_rank(high.min(calls)).unwrap_or(f64::INFINITY)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::costs::Function;
    use crate::events::latency::{Durations, bucket_of};

    /// Calls of 1 ms, and calls of 20 ms.
    fn latency([fast, slow]: [u64; 2]) -> Latency {
        let mut durations = Durations::default();
        durations.count(bucket_of(1_000_000), fast);
        durations.count(bucket_of(20_000_000), slow);
        Latency { function: Function::default(), durations, slowest: Vec::new(), tail: None }
    }

    fn p99_has_grown(old: [u64; 2], new: [u64; 2]) -> bool {
        TimedPair { program: None, old: &latency(old), new: &latency(new) }.has_grown(0.99, 50.0)
    }

    #[test]
    fn more_calls_narrow_the_margin() {
        assert!(!p99_has_grown([199, 1], [196, 4]));
        assert!(p99_has_grown([19_900, 100], [19_600, 400]));
        assert!(!p99_has_grown([19_600, 400], [19_900, 100]));
    }
}
