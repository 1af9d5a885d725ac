//! The source that the page carries, each line once.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::costs::Profile;
use crate::render::margins;
use crate::render::source_text::SourceTexts;
use crate::render::text::{elided, printable};
use crate::symbols::source::{Location, SourceId};

/// Spent on the functions in the order in which they ask.
const SOURCE_BYTES: usize = 4 << 20;
const LINE_COLUMNS: usize = 400;
/// Lines shown from a definition on, even if none of them has figures.
const OPENING_LINES: u32 = 8;

/// A function's part of one file: the first and last line of each run.
#[derive(Serialize)]
pub(super) struct Excerpt(SourceId, Vec<(u32, u32)>);

#[derive(Serialize)]
pub(super) struct SourceData {
    name: String,
    caveat: Option<String>,
    lines: BTreeMap<u32, String>,
}

pub(super) struct Library<'a> {
    profile: &'a Profile,
    texts: &'a SourceTexts,
    pub sources: BTreeMap<SourceId, SourceData>,
    bytes: usize,
}

impl<'a> Library<'a> {
    pub fn new(profile: &'a Profile, texts: &'a SourceTexts) -> Self {
        Self { profile, texts, sources: BTreeMap::new(), bytes: 0 }
    }

    /// The surroundings of a function's `lines`. The file that defines it comes first.
    pub fn excerpts(
        &mut self,
        definition: Option<Location>,
        lines: &BTreeSet<Location>,
    ) -> Vec<Excerpt> {
        let lines = Vec::from_iter(lines.iter().copied());
        let mut excerpts = Vec::new();
        for file in lines.chunk_by(|one, other| one.source == other.source) {
            let source = file[0].source;
            let length = self.texts.length(source);
            let opening = definition
                .filter(|it| it.source == source)
                .map(|it| it.line.saturating_add(OPENING_LINES));
            let mut marked: Vec<u32> = file.iter().map(|location| location.line).collect();
            marked.extend(opening.filter(|&line| marked.last() < Some(&line) && line <= length));
            marked.retain(|_| self.bytes < SOURCE_BYTES);
            let shown = margins::with_context(marked.into_iter(), length);
            self.keep(source, &shown);
            let runs = shown.chunk_by(|one, next| one.checked_add(1) == Some(*next));
            excerpts.push(Excerpt(source, runs.map(|run| (run[0], run[run.len() - 1])).collect()));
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
