//! A diff as a web page: the verdict and a summary, and then the tables.

use super::DiffReport;
use super::tables::Section;
use crate::formats::html::Page;

/// A plain table of more rows than this makes a browser slow.
const MOST_ROWS: usize = 2_000;

impl DiffReport<'_> {
    /// As one page.
    pub fn html(&self) -> String {
        let with_arrows = |text: &str| text.replace(" -> ", " → ");
        let (sections, heap) =
            (self.sections(MOST_ROWS, false), self.diff.heap_summary(self.gates));
        let headings = sections.iter().map(|section| &section.heading).chain(&heap);
        let summary = headings.filter_map(|heading| heading.split_once(": "));
        let summary = Vec::from_iter(summary.map(|(name, change)| (name, with_arrows(change))));

        let mut page = Page::new(&format!("diff {}", self.program()));
        if let Some((verdict, reasons)) = self.verdict() {
            page = page.verdict(&verdict, &reasons);
        }
        for caution in self.diff.cautions() {
            page = page.callout("warning", &with_arrows(&caution), &[]);
        }
        page = page.figures(&summary);
        if let Some((summary, reasons)) = self.tolerance() {
            page = page.callout("note", &summary, &reasons);
        }
        page = page.findings(&self.diff.findings());
        page = self.diff.introductions().iter().fold(page, |page, text| page.small_print(text));
        for Section { heading, table, remark } in sections {
            page = page.heading(&with_arrows(&heading)).table(&table);
            page = remark.iter().fold(page, |page, remark| page.small_print(remark));
        }
        page.finish()
    }
}
