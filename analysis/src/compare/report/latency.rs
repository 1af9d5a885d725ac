//! The table of the functions that both sides have timed.

use super::tables::Section;
use crate::compare::diff::Diff;
use crate::costs::Latency;
use crate::render::figures::{UNKNOWN, duration};
use crate::render::table::{Cell, Kind, Table};
use crate::render::text::grouped;

impl Diff<'_> {
    pub(super) fn latency_section(&self, most_rows: usize) -> Option<Section> {
        let figures = ["calls", "p50", "p90", "p99", "max"].map(|it| (it, Kind::Figure));
        let mut table = Table::new(&[&figures[..], &[("function", Kind::Name)]].concat());
        for pair in self.timed.iter().take(most_rows) {
            let both = |figure: &dyn Fn(&Latency) -> String| {
                Cell::new(format!("{} -> {}", figure(pair.old), figure(pair.new)))
            };
            let percentiles = [0.5, 0.9, 0.99, 1.0]
                .map(|part| both(&|it| it.percentile(part).map_or(UNKNOWN.to_owned(), duration)));
            let calls = both(&|it| grouped(it.durations.calls()));
            table.push([calls].into_iter().chain(percentiles).chain([Cell::new(pair.title())]));
        }
        (!table.is_empty()).then(|| Section {
            heading: "Timed calls".to_owned(),
            table,
            remark: None,
        })
    }
}
