//! What changed between two profiles, and whether that is more than a gate allows.

mod gate;
mod json;
mod matching;
mod noise;
mod page;
mod render;

use crate::costs::Profile;
use crate::finding::Finding;
use crate::render::figures::known_sum;

pub use gate::{Gate, Gauge, Violation};
pub use render::DiffReport;

/// One of the two profiles.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Side {
    /// What the user calls it: the path of its run folder or report.
    pub label: String,
    /// The measure that is compared.
    pub profile: Profile,
    /// Those of its run.
    pub findings: Vec<Finding>,
}

/// Two profiles in the same unit, function by function.
#[derive(Debug)]
pub struct Diff<'a> {
    old: &'a Side,
    new: &'a Side,
    /// Every function of either side, changed or not.
    changes: Vec<Change>,
    whole: Change,
}

/// One function on both sides. Its inlined copies count as part of it.
#[derive(Clone, Debug, Default)]
struct Change {
    name: String,
    module: String,
    file: Option<String>,
    old: Option<Cost>,
    new: Option<Cost>,
    /// The largest change of self time that sampling alone could explain.
    noise: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
struct Cost {
    calls: Option<u64>,
    #[serde(rename = "self_seconds")]
    self_amount: f64,
    #[serde(rename = "total_seconds")]
    total_amount: f64,
    #[serde(skip)]
    self_samples: u64,
}

impl Side {
    /// One profile, by the name that the user gave it.
    pub fn new(label: String, profile: Profile, findings: Vec<Finding>) -> Self {
        Self { label, profile, findings }
    }
}

impl<'a> Diff<'a> {
    /// Compares the functions whose names `keep` accepts.
    pub fn of(old: &'a Side, new: &'a Side, keep: impl Fn(&str) -> bool) -> Self {
        let mut changes = matching::pairs(&old.profile, &new.profile);
        changes.retain(|change| keep(&change.name));
        let mut whole = whole(&changes);
        let timed = changes.iter().filter(|change| change.amount() != (0.0, 0.0)).count();
        for change in changes.iter_mut().chain([&mut whole]) {
            let [before, after] = [(old, change.old), (new, change.new)].map(|(side, cost)| {
                let Cost { self_amount, self_samples, .. } = cost.unwrap_or_default();
                noise::Estimate::of(&side.profile, self_amount, self_samples)
            });
            change.noise = if new.profile.measure.is_time() {
                noise::margin(before, after, timed + 1)
            } else {
                0.0
            };
        }
        Self { old, new, changes, whole }
    }

    /// Whether neither side has a function to compare.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }
}

fn whole(changes: &[Change]) -> Change {
    let sum = |cost: fn(&Change) -> Option<Cost>| {
        let amount =
            changes.iter().filter_map(cost).map(|cost| cost.self_amount).sum::<f64>() + 0.0;
        let calls = known_sum(changes.iter().filter_map(cost).map(|cost| cost.calls));
        Some(Cost { calls, self_amount: amount, total_amount: amount, self_samples: 0 })
    };
    Change {
        name: "the whole program".to_owned(),
        old: sum(|change| change.old),
        new: sum(|change| change.new),
        ..Change::default()
    }
}

impl Change {
    /// Old and new. A function that is missing from a side was not called there, if the other side
    /// shows that its calls can be counted.
    fn calls(&self) -> (Option<u64>, Option<u64>) {
        match (self.old, self.new) {
            (Some(old), Some(new)) => (old.calls, new.calls),
            (old, new) => {
                let none = old.or(new).and_then(|cost| cost.calls).map(|_| 0);
                (old.map_or(none, |cost| cost.calls), new.map_or(none, |cost| cost.calls))
            }
        }
    }

    fn more_calls(&self) -> Option<i128> {
        let (old, new) = self.calls();
        Some(i128::from(new?) - i128::from(old?))
    }

    /// Old and new self time.
    fn amount(&self) -> (f64, f64) {
        let amount = |cost: Option<Cost>| cost.map_or(0.0, |cost| cost.self_amount);
        (amount(self.old), amount(self.new))
    }

    fn more_amount(&self) -> f64 {
        let (old, new) = self.amount();
        new - old
    }

    fn is_noise(&self) -> bool {
        self.more_amount().abs() <= self.noise
    }

    /// `new` or `vanished`. A function without counts shows only where a sample happens to hit it,
    /// so its coming and going means nothing until its time does.
    fn novelty(&self) -> Option<&'static str> {
        let is_certain = self.more_calls().is_some() || !self.is_noise();
        match (self.old, self.new) {
            (None, _) if is_certain => Some("new"),
            (_, None) if is_certain => Some("vanished"),
            _ => None,
        }
    }
}
