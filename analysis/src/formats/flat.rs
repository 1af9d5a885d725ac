//! The flat profile: a row for each function.

use super::off_cpu;
use crate::costs::{Function, Order, Profile};
use crate::render::cells::{amount_cell, has_figures, name_cell, place_cell, share_cell};
use crate::render::table::{Cell, Kind, Table};
use crate::render::text::counted;
use crate::render::{Report, figures, heap, own_code, plumbing, summary};

/// For a terminal.
pub fn render(report: &Report) -> String {
    let (profile, (table, remarks)) = (report.profile, table(report));
    let body = table.render(report.width);
    summary::framed_under(&totals(profile), profile, report.width, &body, remarks)
}

/// The totals that the table's shares are of.
pub(crate) fn totals(profile: &Profile) -> String {
    summary::totals_apart(profile, off_cpu::seconds_apart(profile))
}

/// The table, and what it leaves out.
pub(crate) fn table(report: &Report) -> (Table, Vec<String>) {
    let profile = report.profile;
    if off_cpu::suits(profile) {
        return off_cpu::table(report);
    }
    let is_limited = report.top.is_some_and(|top| top < usize::MAX);
    let is_runtimes = plumbing::of_runtime(report);
    let is_timed = profile.amount > 0.0 && profile.order != Some(Order::Calls);
    let is_near = own_code::with_direct_callees(profile);
    // In any other order they come last by themselves.
    let conduits = (profile.order == Some(Order::TotalAmount)).then(|| plumbing::conduits(report));
    let is_conduit = |id: usize| conduits.as_ref().is_some_and(|it| it[id]) && !is_runtimes[id];
    let (plumbing, ranked): (Vec<_>, Vec<_>) =
        profile.functions.iter().enumerate().partition(|&(id, it)| {
            // Calls say nothing of the heap, and those within a library little of the time.
            let says_nothing = profile.measure.is_heap() || (is_timed && !is_near[id]);
            let is_idle = !has_figures(it) || (says_nothing && it.total_amount == 0.0);
            is_runtimes[id] || is_conduit(id) || (is_limited && is_idle)
        });
    let (shown, rest) = report.split_top(&ranked);
    // The calls of a group include those within it, so no mean describes one.
    let has_means = profile.view.by.is_none();
    let mut table = Table::new(&[
        ("share", Kind::Figure),
        ("self", Kind::Figure),
        ("total", Kind::Figure),
        ("calls", Kind::Figure),
        (if has_means { "per call" } else { "" }, Kind::Extra),
        (profile.view.noun(), Kind::Name),
        ("location", Kind::Place),
    ]);
    for (_, function) in shown {
        let mean = figures::amount_per_call(profile, function.total_amount, function.all_calls());
        table.push([
            share_cell(profile, function.self_amount),
            amount_cell(profile, function.self_amount),
            amount_cell(profile, function.total_amount),
            Cell::new(figures::calls_of(function)),
            Cell::new(if has_means { &mean } else { "" }),
            kernel_marked(function),
            place_cell(profile, function),
        ]);
    }
    let passed_over = plumbing.iter().filter(|&&(id, _)| is_conduit(id)).count() as u64;
    let passed_over = (passed_over > 0).then(|| {
        format!(
            "Among them: {} whose total is mostly your code's.",
            counted(passed_over, "library function")
        )
    });
    let rest = [rest, &plumbing].concat().into_iter().map(|(_, function)| function.self_amount);
    let remarks = heap::rate(profile, shown.iter().map(|&(_, function)| function))
        .into_iter()
        .chain(summary::plus_sign(shown.iter().map(|&(_, function)| function)))
        .chain(summary::left_out(profile, profile.view.noun(), rest))
        .chain(passed_over)
        .chain(summary::awaits(profile))
        .chain(own_code::hint(profile, shown.iter().map(|&(id, _)| id)));
    (table, remarks.collect())
}

/// Without the mark, page faults would pass for the function's own arithmetic.
fn kernel_marked(function: &Function) -> Cell {
    let share = function.self_in_kernel / function.self_amount;
    let name = name_cell(function);
    if share > 0.5 { name.remark(&format!("{:.0}% kernel", share * 100.0)) } else { name }
}
