//! Finds the same function in two builds. Addresses and line numbers move, so names decide.

use std::collections::BTreeMap;

use super::{Change, Cost};
use crate::costs::Profile;
use crate::render::figures::known_sum;

/// Where a function lives: its module and its file.
type Home<'a> = (&'a str, Option<&'a str>);
/// The functions of one name on one side.
type Namesakes<'a> = BTreeMap<Home<'a>, Cost>;

/// Ways to tell namesakes apart, the strictest first. A program may have been renamed, a
/// dependency's folder holds its version, and a function may have moved to another file.
const LIKENESSES: [for<'a> fn(Home<'a>) -> Home<'a>; 5] = [
    |home| home,
    |(_, file)| ("", file),
    |(_, file)| ("", file.and_then(|file| file.rsplit('/').next())),
    |(module, _)| (module, None),
    |_| ("", None),
];

/// In order of name.
pub(super) fn pairs(old: &Profile, new: &Profile) -> Vec<Change> {
    let mut names: BTreeMap<&str, [Namesakes; 2]> = BTreeMap::new();
    for (side, profile) in [old, new].into_iter().enumerate() {
        for function in &profile.functions {
            let file =
                function.location.map(|location| profile.sources[location.source].name.as_str());
            let namesakes = &mut names.entry(&function.name).or_default()[side];
            let cost = namesakes.entry((&function.module, file)).or_default();
            cost.calls = known_sum([cost.calls, function.calls]);
            cost.self_amount += function.self_amount;
            cost.self_samples = cost.self_samples.saturating_add(function.self_samples);
            cost.total_amount += function.total_amount;
        }
    }
    let mut changes = Vec::new();
    for (name, [mut old, mut new]) in names {
        let mut push = |(module, file): Home, old, new| {
            let (name, module, file) =
                (name.to_owned(), module.to_owned(), file.map(str::to_owned));
            changes.push(Change { name, module, file, old, new, noise: 0.0 });
        };
        for likeness in LIKENESSES {
            for (before, after) in sole_matches(&old, &new, likeness) {
                push(after, old.remove(&before), new.remove(&after));
            }
        }
        old.into_iter().for_each(|(home, cost)| push(home, Some(cost), None));
        new.into_iter().for_each(|(home, cost)| push(home, None, Some(cost)));
    }
    changes
}

/// The pairs that are alike, and like no other.
fn sole_matches<'a>(
    old: &Namesakes<'a>,
    new: &Namesakes<'a>,
    likeness: fn(Home<'a>) -> Home<'a>,
) -> Vec<(Home<'a>, Home<'a>)> {
    let mut alike: BTreeMap<Home, [Vec<Home>; 2]> = BTreeMap::new();
    for (side, namesakes) in [old, new].into_iter().enumerate() {
        namesakes
            .keys()
            .for_each(|&home| alike.entry(likeness(home)).or_default()[side].push(home));
    }
    let sole = |[old, new]: [Vec<Home<'a>>; 2]| {
        (old.len() == 1 && new.len() == 1).then(|| (old[0], new[0]))
    };
    alike.into_values().filter_map(sole).collect()
}
