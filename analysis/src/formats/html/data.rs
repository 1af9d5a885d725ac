//! What the page's script is given. `assets/data.js` describes the same shapes.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::flames::{self, Flame, Subject};
use crate::costs::{FunctionId, Line, Profile};
use crate::measure::Unit;
use crate::render::cells::whereabouts;
use crate::render::source_text::SourceTexts;
use crate::render::{Report, labels, margins, palette, stacks};
use crate::source::{Location, SourceId};
use crate::text::{elided, printable};

/// The source that a page carries, spent on the hottest functions first.
const SOURCE_BYTES: usize = 4 << 20;
const LINE_COLUMNS: usize = 400;
/// Lines shown from a definition on, even if none of them has figures.
const OPENING_LINES: u32 = 8;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Data {
    /// `None` for seconds.
    unit: Option<String>,
    all_time: f64,
    stacks_are_estimated: bool,
    /// The functions below this id are in the table.
    listed: usize,
    /// `None` for one that `--top` left out and no stack passes through.
    functions: Vec<Option<FunctionData>>,
    arcs: Vec<(FunctionId, FunctionId, Count, f64)>,
    flames: Vec<Flame>,
    sources: BTreeMap<SourceId, SourceData>,
}

/// Written as text, since a script's numbers are not exact above 2^53.
struct Count(Option<u64>);

impl Serialize for Count {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.map(|count| count.to_string()).serialize(serializer)
    }
}

/// Name, place, calls, self time, total time, whether inlined, colour, and source.
#[derive(Serialize)]
struct FunctionData(String, String, Count, f64, f64, bool, String, Vec<Excerpt>);

/// A function's part of one file: the first and last line of each run, and the lines with figures.
#[derive(Serialize)]
struct Excerpt(SourceId, Vec<(u32, u32)>, Vec<LineData>);

/// Number, self time, total time, and calls made.
#[derive(Serialize)]
struct LineData(u32, f64, f64, Count);

#[derive(Serialize)]
struct SourceData {
    name: String,
    caveat: Option<String>,
    lines: BTreeMap<u32, String>,
}

pub(super) fn of(report: &Report, texts: &SourceTexts) -> Data {
    let profile = report.profile;
    let listed = report.top_functions().len();
    let flames = flames::of(report);
    let mut needed: Vec<bool> = (0..profile.functions.len()).map(|id| id < listed).collect();
    for flame in &flames {
        if let Subject::Function(id) = flame.0 {
            needed[id] = true;
        }
    }
    let mut lines: Vec<Vec<&Line>> = vec![Vec::new(); profile.functions.len()];
    profile.lines.iter().for_each(|line| lines[line.function].push(line));

    let mut library = Library { profile, texts, sources: BTreeMap::new(), bytes: 0 };
    let functions = labels::distinct(profile).into_iter().enumerate().map(|(id, name)| {
        let it = needed[id].then(|| &profile.functions[id])?;
        let place = printable(&whereabouts(profile, it)).into_owned();
        let excerpts = library.excerpts(id, &lines[id]);
        let calls = Count(it.calls);
        Some(FunctionData(
            name,
            place,
            calls,
            it.self_amount,
            it.total_amount,
            it.inlined,
            palette::hex(palette::flame(profile, it)),
            excerpts,
        ))
    });
    let arcs = profile.arcs.iter().filter(|arc| needed[arc.caller] && needed[arc.callee]);
    Data {
        unit: (profile.unit() != Unit::Seconds)
            .then(|| printable(&profile.unit().to_string()).into_owned()),
        all_time: profile.amount,
        stacks_are_estimated: stacks::estimate(profile).is_some(),
        listed,
        functions: functions.collect(),
        arcs: arcs.map(|arc| (arc.caller, arc.callee, Count(arc.calls), arc.amount)).collect(),
        flames,
        sources: library.sources,
    }
}

/// The source lines that the page carries, each once.
struct Library<'a> {
    profile: &'a Profile,
    texts: &'a SourceTexts,
    sources: BTreeMap<SourceId, SourceData>,
    bytes: usize,
}

impl Library<'_> {
    /// The file that defines the function comes first.
    fn excerpts(&mut self, id: FunctionId, lines: &[&Line]) -> Vec<Excerpt> {
        let definition = self.profile.functions[id].location;
        let margins =
            Vec::from_iter(margins::of(self.profile, [id].into_iter(), lines.iter().copied()));
        let mut excerpts = Vec::new();
        for file in margins.chunk_by(|one, other| one.0.source == other.0.source) {
            let source = file[0].0.source;
            let length = self.texts.length(source);
            let opening = definition
                .filter(|it| it.source == source)
                .map(|it| it.line.saturating_add(OPENING_LINES));
            let mut marked: Vec<u32> = file.iter().map(|(location, _)| location.line).collect();
            marked.extend(opening.filter(|&line| marked.last() < Some(&line) && line <= length));
            let has_room = self.bytes < SOURCE_BYTES;
            let shown = if has_room {
                margins::with_context(marked.into_iter(), length)
            } else {
                Vec::new()
            };
            self.keep(source, &shown);
            let runs = shown.chunk_by(|one, next| one.checked_add(1) == Some(*next));
            let figures = file.iter().map(|(location, margin)| {
                LineData(
                    location.line,
                    margin.self_amount,
                    margin.total_amount,
                    Count(margin.calls),
                )
            });
            let runs = runs.map(|run| (run[0], run[run.len() - 1])).collect();
            excerpts.push(Excerpt(source, runs, figures.collect()));
        }
        excerpts.sort_by_key(|excerpt| Some(excerpt.0) != definition.map(|it| it.source));
        excerpts
    }

    fn keep(&mut self, source: SourceId, numbers: &[u32]) {
        let file = self.sources.entry(source).or_insert_with(|| SourceData {
            name: printable(&self.profile.sources[source].name).into_owned(),
            caveat: self
                .texts
                .caveat(self.profile, source)
                .map(|text| printable(&text).into_owned()),
            lines: BTreeMap::new(),
        });
        for &line in numbers {
            if !file.lines.contains_key(&line)
                && let Some(text) = self.texts.line(Location { source, line })
            {
                let text = elided(&printable(&text), LINE_COLUMNS);
                self.bytes += text.len();
                file.lines.insert(line, text);
            }
        }
    }
}
