//! A diff for a terminal or a pull request. Both, and its page, show the same sections.

use super::diff::{Diff, Side};
use super::gate::{Gate, Violation};
use super::tables::Section;
use crate::formats::markdown;
use crate::render::style::{BAD, FAINT, GOOD, STRONG};
use crate::render::table::wrapped;
use crate::render::text::{counted, printable};
use crate::render::{findings, summary};

/// The functions that are named for each gate. JSON has them all.
const MOST_VIOLATIONS: usize = 10;

/// What every format of a diff is given.
#[derive(Clone, Copy, Debug)]
pub struct DiffReport<'a> {
    /// What changed.
    pub diff: &'a Diff<'a>,
    /// The limits that were asked for.
    pub gates: &'a [Gate],
    /// What broke them.
    pub violations: &'a [Violation],
    /// How many functions each table shows; all if `None`.
    pub top: Option<usize>,
}

impl Diff<'_> {
    /// `old: baseline.json (app input.txt, 205 samples)`, and the same for the new side.
    pub(super) fn introductions(&self) -> Vec<String> {
        let line = |age: &str, side: &Side| {
            let samples =
                side.profile.measure.is_time().then(|| counted(side.profile.samples, "sample"));
            let about = Vec::from_iter([summary::title(&side.profile)].into_iter().chain(samples));
            format!("{age}: {} ({})", side.label, about.join(", "))
        };
        let paired = self.programs.iter().flat_map(|it| [line("old", it.old), line("new", it.new)]);
        let [vanished, added] = &self.unpaired;
        let vanished = vanished.iter().map(|side| line("only old, and not compared", side));
        let added = added.iter().map(|side| line("only new, and not compared", side));
        paired.chain(vanished).chain(added).chain(summary::view(self.shown())).collect()
    }
}

impl<'a> DiffReport<'a> {
    /// `violations` are those of `diff` under `gates`.
    pub fn new(
        diff: &'a Diff,
        gates: &'a [Gate],
        violations: &'a [Violation],
        top: Option<usize>,
    ) -> Self {
        Self { diff, gates, violations, top }
    }

    /// For a terminal with `width` columns.
    pub fn text(&self, width: Option<usize>) -> String {
        let mut parts =
            vec![self.diff.introductions().iter().map(|it| wrapped(it, FAINT, width)).collect()];
        for Section { heading, table, remark } in self.sections(self.top) {
            let remark = remark.map(|remark| wrapped(&remark, FAINT, width)).unwrap_or_default();
            parts.push(wrapped(&heading, STRONG, width) + &table.render(width) + &remark);
        }
        parts.push(findings::render(&self.diff.findings()));
        if let Some((verdict, reasons)) = self.verdict() {
            let style = if reasons.is_empty() { GOOD.bold() } else { BAD.bold() };
            let reasons = reasons.iter().map(|reason| format!("  {}\n", printable(reason)));
            parts.push(wrapped(&verdict, style, width) + &reasons.collect::<String>());
        }
        markdown::joined(parts)
    }

    /// For a pull request.
    pub fn markdown(&self) -> String {
        let item = |text: &String| format!("- {}", markdown::paragraph(text));
        let mut blocks = vec![format!("### Changes in {}\n", markdown::code(&self.program()))];
        if let Some((verdict, reasons)) = self.verdict() {
            let reasons = reasons.iter().map(|reason| format!("- {}\n", markdown::code(reason)));
            blocks.extend([format!("**{verdict}**\n"), reasons.collect()]);
        }
        blocks.push(markdown::findings(&self.diff.findings()));
        for Section { heading, table, remark } in self.sections(self.top.or(Some(markdown::ROWS))) {
            blocks.extend([format!("#### {heading}\n"), markdown::table(&table)]);
            blocks.extend(remark.as_deref().map(markdown::paragraph));
        }
        blocks.push(self.diff.introductions().iter().map(item).collect());
        markdown::joined(blocks)
    }

    /// The violations as an error message.
    pub fn complaint(&self) -> String {
        format!("the new run grew by more than --fail-on allows\n{}", self.reasons().join("\n"))
    }

    /// Whether the gates hold, and the reasons why not; `None` without gates.
    pub(super) fn verdict(&self) -> Option<(String, Vec<String>)> {
        let gates = self.gates.iter().map(Gate::to_string).reduce(|all, gate| all + "," + &gate)?;
        let verdict = if self.violations.is_empty() { "Passed" } else { "Failed" };
        Some((format!("{verdict}: --fail-on {gates}"), self.reasons()))
    }

    fn reasons(&self) -> Vec<String> {
        let mut reasons = Vec::new();
        for of_gate in self.violations.chunk_by(|one, next| one.gate == next.gate) {
            let (functions, whole): (Vec<_>, Vec<_>) =
                of_gate.iter().partition(|it| it.function.is_some());
            let shown = whole.iter().chain(functions.iter().take(MOST_VIOLATIONS));
            reasons.extend(shown.map(|violation| violation.message.clone()));
            if let more @ 1.. = functions.len().saturating_sub(MOST_VIOLATIONS) {
                reasons.push(format!(
                    "and {} over {}",
                    counted(more as u64, "more function"),
                    of_gate[0].gate
                ));
            }
        }
        reasons
    }

    pub(super) fn program(&self) -> String {
        match &self.diff.programs[..] {
            [_] => summary::program(self.diff.shown()),
            programs => counted(programs.len() as u64, "program"),
        }
    }

    pub(super) fn sections(&self, top: Option<usize>) -> Vec<Section> {
        self.diff.sections(self.gates, top)
    }
}
