//! The important functions, and what became of each at each level.

use rustc_hash::FxHashMap;

use super::{Sweep, Trial};
use crate::costs::{Function, Profile};
use crate::symbols::source::is_toolchains;

/// Below this share at every level, a function matters only if it is the user's and was counted.
const NOTICEABLE: f64 = 0.05;
/// How much time beneath a function weighs against time in it.
const WEIGHT_OF_TOTAL: f64 = 0.1;

/// A function across builds. The file tells two static functions with one name apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Identity<'a> {
    pub name: &'a str,
    pub file: Option<&'a str>,
}

impl<'a> Identity<'a> {
    fn of(profile: &'a Profile, function: &'a Function) -> Self {
        let file = function.location.map(|place| &profile.sources[place.source].name);
        // A file that a build script writes has another folder at each level.
        let file = file.and_then(|file| file.rsplit('/').next());
        Self { name: &function.name, file }
    }
}

/// What one run shows of a function.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate<'a> {
    /// `share` is its self time, inlined copies included.
    Present {
        calls: Option<u64>,
        calls_partial: bool,
        share: f64,
    },
    Inlined {
        into: &'a str,
        share: f64,
    },
    /// It was counted at another level, and here it never ran.
    Gone,
    /// Nothing counts it, and no sample hit it.
    Unseen,
}

impl Fate<'_> {
    /// The part of the level's time that its cell shows.
    pub fn share(self) -> f64 {
        match self {
            Self::Present { share, .. } | Self::Inlined { share, .. } => share,
            Self::Gone | Self::Unseen => 0.0,
        }
    }
}

#[derive(Debug)]
pub struct Row<'a> {
    pub function: Identity<'a>,
    pub title: &'a str,
    is_counted: bool,
}

#[derive(Default)]
struct Weight<'a> {
    title: &'a str,
    score: f64,
    greatest_share: f64,
    calls: Option<u64>,
    is_own: bool,
}

/// The most important first. Adding up over the levels keeps the standard library's helpers,
/// which only `-O0` has, from crowding out the rest.
pub fn important(sweep: &Sweep) -> Vec<Row<'_>> {
    let mut weights: FxHashMap<Identity, Weight> = FxHashMap::default();
    for profile in sweep.trials().map(|trial| &trial.profile) {
        for function in &profile.functions {
            let weight = weights.entry(Identity::of(profile, function)).or_default();
            let share = profile.share(function.self_amount);
            weight.is_own = function
                .location
                .is_some_and(|place| !is_toolchains(&profile.sources[place.source].path));
            weight.score += if weight.is_own {
                share + WEIGHT_OF_TOTAL * profile.share(function.total_amount)
            } else {
                share / 2.0
            };
            weight.title = function.title();
            weight.greatest_share = weight.greatest_share.max(share);
            weight.calls = weight.calls.max(function.calls);
        }
    }
    let matters = |weight: &Weight| {
        weight.greatest_share >= NOTICEABLE || (weight.is_own && weight.calls > Some(0))
    };
    let mut ranked: Vec<_> = weights.into_iter().filter(|(_, weight)| matters(weight)).collect();
    ranked.sort_by(|(one, its), (other, others)| {
        others.score.total_cmp(&its.score).then(others.calls.cmp(&its.calls)).then(one.cmp(other))
    });
    let rows = ranked.into_iter().map(|(function, Weight { title, calls, .. })| Row {
        function,
        title,
        is_counted: calls > Some(0),
    });
    rows.collect()
}

impl Row<'_> {
    pub fn fate<'t>(&self, trial: &'t Trial) -> Fate<'t> {
        let profile = &trial.profile;
        let copies =
            profile.functions.iter().filter(|copy| Identity::of(profile, copy) == self.function);
        let share = profile.share(copies.clone().map(|copy| copy.self_amount).sum());
        if let Some(real) = copies.clone().find(|copy| copy.ran()) {
            return Fate::Present { calls: real.calls, calls_partial: real.calls_partial, share };
        }
        match sampled_host(profile, self.function)
            .or(trial.inlined_into.get(self.function.name).map(String::as_str))
        {
            Some(into) => Fate::Inlined { into, share },
            None if self.is_counted => Fate::Gone,
            None => Fate::Unseen,
        }
    }
}

/// The real function that holds the inlined copy with the most time.
fn sampled_host<'t>(profile: &'t Profile, inlined: Identity) -> Option<&'t str> {
    let mut functions = profile.functions.iter();
    let copy = functions.position(|copy| copy.inlined && Identity::of(profile, copy) == inlined)?;
    let hosts = profile.stacks.iter().filter_map(|stack| {
        let outwards = stack.frames.iter().skip_while(|frame| frame.function != copy);
        let host =
            outwards.map(|frame| &profile.functions[frame.function]).find(|host| !host.inlined)?;
        Some((stack.samples, host.title()))
    });
    hosts.max().map(|(_, name)| name)
}
