//! Pairs the programs of two sides, and the functions of each pair.

use std::cmp::Reverse;

use super::change::{Change, Figure};
use super::gate::percentiles::TimedPair;
use super::gate::tolerance;
use super::matching;
use super::noise;
use crate::costs::{Order, Profile};
use crate::finding::Finding;
use crate::measure::Measure;

/// One run of one program.
#[derive(Clone, Debug)]
pub struct Side {
    /// What the user calls it: the path of its run folder or report.
    pub label: String,
    /// Its name in a suite of several programs.
    pub program: Option<String>,
    /// The measure that is shown.
    pub profile: Profile,
    /// Its other measures under the same view.
    pub other_measures: Vec<Profile>,
    /// Those of its run.
    pub findings: Vec<Finding>,
}

/// Two runs or two suites in the same unit, function by function.
#[derive(Debug)]
pub struct Diff<'a> {
    pub(super) programs: Vec<Program<'a>>,
    /// The programs that only the old suite has, and those that only the new one has.
    pub(super) unpaired: [Vec<&'a Side>; 2],
    /// Every function of either side, changed or not.
    pub(super) changes: Vec<Change>,
    pub(super) whole: Change,
    pub(super) timed: Vec<TimedPair<'a>>,
}

#[derive(Debug)]
pub(super) struct Program<'a> {
    pub old: &'a Side,
    pub new: &'a Side,
    pub whole: Change,
}

/// What a table or a gate is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Quantity {
    Calls,
    Amount(Figure),
}

impl Side {
    /// One profile, by the name that the user gave it.
    pub fn new(label: String, profile: Profile, findings: Vec<Finding>) -> Self {
        Self { label, program: None, profile, other_measures: Vec::new(), findings }
    }

    /// The one that is shown first.
    pub fn profiles(&self) -> impl Iterator<Item = &Profile> {
        [&self.profile].into_iter().chain(&self.other_measures)
    }

    pub(super) fn profile_of(&self, measure: Measure) -> Option<&Profile> {
        self.profiles().find(|profile| profile.measure == measure)
    }
}

/// How many runs each side adds up, if both tell.
pub(super) fn repeats(old: &Side, new: &Side) -> Option<[u32; 2]> {
    Some([old.profile.repeats?.max(1), new.profile.repeats?.max(1)])
}

impl<'a> Diff<'a> {
    /// Compares the functions whose names `keep` accepts.
    pub fn of(old: &'a Side, new: &'a Side, keep: impl Fn(&str) -> bool) -> Self {
        Self::of_pairs(vec![(old, new)], keep)
    }

    /// The same for the sides of each [program](Side::program); `None` if the two share none.
    pub fn of_suites(
        old: &'a [Side],
        new: &'a [Side],
        keep: impl Fn(&str) -> bool,
    ) -> Option<Self> {
        let among = |side: &Side, all: &'a [Side]| all.iter().find(|it| it.program == side.program);
        let pairs = Vec::from_iter(new.iter().filter_map(|new| Some((among(new, old)?, new))));
        let unpaired = [(old, new), (new, old)]
            .map(|(these, others)| these.iter().filter(|it| among(it, others).is_none()).collect());
        (!pairs.is_empty()).then(|| Self { unpaired, ..Self::of_pairs(pairs, keep) })
    }

    fn of_pairs(pairs: Vec<(&'a Side, &'a Side)>, keep: impl Fn(&str) -> bool) -> Self {
        let (mut programs, mut changes) = (Vec::new(), Vec::new());
        for (program, (old, new)) in pairs.into_iter().enumerate() {
            let [before, after] = [old, new].map(|side| Vec::from_iter(side.profiles()));
            let mut all = matching::pairs(&before, &after);
            if let Some([from, to]) = repeats(old, new) {
                all.iter_mut().flat_map(|it| &mut it.old).for_each(|old| old.rescale(from, to));
            }
            tolerance::find(&mut all);
            let kept = all.into_iter().filter(|change| keep(&change.name));
            let kept = Vec::from_iter(kept.map(|change| Change { program, ..change }));
            let whole = Change { program, ..Change::whole("the whole program", kept.iter()) };
            programs.push(Program { old, new, whole });
            changes.extend(kept);
        }
        let whole = Change::whole("all programs", programs.iter().map(|program| &program.whole));
        let timed = programs.iter().flat_map(|program| TimedPair::all(program.old, program.new));
        let timed = timed.filter(|pair| keep(&pair.new.function.name)).collect();
        let mut diff = Self { programs, unpaired: Default::default(), changes, whole, timed };
        for measure in diff.measures().into_iter().filter(|measure| measure.is_time()) {
            diff.find_noise(measure);
        }
        diff
    }

    fn find_noise(&mut self, measure: Measure) {
        let is_timed = |change: &&Change| change.amount(Figure::Own(measure)) != (0.0, 0.0);
        let comparisons = self.changes.iter().filter(is_timed).count() + self.programs.len();
        let sides = Vec::from_iter(self.programs.iter().map(|program| [program.old, program.new]));
        let wholes = self.programs.iter_mut().map(|program| &mut program.whole);
        for change in self.changes.iter_mut().chain(wholes).chain([&mut self.whole]) {
            for figure in [Figure::Own(measure), Figure::Total(measure)] {
                let [old, new] = [(0, &change.old), (1, &change.new)].map(|(age, cost)| {
                    let side = sides[change.program][age];
                    let samples = cost.as_ref().and_then(|cost| cost.samples.get(&figure));
                    noise::Estimate::of(
                        side.profile_of(measure).unwrap_or(&side.profile),
                        cost.as_ref().map_or(0.0, |cost| cost.amount(figure)),
                        samples.copied().unwrap_or(0),
                    )
                });
                change.noise.insert(figure, noise::margin(old, new, comparisons));
            }
        }
    }

    /// Whether neither side has a function to compare.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// Whether both sides have timed some function.
    pub fn has_timed_calls(&self) -> bool {
        !self.timed.is_empty()
    }

    /// The new side's profile of the measure that is shown, for its unit and its view.
    pub(super) fn shown(&self) -> &'a Profile {
        &self.programs[0].new.profile
    }

    /// The amount that is shown.
    pub(super) fn figure(&self) -> Figure {
        match self.shown().order {
            Some(Order::TotalAmount) => Figure::Total(self.shown().measure),
            _ => Figure::Own(self.shown().measure),
        }
    }

    /// Those that every side has.
    pub(super) fn measures(&self) -> Vec<Measure> {
        let sides = self.programs.iter().flat_map(|program| [program.old, program.new]);
        let is_shared = |&it: &Measure| sides.clone().all(|side| side.profile_of(it).is_some());
        Measure::ALL.iter().copied().filter(is_shared).collect()
    }

    /// The new side's profile of `measure`, for its unit.
    pub(super) fn profile_of(&self, measure: Measure) -> &'a Profile {
        self.programs[0].new.profile_of(measure).unwrap_or(self.shown())
    }

    /// The name of its program, in a suite.
    pub(super) fn program_of(&self, change: &Change) -> Option<&'a str> {
        self.programs[change.program].new.program.as_deref()
    }

    /// The functions in which `quantity` changed, the largest change first. Noise, and what is
    /// tolerated, come last.
    pub(super) fn ranked(&self, quantity: Quantity) -> Vec<&Change> {
        let mut changes: Vec<&Change> = self.changes.iter().collect();
        if let Quantity::Amount(figure) = quantity {
            let size = |change: &Change| change.more_amount(figure).abs();
            changes.retain(|change| size(change) > 0.0);
            changes.sort_by(|one, other| size(other).total_cmp(&size(one)));
            changes.sort_by_key(|change| change.is_noise(figure));
        } else {
            changes.retain(|change| change.calls().0 != change.calls().1);
            changes.sort_by_key(|it| (it.is_tolerated(), Reverse(it.more_calls().map(i128::abs))));
        }
        changes
    }
}
