//! A diff for a terminal or a pull request. Both, and its page, show the same sections.

use std::cmp::Reverse;

use super::gate::signed_percent;
use super::{Change, Diff, Gate, Gauge, Violation};
use crate::finding::Finding;
use crate::formats::markdown;
use crate::render::style::{BAD, FAINT, GOOD, PLAIN, STRONG};
use crate::render::table::{Cell, Kind, Table, wrapped};
use crate::render::{figures, findings, summary};
use crate::text::{counted, printable};

/// The functions that are named for each gate. JSON has them all.
const MOST_VIOLATIONS: usize = 10;

/// What every format of a diff is given.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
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

pub(super) struct Section {
    /// What it is about, a colon, and how the whole program changed.
    pub heading: String,
    pub table: Table,
    pub remark: Option<String>,
}

impl Diff<'_> {
    /// The functions in which `gauge` changed, the largest change first. Noise comes last.
    pub(super) fn ranked(&self, gauge: Gauge) -> Vec<&Change> {
        let mut changes: Vec<&Change> = self.changes.iter().collect();
        if gauge == Gauge::Calls {
            changes.retain(|change| change.calls().0 != change.calls().1);
            changes.sort_by_key(|change| Reverse(change.more_calls().map(i128::abs)));
        } else {
            changes.retain(|change| change.more_amount() != 0.0);
            changes.sort_by(|a, b| b.more_amount().abs().total_cmp(&a.more_amount().abs()));
            changes.sort_by_key(|change| change.is_noise());
        }
        changes
    }

    /// The findings of both sides, each saying whose it is.
    pub fn findings(&self) -> Vec<Finding> {
        let sides = [("old", self.old), ("new", self.new)].into_iter();
        let findings = sides.flat_map(|(age, side)| side.findings.iter().map(move |it| (age, it)));
        let told = |(age, finding): (&str, &Finding)| Finding {
            message: format!("in the {age} run, {}", finding.message),
            ..finding.clone()
        };
        findings.map(told).collect()
    }

    /// `old: baseline.json (app input.txt, 205 samples)`, and the same for the new side.
    pub(super) fn introductions(&self) -> [String; 2] {
        [("old", self.old), ("new", self.new)].map(|(age, side)| {
            let (title, samples) =
                (summary::title(&side.profile), counted(side.profile.samples, "sample"));
            format!("{age}: {} ({title}, {samples})", side.label)
        })
    }

    fn figures(&self, gauge: Gauge, change: &Change) -> [Cell; 5] {
        let time = |amount| figures::amount(&self.new.profile, amount);
        let (texts, old, growth, is_noise) = match gauge {
            Gauge::Calls => {
                let ((old, new), growth) = (change.calls(), change.more_calls());
                let size = figures::calls(growth.map(|growth| growth.unsigned_abs() as u64));
                let texts = [figures::calls(old), figures::calls(new), size];
                (texts, old.unwrap_or(0) as f64, growth.unwrap_or(0) as f64, false)
            }
            Gauge::Amount => {
                let (old, new) = change.amount();
                ([old, new, (new - old).abs()].map(time), old, new - old, change.is_noise())
            }
        };
        let [before, after, size] = texts;
        let (sign, style) = match growth {
            0.0 => ("", FAINT),
            0.0.. => ("+", BAD),
            _ => ("-", GOOD),
        };
        let verdict = match (change.novelty(), change.calls()) {
            (Some(novelty), _) => novelty,
            _ if is_noise => "noise",
            (_, (None, Some(_))) if gauge == Gauge::Calls => "now counted",
            (_, (Some(_), None)) if gauge == Gauge::Calls => "not counted",
            _ => "",
        };
        let (plain, style) = if is_noise { (FAINT, FAINT) } else { (PLAIN, style) };
        let percent =
            if old > 0.0 && growth != 0.0 { signed_percent(growth / old) } else { String::new() };
        [
            Cell::new(before).styled(plain),
            Cell::new(after).styled(plain),
            Cell::new(format!("{sign}{size}")).styled(style),
            Cell::new(percent).styled(style),
            Cell::new(verdict).styled(style),
        ]
    }

    /// `Calls: 1,000 -> 1,100 (+10.0%)`.
    fn heading(&self, gauge: Gauge) -> String {
        let [old, new, _, percent, verdict] =
            self.figures(gauge, &self.whole).map(|cell| cell.text);
        let title = if gauge == Gauge::Calls { "Calls" } else { "Self time" };
        match (percent.as_str(), verdict.as_str()) {
            ("", _) => format!("{title}: {old} -> {new}"),
            (_, "noise") => format!("{title}: {old} -> {new} ({percent}, within sampling noise)"),
            _ => format!("{title}: {old} -> {new} ({percent})"),
        }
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
            vec![self.diff.introductions().map(|it| wrapped(&it, FAINT, width)).concat()];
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
        summary::program(&self.diff.new.profile)
    }

    pub(super) fn sections(&self, top: Option<usize>) -> [Section; 2] {
        [Gauge::Calls, Gauge::Amount].map(|gauge| {
            let ranked = self.diff.ranked(gauge);
            let (shown, rest) = ranked.split_at(ranked.len().min(top.unwrap_or(usize::MAX)));
            let remark = match (gauge, shown, rest.len() as u64) {
                (Gauge::Calls, [], _) if self.diff.whole.calls() == (None, None) => {
                    Some("No calls were counted.".to_owned())
                }
                (Gauge::Calls, [], _) => Some("No function's count changed.".to_owned()),
                (Gauge::Amount, [], _) => Some("No function's time changed.".to_owned()),
                (_, _, 0) => None,
                (_, _, more) => Some(format!(
                    "Not shown: {} (--top 0 shows all).",
                    counted(more, "smaller change")
                )),
            };
            Section { heading: self.diff.heading(gauge), table: self.table(gauge, shown), remark }
        })
    }

    fn table(&self, gauge: Gauge, changes: &[&Change]) -> Table {
        let mut table = Table::new(&[
            ("old", Kind::Figure),
            ("new", Kind::Figure),
            ("change", Kind::Extra),
            ("by", Kind::Figure),
            ("", Kind::Word),
            ("function", Kind::Name),
            ("file", Kind::Place),
        ]);
        for change in changes {
            let home = Cell::new(change.file.as_ref().unwrap_or(&change.module)).styled(FAINT);
            table.push(
                self.diff.figures(gauge, change).into_iter().chain([Cell::new(&change.name), home]),
            );
        }
        table
    }
}
