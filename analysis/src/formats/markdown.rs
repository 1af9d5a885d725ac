//! Markdown that suits a pull request or a job's summary.

use super::flat;
use crate::finding::Finding;
use crate::render::table::{Cell, Kind, Table};
use crate::render::text::printable;
use crate::render::{Report, findings as finding_text, heap, latency, summary};

/// The rows that are shown without `--top`: a comment on GitHub holds only 64 KiB.
pub(crate) const ROWS: usize = 50;

/// The summary, the findings and the table of functions.
pub fn render(report: &Report) -> String {
    let report = &Report { top: report.top.or(Some(ROWS)), ..*report };
    let profile = report.profile;
    let (functions, remarks) = flat::table(report);
    let mut blocks = vec![
        format!("### Profile of {}\n", code(&summary::title(profile))),
        paragraph(&flat::totals(profile)),
        heap::totals(profile).as_deref().map(paragraph).unwrap_or_default(),
        findings(report.findings),
        table(&functions),
    ];
    blocks.extend(report.threads.then(|| table(&super::threads::table(report))));
    blocks.extend(remarks.iter().map(|remark| paragraph(remark)));
    blocks.extend([latency::table(report), latency::slowest(report)].iter().map(table));
    blocks.extend(latency::remarks(report).iter().map(|remark| with_commands(remark) + "\n"));
    blocks.extend(summary::caveats(profile).map(|caveat| paragraph(&caveat)));
    let past_wrappers = heap::past_wrappers(profile);
    blocks.extend(
        past_wrappers.map(|(words, flag)| format!("{} {}\n", escaped(&words), code(&flag))),
    );
    joined(blocks)
}

/// The blocks that are not empty, with a blank line between each two.
pub fn joined(mut blocks: Vec<String>) -> String {
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}

/// `text` as a block, with nothing in it taken for markup.
pub fn paragraph(text: &str) -> String {
    escaped(text) + "\n"
}

/// Each finding as a quotation.
pub fn findings(findings: &[Finding]) -> String {
    let quotation = |finding: &Finding| {
        let message: Vec<String> = finding.message.lines().map(with_commands).collect();
        let help: Vec<String> = finding.help.lines().map(with_commands).collect();
        let (message, help) = (message.join("\\\n> "), help.join("\\\n> "));
        let help = if help.is_empty() { help } else { format!(">\n> help: {help}\n") };
        format!("> **{}**: {message}\n{help}", finding_text::label(finding))
    };
    joined(findings.iter().map(quotation).collect())
}

/// Nothing at all if it has no rows.
pub fn table(table: &Table) -> String {
    if table.is_empty() {
        return String::new();
    }
    let mut table = table.clone();
    table.shorten_long_names();
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let rule = |kind: &Kind| if kind.is_figure() { "--:" } else { ":--" }.to_owned();
    let mut text = line(table.rows[0].iter().map(|title| escaped(&title.text)).collect());
    text += &line(table.kinds.iter().map(rule).collect());
    for row in table.rows[1..].iter().filter(|row| !row.is_empty()) {
        text +=
            &line(row.iter().zip(&table.kinds).map(|(cell, &kind)| entry(cell, kind)).collect());
    }
    text
}

fn entry(cell: &Cell, kind: Kind) -> String {
    let text = match kind {
        Kind::Figure | Kind::Extra | Kind::Word => escaped(&cell.text),
        // A table splits at a bar even inside backticks, and a backslash would undo its escape.
        _ if cell.text.contains("\\|") => escaped(&cell.text),
        _ => code(&cell.text).replace('|', "\\|"),
    };
    "&nbsp;".repeat(cell.indent) + &text + &escaped(&cell.remark)
}

/// Text that shows as it is.
pub fn escaped(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in printable(text).chars() {
        match character {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' => {
                escaped.extend(['\\', character])
            }
            _ => escaped.push(character),
        }
    }
    escaped
}

/// Text in backticks, where nothing can be a mention or a link.
pub fn code(text: &str) -> String {
    // Generic names read best in backticks, but a filter that does not know Markdown must not
    // meet a closing tag or a script there.
    let lower = text.to_lowercase();
    let looks_like_html = ["</", "<script", "<img", "<!"].iter().any(|tag| lower.contains(tag));
    if text.is_empty() || text.contains('`') || looks_like_html {
        return escaped(text);
    }
    format!("`{}`", printable(text))
}

/// Our own sentence, whose backticks are meant.
pub fn with_commands(sentence: &str) -> String {
    let part = |(index, part)| if index % 2 == 1 { code(part) } else { escaped(part) };
    sentence.trim_start().split('`').enumerate().map(part).collect()
}
