//! What the linked runtime says of its own profile, in the spare bytes of `gmon.out`.

use super::Evidence;
use super::advice::listed;
use crate::finding::{Code, Finding};
use crate::symbols::owner::is_runtime_soname;

/// Of the CPU time, how much must be miscounted.
const MISCOUNTED_SHARE: f64 = 0.12;
/// In standard deviations of ticks that come at random.
const BEYOND_CHANCE: f64 = 3.5;

/// `biased-samples`: the ticks do not add up to the CPU time that was used.
pub(super) fn stray_samples(evidence: &Evidence) -> Option<Finding> {
    let used = evidence.recording.linked?.used.as_secs_f64();
    let sampling = &evidence.run.sampling;
    let sampled = evidence.seconds + sampling.recorder_seconds;
    let spread = (used / f64::from(sampling.rate.max(1))).sqrt();
    if (sampled - used).abs() <= (MISCOUNTED_SHARE * used).max(BEYOND_CHANCE * spread).max(0.05) {
        return None;
    }
    let mut message = format!(
        "the shares of time may be far off: the samples come to {sampled:.2} s, and the program used \
         {used:.2} s of CPU\nthey are taken on the kernel's tick, and the program may be in step with \
         it or run between ticks; call counts are exact"
    );
    let mut libraries = evidence.program()?.libraries();
    libraries.retain(|name| !is_runtime_soname(name));
    if sampled < used && !libraries.is_empty() {
        message += &format!("\na thread that runs only in {} is not sampled", listed(libraries));
    }
    let help = format!("for times that do not rest on the tick, {}", evidence.use_recorder());
    Some(Finding::warning(Code::BiasedSamples, message, help))
}

pub(super) fn lost_calls(evidence: &Evidence) -> Option<Finding> {
    evidence.recording.linked?.has_lost_calls.then(|| {
        Finding::warning(
            Code::LossyCounts,
            "counts may be low: the linked runtime got no memory for some calls",
            "give the program more memory, or raise `ulimit -v`",
        )
    })
}
