//! What the page's script is given. `assets/data.js` describes the same shapes.

use std::collections::BTreeMap;

use serde::Serialize;

use super::excerpts::{Library, SourceData};
use super::latency::Timed;
use super::measure::MeasureData;
use super::subjects::{ROOMS, Subject, Subjects};
use super::timeline::Timeline;
use crate::costs::Order;
use crate::events::off_cpu::WaitKind;
use crate::formats::off_cpu;
use crate::measure::Measure;
use crate::render::source_text::SourceTexts;
use crate::render::{Report, figures};
use crate::symbols::source::SourceId;

/// What all measures share.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RunData {
    subjects: Vec<Subject>,
    rooms: &'static [usize],
    wait_kinds: &'static [WaitKind],
    sources: BTreeMap<SourceId, SourceData>,
    /// Each with its title and its amount in the whole run, without what was parked.
    measures: Vec<(Measure, &'static str, String)>,
    asked: Measure,
    top: Option<usize>,
    /// What each row stands for.
    row_noun: &'static str,
    /// The column that the table starts sorted by.
    order: &'static str,
    timeline: Option<Timeline>,
    timed: Vec<Timed>,
}

/// One element for the run, and one for each of its measures.
pub(super) fn elements(report: &Report, texts: &SourceTexts) -> String {
    let measures = report.every_measure();
    let timeline = Timeline::of(&measures);
    let (mut subjects, mut elements) = (Subjects::default(), String::new());
    // The measure that was asked for has the first claim on the room for source.
    for profile in [report.profile].into_iter().chain(report.other_measures) {
        let data =
            MeasureData::of(&Report { profile, ..*report }, timeline.as_ref(), &mut subjects);
        elements += &element(&format!("data-{}", profile.measure), &data);
    }
    let mut library = Library::new(report.profile, texts);
    let measures = measures.iter().map(|profile| {
        let unparked = profile.amount - off_cpu::seconds_apart(profile);
        (profile.measure, profile.measure.title(), figures::amount(profile, unparked))
    });
    let run = RunData {
        subjects: subjects.described(report.profile, &mut library),
        rooms: &ROOMS,
        wait_kinds: &WaitKind::ALL,
        sources: library.sources,
        measures: measures.collect(),
        asked: report.profile.measure,
        top: report.top.filter(|&top| top < usize::MAX),
        row_noun: report.profile.view.noun(),
        order: match report.profile.order {
            None | Some(Order::SelfAmount) => "self",
            Some(Order::TotalAmount) => "total",
            Some(Order::Calls) => "calls",
        },
        timeline,
        timed: Timed::all(report),
    };
    elements + &element("data", &run)
}

fn element(id: &str, data: &impl Serialize) -> String {
    let json = serde_json::to_string(data).expect("the data has only string keys");
    // With no `<` in it, nothing in the data can end its element.
    let json = json.replace('<', "\\u003c");
    format!("<script id=\"{id}\" type=\"application/json\">{json}</script>\n")
}
