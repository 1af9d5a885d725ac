//! Findings in the manner of a compiler's warnings.

use super::style::{FAINT, NOTE, STRONG, WARM};
use super::table::wrapped;
use super::text::printable;
use crate::finding::{Finding, Level};

/// Each finding as a paragraph. Lines are never wrapped, so that commands can be pasted.
pub fn render(findings: &[Finding]) -> String {
    findings.iter().map(paragraph).collect::<Vec<_>>().join("\n")
}

/// Small print that names notes which the reader has seen before.
pub fn reminder(notes: &[Finding], width: Option<usize>) -> Option<String> {
    let mut codes = Vec::from_iter(notes.iter().map(|note| note.code.to_string()));
    codes.dedup();
    let sentence = format!("Notes on this run: {} (--notes prints them).", codes.join(", "));
    (!codes.is_empty()).then(|| wrapped(&sentence, FAINT, width))
}

fn paragraph(finding: &Finding) -> String {
    let style = if finding.level == Level::Warning { WARM.bold() } else { NOTE.bold() };
    let mut lines = finding.message.lines().map(printable);
    let first = lines.next().unwrap_or_default();
    let mut text = format!("{style}{}{style:#}: {STRONG}{first}{STRONG:#}\n", label(finding));
    text.extend(lines.map(|line| format!("  {line}\n")));
    if !finding.help.is_empty() {
        let help: Vec<_> = finding.help.lines().map(printable).collect();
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
