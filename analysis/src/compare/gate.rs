//! `--fail-on calls=5%,time=20%`.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use super::change::{Change, Figure};
use super::diff::{Diff, Quantity};
use super::excuses::{Allowance, Luck, Reason};
use crate::measure::Measure;
use crate::render::figures::amount_with_unit;
use crate::render::names::{LONGEST, shortened};
use crate::render::text::{grouped, printable};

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
    /// The self amount of one measure, whichever is shown.
    #[serde(untagged)]
    Of(Measure),
}

/// Growth that a gate does not allow.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Violation {
    /// The gate that it breaks.
    #[serde(flatten)]
    pub gate: Gate,
    /// `None` for the whole program.
    pub function: Option<String>,
    /// Its name, in a suite.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
    /// `parse: 1,000 -> 1,100 calls (+10.0%, over calls=5%)`.
    pub message: String,
}

/// Growth of a count that is over a gate, but that chance can explain.
pub(super) struct Excuse<'a> {
    pub change: &'a Change,
    pub reason: Reason,
}

impl FromStr for Gate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = || {
            "expected `calls`, `time` or a measure with a percentage, as in `calls=5%,time=20%`"
                .to_owned()
        };
        let (gauge, limit) = text.split_once('=').ok_or_else(expected)?;
        let gauge = match gauge.trim() {
            "calls" => Gauge::Calls,
            "time" => Gauge::Amount,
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

impl Diff<'_> {
    /// For each gate, the functions that break it, the largest growth first, and then the programs.
    pub fn violations(&self, gates: &[Gate]) -> Vec<Violation> {
        let luck = self.luck();
        let mut violations = Vec::new();
        for &gate in gates {
            let allowance = |change: &Change| luck[change.program].allowance(change, gate.percent);
            let functions = self.ranked(self.quantity(gate.gauge));
            let mut by_chance = vec![0.0; self.programs.len()];
            for change in functions.iter().filter(|_| gate.gauge == Gauge::Calls) {
                let most = allowance(change).filter(|it| it.reason != Reason::LibraryDetail);
                let (growth, most) = (change.more_calls().unwrap_or(0), calls_of(most));
                by_chance[change.program] += (growth as f64).clamp(-most, most);
            }
            for change in functions {
                let excused = calls_of(allowance(change).filter(|_| gate.gauge == Gauge::Calls));
                violations.extend(self.violation(gate, change, excused, Some(&change.name)));
            }
            for (program, excused) in self.programs.iter().zip(by_chance) {
                // Chance has added this much for certain, so the limit applies to the rest.
                let limit = program.whole.calls().0.unwrap_or(0) as f64 * gate.percent / 100.0;
                let excused = if excused > 0.0 { excused + limit } else { 0.0 };
                violations.extend(self.violation(gate, &program.whole, excused, None));
            }
        }
        violations
    }

    /// What would break a gate on calls but for its allowance, the largest growth first.
    pub(super) fn excuses(&self, gates: &[Gate]) -> Vec<Excuse<'_>> {
        let luck = self.luck();
        let excuses = self.ranked(Quantity::Calls).into_iter().filter_map(|change| {
            gates.iter().filter(|gate| gate.gauge == Gauge::Calls).find_map(|&gate| {
                let Allowance { reason, calls } =
                    luck[change.program].allowance(change, gate.percent)?;
                let trips = |excused| self.excess(gate, change, excused).is_some();
                (trips(0.0) && !trips(calls)).then_some(Excuse { change, reason })
            })
        });
        excuses.collect()
    }

    pub(super) fn quantity(&self, gauge: Gauge) -> Quantity {
        let time = Some(self.shown().measure).filter(|it| it.is_time()).unwrap_or_default();
        match gauge {
            Gauge::Calls => Quantity::Calls,
            Gauge::Amount => Quantity::Amount(Figure::Own(time)),
            Gauge::Of(measure) => Quantity::Amount(Figure::Own(measure)),
        }
    }

    /// For each program.
    fn luck(&self) -> Vec<Luck> {
        self.programs.iter().map(|program| Luck::of(&program.new.profile)).collect()
    }

    fn violation(
        &self,
        gate: Gate,
        change: &Change,
        excused: f64,
        function: Option<&String>,
    ) -> Option<Violation> {
        let excess = self.excess(gate, change, excused)?;
        let program = self.program_of(change);
        let of = program.map(|name| format!(" in {name}")).unwrap_or_default();
        let title = shortened(&[&change.title], LONGEST).concat() + &of;
        Some(Violation {
            gate,
            function: function.cloned(),
            program: program.map(str::to_owned),
            message: format!("{}: {excess}", printable(&title)),
        })
    }

    fn excess(&self, gate: Gate, change: &Change, excused: f64) -> Option<String> {
        let whole = &self.programs[change.program].whole;
        let (growth, old, whole, figures) = match self.quantity(gate.gauge) {
            Quantity::Calls => {
                let (old, new) = (change.calls().0?, change.calls().1?);
                let figures = format!("{} -> {} calls", grouped(old), grouped(new));
                let whole = whole.calls().0.unwrap_or(0);
                (change.more_calls()? as f64, old as f64, whole as f64, figures)
            }
            Quantity::Amount(figure) if change.is_noise(figure) => return None,
            Quantity::Amount(Figure::Own(measure))
                if has_only_moved(gate, measure, change, whole) =>
            {
                return None;
            }
            Quantity::Amount(figure) => {
                let ((old, new), measure) = (change.amount(figure), figure.measure());
                let [from, to] =
                    [old, new].map(|it| amount_with_unit(self.profile_of(measure), it));
                let suffix = Some(measure).filter(|&it| it != Measure::Cpu).map(Measure::suffix);
                let figures = format!("{from} -> {to} {}", suffix.unwrap_or(""));
                (new - old, old, whole.amount(figure).0, figures.trim_end().to_owned())
            }
        };
        // From nothing, any growth is infinite, so it is weighed against the whole old program.
        let (base, of) = if old > 0.0 { (old, "") } else { (whole, " of the old total") };
        (growth > excused && growth * 100.0 > gate.percent * base).then(|| match base > 0.0 {
            true => format!("{figures} ({}{of}, over {gate})", signed_percent(growth / base)),
            false => format!("{figures} (over {gate})"),
        })
    }
}

/// An allocation that is hoisted out of a callee is no growth of its caller. And who holds the peak
/// changes with its moment, so a function counts there only when the peak itself is too high.
fn has_only_moved(gate: Gate, measure: Measure, change: &Change, whole: &Change) -> bool {
    let (old, new) = whole.amount(Figure::Own(measure));
    match measure {
        Measure::Peak => (new - old) * 100.0 <= gate.percent * old,
        _ => measure.is_heap() && change.more_amount(Figure::Total(measure)) <= 0.0,
    }
}

fn calls_of(allowance: Option<Allowance>) -> f64 {
    allowance.map_or(0.0, |allowance| allowance.calls)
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
