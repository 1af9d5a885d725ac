//! The hottest source lines, and the calls made from each.

use std::collections::BTreeSet;

use crate::costs::{Line, Profile};
use crate::render::cells::{amount_cell, name_cell, share_cell};
use crate::render::source_text::SourceTexts;
use crate::render::style::FAINT;
use crate::render::table::{Cell, Kind, Table};
use crate::render::{Report, figures, summary};

/// For a terminal.
pub fn render(report: &Report, texts: &SourceTexts) -> String {
    let profile = report.profile;
    let (shown, rest) = report.split_top(&profile.lines);
    let mut table = Table::new(&[
        ("share", Kind::Figure),
        ("self", Kind::Figure),
        ("total", Kind::Figure),
        ("calls", Kind::Figure),
        ("line", Kind::Place),
        ("function", Kind::Name),
        ("source", Kind::Code),
    ]);
    for line in shown {
        push_line(&mut table, profile, line, texts);
    }
    let hot = shown.iter().filter(|line| line.self_amount > 0.0 || profile.samples == 0);
    let sources: BTreeSet<usize> = hot.map(|line| line.location.source).collect();
    let remarks = (sources.into_iter().filter_map(|source| texts.caveat(profile, source)))
        .chain(summary::left_out(profile, "line", rest.iter().map(|line| line.self_amount)))
        .chain(without_lines(profile));
    summary::framed(profile, report.width, &table.render(report.width), remarks)
}

fn push_line(table: &mut Table, profile: &Profile, line: &Line, texts: &SourceTexts) {
    table.push([
        share_cell(profile, line.self_amount),
        amount_cell(profile, line.self_amount),
        amount_cell(profile, line.total_amount),
        Cell::default(),
        Cell::new(profile.place(line.location)),
        name_cell(&profile.functions[line.function]),
        Cell::new(texts.line(line.location).unwrap_or_default().trim()).styled(FAINT),
    ]);
    for call in &line.calls {
        table.push([
            Cell::default(),
            Cell::default(),
            amount_cell(profile, call.amount),
            Cell::new(figures::calls(call.calls)),
            Cell::new("to").styled(FAINT).indented(2),
            name_cell(&profile.functions[call.callee]).indented(2),
        ]);
    }
}

/// How much of the time no line accounts for, if any.
pub(crate) fn without_lines(profile: &Profile) -> Option<String> {
    let on_lines: f64 = profile.lines.iter().map(|line| line.self_amount).sum();
    let share = profile.share(profile.amount - on_lines);
    (share >= 0.0005).then(|| {
        let (share, noun) = (figures::percent(share), profile.measure.noun());
        let verb = if profile.measure.is_time() { "is" } else { "are" };
        format!("{share} of the {noun} {verb} in code without line information.")
    })
}
