//! A sweep as Markdown, and as a web page.

use super::Sweep;
use super::outline::{LEGEND, Outline};
use crate::formats::html::Page;
use crate::formats::markdown::{findings, joined, paragraph, table, with_commands};

/// `top` limits the functions.
pub fn markdown(sweep: &Sweep, top: Option<usize>) -> String {
    let outline = Outline::of(sweep, top, None);
    let sentences = outline.recommendation.iter().chain(&outline.cautions);
    let mut blocks = vec![format!("### {}", paragraph(&outline.title))];
    blocks.extend(sentences.map(|sentence| with_commands(sentence) + "\n"));
    blocks.extend(outline.tables.iter().map(table));
    blocks.extend([LEGEND].into_iter().chain(outline.left_out.as_deref()).map(paragraph));
    blocks.push(findings(&outline.findings));
    joined(blocks)
}

/// `top` limits the functions.
pub fn html(sweep: &Sweep, top: Option<usize>) -> String {
    // A page has room for more rows.
    let outline = Outline::of(sweep, top.or(Some(200)), None);
    let sentences = outline.recommendation.iter().chain(&outline.cautions);
    let page = sentences.fold(Page::new(&outline.title), |page, text| page.paragraph(text));
    let page = outline.tables.iter().fold(page.findings(&outline.findings), Page::table);
    let small_print = [LEGEND].into_iter().chain(outline.left_out.as_deref());
    small_print.fold(page, Page::paragraph).table(&outline.runs).finish()
}
