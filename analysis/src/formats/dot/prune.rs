//! Chooses the part of a call graph that fits on a page.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::flows::Flows;
use crate::costs::{CallArc, Function, FunctionId, Profile};
use crate::formats::graph::by_total_time;
use crate::render::cells::has_figures;
use crate::render::links::Links;
use crate::render::startup::Startup;
use crate::render::{Report, plumbing};

/// The functions drawn without `--top`.
const NODES: usize = 36;
/// In a graph that must be pruned, less than this share of the time earns no place.
const LEAST_SHARE: f64 = 0.005;
/// Below this, a function without counts is a stray sample or two.
const STRAY_SHARE: f64 = 0.015;
/// What earns any detour a place.
const DETOUR_SHARE: f64 = 0.02;
/// So does this part of the total of the function that it starts from.
const MAIN_WAY: f64 = 0.2;
const EDGES_FOR_EACH_NODE: usize = 2;
/// How far to look for a drawn function above one whose callers are all left out.
const LONGEST_DETOUR: usize = 64;

pub(super) struct Drawing<'a> {
    pub nodes: Vec<FunctionId>,
    pub edges: Vec<&'a CallArc>,
    pub detours: Vec<Detour>,
    /// For the functions where that is much: what is spent in callees that no edge leads to.
    pub undrawn: FxHashMap<FunctionId, f64>,
}

/// Calls through functions that are left out.
pub(super) struct Detour {
    pub from: FunctionId,
    pub to: FunctionId,
    pub skipped: Vec<FunctionId>,
    /// What went this way.
    pub amount: f64,
}

pub(super) fn drawing<'a>(report: &Report<'a>) -> Drawing<'a> {
    let profile = report.profile;
    let links = Links::of(profile);
    let candidates = candidates(report, &links);
    let is_crowded = candidates.len() > report.top.unwrap_or(NODES);
    let nodes = nodes(profile, candidates, report.top);
    let drawn: FxHashSet<FunctionId> = nodes.iter().copied().collect();

    let is_main_way = |from: FunctionId, amount: f64| {
        profile.share(amount) >= LEAST_SHARE
            && amount >= MAIN_WAY * profile.functions[from].total_amount
    };
    let Flows { detours: mut measured, mut undrawn } = Flows::of(profile, &drawn);
    undrawn.retain(|&id, &mut amount| is_main_way(id, amount));

    // Each function keeps its main caller and the main ways of its time. The other calls compete
    // for the room that is left.
    let (mut edges, mut others, mut detours) = (Vec::new(), Vec::new(), Vec::new());
    for &id in &nodes {
        let (recursion, arcs): (Vec<&CallArc>, Vec<&CallArc>) = (links.callers[id].iter())
            .filter(|arc| drawn.contains(&arc.caller))
            .partition(|arc| arc.caller == id);
        edges.extend(recursion.iter().chain(arcs.first()));
        for &arc in arcs.iter().skip(1) {
            if is_main_way(arc.caller, arc.amount) { &mut edges } else { &mut others }.push(arc);
        }
        let chief = links.callers[id].iter().find(|arc| arc.caller != id);
        detours.extend(chief.and_then(|arc| detour(&links, &drawn, arc)));
    }
    if is_crowded || report.top.is_none() {
        others.sort_by(|a: &&CallArc, b| b.amount.total_cmp(&a.amount).then(b.calls.cmp(&a.calls)));
        others.truncate((EDGES_FOR_EACH_NODE * nodes.len().max(NODES)).saturating_sub(edges.len()));
    }
    if is_crowded && report.top.is_none() && profile.amount > 0.0 {
        others.retain(|arc| profile.share(arc.amount) >= LEAST_SHARE);
    }
    edges.extend(others);
    let joined: FxHashSet<_> = edges.iter().map(|arc| (arc.caller, arc.callee)).collect();
    detours.retain(|detour| !joined.contains(&(detour.from, detour.to)));
    for detour in &mut detours {
        if let Some(known) = measured.remove(&(detour.from, detour.to)) {
            *detour = known;
        }
    }
    detours.extend(
        measured.into_values().filter(|it| {
            is_main_way(it.from, it.amount) || profile.share(it.amount) >= DETOUR_SHARE
        }),
    );
    Drawing { nodes, edges, detours, undrawn }
}

/// The functions worth a node, the most total time first: those with figures, and their callers.
/// A `--top` with room for all gets all.
fn candidates(report: &Report, links: &Links) -> Vec<FunctionId> {
    let Report { profile, top, .. } = *report;
    let (functions, startup) = (&profile.functions, Startup::of(profile));
    let mut ranked = by_total_time(profile, links, &startup);
    if top.is_some_and(|top| top >= functions.len()) {
        return ranked;
    }
    let is_stray = |it: &Function| {
        top.is_none() && it.calls.is_none() && profile.share(it.total_amount) < STRAY_SHARE
    };
    let is_plumbing = plumbing::of_runtime(report);
    let matters = |&id: &FunctionId| {
        has_figures(&functions[id]) && !is_stray(&functions[id]) && !is_plumbing[id]
    };
    let is_worthy = links.with_callers(ranked.iter().copied().filter(matters).collect());
    ranked.retain(|&id| is_worthy[id] && !startup.has(id) && !is_plumbing[id]);
    ranked
}

/// Two in three places go to where the time is spent, and the rest to the way there.
fn nodes(profile: &Profile, mut by_total: Vec<FunctionId>, top: Option<usize>) -> Vec<FunctionId> {
    let room = top.unwrap_or(NODES);
    let functions = &profile.functions;
    if by_total.len() <= room {
        return by_total;
    }
    if profile.amount == 0.0 {
        by_total.sort_by_key(|&id| Reverse(functions[id].calls));
    } else if top.is_none() && profile.order.is_none() {
        by_total.retain(|&id| profile.share(functions[id].total_amount) >= LEAST_SHARE);
    }
    let in_focus = profile.in_focus();
    let focused = by_total.iter().copied().filter(|&id| in_focus[id]).take(room.div_ceil(3));
    let is_hot = |&id: &FunctionId| {
        profile.order.is_some() || profile.share(functions[id].self_amount) >= LEAST_SHARE
    };
    let hot = (0..functions.len()).take(room).filter(is_hot);
    let mut chosen: FxHashSet<FunctionId> = focused.chain(hot).take(room - room / 3).collect();
    // A function that hands all its time to one callee says little, and comes last.
    let mut passed_on = vec![0.0_f64; functions.len()];
    for arc in profile.arcs.iter().filter(|arc| arc.caller != arc.callee) {
        passed_on[arc.caller] = passed_on[arc.caller].max(arc.amount);
    }
    let branches = |&id: &FunctionId| {
        let kept = profile.share(functions[id].total_amount - passed_on[id]);
        kept >= LEAST_SHARE || functions[id].name.rsplit("::").next() == Some("main")
    };
    let (branching, passing): (Vec<_>, Vec<_>) = by_total.iter().copied().partition(branches);
    for id in branching.into_iter().chain(passing) {
        if chosen.len() < room {
            chosen.insert(id);
        }
    }
    by_total.retain(|id| chosen.contains(id));
    by_total
}

/// The way from a drawn function that ends with `last`, if the caller of that is left out. It goes
/// by the arcs, since no stack may have taken it.
fn detour(links: &Links, drawn: &FxHashSet<FunctionId>, last: &CallArc) -> Option<Detour> {
    let mut way = Detour { from: last.caller, to: last.callee, skipped: Vec::new(), amount: 0.0 };
    while !drawn.contains(&way.from) {
        way.skipped.push(way.from);
        let is_further =
            |arc: &&&CallArc| arc.caller != way.to && !way.skipped.contains(&arc.caller);
        let step = links.callers[way.from]
            .iter()
            .find(is_further)
            .filter(|_| way.skipped.len() <= LONGEST_DETOUR)?;
        way.from = step.caller;
    }
    Some(way).filter(|way| !way.skipped.is_empty())
}
