//! `partial-run`: what `--delay` or a snapshot leaves out.

use super::Evidence;
use crate::events::facts::Snapshot;
use crate::finding::{Code, Finding};

/// `no-profile`, if all that happened was left out.
pub(super) fn all_delayed(evidence: &Evidence) -> Option<Finding> {
    let facts = evidence.facts().filter(|facts| facts.wall_seconds == 0.0)?;
    let delay = facts.delay?;
    let (why, help) = match facts.snapshot {
        Some(_) => (format!("--delay {delay:?} is not over"), "ask again later"),
        None => {
            (format!("the program ended before --delay {delay:?} was over"), "shorten the delay")
        }
    };
    Some(Finding::warning(Code::NoProfile, format!("nothing was recorded: {why}"), help))
}

pub(super) fn partial_run(evidence: &Evidence) -> Option<Finding> {
    let facts = evidence.facts().filter(|facts| facts.is_partial())?;
    if evidence.is_from_gmon() {
        let message =
            format!("--delay had no effect: {} counts from the start", evidence.gmon_runtime());
        return Some(Finding::warning(Code::PartialRun, message, evidence.use_recorder()));
    }
    let length = facts.wall_seconds;
    let snapshot = facts.snapshot.map(|snapshot| match snapshot {
        Snapshot::SoFar => format!("this is a snapshot of the first {length:.3} s of a live run"),
        Snapshot::TimeRange { from, is_cut_short } => format!(
            "this is a snapshot of {length:.3} s, from {from:.3} s into a live run{}",
            if is_cut_short { " until the program ended" } else { "" }
        ),
    });
    let delay = facts.delay.map(|delay| format!("--delay left out the program's first {delay:?}"));
    let message = Vec::from_iter(snapshot.into_iter().chain(delay)).join("\n");
    let help = match (facts.snapshot, facts.delay) {
        (Some(Snapshot::SoFar), None) => "for the present without the start-up, add `--for 10s`",
        _ if facts.wants_heap => {
            "a call that was already under way has its time but no count; `leaked` and `peak` include earlier blocks"
        }
        _ => "a call that was already under way has its time but no count",
    };
    Some(Finding::note(Code::PartialRun, message, help))
}
