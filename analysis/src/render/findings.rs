//! Findings in the manner of a compiler's warnings.

use super::prose::{Margins, hanging};
use super::style::{FAINT, NOTE, STRONG, WARM};
use super::table::wrapped;
use super::text::printable;
use crate::finding::{Code, Finding, Level};
use crate::measure::Measure;

/// Each finding as a paragraph of `width` columns.
pub fn render(findings: &[Finding], width: Option<usize>) -> String {
    findings.iter().map(|finding| paragraph(finding, width)).collect::<Vec<_>>().join("\n")
}

/// Whether a finding is worth showing beside a measure.
pub fn bears_on(finding: &Finding, measure: Measure) -> bool {
    match finding.code {
        // Waits and the heap do not come from the samples of CPU time.
        Code::FewSamples | Code::BiasedSamples => !measure.is_off_cpu() && !measure.is_heap(),
        Code::CountingOverhead => !measure.is_heap(),
        // Its advice is to look at these.
        Code::MostlyWaiting => !matches!(measure, Measure::Wait | Measure::Wall | Measure::Await),
        _ => true,
    }
}

/// Small print that names notes which the reader has seen before.
pub fn reminder(notes: &[Finding], width: Option<usize>) -> Option<String> {
    let mut codes = Vec::from_iter(notes.iter().map(|note| note.code.to_string()));
    codes.dedup();
    let sentence = format!("Notes on this run: {} (--notes prints them).", codes.join(", "));
    (!codes.is_empty()).then(|| wrapped(&sentence, FAINT, width))
}

fn paragraph(finding: &Finding, width: Option<usize>) -> String {
    let style = if finding.level == Level::Warning { WARM.bold() } else { NOTE.bold() };
    let fit = |line, first, rest| hanging(line, Margins { first, rest, width });
    let (label, mut lines) = (label(finding), finding.message.lines());
    let first = fit(lines.next().unwrap_or_default(), label.len() + 2, 2);
    let mut text = format!("{style}{label}{style:#}: {STRONG}{first}{STRONG:#}\n");
    text.extend(lines.map(|line| format!("  {}\n", fit(line, 2, 4))));
    if !finding.help.is_empty() {
        let help: Vec<_> = finding.help.lines().map(|line| fit(line, 8, 8)).collect();
        text += &format!("  {NOTE}help{NOTE:#}: {}\n", help.join("\n        "));
    }
    text
}

/// `warning[inlined]`.
pub(crate) fn label(finding: &Finding) -> String {
    format!("{}[{}]", finding.level, finding.code)
}

/// The label and the first line, for formats with room for no more.
pub fn headline(finding: &Finding) -> String {
    let first = finding.message.lines().next().unwrap_or_default();
    format!("{}: {}", label(finding), printable(first))
}
