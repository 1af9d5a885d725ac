//! The profile as one page. Its script draws everything from data that the page carries.

mod data;
mod flames;
mod page;

use crate::costs::Profile;
use crate::measure::Unit;
use crate::render::figures::{self, amount_with_unit};
use crate::render::source_text::SourceTexts;
use crate::render::{Report, stacks, summary};
use crate::text::{grouped, shell_command};

pub use page::Page;
pub(crate) use page::escaped;

const SCRIPTS: [&str; 5] = [
    include_str!("assets/data.js"),
    include_str!("assets/functions.js"),
    include_str!("assets/details.js"),
    include_str!("assets/flames.js"),
    include_str!("assets/profile.js"),
];

/// It needs no other file and no network.
pub fn render(report: &Report, texts: &SourceTexts) -> String {
    let profile = report.profile;
    let data =
        serde_json::to_string(&data::of(report, texts)).expect("the data has only string keys");
    // With no `<` in it, nothing in the data can end its element.
    let data = data.replace('<', "\\u003c");
    let mut page = Page::new(&summary::title(profile))
        .with_assets(include_str!("assets/profile.css"), &SCRIPTS)
        .findings(report.findings)
        .figures(&headline_figures(profile))
        .markup(include_str!("assets/profile.html"))
        .markup(&format!("<script id=\"data\" type=\"application/json\">{data}</script>\n"));
    if report.threads {
        page = page.heading("Threads").table(&super::threads::table(report));
    }
    let estimates = summary::estimate(profile).into_iter().chain(stacks::estimate(profile));
    let remarks = estimates.map(str::to_owned).chain(summary::omitted(report));
    remarks.fold(page, |page, remark| page.small_print(&remark)).finish()
}

fn headline_figures(profile: &Profile) -> Vec<(&'static str, String)> {
    let recorder = profile.sampling.recorder_seconds;
    let title =
        if let Unit::Other(_) = profile.unit() { "Measured" } else { profile.measure.title() };
    let figures = [
        (title, Some(amount_with_unit(profile, profile.amount))),
        ("Wall time", profile.wall_seconds.map(figures::seconds)),
        ("Calls", Some(figures::calls(summary::all_calls(profile)))),
        ("Functions", Some(grouped(profile.functions.len() as u64))),
        ("Samples", Some(grouped(profile.samples))),
        ("Spent counting", (recorder > 0.0).then(|| figures::run_time(profile, recorder))),
        ("Total times", summary::estimate(profile).map(|_| "estimated".to_owned())),
        ("Made with", Some(shell_command(profile.view.flags())).filter(|flags| !flags.is_empty())),
    ];
    figures.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}
