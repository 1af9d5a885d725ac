//! What a report says of the heap beside its table.

use super::figures::{amount_per_call, bytes};
use super::text::{counted, elided, printable, shell_command};
use crate::costs::{Function, Profile};
use crate::measure::{Measure, Unit};

/// `Heap: 100,035 allocations of 15.7MiB in all, 9.54MiB at the peak, 24.4KiB still live;
/// peak resident memory 11.8MiB`.
pub(crate) fn totals(profile: &Profile) -> Option<String> {
    let [allocations, all, peak, live, _] = profile.heap?;
    let [all, peak, live] = [all, peak, live].map(bytes);
    let allocations = counted(allocations as u64, "allocation");
    let hint = if profile.measure.is_heap() { "" } else { " (see --measure allocations)" };
    let resident =
        profile.resident_peak.map(|it| format!("; peak resident memory {}", bytes(it as f64)));
    let resident = resident.unwrap_or_default();
    Some(format!(
        "Heap: {allocations} of {all} in all, {peak} at the peak, {live} still live{resident}{hint}"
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
    let kind = if profile.measure == Measure::Temporary { "temporary " } else { "" };
    Some(format!("{} makes {each} {kind}{noun} a call.", elided(&printable(row.title()), 80)))
}

/// A sentence and the flag that it leads up to, if wrappers have nearly all of the measure.
pub(crate) fn past_wrappers(profile: &Profile) -> Option<(String, String)> {
    let names = Vec::from_iter(profile.wrappers.iter().map(|name| regex::escape(name)));
    let (pattern, subject) = match &names[..] {
        [] => return None,
        [one] => (format!("^{one}$"), "a function that only passes"),
        _ => (format!("^({})$", names.join("|")), "functions that only pass"),
    };
    let pattern = profile.view.hide.iter().fold(pattern, |ours, theirs| format!("{theirs}|{ours}"));
    let flag = shell_command(["--hide".into(), printable(&pattern)]);
    Some((format!("Nearly all of it is in {subject} a size on. To see the callers:"), flag))
}
