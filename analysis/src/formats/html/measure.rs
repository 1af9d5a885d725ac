//! One measure, as the page's script is given it.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::frames::Tree;
use super::numbers::{Amount, Count};
use super::subjects::{SubjectId, Subjects};
use super::timeline::{self, Timeline};
use crate::costs::{FunctionId, Line};
use crate::events::off_cpu::WaitKind;
use crate::measure::Unit;
use crate::render::startup::Startup;
use crate::render::{Report, margins, plumbing, stacks};
use crate::symbols::source::SourceId;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct MeasureData {
    unit: &'static str,
    noun: &'static str,
    amount: Amount,
    /// The kinds of wait that its figures leave out unless they are asked for, and what those are.
    set_apart: &'static [WaitKind],
    idleness: &'static str,
    stacks_are_estimated: bool,
    /// Why it cannot be narrowed.
    why_whole: Option<String>,
    functions: Vec<FunctionData>,
    arcs: Vec<(SubjectId, SubjectId, Count, Amount)>,
    via_tail_calls: Vec<(SubjectId, SubjectId)>,
    startup: Vec<SubjectId>,
    plumbing: Vec<SubjectId>,
    #[serde(flatten)]
    tree: Tree,
}

/// What it is, its calls, self amount, total amount and lines.
#[derive(Serialize)]
struct FunctionData(SubjectId, Count, Amount, Amount, Vec<LineData>);

/// File, number, self amount, total amount, and calls made.
#[derive(Serialize)]
struct LineData(SourceId, u32, Amount, Amount, Count);

impl MeasureData {
    /// It has the top functions, and those that a stack passes through.
    pub fn of(report: &Report, timeline: Option<&Timeline>, subjects: &mut Subjects) -> Self {
        let profile = report.profile;
        let timeline = timeline.filter(|_| timeline::has_moments(profile));
        let listed = report.top_functions().iter().map(|function| subjects.function(function));
        let mut ids: FxHashMap<FunctionId, SubjectId> = listed.enumerate().collect();
        let tree = Tree::of(report, timeline, subjects, &mut ids);

        let mut lines: Vec<Vec<&Line>> = vec![Vec::new(); profile.functions.len()];
        profile.lines.iter().for_each(|line| lines[line.function].push(line));
        let functions = profile.functions.iter().enumerate().filter_map(|(id, function)| {
            let subject = *ids.get(&id)?;
            let margins = margins::of(profile, [id].into_iter(), lines[id].iter().copied());
            let lines = margins.into_iter().map(|(at, margin)| {
                subjects.add_line(subject, at);
                let [own, total] = [margin.self_amount, margin.total_amount].map(Amount);
                LineData(at.source, at.line, own, total, Count(margin.calls))
            });
            let [own, total] = [function.self_amount, function.total_amount].map(Amount);
            Some(FunctionData(subject, Count(function.calls), own, total, lines.collect()))
        });
        let arcs = profile.arcs.iter().filter_map(|arc| {
            let (caller, callee) = (*ids.get(&arc.caller)?, *ids.get(&arc.callee)?);
            Some((caller, callee, Count(arc.calls), Amount(arc.amount)))
        });
        let via_tail_calls = (profile.arcs.iter().filter(|arc| arc.via_tail_call))
            .filter_map(|arc| Some((*ids.get(&arc.caller)?, *ids.get(&arc.callee)?)));
        let startup = Startup::of(profile);
        let startup = (0..profile.functions.len()).filter(|&id| startup.has(id));
        let is_plumbing = plumbing::of_runtime(report);
        let plumbing = (0..profile.functions.len()).filter(|&id| is_plumbing[id]);

        let title = profile.measure.title();
        Self {
            unit: match profile.unit() {
                Unit::Seconds => "seconds",
                Unit::Bytes => "bytes",
                Unit::Count => "count",
                Unit::Other(_) => "other",
            },
            noun: profile.measure.noun(),
            amount: Amount(profile.amount),
            set_apart: WaitKind::set_apart(profile.measure),
            idleness: profile.measure.idleness(),
            stacks_are_estimated: stacks::estimate(profile).is_some(),
            why_whole: match (timeline, tree.is_exact) {
                (Some(_), true) => None,
                (Some(_), false) => Some(format!(
                    "“{title}” has too many stacks to be narrowed here; --from and --to can."
                )),
                (None, _) => Some(format!("“{title}” has no moments, so it cannot be narrowed.")),
            },
            functions: functions.collect(),
            arcs: arcs.collect(),
            via_tail_calls: via_tail_calls.collect(),
            startup: startup.filter_map(|id| ids.get(&id).copied()).collect(),
            plumbing: plumbing.filter_map(|id| ids.get(&id).copied()).collect(),
            tree,
        }
    }
}
