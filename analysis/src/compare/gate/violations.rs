//! Holds each function, and each whole program, to the gates.

use serde::Serialize;

use super::{Gate, Gauge};
use crate::compare::change::{Change, Figure};
use crate::compare::diff::{Diff, Quantity};
use crate::measure::Measure;
use crate::render::figures::amount_with_unit;
use crate::render::names::{LONGEST, shortened};
use crate::render::text::{grouped, printable};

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

impl Diff<'_> {
    /// For each gate, the functions that break it, the largest growth first, and then the programs.
    pub fn violations(&self, gates: &[Gate]) -> Vec<Violation> {
        let mut violations = Vec::new();
        for &gate in gates {
            if let Some(part) = gate.gauge.percentile() {
                violations.extend(self.percentile_violations(gate, part));
                continue;
            }
            for change in self.ranked(self.quantity(gate.gauge)) {
                let tolerated = change.tolerated_calls();
                violations.extend(self.violation(gate, change, tolerated, Some(&change.name)));
            }
            for (place, program) in self.programs.iter().enumerate() {
                let changes = self.changes.iter().filter(|change| change.program == place);
                let tolerated = changes.map(Change::tolerated_calls).sum();
                violations.extend(self.violation(gate, &program.whole, tolerated, None));
            }
        }
        violations
    }

    /// What would break a gate on calls but for its tolerance, the largest growth first.
    pub(in crate::compare) fn tolerated(&self, gates: &[Gate]) -> Vec<&Change> {
        let mut changes = self.ranked(Quantity::Calls);
        changes.retain(|change| {
            gates.iter().filter(|gate| gate.gauge == Gauge::Calls).any(|&gate| {
                let trips = |tolerated| self.excess(gate, change, tolerated).is_some();
                trips(0) && !trips(change.tolerated_calls())
            })
        });
        changes.sort_by_key(|change| std::cmp::Reverse(change.more_calls()));
        changes
    }

    pub(in crate::compare) fn quantity(&self, gauge: Gauge) -> Quantity {
        let time = Some(self.shown().measure).filter(|it| it.is_time()).unwrap_or_default();
        match gauge {
            Gauge::Calls => Quantity::Calls,
            Gauge::Amount => Quantity::Amount(Figure::Own(time)),
            Gauge::Of(measure) => Quantity::Amount(Figure::Own(measure)),
            // Percentiles have a table of their own, and need no other.
            Gauge::P50 | Gauge::P90 | Gauge::P99 | Gauge::P999 => Quantity::Calls,
        }
    }

    fn violation(
        &self,
        gate: Gate,
        change: &Change,
        tolerated_calls: i128,
        function: Option<&String>,
    ) -> Option<Violation> {
        let excess = self.excess(gate, change, tolerated_calls)?;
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

    fn excess(&self, gate: Gate, change: &Change, tolerated_calls: i128) -> Option<String> {
        let whole = &self.programs[change.program].whole;
        let (growth, tolerated, old, whole, figures) = match self.quantity(gate.gauge) {
            Quantity::Calls => {
                let (growth, [from, to]) = (change.more_calls()?, change.calls_as_text());
                let [old, whole] = [change, whole].map(|it| it.calls().0.unwrap_or(0) as f64);
                let tolerated = tolerated_calls.max(0) as u64;
                (growth as f64, tolerated, old, whole, format!("{from} -> {to} calls"))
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
                (new - old, 0, old, whole.amount(figure).0, figures.trim_end().to_owned())
            }
        };
        // From nothing, any growth is infinite, so it is weighed against the whole old program.
        let (base, of) = if old > 0.0 { (old, "") } else { (whole, " of the old total") };
        ((growth - tolerated as f64) * 100.0 > gate.percent * base).then(|| {
            let details = [
                (base > 0.0).then(|| signed_percent(growth / base) + of),
                Some(format!("over {gate}")),
                (tolerated > 0).then(|| format!("with {} tolerated", grouped(tolerated))),
            ];
            format!("{figures} ({})", Vec::from_iter(details.into_iter().flatten()).join(", "))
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

/// `+10.0%`, which never shows a change as none.
pub(crate) fn signed_percent(fraction: f64) -> String {
    match fraction * 100.0 {
        percent if percent != 0.0 && percent.abs() < 0.05 => {
            format!("{}<0.1%", if percent > 0.0 { '+' } else { '-' })
        }
        percent => format!("{percent:+.1}%"),
    }
}
