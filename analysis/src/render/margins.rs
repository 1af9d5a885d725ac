//! The figures that stand beside source lines, and which lines are worth showing.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::figures::known_sum;
use crate::costs::{FunctionId, Line, Profile};
use crate::symbols::source::Location;

/// Lines shown before and after one that has figures.
const CONTEXT: u32 = 3;
/// A gap of up to this many lines is shown, since skipping it would save little.
const SMALL_GAP: u32 = 12;

/// One source line, over all the functions that it is part of.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Margin {
    pub self_amount: f64,
    pub total_amount: f64,
    /// Calls of the functions that are defined here.
    pub entered: Option<u64>,
    /// Whether those are only a part.
    pub entered_partial: bool,
    /// Calls made from here.
    pub calls: Option<u64>,
}

/// The margins of `lines`, and of the places where `functions` are defined.
pub(crate) fn of<'a>(
    profile: &Profile,
    functions: impl Iterator<Item = FunctionId>,
    lines: impl Iterator<Item = &'a Line> + Clone,
) -> BTreeMap<Location, Margin> {
    let mut margins: BTreeMap<Location, Margin> = BTreeMap::new();
    for function in functions.map(|id| &profile.functions[id]) {
        if let Some(location) = function.location {
            let margin = margins.entry(location).or_default();
            margin.entered = known_sum([margin.entered, function.calls]);
            margin.entered_partial |= function.calls_partial;
        }
    }
    // A closure on the line that calls it is already part of that line's total.
    let nested: FxHashSet<(Location, FunctionId)> = (lines.clone())
        .flat_map(|line| line.calls.iter().map(move |call| (line, call.callee)))
        .filter(|(line, callee)| *callee != line.function)
        .map(|(line, callee)| (line.location, callee))
        .collect();
    let (inner, outer): (Vec<&Line>, Vec<&Line>) =
        lines.partition(|line| nested.contains(&(line.location, line.function)));
    for line in &outer {
        margins.entry(line.location).or_default().total_amount += line.total_amount;
    }
    for line in outer.into_iter().chain(inner) {
        let margin = margins.entry(line.location).or_default();
        margin.self_amount += line.self_amount;
        margin.calls = known_sum(line.calls.iter().map(|call| call.calls).chain([margin.calls]));
        let total = margin.total_amount.max(line.total_amount).max(margin.self_amount);
        margin.total_amount = total.min(profile.amount);
    }
    margins
}

/// The ascending line numbers `marked`, with their surroundings in a file of `length` lines.
pub(crate) fn with_context(marked: impl Iterator<Item = u32>, length: u32) -> Vec<u32> {
    let mut shown: Vec<u32> = Vec::new();
    for line in marked {
        let next = shown.last().map_or(1, |last| last.saturating_add(1));
        if line > length {
            shown.push(line);
            continue;
        }
        let first = line.saturating_sub(CONTEXT);
        let first =
            if !shown.is_empty() && first <= next + SMALL_GAP { next } else { first.max(1) };
        shown.extend(first..=length.min(line + CONTEXT));
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_lines_share_an_excerpt_and_none_is_lost_past_the_end() {
        let shown = with_context([2, 12, 60, 61, 900].into_iter(), 62);
        assert_eq!(shown, (1..=15).chain(57..=62).chain([900]).collect::<Vec<_>>());
    }
}
