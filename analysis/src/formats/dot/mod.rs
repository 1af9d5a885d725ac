//! The call graph in Graphviz's language.

mod flows;
mod prune;

use std::ops::RangeInclusive;

use crate::costs::{FunctionId, Profile};
use crate::render::cells::whereabouts;
use crate::render::figures::{self, percent};
use crate::render::names::{room_for, shortened};
use crate::render::palette::{Rgb, hex, mixed};
use crate::render::text::{counted, elided, grouped, printable};
use crate::render::{Report, findings, labels, summary};
use prune::{Detour, Drawing};

/// Names get the least of these that leaves each its crate, type and function.
const NAME_COLUMNS: RangeInclusive<usize> = 36..=56;
const VIA_COLUMNS: usize = 20;
const CAPTION_COLUMNS: usize = 110;
/// Graphviz refuses a very long string.
const TOOLTIP_COLUMNS: usize = 1000;

/// The input for Graphviz.
pub fn render(report: &Report) -> String {
    let profile = report.profile;
    let drawing = prune::drawing(report);
    let mut text = format!(
        "digraph calls {{\n  \
         graph [fontname=\"Helvetica\", fontsize=12, labelloc=t, labeljust=l, pad=0.2, nodesep=0.2, \
         ranksep=0.25, tooltip=\" \", label=\"{}\"];\n  \
         node [fontname=\"Helvetica\", fontsize=11, shape=box, style=\"filled,rounded\", margin=\"0.1,0.05\"];\n  \
         edge [fontname=\"Helvetica\", fontsize=10, arrowsize=0.7, fontcolor=\"#44403c\"];\n",
        caption(report, &drawing)
    );
    let labels = labels::distinct(profile);
    let names: Vec<&str> = drawing.nodes.iter().map(|&id| labels[id].as_str()).collect();
    let paths = names.iter().copied().filter(|name| name.contains("::"));
    let room = room_for(paths).clamp(*NAME_COLUMNS.start(), *NAME_COLUMNS.end());
    for (&id, name) in drawing.nodes.iter().zip(shortened(&names, room)) {
        text += &node(profile, id, &name, drawing.undrawn.get(&id).copied());
    }
    for arc in &drawing.edges {
        let (label, style) = match arc.calls {
            Some(calls) => (format!(" {}×", grouped(calls)), "solid"),
            None => (String::new(), "dashed"),
        };
        let (label, style) =
            if arc.via_tail_call { (label + " via tail call", "dotted") } else { (label, style) };
        text += &edge((arc.caller, arc.callee), profile.share(arc.amount), &label, style);
    }
    for Detour { from, to, skipped, amount } in &drawing.detours {
        let label = match skipped[..] {
            [only] if labels[only].len() <= VIA_COLUMNS => format!(" via {}", labels[only]),
            _ => format!(" via {} more", skipped.len()),
        };
        text += &edge((*from, *to), profile.share(*amount), &label, "dotted");
    }
    text + "}\n"
}

fn caption(report: &Report, drawing: &Drawing) -> String {
    let profile = report.profile;
    let mut lines =
        vec![format!("{}: {}", elided(&summary::title(profile), 60), summary::totals(profile))];
    let functions = profile.functions.len() - drawing.nodes.len();
    let arcs = profile.arcs.len() - drawing.edges.len();
    if functions + arcs > 0 {
        let drawn: f64 = drawing.nodes.iter().map(|&id| profile.functions[id].self_amount).sum();
        lines.push(format!(
            "Left out: {} with {} of the self {}, and {}. --top N sets how many are drawn.",
            counted(functions as u64, "function"),
            percent(profile.share(profile.amount - drawn).max(0.0)),
            profile.measure.noun(),
            counted(arcs as u64, "arc"),
        ));
    }
    lines.extend(key(profile, drawing));
    lines.extend(summary::caveats(profile));
    lines.extend(report.findings.iter().map(findings::headline));
    let lines = lines.iter().flat_map(|line| crate::render::table::broken(line, CAPTION_COLUMNS));
    lines.map(|line| escaped(&line) + "\\l").collect::<String>() + " \\l"
}

/// What the kinds of line in the drawing mean.
fn key(profile: &Profile, drawing: &Drawing) -> Option<String> {
    let direct = || drawing.edges.iter().filter(|arc| !arc.via_tail_call);
    let has_dots = !drawing.detours.is_empty() || direct().count() < drawing.edges.len();
    let has_inlined = drawing.nodes.iter().any(|&id| profile.functions[id].inlined);
    let entries = [
        (direct().any(|arc| arc.calls.is_some()), "Solid arrow: counted calls."),
        (direct().any(|arc| arc.calls.is_none()), "Dashed arrow: not counted."),
        (has_dots, "Dotted arrow: through functions that are not shown."),
        (has_inlined, "Dashed box: inlined."),
    ];
    let used = Vec::from_iter(entries.into_iter().filter(|it| it.0).map(|it| it.1)).join(" ");
    (!used.is_empty()).then(|| format!("{used} Thicker and redder: a larger share."))
}

fn node(profile: &Profile, id: FunctionId, name: &str, undrawn: Option<f64>) -> String {
    let function = &profile.functions[id];
    let (total, own) = (profile.share(function.total_amount), profile.share(function.self_amount));
    let calls = match function.calls {
        Some(calls) if function.is_recounted => counted(calls, "call") + " in run 2",
        Some(_) if function.calls_partial => figures::calls_of(function) + " calls",
        Some(calls) => counted(calls, "call"),
        None if function.inlined => "inlined".to_owned(),
        None => "not counted".to_owned(),
    };
    let undrawn = undrawn.map_or_else(String::new, |amount| {
        format!("\\n{} in callees left out", percent(profile.share(amount)))
    });
    let tooltip = format!(
        "{} at {}: {} total, {} self",
        elided(function.title(), TOOLTIP_COLUMNS),
        elided(&whereabouts(profile, function), TOOLTIP_COLUMNS),
        figures::amount_with_unit(profile, function.total_amount),
        figures::amount_with_unit(profile, function.self_amount),
    );
    format!(
        "  f{id} [label=\"{}\\n{} total, {} self\\n{calls}{undrawn}\", tooltip=\"{}\", fillcolor=\"{}\", \
         color=\"{}\", fontsize={:.0}{}];\n",
        escaped(name),
        percent(total),
        percent(own),
        escaped(&tooltip),
        colour(&FILLS, own.max(total / 12.0) * 2.0),
        colour(&STROKES, total),
        11.0 + 8.0 * own.min(1.0).sqrt(),
        if function.inlined { ", style=\"filled,rounded,dashed\"" } else { "" },
    )
}

fn edge((from, to): (FunctionId, FunctionId), share: f64, label: &str, style: &str) -> String {
    let share = share.min(1.0);
    format!(
        "  f{from} -> f{to} [label=\"{}\", tooltip=\"{}\", color=\"{}\", penwidth={:.1}, weight={:.0}, style={style}];\n",
        escaped(label),
        percent(share),
        colour(&STROKES, share),
        0.8 + 3.2 * share.sqrt(),
        1.0 + 20.0 * share,
    )
}

/// From cold to hot. Black text can be read on every fill.
const FILLS: [Rgb; 3] = [[248, 247, 245], [253, 205, 120], [246, 112, 84]];
const STROKES: [Rgb; 3] = [[168, 162, 158], [217, 130, 30], [185, 40, 28]];

fn colour(scale: &[Rgb; 3], share: f64) -> String {
    // Most shares are small, and the root spreads those out.
    let position = 2.0 * share.clamp(0.0, 1.0).sqrt();
    let step = usize::from(position > 1.0);
    hex(mixed(scale[step], scale[step + 1], position - step as f64))
}

/// Text for a quoted string, in which Graphviz reads both backslashes and HTML's entities.
fn escaped(text: &str) -> String {
    printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
