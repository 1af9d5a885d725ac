//! A sweep for scripts.

use serde::Serialize;

use super::{Attempt, Sweep};
use crate::formats::json::{Document, SCHEMA, to_text};
use crate::render::Report;

#[derive(Serialize)]
struct SweepDocument<'a> {
    schema: u64,
    recommended: Option<&'a str>,
    levels: Vec<LevelEntry<'a>>,
}

#[derive(Serialize)]
struct LevelEntry<'a> {
    level: &'a str,
    #[serde(flatten)]
    outcome: Outcome<'a>,
    profile: Option<Document>,
    #[serde(skip_serializing_if = "Option::is_none")]
    no_inline: Option<RetryEntry<'a>>,
}

/// A report, with the outcome among its fields.
#[derive(Serialize)]
struct RetryEntry<'a> {
    #[serde(flatten)]
    outcome: Outcome<'a>,
    #[serde(flatten)]
    profile: Option<Document>,
}

#[derive(Serialize)]
struct Outcome<'a> {
    verdict: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    run: Option<String>,
    exit_status: Option<u8>,
    output_differs: Option<bool>,
}

/// `top` limits the functions of each report.
pub fn render(sweep: &Sweep, top: Option<usize>) -> String {
    let report = |attempt: &Attempt| {
        let trial = attempt.trial()?;
        Some(Document::of(&Report { top, ..Report::whole(&trial.profile, &trial.findings) }))
    };
    let levels = sweep.levels.iter().map(|level| LevelEntry {
        level: &level.name,
        outcome: outcome(sweep, &level.attempt),
        profile: report(&level.attempt),
        no_inline: (level.no_inline.as_ref())
            .map(|retry| RetryEntry { outcome: outcome(sweep, retry), profile: report(retry) }),
    });
    let recommended = sweep.recommended().map(|level| level.name.as_str());
    to_text(&SweepDocument { schema: SCHEMA, recommended, levels: levels.collect() })
}

fn outcome<'a>(sweep: &Sweep, attempt: &'a Attempt) -> Outcome<'a> {
    let behaviour = attempt.trial().and_then(|trial| trial.behaviour);
    Outcome {
        verdict: sweep.verdict(attempt).to_string(),
        error: attempt.error(),
        run: attempt.trial().map(|trial| trial.folder.to_string_lossy().into_owned()),
        exit_status: behaviour.map(|behaviour| behaviour.ending.status()),
        output_differs: (behaviour.zip(sweep.reference()))
            .map(|(own, (_, other))| (own.stdout, own.stderr) != (other.stdout, other.stderr)),
    }
}
