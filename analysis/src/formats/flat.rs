//! The flat profile: a row for each function.

use super::off_cpu;
use crate::costs::Function;
use crate::render::cells::{amount_cell, has_figures, name_cell, place_cell, share_cell};
use crate::render::startup::Startup;
use crate::render::table::{Cell, Kind, Table};
use crate::render::{Report, figures, heap, own_code, summary};

/// For a terminal.
pub fn render(report: &Report) -> String {
    let (table, remark) = table(report);
    summary::framed(report.profile, report.width, &table.render(report.width), remark)
}

/// The table, and what it leaves out. Where rows are limited, none goes to the runtime's plumbing.
pub(crate) fn table(report: &Report) -> (Table, Option<String>) {
    let profile = report.profile;
    if off_cpu::suits(profile) {
        return off_cpu::table(report);
    }
    let is_limited = report.top.is_some_and(|top| top < usize::MAX);
    let startup = is_limited.then(|| Startup::of(profile));
    let (plumbing, ranked): (Vec<_>, Vec<_>) =
        profile.functions.iter().enumerate().partition(|&(id, it)| {
            // Most functions never allocate, and their calls say nothing of the heap.
            let is_idle = !has_figures(it) || (profile.measure.is_heap() && it.total_amount == 0.0);
            startup.as_ref().is_some_and(|startup| startup.has(id) || is_idle)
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
    let rest = [rest, &plumbing].concat().into_iter().map(|(_, function)| function.self_amount);
    let remarks = heap::rate(profile, shown.iter().map(|&(_, function)| function))
        .into_iter()
        .chain(summary::plus_sign(shown.iter().map(|&(_, function)| function)))
        .chain(summary::left_out(profile, profile.view.noun(), rest))
        .chain(own_code::hint(profile, shown.iter().map(|&(id, _)| id)));
    (table, remarks.reduce(|all, remark| format!("{all} {remark}")))
}

/// Without the mark, page faults would pass for the function's own arithmetic.
fn kernel_marked(function: &Function) -> Cell {
    let share = function.self_in_kernel / function.self_amount;
    let name = name_cell(function);
    if share > 0.5 { name.remark(&format!("{:.0}% kernel", share * 100.0)) } else { name }
}
