//! `untimed`: what `--latency` asked for and did not get.

use std::collections::BTreeMap;

use super::Evidence;
use crate::events::latency::Obstacle;
use crate::finding::{Code, Finding};
use crate::render::text::{counted, elided, printable};
use crate::symbols::timed::KEEP_A_CALL;

const MOST_NAMED: usize = 4;

pub(super) fn untimed(evidence: &Evidence) -> Vec<Finding> {
    let timed = &evidence.recording.timed_calls;
    let mut by_obstacle = BTreeMap::<Obstacle, Vec<&str>>::new();
    timed.untimed.iter().for_each(|(name, why)| by_obstacle.entry(*why).or_default().push(name));
    let mut findings = Vec::from_iter(by_obstacle.into_iter().map(|(obstacle, names)| {
        let (why, help) = explanation(obstacle);
        let message = format!("--latency could not time {}: {why}", listed(&names));
        Finding::warning(Code::Untimed, message, help).about(names)
    }));
    findings.extend(timed.idle_patterns.iter().map(|pattern| {
        let message =
            format!("no function that --latency `{}` matches was called", printable(pattern));
        let help = format!("check the name with `--top 0`; if it was inlined, {KEEP_A_CALL}");
        Finding::note(Code::Untimed, message, help)
    }));
    findings.extend((timed.dropped > 0).then(|| {
        let message = format!("there was no room to time {}", counted(timed.dropped, "call"));
        let help = "time fewer functions: the limits are 4,096 call sites and 262,144 nested calls";
        Finding::warning(Code::Untimed, message, help)
    }));
    findings
}

fn explanation(obstacle: Obstacle) -> (&'static str, &'static str) {
    let time_a_caller = "time a function of your own that calls it";
    match obstacle {
        Obstacle::HasVariants => ("the loader chooses among variants of its code", time_a_caller),
        Obstacle::NeedsReturnAddress => ("it needs its return address as it is", time_a_caller),
        Obstacle::Immovable => (
            "its first instructions leave no room for a jump",
            "build it with `cargo gprof build`, or time a function that calls it",
        ),
        Obstacle::IsAllocator => ("--heap watches it", "leave out `--heap`"),
        Obstacle::TooMany => ("at most 1,024 functions are timed", "narrow the pattern"),
        Obstacle::Unreached => (
            "a process ran its file without letting us change the code",
            "load a plugin by a path with a slash and no `$ORIGIN`; a sandbox must allow `mprotect`",
        ),
    }
}

fn listed(names: &[&str]) -> String {
    let shown = names.iter().take(MOST_NAMED).map(|name| elided(&printable(name), 80).to_string());
    let rest = names.len().saturating_sub(MOST_NAMED);
    Vec::from_iter(shown.chain((rest > 0).then(|| format!("and {rest} more")))).join(", ")
}
