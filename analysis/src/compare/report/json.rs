//! A diff as JSON. Fields that name seconds hold CPU time, whichever measure is shown.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::DiffReport;
use crate::compare::change::{Change, Cost, Figure};
use crate::compare::diff::{Diff, Quantity, Side};
use crate::compare::gate::Violation;
use crate::compare::gate::tolerance::Reason;
use crate::costs::Order;
use crate::finding::Finding;
use crate::formats::json::{Amount, Amounts, SCHEMA, to_text};
use crate::measure::Measure;

const CPU: Figure = Figure::Own(Measure::Cpu);

#[derive(Serialize)]
struct Document<'a> {
    schema: u64,
    old: RunRow<'a>,
    new: RunRow<'a>,
    within_noise: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    programs: Vec<ProgramRow<'a>>,
    functions: Vec<ChangeRow<'a>>,
    violations: &'a [Violation],
    excused: Vec<ToleratedRow<'a>>,
    tolerated_calls: BTreeMap<Reason, u64>,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct RunRow<'a> {
    path: &'a str,
    command: &'a [String],
    cpu_seconds: f64,
    samples: u64,
    calls: Option<u64>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    measures: BTreeMap<Measure, Amount>,
}

#[derive(Serialize)]
struct ProgramRow<'a> {
    name: &'a str,
    old: Option<RunRow<'a>>,
    new: Option<RunRow<'a>>,
}

#[derive(Serialize)]
struct ChangeRow<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    program: Option<&'a str>,
    module: &'a str,
    file: Option<&'a str>,
    status: &'static str,
    old: Option<CostRow>,
    new: Option<CostRow>,
    within_noise: bool,
}

#[derive(Serialize)]
struct CostRow {
    calls: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    calls_partial: bool,
    self_seconds: f64,
    total_seconds: f64,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    measures: BTreeMap<Measure, Amounts>,
}

#[derive(Serialize)]
struct ToleratedRow<'a> {
    function: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    program: Option<&'a str>,
    old_calls: Option<u64>,
    new_calls: Option<u64>,
    reason: Option<Reason>,
}

impl DiffReport<'_> {
    /// Lists the functions whose amounts really changed, then those whose calls did, then the noise.
    pub fn json(&self) -> String {
        let (diff, figure) = (self.diff, self.diff.figure());
        let (noise, real): (Vec<&Change>, Vec<&Change>) =
            diff.ranked(Quantity::Amount(figure)).into_iter().partition(|it| it.is_noise(figure));
        let mut lists = vec![real, diff.ranked(Quantity::Calls)];
        if diff.shown().order == Some(Order::Calls) {
            lists.reverse();
        }
        lists.extend(self.gates.iter().map(|gate| diff.ranked(diff.quantity(gate.gauge))));
        let mut seen = HashSet::new();
        let changes = lists.into_iter().flatten().chain(noise);
        let changes = changes.filter(|&change| seen.insert(std::ptr::from_ref(change)));
        let olds = Vec::from_iter(diff.programs.iter().map(|program| program.old));
        let news = Vec::from_iter(diff.programs.iter().map(|program| program.new));
        to_text(&Document {
            schema: SCHEMA,
            old: diff.run_row(&olds, diff.whole.old.as_ref()),
            new: diff.run_row(&news, diff.whole.new.as_ref()),
            within_noise: diff.whole.is_noise(CPU),
            programs: diff.program_rows(),
            functions: (changes.take(self.top.unwrap_or(usize::MAX)))
                .map(|change| diff.change_row(change))
                .collect(),
            violations: self.violations,
            excused: diff.tolerated(self.gates).iter().map(|it| diff.tolerated_row(it)).collect(),
            tolerated_calls: diff.tolerated_growth(),
            findings: diff.all_findings(),
        })
    }
}

impl<'a> Diff<'a> {
    fn other_measures(&self) -> impl Iterator<Item = Measure> {
        self.measures().into_iter().filter(|&measure| measure != Measure::Cpu)
    }

    /// The path and the command are those of the first of `sides`.
    fn run_row(&self, sides: &[&'a Side], whole: Option<&Cost>) -> RunRow<'a> {
        let amount = |measure| whole.map_or(0.0, |whole| whole.amount(Figure::Own(measure)));
        let of_cpu = sides.iter().filter_map(|side| side.profile_of(Measure::Cpu));
        RunRow {
            path: &sides[0].label,
            command: &sides[0].profile.command,
            cpu_seconds: amount(Measure::Cpu),
            samples: of_cpu.fold(0, |sum, profile| profile.samples.saturating_add(sum)),
            calls: whole.and_then(|whole| whole.calls),
            measures: self.other_measures().map(|it| (it, Amount(amount(it)))).collect(),
        }
    }

    fn program_rows(&self) -> Vec<ProgramRow<'a>> {
        let paired = self.programs.iter().filter_map(|program| {
            Some(ProgramRow {
                name: program.new.program.as_deref()?,
                old: Some(self.run_row(&[program.old], program.whole.old.as_ref())),
                new: Some(self.run_row(&[program.new], program.whole.new.as_ref())),
            })
        });
        let alone = |side: &'a Side, is_old: bool| {
            let whole = Diff::of(side, side, |_| true).whole.new;
            let row = Some(self.run_row(&[side], whole.as_ref()));
            let (old, new) = if is_old { (row, None) } else { (None, row) };
            ProgramRow { name: side.program.as_deref().unwrap_or_default(), old, new }
        };
        let [vanished, added] = &self.unpaired;
        let vanished = vanished.iter().map(|side| alone(side, true));
        paired.chain(vanished).chain(added.iter().map(|side| alone(side, false))).collect()
    }

    fn change_row(&self, change: &'a Change) -> ChangeRow<'a> {
        let cost_row = |cost: &Cost| {
            let amounts = |measure| Amounts {
                own: Amount(cost.amount(Figure::Own(measure))),
                total: Amount(cost.amount(Figure::Total(measure))),
            };
            let measures = self.other_measures().map(|measure| (measure, amounts(measure)));
            CostRow {
                calls: cost.calls,
                calls_partial: cost.calls_partial,
                self_seconds: cost.amount(CPU),
                total_seconds: cost.amount(Figure::Total(Measure::Cpu)),
                measures: measures.filter(|(_, amounts)| amounts.total.0 > 0.0).collect(),
            }
        };
        ChangeRow {
            name: &change.name,
            program: self.program_of(change),
            module: &change.module,
            file: change.file.as_deref(),
            status: change.novelty(self.figure()).unwrap_or("changed"),
            old: change.old.as_ref().map(cost_row),
            new: change.new.as_ref().map(cost_row),
            within_noise: change.is_noise(CPU),
        }
    }

    fn tolerated_row(&self, change: &'a Change) -> ToleratedRow<'a> {
        let ((old_calls, new_calls), program) = (change.calls(), self.program_of(change));
        let reason = change.tolerance.map(|it| it.reason);
        ToleratedRow { function: &change.name, program, old_calls, new_calls, reason }
    }
}
