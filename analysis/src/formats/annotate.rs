//! Source with time and counts in the margin.

use std::collections::BTreeMap;

use super::lines;
use crate::costs::Profile;
use crate::render::cells::{amount_cell, share_cell};
use crate::render::margins::{self, Margin};
use crate::render::source_text::SourceTexts;
use crate::render::style::{FAINT, PLAIN, STRONG, WARM, heat};
use crate::render::table::{Cell, Kind, Table, wrapped};
use crate::render::{Report, figures, summary};
use crate::symbols::source::is_toolchains;
use crate::symbols::source::{Location, SourceId};

/// A file up to this long is shown whole, unless `--top` asks for less.
const SHORT_FILE: u32 = 300;

struct File {
    source: SourceId,
    margins: BTreeMap<u32, Margin>,
    amount: f64,
}

/// The files with the largest amounts first.
pub fn render(report: &Report, texts: &SourceTexts) -> String {
    let profile = report.profile;
    let shown = report.top_functions().len();
    let lines = profile.lines.iter().filter(|line| line.function < shown);
    let mut files: Vec<File> = Vec::new();
    for (Location { source, line }, margin) in margins::of(profile, 0..shown, lines) {
        if files.last().is_none_or(|file| file.source != source) {
            files.push(File { source, margins: BTreeMap::new(), amount: 0.0 });
        }
        let last = files.len() - 1;
        files[last].amount += margin.self_amount;
        files[last].margins.insert(line, margin);
    }
    // A file that is missing, and that time only passed through, has nothing to show.
    files.retain(|file| {
        let counted = file.margins.values().any(|margin| margin.entered.is_some());
        let is_users = !is_toolchains(&profile.sources[file.source].path);
        file.amount > 0.0 || counted && is_users || texts.length(file.source) > 0
    });
    files.sort_by(|a, b| b.amount.total_cmp(&a.amount));
    let listings: Vec<String> = files.iter().map(|file| listing(report, texts, file)).collect();
    let remarks = summary::omitted(report).into_iter().chain(lines::without_lines(profile));
    summary::framed(profile, report.width, &listings.join("\n"), remarks)
}

fn listing(report: &Report, texts: &SourceTexts, file: &File) -> String {
    let profile = report.profile;
    let length = texts.length(file.source);
    let whole = length <= SHORT_FILE && report.top_functions().len() == profile.functions.len();
    let marked = file.margins.keys().copied();
    let numbers = match whole {
        true => (1..=length).chain(marked.filter(|&line| line > length)).collect(),
        false => margins::with_context(marked, length),
    };
    let mut table = Table::new(&[
        ("share", Kind::Figure),
        ("self", Kind::Extra),
        ("total", Kind::Extra),
        ("entered", Kind::Figure),
        ("calls", Kind::Figure),
        ("line", Kind::Figure),
        ("", Kind::Listing),
    ]);
    for (index, &line) in numbers.iter().enumerate() {
        if length > 0 && index > 0 && numbers[index - 1] + 1 != line {
            table.push(vec![Cell::default(); 5].into_iter().chain([Cell::new("…").styled(FAINT)]));
        }
        let margin = file.margins.get(&line).copied().unwrap_or_default();
        let code = texts.line(Location { source: file.source, line }).unwrap_or_default();
        table.push(row(profile, margin, line, &code));
    }
    let share = figures::percent(profile.share(file.amount));
    let heading =
        format!("{}: {share} of the {}", profile.sources[file.source].name, profile.measure.noun());
    let caveat = texts.caveat(profile, file.source).map(|text| wrapped(&text, WARM, report.width));
    wrapped(&heading, STRONG, report.width)
        + &caveat.unwrap_or_default()
        + &table.render(report.width)
}

fn row(profile: &Profile, margin: Margin, line: u32, code: &str) -> [Cell; 7] {
    let if_any = |amount: f64, cell: fn(&Profile, f64) -> Cell| {
        if amount > 0.0 { cell(profile, amount) } else { Cell::default() }
    };
    let count = |count: Option<u64>, is_partial| match count {
        Some(_) => Cell::new(figures::marked_calls(count, is_partial)),
        None => Cell::default(),
    };
    let share = profile.share(margin.self_amount);
    [
        if_any(margin.self_amount, share_cell),
        if_any(margin.self_amount, amount_cell),
        if_any(margin.total_amount, amount_cell),
        count(margin.entered, margin.entered_partial),
        count(margin.calls, false),
        Cell::new(line.to_string()).styled(FAINT),
        Cell::new(code).styled(if share >= 0.05 { heat(share) } else { PLAIN }),
    ]
}
