//! Whether the gates hold, and how much growth they tolerated.

use std::collections::BTreeMap;

use super::DiffReport;
use crate::compare::change::Change;
use crate::compare::diff::Diff;
use crate::compare::gate::tolerance::Reason;
use crate::compare::gate::{Gate, Gauge};
use crate::render::text::{counted, grouped};

/// The functions that are named for each gate. JSON has them all.
const MOST_VIOLATIONS: usize = 10;

impl Diff<'_> {
    /// The added calls that are put down to each reason.
    pub(super) fn tolerated_growth(&self) -> BTreeMap<Reason, u64> {
        let mut sums = BTreeMap::<Reason, u64>::new();
        let grown = self.changes.iter().filter(|change| change.tolerated_calls() > 0);
        for tolerance in grown.filter_map(|change| change.tolerance) {
            let sum = sums.entry(tolerance.reason).or_default();
            *sum = sum.saturating_add(tolerance.calls);
        }
        sums
    }
}

impl DiffReport<'_> {
    /// The violations as an error message.
    pub fn complaint(&self) -> String {
        format!("the new run grew by more than --fail-on allows\n{}", self.reasons().join("\n"))
    }

    /// Whether the gates hold, and the reasons why not; `None` without gates.
    pub(super) fn verdict(&self) -> Option<(String, Vec<String>)> {
        let gates = self.gates.iter().map(Gate::to_string).reduce(|all, gate| all + "," + &gate)?;
        let verdict = if self.violations.is_empty() { "Passed" } else { "Failed" };
        Some((format!("{verdict}: --fail-on {gates}"), self.reasons()))
    }

    fn reasons(&self) -> Vec<String> {
        let mut reasons = Vec::new();
        for of_gate in self.violations.chunk_by(|one, next| one.gate == next.gate) {
            let (functions, whole): (Vec<_>, Vec<_>) =
                of_gate.iter().partition(|it| it.function.is_some());
            let shown = whole.iter().chain(functions.iter().take(MOST_VIOLATIONS));
            reasons.extend(shown.map(|violation| violation.message.clone()));
            if let more @ 1.. = functions.len().saturating_sub(MOST_VIOLATIONS) {
                reasons.push(format!(
                    "and {} over {}",
                    counted(more as u64, "more function"),
                    of_gate[0].gate
                ));
            }
        }
        reasons
    }

    /// Under a gate on calls: how much of the growth it tolerated, and a line for each reason.
    pub(super) fn tolerance(&self) -> Option<(String, Vec<String>)> {
        let sums = self.diff.tolerated_growth();
        if sums.is_empty() || self.gates.iter().all(|gate| gate.gauge != Gauge::Calls) {
            return None;
        }
        let growth = self.diff.changes.iter().filter_map(Change::more_calls);
        let added = growth.map(|more| more.max(0) as u64).fold(0, u64::saturating_add);
        let tolerated = grouped(sums.values().copied().fold(0, u64::saturating_add));
        let line = |(reason, &calls): (&Reason, &u64)| {
            format!("{} for {reason}: {}", grouped(calls), reason.meaning())
        };
        let summary = format!("Tolerated: {tolerated} of {}", counted(added, "added call"));
        Some((summary, sums.iter().map(line).collect()))
    }
}
