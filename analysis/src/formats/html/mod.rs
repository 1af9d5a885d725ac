//! The profile as one page. Its script draws everything from data that the page carries.

mod data;
mod excerpts;
mod frames;
mod latency;
mod measure;
mod numbers;
mod page;
mod subjects;
mod timeline;

use crate::measure::Unit;
use crate::render::figures::{self, amount_with_unit};
use crate::render::source_text::SourceTexts;
use crate::render::text::{grouped, shell_command};
use crate::render::{self, Report, stacks, summary};

pub use page::Page;
pub(crate) use page::escaped;

const STYLES: &[&str] = &[
    include_str!("assets/profile.css"),
    include_str!("assets/timeline.css"),
    include_str!("assets/latency.css"),
];
const SCRIPTS: &[&str] = &[
    include_str!("assets/data.js"),
    include_str!("assets/costs.js"),
    include_str!("assets/figures.js"),
    include_str!("assets/scene.js"),
    include_str!("assets/names.js"),
    include_str!("assets/functions.js"),
    include_str!("assets/source.js"),
    include_str!("assets/details.js"),
    include_str!("assets/flame-tree.js"),
    include_str!("assets/flames.js"),
    include_str!("assets/timeline.js"),
    include_str!("assets/latency.js"),
    include_str!("assets/profile.js"),
];

/// It needs no other file and no network.
pub fn render(report: &Report, texts: &SourceTexts) -> String {
    let page = Page::new(&summary::title(report.profile)).with_assets(STYLES, SCRIPTS).markup(
        "<div id=\"headlines\"><div id=\"measures\" role=\"group\" aria-label=\"Measure\"></div>\n",
    );
    let page = for_each_measure(page, report, |page, report| page.figures(&headlines(report)))
        .markup("</div>\n");
    let page = findings(page, report).markup(include_str!("assets/profile.html"));
    for_each_measure(page, report, footer).markup(&data::elements(report, texts)).finish()
}

/// The script shows each with the measures that it bears on. They stand beneath the buttons of the
/// measures, which would else move as they come and go.
fn findings(page: Page, report: &Report) -> Page {
    report.findings.iter().fold(page, |page, finding| {
        let measures = report.every_measure().into_iter().map(|profile| profile.measure);
        let measures = measures.filter(|&measure| render::findings::bears_on(finding, measure));
        let measures = Vec::from_iter(measures.map(|measure| measure.to_string())).join(" ");
        page.markup(&format!("<div data-measure=\"{measures}\">"))
            .findings(std::slice::from_ref(finding))
            .markup("</div>\n")
    })
}

/// The script shows each part with its own measure, and only for the whole run.
fn for_each_measure(page: Page, report: &Report, add: fn(Page, &Report) -> Page) -> Page {
    report.every_measure().into_iter().fold(page, |page, profile| {
        let start =
            format!("<div class=\"whole-run\" data-measure=\"{}\" hidden>", profile.measure);
        add(page.markup(&start), &Report { profile, ..*report }).markup("</div>\n")
    })
}

fn headlines(report: &Report) -> Vec<(&'static str, String)> {
    let profile = report.profile;
    let recorder = profile.sampling.recorder_seconds;
    let title =
        if let Unit::Other(_) = profile.unit() { "Measured" } else { profile.measure.title() };
    // Where there are several measures, their buttons have their amounts.
    let is_alone = report.other_measures.is_empty();
    let figures = [
        (title, is_alone.then(|| amount_with_unit(profile, profile.amount))),
        ("Wall time", profile.wall_seconds.map(figures::seconds)),
        ("Calls", summary::all_calls(profile).map(grouped)),
        ("Functions", profile.view.by.is_none().then(|| grouped(profile.functions.len() as u64))),
        ("Samples", profile.measure.is_sampled().then(|| grouped(profile.samples))),
        ("Profiler overhead", (recorder > 0.0).then(|| figures::run_time(profile, recorder))),
        ("Total times", summary::estimate(profile).map(|_| "estimated".to_owned())),
        ("Made with", Some(shell_command(profile.view.flags())).filter(|flags| !flags.is_empty())),
    ];
    figures.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

fn footer(mut page: Page, report: &Report) -> Page {
    let profile = report.profile;
    let (timed, remarks) = (render::latency::slowest(report), render::latency::remarks(report));
    if !timed.is_empty() {
        page = page.heading("Slowest calls").outline(&timed);
    }
    page = remarks.iter().fold(page, |page, remark| page.small_print(remark));
    if report.threads {
        page = page.heading("Threads").outline(&super::threads::table(report));
    }
    let remarks = summary::caveats(profile).chain(stacks::estimate(profile).map(str::to_owned));
    remarks.chain(summary::omitted(report)).fold(page, |page, remark| page.small_print(&remark))
}
