//! What a report says of the heap beside its table.

use super::figures::{amount_per_call, bytes};
use super::text::{counted, elided, printable};
use crate::costs::{Function, Profile};
use crate::measure::Unit;

/// `Heap: 100,035 allocations of 15.7MiB in all, 9.54MiB at the peak, 24.4KiB still live`.
pub(crate) fn totals(profile: &Profile) -> Option<String> {
    let [allocations, all, peak, live] = profile.heap?;
    let [all, peak, live] = [all, peak, live].map(bytes);
    let allocations = counted(allocations as u64, "allocation");
    let hint = if profile.measure.is_heap() { "" } else { " (see --measure allocations)" };
    Some(format!(
        "Heap: {allocations} of {all} in all, {peak} at the peak, {live} still live{hint}"
    ))
}

/// `parse makes 3 allocations a call.`, of the first of `rows` that allocates and is counted.
pub(crate) fn rate<'a>(
    profile: &Profile,
    mut rows: impl Iterator<Item = &'a Function>,
) -> Option<String> {
    let has_rate = profile.unit() == Unit::Count && profile.view.by.is_none();
    let row = rows.find(|row| has_rate && row.total_amount > 0.0 && row.all_calls() > Some(1))?;
    let each = amount_per_call(profile, row.total_amount, row.calls);
    let noun = if each == "1" { "allocation" } else { "allocations" };
    Some(format!("{} makes {each} {noun} a call.", elided(&printable(row.title()), 80)))
}
