//! A flame graph as SVG, drawn by inferno.

use inferno::flamegraph::color::{BackgroundColor, PaletteMap, StrokeColor};
use inferno::flamegraph::{self, Options};

use super::folded;
use super::html::escaped;
use crate::costs::Profile;
use crate::render::names::LONGEST;
use crate::render::startup::Startup;
use crate::render::ticks::Ticks;
use crate::render::{Report, findings, palette, stacks, summary, threads};
use crate::text::elided;

const TITLE_COLUMNS: usize = 80;

/// One SVG file, with its own script for zooming and searching.
pub fn render(report: &Report) -> String {
    let profile = report.profile;
    let estimated = stacks::estimate(profile).map_or("", |_| " (estimated stacks)");
    let remarks = [summary::totals(profile) + "."]
        .into_iter()
        .chain(summary::view(profile))
        .chain(summary::omitted(report));
    let remarks = remarks.chain(report.findings.iter().map(findings::label));

    let names = folded::frame_names(profile, LONGEST);
    let mut colours = colours(profile, &names);
    let mut options = Options::default();
    options.title = elided(&summary::title(profile), TITLE_COLUMNS) + estimated;
    options.subtitle = Some(remarks.collect::<Vec<_>>().join(" "));
    options.count_name = Ticks::microseconds(profile).unit;
    options.palette_map = Some(&mut colours);
    options.bgcolors = Some(BackgroundColor::Flat([255; 3].into()));
    options.stroke_color = StrokeColor::Color([255; 3].into());
    options.frame_height = 18;

    let lines = folded::lines(report, &names, &Startup::of(profile));
    let mut svg = Vec::new();
    match flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), &mut svg) {
        Ok(()) => String::from_utf8_lossy(&svg).into_owned(),
        // Writing to memory cannot fail, so there was nothing to draw.
        Err(_) => notice(report),
    }
}

fn colours(profile: &Profile, names: &[String]) -> PaletteMap {
    let mut colours = PaletteMap::default();
    let (root, groups) = (String::new(), profile.threads.iter().flat_map(threads::frames));
    for group in groups.chain([root]) {
        colours.insert(group, palette::GROUP.into());
    }
    for (name, function) in names.iter().cloned().zip(&profile.functions) {
        colours.insert(name, palette::flame(profile, function).into());
    }
    colours
}

/// A picture that says why there are no flames.
fn notice(report: &Report) -> String {
    let mut lines = vec![format!("{}: no time was sampled", summary::title(report.profile))];
    for finding in report.findings {
        lines.extend([findings::headline(finding), format!("help: {}", finding.help)]);
    }
    let text = lines.iter().zip(1..).map(|(line, row)| {
        format!("<text x=\"16\" y=\"{}\">{}</text>\n", 8 + 24 * row, escaped(line))
    });
    let width = lines.iter().map(|line| line.chars().count()).max().unwrap_or(0) * 9 + 32;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{}\" \
         font-family=\"monospace\" font-size=\"14\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{}</svg>\n",
        32 + 24 * lines.len(),
        text.collect::<String>()
    )
}
