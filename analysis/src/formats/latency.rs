//! The timed calls, for a terminal.

use crate::render::style::PLAIN;
use crate::render::table::wrapped;
use crate::render::{Report, latency};

/// The percentiles, the slowest calls and what those did; `None` if no call was timed.
pub fn render(report: &Report) -> Option<String> {
    let tables = [latency::table(report), latency::slowest(report)];
    let tables = tables.into_iter().filter(|it| !it.is_empty()).map(|it| it.render(report.width));
    let remarks = latency::remarks(report).into_iter().map(|it| wrapped(&it, PLAIN, report.width));
    let parts = tables.chain([remarks.collect::<String>()]).filter(|part| !part.is_empty());
    parts.reduce(|all, part| format!("{all}\n{part}"))
}
