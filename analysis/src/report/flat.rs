//! The flat profile: a row for each function.

use super::startup::Startup;
use super::style::{FAINT, heat};
use super::table::{Cell, Kind, Table};
use super::{Report, figures, summary};
use crate::profile::{Function, Profile};

pub fn render(report: &Report) -> String {
    let (table, remark) = table(report);
    summary::framed(report.profile, report.width, &table.render(report.width), remark)
}

/// The table, and what it leaves out. Where rows are limited, none goes to the runtime's plumbing.
pub(crate) fn table(report: &Report) -> (Table, Option<String>) {
    let profile = report.profile;
    let is_limited = report.top.is_some_and(|top| top < usize::MAX);
    let startup = is_limited.then(|| Startup::of(profile));
    let (plumbing, ranked): (Vec<_>, Vec<_>) =
        profile.functions.iter().enumerate().partition(|&(id, it)| {
            startup.as_ref().is_some_and(|startup| startup.has(id) || !has_figures(it))
        });
    let (shown, rest) = report.split_top(&ranked);
    let mut table = Table::new(&[
        ("share", Kind::Figure),
        ("self", Kind::Figure),
        ("total", Kind::Figure),
        ("calls", Kind::Figure),
        ("per call", Kind::Extra),
        ("function", Kind::Name),
        ("location", Kind::Place),
    ]);
    for (_, function) in shown {
        table.push([
            share_cell(profile, function.self_seconds),
            time_cell(profile, function.self_seconds),
            time_cell(profile, function.total_seconds),
            Cell::new(figures::calls(function.calls)),
            Cell::new(figures::time_per_call(profile, function.total_seconds, function.calls)),
            name_cell(function),
            place_cell(profile, function),
        ]);
    }
    let rest = [rest, &plumbing].concat().into_iter().map(|(_, function)| function.self_seconds);
    (table, summary::left_out(profile, "function", rest))
}

/// Whether it took time, or was counted and is not one of rustc's allocator shims.
pub(crate) fn has_figures(function: &Function) -> bool {
    function.total_seconds > 0.0
        || function.calls.is_some() && !function.name.starts_with("__rustc::")
}

/// What `--top` left out of the functions, ranked by self time.
pub(crate) fn remark(report: &Report) -> Option<String> {
    let rest = report.split_top(&report.profile.functions).1;
    summary::left_out(report.profile, "function", rest.iter().map(|function| function.self_seconds))
}

pub(crate) fn share_cell(profile: &Profile, seconds: f64) -> Cell {
    let share = profile.share(seconds);
    Cell::new(figures::percent(share)).styled(heat(share))
}

pub(crate) fn time_cell(profile: &Profile, seconds: f64) -> Cell {
    let cell = Cell::new(figures::time(profile, seconds));
    if seconds > 0.0 { cell } else { cell.styled(FAINT) }
}

pub(crate) fn name_cell(function: &Function) -> Cell {
    let cell = Cell::new(&function.name);
    if function.inlined { cell.remark("inlined") } else { cell }
}

pub(crate) fn place_cell(profile: &Profile, function: &Function) -> Cell {
    Cell::new(whereabouts(profile, function)).styled(FAINT)
}

/// `src/work.c:7`, or the module where there is no debug information.
pub(crate) fn whereabouts(profile: &Profile, function: &Function) -> String {
    function.location.map_or_else(|| function.module.clone(), |location| profile.place(location))
}
