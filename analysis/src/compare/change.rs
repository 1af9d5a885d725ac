//! One function, or a whole program, on both sides.

use std::collections::BTreeMap;

use super::gate::tolerance::Tolerance;
use crate::costs::VariableCalls;
use crate::measure::Measure;
use crate::render::figures::{known_sum, marked_calls};
use crate::symbols::owner::Owner;

/// A function's inlined copies count as part of it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Change {
    /// The place of its program among those that are compared.
    pub program: usize,
    pub name: String,
    /// What a reader is shown.
    pub title: String,
    pub module: String,
    pub file: Option<String>,
    pub owner: Owner,
    pub old: Option<Cost>,
    pub new: Option<Cost>,
    /// The largest change that sampling alone could explain.
    pub noise: BTreeMap<Figure, f64>,
    /// The part of its change in calls that nondeterminism explains.
    pub tolerance: Option<Tolerance>,
    /// Whether it is a library's, and only one side counted the calls into libraries.
    pub is_counted_once: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Cost {
    pub calls: Option<u64>,
    pub calls_partial: bool,
    pub variable: Option<VariableCalls>,
    /// How far its calls lay apart between repeats.
    pub spread: u64,
    pub amounts: BTreeMap<Figure, f64>,
    /// What the self amounts rest on.
    pub samples: BTreeMap<Figure, u64>,
}

/// One of a function's amounts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Figure {
    Own(Measure),
    Total(Measure),
}

impl Figure {
    pub fn measure(self) -> Measure {
        let (Self::Own(measure) | Self::Total(measure)) = self;
        measure
    }
}

impl Cost {
    pub fn add(&mut self, other: &Self) {
        self.calls = known_sum([self.calls, other.calls]);
        self.calls_partial |= other.calls_partial;
        self.variable = [self.variable, other.variable].into_iter().flatten().reduce(|a, b| a + b);
        self.spread = self.spread.saturating_add(other.spread);
        for (&figure, amount) in &other.amounts {
            *self.amounts.entry(figure).or_default() += amount;
        }
        for (&figure, &samples) in &other.samples {
            let sum = self.samples.entry(figure).or_default();
            *sum = sum.saturating_add(samples);
        }
    }

    /// Makes the sum of `from` runs stand for that of `to`.
    pub fn rescale(&mut self, from: u32, to: u32) {
        let factor = f64::from(to) / f64::from(from);
        let scaled =
            |calls: u64| if from == to { calls } else { (calls as f64 * factor).round() as u64 };
        self.calls = self.calls.map(scaled);
        if let Some(variable) = &mut self.variable {
            (variable.calls, variable.bound) = (scaled(variable.calls), variable.bound.map(scaled));
            variable.requested = scaled(variable.requested);
        }
        self.spread = self.spread.saturating_mul(to.into());
        // The peak is that of one process.
        let sums = self.amounts.iter_mut().filter(|(it, _)| it.measure() != Measure::Peak);
        sums.for_each(|(_, amount)| *amount *= factor);
    }

    pub fn amount(&self, figure: Figure) -> f64 {
        self.amounts.get(&figure).copied().unwrap_or(0.0)
    }
}

impl Change {
    /// All of `changes` together. Calls that only one side counted are left out.
    pub fn whole<'a>(title: &str, changes: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let sum = |side: fn(&Self) -> &Option<Cost>| {
            let mut sum = Cost::default();
            changes.clone().flat_map(side).for_each(|cost| sum.add(cost));
            let compared = changes.clone().filter(|change| change.more_calls().is_some());
            let calls = known_sum(compared.flat_map(side).map(|cost| cost.calls));
            (sum.calls, sum.calls_partial) = (calls.or(sum.calls), false);
            for &measure in Measure::ALL {
                sum.amounts.insert(Figure::Total(measure), sum.amount(Figure::Own(measure)));
            }
            Some(Cost { samples: BTreeMap::new(), ..sum })
        };
        let (old, new) = (sum(|change| &change.old), sum(|change| &change.new));
        Self { title: title.to_owned(), old, new, ..Self::default() }
    }

    /// Old and new. A function that is missing from a side was not called there, if the other side
    /// shows that its calls can be counted.
    pub fn calls(&self) -> (Option<u64>, Option<u64>) {
        let none = |other: &Cost| other.calls.filter(|_| !self.is_counted_once).map(|_| 0);
        match (&self.old, &self.new) {
            (Some(old), Some(new)) => (old.calls, new.calls),
            (Some(old), None) => (old.calls, none(old)),
            (None, Some(new)) => (none(new), new.calls),
            (None, None) => (None, None),
        }
    }

    /// The same as a reader sees them: `10+` is a part of a count.
    pub fn calls_as_text(&self) -> [String; 2] {
        let (old, new) = self.calls();
        [(old, &self.old), (new, &self.new)].map(|(calls, cost)| {
            marked_calls(calls, cost.as_ref().is_some_and(|cost| cost.calls_partial))
        })
    }

    /// With the sign of its change.
    pub fn tolerated_calls(&self) -> i128 {
        self.tolerance
            .map_or(0, |it| i128::from(it.calls) * self.more_calls().unwrap_or(0).signum())
    }

    pub fn more_calls(&self) -> Option<i128> {
        let (old, new) = self.calls();
        Some(i128::from(new?) - i128::from(old?))
    }

    /// Old and new.
    pub fn amount(&self, figure: Figure) -> (f64, f64) {
        let amount = |cost: &Option<Cost>| cost.as_ref().map_or(0.0, |cost| cost.amount(figure));
        (amount(&self.old), amount(&self.new))
    }

    pub fn more_amount(&self, figure: Figure) -> f64 {
        let (old, new) = self.amount(figure);
        new - old
    }

    /// Whether nondeterminism explains all of its change in calls.
    pub fn is_tolerated(&self) -> bool {
        self.tolerance.is_some() && self.more_calls() == Some(self.tolerated_calls())
    }

    pub fn is_noise(&self, figure: Figure) -> bool {
        self.noise.get(&figure).is_some_and(|&noise| self.more_amount(figure).abs() <= noise)
    }

    /// `new` or `vanished`. A function without counts shows only where a sample happens to hit it,
    /// so its coming and going means nothing until its time does.
    pub fn novelty(&self, figure: Figure) -> Option<&'static str> {
        let is_certain = self.more_calls().is_some() || !self.is_noise(figure);
        match (&self.old, &self.new) {
            (None, _) if is_certain => Some("new"),
            (_, None) if is_certain => Some("vanished"),
            _ => None,
        }
    }
}
