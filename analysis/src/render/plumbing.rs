//! The functions that would take up a table's rows and tell the reader nothing.

use super::cells::is_allocator_shim;
use super::links::Links;
use super::startup::Startup;
use super::{Report, stacks};
use crate::costs::{Function, Profile};
use crate::symbols::owner::Owner;

/// A share of the whole that is worth no row by itself.
const SLIGHT: f64 = 0.01;
/// The part of its total that a conduit hands to the user's code.
const HANDED_ON: f64 = 0.75;

/// For each function, whether it is the runtime's start-up, exit path or allocator shim, and spent
/// nothing itself. None is under `--top 0`, nor what is in focus.
pub(crate) fn of_runtime(report: &Report) -> Vec<bool> {
    let profile = report.profile;
    let functions = &profile.functions;
    let is_programs = |it: &Function| {
        it.owning_crate.owner != Owner::Toolchain && (it.calls.is_some() || it.location.is_some())
    };
    let is_counted = |it: &Function| is_programs(it) && it.calls.is_some() && !it.is_library;
    // Beside counted code, what has neither calls nor time and is not called is a linked runtime.
    let has_counts = functions.iter().any(is_counted);
    let is_at_work = |it: &Function| !has_counts || it.calls.is_some() || it.total_amount > 0.0;
    let roots = (0..functions.len())
        .filter(|&id| is_programs(&functions[id]) && is_at_work(&functions[id]));
    let is_reached = Links::of(profile).with_callees(roots.collect());
    let startup = Startup::of(profile);
    let marks = functions.iter().enumerate().map(|(id, it)| {
        let is_asked_for = is_reached[id] && (is_programs(it) || it.calls.is_some());
        let is_aside = !is_asked_for && profile.share(it.total_amount) < SLIGHT;
        startup.has(id) || (it.self_amount == 0.0 && (is_aside || is_allocator_shim(it)))
    });
    unless_wanted(report, marks)
}

/// For each function, whether it is another's and only leads to the user's own code, as those of a
/// thread pool or an executor do. Its total says what that code's total says.
pub(crate) fn conduits(report: &Report) -> Vec<bool> {
    handing_on(report, HANDED_ON)
}

/// For each function, whether it is another's, spends next to nothing itself, and hands more than
/// `part` of its total to the user's own code.
pub(crate) fn handing_on(report: &Report, part: f64) -> Vec<bool> {
    let profile = report.profile;
    let handed_on = handed_to_own_code(profile);
    let marks = profile.functions.iter().zip(handed_on).map(|(it, handed_on)| {
        profile.view.by.is_none()
            && !it.owning_crate.is_own()
            && profile.share(it.self_amount) < SLIGHT
            && handed_on > part * it.total_amount
    });
    unless_wanted(report, marks)
}

fn unless_wanted(report: &Report, marks: impl Iterator<Item = bool>) -> Vec<bool> {
    let wants_all = report.top == Some(usize::MAX);
    let marks = marks.zip(report.profile.in_focus());
    marks.map(|(is_marked, is_in_focus)| is_marked && !is_in_focus && !wants_all).collect()
}

/// For each function, what was spent in and beneath the own functions that it leads to.
fn handed_to_own_code(profile: &Profile) -> Vec<f64> {
    let mut amounts = vec![0.0; profile.functions.len()];
    let (mut last_stacks, mut number) = (vec![0; amounts.len()], 0_usize);
    stacks::for_each(&Report::whole(profile, &[]), |stack| {
        number += 1;
        let outwards = stack.frames.iter().map(|frame| frame.function);
        for id in outwards.skip_while(|&id| !profile.functions[id].owning_crate.is_own()) {
            // Recursion counts once.
            if std::mem::replace(&mut last_stacks[id], number) != number {
                amounts[id] += stack.amount;
            }
        }
    });
    amounts
}
