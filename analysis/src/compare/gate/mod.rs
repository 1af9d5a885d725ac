//! The CI gate: `--fail-on calls=5%,time=20%`.
//!
//! A count breaks it if its growth, less its [tolerance], is over the limit. The tolerance follows
//! from the [nondeterminism] that a run shows, or from the [spread] between a baseline's repeats.

pub(crate) mod nondeterminism;
pub(super) mod percentiles;
mod spread;
pub(super) mod tolerance;
mod violations;

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

pub use violations::Violation;
pub(super) use violations::signed_percent;

use crate::costs::Profile;
use crate::measure::Measure;
use crate::symbols::symbolized::Symbolized;

/// The most that a measure may grow, in one function or in the whole program.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Gate {
    /// What is limited.
    #[serde(rename = "measure")]
    pub gauge: Gauge,
    /// Of the old figure.
    pub percent: f64,
}

/// What a gate looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Gauge {
    /// Exact counts of calls.
    Calls,
    /// Self time: of the measure that is shown if that is a time, and else CPU time.
    #[serde(rename = "time")]
    Amount,
    /// The median duration of each timed function's calls.
    P50,
    /// Their 90th percentile.
    P90,
    /// Their 99th percentile.
    P99,
    /// Their 99.9th percentile.
    P999,
    /// The self amount of one measure, whichever is shown.
    #[serde(untagged)]
    Of(Measure),
}

impl Gauge {
    /// For a percentile, the part of the calls that stay within it.
    pub fn percentile(self) -> Option<f64> {
        match self {
            Self::P50 => Some(0.5),
            Self::P90 => Some(0.9),
            Self::P99 => Some(0.99),
            Self::P999 => Some(0.999),
            _ => None,
        }
    }
}

impl FromStr for Gate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = || {
            "expected `calls`, `time`, `p50`, `p90`, `p99`, `p999` or a measure with a percentage, as in `calls=5%,time=20%`"
                .to_owned()
        };
        let (gauge, limit) = text.split_once('=').ok_or_else(expected)?;
        let gauge = match gauge.trim() {
            "calls" => Gauge::Calls,
            "time" => Gauge::Amount,
            "p50" => Gauge::P50,
            "p90" => Gauge::P90,
            "p99" => Gauge::P99,
            "p999" => Gauge::P999,
            measure => Gauge::Of(measure.parse().map_err(|_| expected())?),
        };
        // Without its sign, `calls=5` could mean five calls.
        let limit = limit.trim();
        let percent = limit.strip_suffix('%').or((limit == "0").then_some(limit));
        let percent = percent.and_then(|percent| percent.trim().parse::<f64>().ok());
        let percent = percent.filter(|percent| percent.is_finite() && *percent >= 0.0);
        Ok(Self { gauge, percent: percent.ok_or_else(expected)? })
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.gauge.serialize(&mut *formatter)?;
        write!(formatter, "={}%", self.percent)
    }
}

/// Gives the functions of `profile`, which is from `run`, what a gate on calls must know of them.
pub(crate) fn prepare(profile: &mut Profile, run: &Symbolized) {
    let variable = nondeterminism::variable_calls(run, profile.repeats);
    let repeats = profile.repeats.filter(|_| profile.view.pid.is_none());
    let ranges = repeats.and_then(|repeats| spread::calls_per_run(run, repeats));
    let members = profile.view.members(run);
    for row in profile.functions.iter_mut().chain(&mut profile.counted_only) {
        let members = members[row.id_in_run].iter().filter(|_| row.calls.is_some());
        row.variable_calls = members.clone().filter_map(|&id| variable[id]).reduce(|a, b| a + b);
        let ranges = members.filter_map(|&id| Some(ranges.as_ref()?[id]));
        let range = ranges.reduce(|sum, it| [0, 1].map(|end| sum[end].saturating_add(it[end])));
        row.calls_per_run = range.filter(|[fewest, most]| fewest != most);
    }
}
