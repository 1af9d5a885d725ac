//! A flame graph as SVG, drawn by inferno.

mod towers;

use inferno::flamegraph::color::{BackgroundColor, PaletteMap, StrokeColor};
use inferno::flamegraph::{self, Options};

use super::folded;
use super::html::escaped;
use crate::costs::Profile;
use crate::finding::Level;
use crate::render::names::LONGEST;
use crate::render::table::broken;
use crate::render::text::{counted, elided};
use crate::render::ticks::Ticks;
use crate::render::{Report, findings, palette, stacks, summary, threads};
use towers::Towers;

const TITLE_COLUMNS: usize = 80;
/// What a window of 800 pixels has room for.
const NOTE_COLUMNS: usize = 105;
const NOTE_HEIGHT: usize = 17;

/// Inferno's own search is nearly invisible.
const SEARCH_STYLE: &str = "<style>#search { opacity: 1; fill: #1d5fd1; }</style>";
const SEARCH_SCRIPT: &str = include_str!("search.js");

/// One SVG file, with its own script for zooming and searching.
pub fn render(report: &Report) -> String {
    let profile = report.profile;
    let estimated = stacks::estimate(profile).map_or("", |_| " (estimated stacks)");
    let warnings = report.findings.iter().filter(|finding| finding.level == Level::Warning);
    let pointer = match warnings.count() as u64 {
        0 => String::new(),
        count => format!(" See {} below.", counted(count, "warning")),
    };

    let names = folded::frame_names(profile, LONGEST);
    let (towers, mut has_folds) = (Towers::of(report, &names), false);
    let lines = folded::lines(report, |frames| {
        let (path, is_folded) = towers.path(frames);
        has_folds |= is_folded;
        path
    });
    let mut colours = colours(profile, &names, &towers);
    let mut options = Options::default();
    options.title = elided(&summary::title(profile), TITLE_COLUMNS) + estimated;
    options.subtitle = Some(format!("{}.{pointer}", summary::totals(profile)));
    options.count_name = Ticks::microseconds(profile).unit;
    options.palette_map = Some(&mut colours);
    options.bgcolors = Some(BackgroundColor::Flat([255; 3].into()));
    options.stroke_color = StrokeColor::Color([255; 3].into());
    options.search_color = "#cfa6f7".parse().expect("a valid colour");
    options.frame_height = 18;

    let mut svg = Vec::new();
    match flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), &mut svg) {
        Ok(()) => finished(&String::from_utf8_lossy(&svg), &footnotes(report, has_folds)),
        // Writing to memory cannot fail, so there was nothing to draw.
        Err(_) => notice(report),
    }
}

fn footnotes(report: &Report, has_folds: bool) -> Vec<String> {
    let remarks = summary::caveats(report.profile).chain(summary::omitted(report));
    let remarks = remarks.chain(has_folds.then(|| towers::KEY.to_owned()));
    let notes = report.findings.iter().map(findings::headline).chain(remarks);
    notes.flat_map(|note| broken(&note, NOTE_COLUMNS)).collect()
}

/// Inferno's picture with our search, made taller for the lines of `notes`.
fn finished(svg: &str, notes: &[String]) -> String {
    let stated = svg.split_once(" height=\"").and_then(|(_, rest)| rest.split_once('"'));
    let old: usize = stated.and_then(|(height, _)| height.parse().ok()).unwrap_or(0);
    let new = old + NOTE_HEIGHT * notes.len() + if notes.is_empty() { 0 } else { NOTE_HEIGHT / 2 };
    // The picture states its height, and so do its view box and its background.
    let svg = svg
        .replacen(&format!(" height=\"{old}\""), &format!(" height=\"{new}\""), 2)
        .replacen(&format!(" {old}\" xmlns="), &format!(" {new}\" xmlns="), 1);
    let notes = notes.iter().zip(1..).map(|(line, row)| {
        let y = old + NOTE_HEIGHT * row - NOTE_HEIGHT / 4;
        format!("<text class=\"note\" x=\"10\" y=\"{y}\" fill=\"#555\">{}</text>\n", escaped(line))
    });
    let picture = svg.trim_end().strip_suffix("</svg>").unwrap_or(&svg);
    let script = format!("<script><![CDATA[\n{SEARCH_SCRIPT}]]></script>");
    format!("{picture}\n{}{SEARCH_STYLE}\n{script}\n</svg>\n", notes.collect::<String>())
}

fn colours(profile: &Profile, names: &[String], towers: &Towers) -> PaletteMap {
    let mut colours = PaletteMap::default();
    let (root, groups) = (String::new(), profile.threads.iter().flat_map(threads::frames));
    for group in groups.chain([root]).chain(towers.fold_names().cloned()) {
        colours.insert(group, palette::GROUP.into());
    }
    for (name, function) in names.iter().cloned().zip(&profile.functions) {
        colours.insert(name, palette::flame(profile, function).into());
    }
    colours
}

/// A picture that says why there are no flames.
fn notice(report: &Report) -> String {
    let (title, noun) = (summary::title(report.profile), report.profile.measure.noun());
    let mut lines = vec![format!("{title}: this profile holds no {noun}")];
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
