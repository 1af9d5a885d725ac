//! One function, or a whole program, on both sides.

use std::collections::BTreeMap;

use crate::measure::Measure;
use crate::render::figures::known_sum;
use crate::symbols::owner::Owner;
use crate::symbols::symbolized::Chance;

/// A function's inlined copies count as part of it.
#[derive(Clone, Debug, Default)]
pub(super) struct Change {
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
}

#[derive(Clone, Debug, Default)]
pub(super) struct Cost {
    pub calls: Option<u64>,
    pub chance: Option<Chance>,
    pub amounts: BTreeMap<Figure, f64>,
    /// What the self amounts rest on.
    pub samples: BTreeMap<Figure, u64>,
}

/// One of a function's amounts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Figure {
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
        self.chance = [self.chance, other.chance].into_iter().flatten().reduce(Chance::and);
        for (&figure, amount) in &other.amounts {
            *self.amounts.entry(figure).or_default() += amount;
        }
        for (&figure, &samples) in &other.samples {
            let sum = self.samples.entry(figure).or_default();
            *sum = sum.saturating_add(samples);
        }
    }

    pub fn amount(&self, figure: Figure) -> f64 {
        self.amounts.get(&figure).copied().unwrap_or(0.0)
    }
}

impl Change {
    /// All of `changes` together.
    pub fn whole<'a>(title: &str, changes: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let sum = |side: fn(&Self) -> &Option<Cost>| {
            let mut sum = Cost::default();
            changes.clone().flat_map(side).for_each(|cost| sum.add(cost));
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
        match (&self.old, &self.new) {
            (Some(old), Some(new)) => (old.calls, new.calls),
            (Some(old), None) => (old.calls, old.calls.map(|_| 0)),
            (None, Some(new)) => (new.calls.map(|_| 0), new.calls),
            (None, None) => (None, None),
        }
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
