//! A diff as a web page: the verdict and a summary, and then the tables.

use super::render::DiffReport;
use super::tables::Section;
use crate::formats::html::Page;

/// A plain table of more rows than this makes a browser slow.
const MOST_ROWS: usize = 2_000;

impl DiffReport<'_> {
    /// As one page.
    pub fn html(&self) -> String {
        let sections = self.sections(self.top.or(Some(MOST_ROWS)));
        let summary = sections.iter().filter_map(|section| section.heading.split_once(": "));
        let summary =
            Vec::from_iter(summary.map(|(name, change)| (name, change.replace("->", "→"))));

        let mut page = Page::new(&format!("diff {}", self.program()));
        if let Some((verdict, reasons)) = self.verdict() {
            page = page.verdict(&verdict, &reasons);
        }
        page = page.figures(&summary).findings(&self.diff.findings());
        page = self.diff.introductions().iter().fold(page, |page, text| page.small_print(text));
        for Section { heading, table, remark } in sections {
            page = page.heading(&heading.replace("->", "→")).table(&table);
            page = remark.iter().fold(page, |page, remark| page.small_print(remark));
        }
        page.finish()
    }
}
