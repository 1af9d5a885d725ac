//! What changed between two profiles.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use super::each;
use super::profile::Profile;
use crate::compare::{self, Gauge};
use crate::finding::Finding;

#[derive(Clone, Debug)]
pub struct Side {
    pub label: String,
    pub profile: Profile,
    pub findings: Vec<Finding>,
}

#[derive(Debug)]
pub struct Diff<'a> {
    sides: [compare::Side; 2],
    kept: BTreeSet<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Gate {
    pub measure: Measure,
    pub percent: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Measure {
    Calls,
    Time,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Violation {
    #[serde(flatten)]
    pub gate: Gate,
    pub function: Option<String>,
    pub message: String,
}

#[derive(Clone, Copy, Debug)]
pub struct DiffReport<'a> {
    pub diff: &'a Diff<'a>,
    pub gates: &'a [Gate],
    pub violations: &'a [Violation],
    pub top: Option<usize>,
}

impl Gate {
    fn of(new: compare::Gate) -> Self {
        let measure = if new.gauge == Gauge::Calls { Measure::Calls } else { Measure::Time };
        Self { measure, percent: new.percent }
    }

    fn upgraded(&self) -> compare::Gate {
        let gauge = if self.measure == Measure::Calls { Gauge::Calls } else { Gauge::Amount };
        compare::Gate { gauge, percent: self.percent }
    }
}

impl FromStr for Gate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let new: compare::Gate = text.parse()?;
        let gate = Some(Self::of(new)).filter(|gate| gate.upgraded() == new);
        gate.ok_or_else(|| "expected `calls=N%` or `time=N%`".to_owned())
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.upgraded().fmt(formatter)
    }
}

impl<'a> Diff<'a> {
    pub fn of(old: &'a Side, new: &'a Side, keep: impl Fn(&str) -> bool) -> Self {
        let functions = old.profile.functions.iter().chain(&new.profile.functions);
        let kept = functions.map(|it| it.name.as_str()).filter(|name| keep(name)).collect();
        let side = |it: &Side| {
            compare::Side::new(it.label.clone(), it.profile.upgraded(), it.findings.clone())
        };
        Self { sides: [old, new].map(side), kept }
    }

    fn upgraded(&self) -> compare::Diff<'_> {
        compare::Diff::of(&self.sides[0], &self.sides[1], |name| self.kept.contains(name))
    }

    pub fn is_empty(&self) -> bool {
        self.kept.is_empty()
    }

    pub fn findings(&self) -> Vec<Finding> {
        self.upgraded().findings()
    }

    pub fn violations(&self, gates: &[Gate]) -> Vec<Violation> {
        each(&self.upgraded().violations(&each(gates, Gate::upgraded)), |it| Violation {
            gate: Gate::of(it.gate),
            function: it.function.clone(),
            message: it.message.clone(),
        })
    }
}

impl DiffReport<'_> {
    fn upgraded(&self, render: impl FnOnce(compare::DiffReport) -> String) -> String {
        let violations = &each(self.violations, |it| compare::Violation {
            gate: it.gate.upgraded(),
            program: None,
            function: it.function.clone(),
            message: it.message.clone(),
        });
        let (diff, gates) = (&self.diff.upgraded(), &each(self.gates, Gate::upgraded));
        render(compare::DiffReport::new(diff, gates, violations, self.top))
    }

    pub fn text(&self, width: Option<usize>) -> String {
        self.upgraded(|report| report.text(width))
    }

    pub fn markdown(&self) -> String {
        self.upgraded(|report| report.markdown())
    }

    pub fn html(&self) -> String {
        self.upgraded(|report| report.html())
    }

    pub fn json(&self) -> String {
        self.upgraded(|report| report.json())
    }

    pub fn complaint(&self) -> String {
        self.upgraded(|report| report.complaint())
    }
}
