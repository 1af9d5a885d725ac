//! A diff for a terminal or a pull request. Both, and its page, show the same sections.

mod findings;
mod json;
mod latency;
mod page;
mod summary;
mod tables;
mod verdict;

use tables::{Rows, Section};

use super::diff::Diff;
use super::gate::{Gate, Violation};
use crate::formats::markdown;
use crate::render;
use crate::render::prose::{Margins, hanging};
use crate::render::style::{BAD, FAINT, GOOD, PLAIN, STRONG, WARM};
use crate::render::table::wrapped;
use crate::render::text::counted;

/// What every format of a diff is given.
#[derive(Clone, Copy, Debug)]
pub struct DiffReport<'a> {
    /// What changed.
    pub diff: &'a Diff<'a>,
    /// The limits that were asked for.
    pub gates: &'a [Gate],
    /// What broke them.
    pub violations: &'a [Violation],
    /// How many functions each table shows. Only `usize::MAX` has text show those within noise too.
    pub top: Option<usize>,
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
        let lines = |lines: &[String], style| -> String {
            lines.iter().map(|line| wrapped(line, style, width)).collect()
        };
        let diff = self.diff;
        let mut parts = vec![lines(&diff.introductions(), FAINT) + &lines(&diff.cautions(), WARM)];
        for Section { heading, table, remark } in self.sections(usize::MAX, true) {
            let remark = lines(remark.as_slice(), FAINT);
            parts.push(wrapped(&heading, STRONG, width) + &table.render(width) + &remark);
        }
        parts.push(lines(&diff.heap_summary(self.gates), STRONG));
        parts.push(render::findings::render(&diff.findings(), width));
        if let Some((verdict, reasons)) = self.verdict() {
            let style = if reasons.is_empty() { GOOD.bold() } else { BAD.bold() };
            let margins = Margins { first: 2, rest: 4, width };
            let indented = |lines: &[String]| -> String {
                lines.iter().map(|line| format!("  {}\n", hanging(line, margins))).collect()
            };
            let mut text = wrapped(&verdict, style, width) + &indented(&reasons);
            if let Some((summary, reasons)) = self.tolerance() {
                text += &(wrapped(&summary, PLAIN, width) + &indented(&reasons));
            }
            parts.push(text);
        }
        markdown::joined(parts)
    }

    /// For a pull request.
    pub fn markdown(&self) -> String {
        let list = |items: &[String]| -> String {
            items.iter().map(|text| format!("- {}", markdown::paragraph(text))).collect()
        };
        let mut blocks = vec![format!("### Changes in {}\n", markdown::code(&self.program()))];
        if let Some((verdict, reasons)) = self.verdict() {
            let reasons = reasons.iter().map(|reason| format!("- {}\n", markdown::code(reason)));
            blocks.extend([format!("**{verdict}**\n"), reasons.collect()]);
        }
        blocks.extend(self.diff.cautions().iter().map(|it| markdown::paragraph(it)));
        if let Some((summary, reasons)) = self.tolerance() {
            blocks.extend([markdown::paragraph(&summary), list(&reasons)]);
        }
        blocks.push(markdown::findings(&self.diff.findings()));
        for Section { heading, table, remark } in self.sections(markdown::ROWS, true) {
            blocks.extend([format!("#### {heading}\n"), markdown::table(&table)]);
            blocks.extend(remark.as_deref().map(markdown::paragraph));
        }
        blocks.extend(self.diff.heap_summary(self.gates).iter().map(|it| format!("#### {it}\n")));
        blocks.push(list(&self.diff.introductions()));
        markdown::joined(blocks)
    }

    fn program(&self) -> String {
        match &self.diff.programs[..] {
            [_] => render::summary::program(self.diff.shown()),
            programs => counted(programs.len() as u64, "program"),
        }
    }

    /// `most` and `is_brief` are the format's own choices, which `top` overrules.
    fn sections(&self, most: usize, is_brief: bool) -> Vec<Section> {
        let is_brief = is_brief && self.top != Some(usize::MAX);
        let most = self.top.unwrap_or(most);
        let mut sections = self.diff.sections(self.gates, Rows { most, is_brief });
        sections.extend(self.diff.latency_section(most));
        sections
    }
}
