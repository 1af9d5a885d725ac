//! `--fail-on calls=5%,time=20%`.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use super::{Change, Diff};
use crate::render::figures::amount_with_unit;
use crate::text::{grouped, printable};

/// The most that a measure may grow, in one function or in the whole program.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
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
#[non_exhaustive]
pub enum Gauge {
    /// Exact counts of calls.
    Calls,
    /// The self amount of the measure that is compared.
    #[serde(rename = "time")]
    Amount,
}

/// Growth that a gate does not allow.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Violation {
    /// The gate that it breaks.
    #[serde(flatten)]
    pub gate: Gate,
    /// `None` for the whole program.
    pub function: Option<String>,
    /// `parse: 1,000 -> 1,100 calls (+10.0%, over calls=5%)`.
    pub message: String,
}

impl FromStr for Gate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = || "expected `calls=N%` or `time=N%`, as in `calls=5%,time=20%`".to_owned();
        let (gauge, limit) = text.split_once('=').ok_or_else(expected)?;
        let gauge = match gauge.trim() {
            "calls" => Gauge::Calls,
            "time" => Gauge::Amount,
            _ => return Err(expected()),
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
        let gauge = if self.gauge == Gauge::Calls { "calls" } else { "time" };
        write!(formatter, "{gauge}={}%", self.percent)
    }
}

impl Diff<'_> {
    /// For each gate, the functions that break it, the largest growth first, and then the whole.
    pub fn violations(&self, gates: &[Gate]) -> Vec<Violation> {
        let mut violations = Vec::new();
        for &gate in gates {
            let functions = self.ranked(gate.gauge).into_iter().map(|change| (change, true));
            for (change, is_function) in functions.chain([(&self.whole, false)]) {
                violations.extend(self.excess(gate, change).map(|excess| Violation {
                    gate,
                    function: is_function.then(|| change.name.clone()),
                    message: format!("{}: {excess}", printable(&change.name)),
                }));
            }
        }
        violations
    }

    fn excess(&self, gate: Gate, change: &Change) -> Option<String> {
        let (growth, old, whole, figures) = match gate.gauge {
            Gauge::Calls => {
                let (old, new) = (change.calls().0?, change.calls().1?);
                let figures = format!("{} -> {} calls", grouped(old), grouped(new));
                let whole = self.whole.calls().0.unwrap_or(0);
                (change.more_calls()? as f64, old as f64, whole as f64, figures)
            }
            Gauge::Amount if change.is_noise() => return None,
            Gauge::Amount => {
                let (old, new) = change.amount();
                let time = |amount| amount_with_unit(&self.new.profile, amount);
                let figures = format!("{} -> {}", time(old), time(new));
                (new - old, old, self.whole.amount().0, figures)
            }
        };
        // From nothing, any growth is infinite, so it is weighed against the whole old program.
        let (base, of) = if old > 0.0 { (old, "") } else { (whole, " of the old total") };
        (growth * 100.0 > gate.percent * base).then(|| match base > 0.0 {
            true => format!("{figures} ({}{of}, over {gate})", signed_percent(growth / base)),
            false => format!("{figures} (over {gate})"),
        })
    }
}

/// `+10.0%`, which never shows a change as none.
pub(super) fn signed_percent(fraction: f64) -> String {
    match fraction * 100.0 {
        percent if percent != 0.0 && percent.abs() < 0.05 => {
            format!("{}<0.1%", if percent > 0.0 { '+' } else { '-' })
        }
        percent => format!("{percent:+.1}%"),
    }
}
