//! Finds the same function in two builds. Addresses and line numbers move, so names decide.

use std::collections::{BTreeMap, BTreeSet};

use super::change::{Change, Cost, Figure};
use super::closures;
use crate::costs::{Function, Profile};

/// Where a function lives: its module and its file.
type OwningCrate<'a> = (&'a str, Option<&'a str>);
/// The functions of one name on one side.
type Namesakes<'a> = BTreeMap<OwningCrate<'a>, (&'a Function, Cost)>;

/// Ways to tell namesakes apart, the strictest first. A program may have been renamed, a
/// dependency's folder holds its version, and a function may have moved to another file.
const LIKENESSES: [for<'a> fn(OwningCrate<'a>) -> OwningCrate<'a>; 5] = [
    |place| place,
    |(_, file)| ("", file),
    |(_, file)| ("", file.and_then(|file| file.rsplit('/').next())),
    |(module, _)| (module, None),
    |_| ("", None),
];

/// In order of name. Each side has the profiles of its measures, the one that is shown first.
pub(super) fn pairs(old: &[&Profile], new: &[&Profile]) -> Vec<Change> {
    let renumbered = closures::renumbered(old[0], new[0]);
    let taken = BTreeSet::from_iter(renumbered.values().copied());
    // The flag sets apart an old closure whose name has gone to another.
    let mut names: BTreeMap<(&str, bool), [Namesakes; 2]> = BTreeMap::new();
    for (side, profiles) in [old, new].into_iter().enumerate() {
        for (place, profile) in profiles.iter().enumerate() {
            for function in profile.functions.iter().chain(&profile.counted_only) {
                let name = function.name.as_str();
                let key = match renumbered.get(name) {
                    _ if side == 1 => (name, false),
                    Some(&new_name) => (new_name, false),
                    None => (name, taken.contains(name)),
                };
                let file = function.location.map(|at| profile.sources[at.source].name.as_str());
                let namesakes = &mut names.entry(key).or_default()[side];
                let entry = namesakes.entry((&function.module, file));
                entry.or_insert((function, Cost::default())).1.add(&cost(
                    profile,
                    function,
                    place == 0,
                ));
            }
        }
    }
    let are_unlike = old[0].sampling.counts_library_calls != new[0].sampling.counts_library_calls;
    let change = |place, it: &Function, old, new| Change {
        is_counted_once: are_unlike && it.is_library,
        ..change(place, it, old, new)
    };
    let mut changes = Vec::new();
    for [mut old, mut new] in names.into_values() {
        for likeness in LIKENESSES {
            for (before, after) in sole_matches(&old, &new, likeness) {
                let old = old.remove(&before).map(|(_, cost)| cost);
                let found = new.remove(&after);
                changes.extend(found.map(|(it, cost)| change(after, it, old, Some(cost))));
            }
        }
        changes
            .extend(old.into_iter().map(|(place, (it, cost))| change(place, it, Some(cost), None)));
        changes
            .extend(new.into_iter().map(|(place, (it, cost))| change(place, it, None, Some(cost))));
    }
    changes
}

/// Every measure's profile has the same calls, so only one gives them.
fn cost(profile: &Profile, function: &Function, with_calls: bool) -> Cost {
    let (own, total) = (Figure::Own(profile.measure), Figure::Total(profile.measure));
    let range = function.calls_per_run.filter(|_| with_calls);
    Cost {
        calls: function.calls.filter(|_| with_calls),
        calls_partial: function.calls_partial,
        variable: function.variable_calls.filter(|_| with_calls),
        spread: range.map_or(0, |[fewest, most]| most.abs_diff(fewest)),
        amounts: [(own, function.self_amount), (total, function.total_amount)].into(),
        samples: [(own, function.self_samples)].into(),
    }
}

fn change(
    (module, file): OwningCrate,
    it: &Function,
    old: Option<Cost>,
    new: Option<Cost>,
) -> Change {
    Change {
        name: it.name.clone(),
        title: it.title().to_owned(),
        module: module.to_owned(),
        file: file.map(str::to_owned),
        owner: it.owning_crate.owner,
        old,
        new,
        ..Change::default()
    }
}

/// The pairs that are alike, and like no other.
fn sole_matches<'a>(
    old: &Namesakes<'a>,
    new: &Namesakes<'a>,
    likeness: fn(OwningCrate<'a>) -> OwningCrate<'a>,
) -> Vec<(OwningCrate<'a>, OwningCrate<'a>)> {
    let mut alike: BTreeMap<OwningCrate, [Vec<OwningCrate>; 2]> = BTreeMap::new();
    for (side, namesakes) in [old, new].into_iter().enumerate() {
        namesakes
            .keys()
            .for_each(|&place| alike.entry(likeness(place)).or_default()[side].push(place));
    }
    let sole = |[old, new]: [Vec<OwningCrate<'a>>; 2]| {
        (old.len() == 1 && new.len() == 1).then(|| (old[0], new[0]))
    };
    alike.into_values().filter_map(sole).collect()
}
