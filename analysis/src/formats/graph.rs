//! The call graph as text: each function with its callers and callees.

use crate::costs::{CallArc, Function, FunctionId, Order, Profile};
use crate::render::cells::{amount_cell, name_cell, place_cell, share_cell};
use crate::render::links::Links;
use crate::render::startup::Startup;
use crate::render::style::{FAINT, STRONG};
use crate::render::table::{Cell, Kind, Table};
use crate::render::{Report, figures, plumbing, summary};

/// For a terminal, the largest total first.
pub fn render(report: &Report) -> String {
    let profile = report.profile;
    let links = Links::of(profile);
    let ranked: Vec<FunctionId> = match profile.order {
        Some(_) => (0..profile.functions.len()).collect(),
        None => by_total_time(profile, &links, &Startup::of(profile)),
    };
    let (is_runtimes, is_conduit) = (plumbing::of_runtime(report), plumbing::conduits(report));
    let (hidden, mut ranked): (Vec<_>, Vec<_>) =
        ranked.into_iter().partition(|&id| is_runtimes[id]);
    if profile.order.is_none_or(|order| order == Order::TotalAmount) {
        ranked.sort_by_key(|&id| is_conduit[id]);
    }
    let (shown, rest) = report.split_top(&ranked);
    let mut table = Table::new(&[
        ("share", Kind::Figure),
        ("total", Kind::Figure),
        ("self", Kind::Figure),
        ("calls", Kind::Figure),
        ("", Kind::Word),
        (profile.view.noun(), Kind::Name),
        ("location", Kind::Place),
    ]);
    for &id in shown {
        if !table.is_empty() {
            table.push([]);
        }
        table.push(function_row(profile, &profile.functions[id]));
        for arc in &links.callers[id] {
            table.push(arc_row(profile, arc, "from", arc.caller));
        }
        for arc in links.callees[id].iter().filter(|arc| arc.callee != id) {
            table.push(arc_row(profile, arc, "to", arc.callee));
        }
    }
    let rest = [rest, &hidden].concat().into_iter().map(|id| profile.functions[id].self_amount);
    let remarks = summary::plus_sign(shown.iter().map(|&id| &profile.functions[id]))
        .into_iter()
        .chain(summary::left_out(profile, profile.view.noun(), rest));
    summary::framed(profile, report.width, &table.render(report.width), remarks)
}

/// The most total time first, and callers before their callees among equals. Start-up comes last.
/// What is in focus comes before all, since its callers have as much time and may be many.
pub(crate) fn by_total_time(
    profile: &Profile,
    links: &Links,
    startup: &Startup,
) -> Vec<FunctionId> {
    let depths = links.depths();
    let total = |id: FunctionId| profile.functions[id].total_amount;
    let mut ranked: Vec<FunctionId> = (0..profile.functions.len()).collect();
    ranked.sort_by(|&a, &b| total(b).total_cmp(&total(a)).then(depths[a].cmp(&depths[b])));
    let in_focus = profile.in_focus();
    let is_above = links.with_callers(ranked.iter().copied().filter(|&id| in_focus[id]).collect());
    ranked.sort_by_key(|&id| (!in_focus[id], startup.has(id), is_above[id]));
    ranked
}

fn function_row(profile: &Profile, function: &Function) -> [Cell; 7] {
    let name = name_cell(function).styled(STRONG);
    [
        share_cell(profile, function.total_amount),
        amount_cell(profile, function.total_amount),
        amount_cell(profile, function.self_amount),
        Cell::new(figures::calls_of(function)),
        Cell::default(),
        match function.cycle {
            Some(cycle) => name.remark(&format!("cycle {cycle}")),
            None => name,
        },
        place_cell(profile, function),
    ]
}

fn arc_row(profile: &Profile, arc: &CallArc, direction: &str, other: FunctionId) -> [Cell; 7] {
    let other = &profile.functions[other];
    let name = name_cell(other).indented(2);
    let name = if arc.via_tail_call { name.remark("via tail call") } else { name };
    [
        Cell::default(),
        amount_cell(profile, arc.amount),
        Cell::default(),
        Cell::new(figures::calls(arc.calls)),
        Cell::new(direction).styled(FAINT),
        if arc.caller == arc.callee { name.remark("itself") } else { name },
        place_cell(profile, other),
    ]
}
