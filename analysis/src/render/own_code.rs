//! Where to find the user's own code when a table shows none of it.

use rustc_hash::FxHashMap;

use super::figures::percent;
use super::names::{LONGEST, shortened};
use super::text::printable;
use crate::costs::{FunctionId, Profile};
use crate::events::TotalTimes;

/// Names the first row of `--own`, unless one of the rows `shown` is the user's.
pub(crate) fn hint(
    profile: &Profile,
    mut shown: impl Iterator<Item = FunctionId>,
) -> Option<String> {
    let is_own = |id: FunctionId| profile.functions[id].owning_crate.is_own();
    if profile.view.by.is_some() || shown.any(is_own) {
        return None;
    }
    let mut billed = FxHashMap::<FunctionId, f64>::default();
    for stack in &profile.stacks {
        if let Some(frame) = stack.frames.iter().find(|frame| is_own(frame.function)) {
            *billed.entry(frame.function).or_default() += stack.amount;
        }
    }
    if profile.stacks.is_empty() || profile.sampling.total_times == TotalTimes::Estimated {
        billed = without_own_callees(profile);
    }
    let billed = billed.into_iter().filter(|&(_, amount)| amount > 0.0);
    let (hottest, amount) = billed.max_by(|one, other| one.1.total_cmp(&other.1))?;
    let name = &shortened(&[profile.functions[hottest].title()], LONGEST)[0];
    Some(format!(
        "None of these is your own code. With --own, {} comes first, with {} of the {}.",
        printable(name),
        percent(profile.share(amount)),
        profile.measure.noun()
    ))
}

/// For each function, whether it is the user's own or one of those calls it.
pub(crate) fn with_direct_callees(profile: &Profile) -> Vec<bool> {
    let is_own = |id: FunctionId| profile.functions[id].owning_crate.is_own();
    let mut marks = Vec::from_iter((0..profile.functions.len()).map(is_own));
    profile.arcs.iter().for_each(|arc| marks[arc.callee] |= is_own(arc.caller));
    marks
}

/// What stands in for stacks.
fn without_own_callees(profile: &Profile) -> FxHashMap<FunctionId, f64> {
    let own =
        profile.functions.iter().enumerate().filter(|(_, function)| function.owning_crate.is_own());
    let mut amounts: FxHashMap<_, _> = own.map(|(id, it)| (id, it.total_amount)).collect();
    for arc in profile.arcs.iter().filter(|arc| arc.caller != arc.callee) {
        if amounts.contains_key(&arc.callee) {
            amounts.entry(arc.caller).and_modify(|amount| *amount -= arc.amount);
        }
    }
    amounts
}
