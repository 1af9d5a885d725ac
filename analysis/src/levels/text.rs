//! A sweep for a terminal.

use super::Sweep;
use super::outline::{LEGEND, Outline};
use crate::render::findings;
use crate::render::prose::{Margins, hanging};
use crate::render::style::{FAINT, GOOD, STRONG, WARM};
use crate::render::table::wrapped;

/// `top` limits the functions, and `width` the columns of the tables.
pub fn render(sweep: &Sweep, top: Option<usize>, width: Option<usize>) -> String {
    let outline = Outline::of(sweep, top, width);
    let margins = Margins { first: 0, rest: 2, width };
    let lines = |sentences: &[String], style: anstyle::Style| -> String {
        sentences
            .iter()
            .map(|line| format!("{style}{}{style:#}\n", hanging(line, margins)))
            .collect()
    };
    let has_runs = !outline.runs.is_empty();
    let small_print = [LEGEND].into_iter().chain(outline.left_out.as_deref());

    let mut parts = vec![findings::render(&outline.findings, width), outline.runs.render(None)];
    parts.push(wrapped(&outline.title, STRONG, width));
    parts.extend(outline.tables.into_iter().map(|table| table.render(width)));
    if has_runs {
        parts.push(small_print.map(|sentence| wrapped(sentence, FAINT, width)).collect());
    }
    parts.push(lines(&outline.cautions, WARM));
    let style = if sweep.recommended().is_some() { GOOD.bold() } else { WARM.bold() };
    parts.push(lines(&outline.recommendation, style));
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}
