//! Why times can mislead: `few-samples`, `unsampled-time`, `counting-overhead`.

use super::Evidence;
use super::advice::{listed, percent};
use super::evidence::largest_first;
use crate::costs::Profile;
use crate::finding::{Code, Finding};
use crate::measure::{Measure, Unit};
use crate::render::text::{counted, grouped};
use crate::symbols::owner::is_runtime_soname;

pub(super) const ENOUGH_SAMPLES: u64 = 50;
/// What a suggested `--repeat` aims for, with room for runs that differ.
const AIMED_SAMPLES: f64 = 200.0;
/// Fewer say too little about how many a run gets.
const TELLING_SAMPLES: u64 = 5;
const MOST_REPEATS: f64 = 5_000.0;
/// Less than this is the noise of starting a process.
const NOTABLE_SECONDS: f64 = 0.1;
const MOST_SECONDS_FOR_A_COUNT: f64 = 1e-6;
const LARGE_SHARE: f64 = 0.25;
/// The range of what glibc's `mcount` costs on current processors.
const SECONDS_FOR_A_COUNT: [f64; 2] = [5e-9, 25e-9];

pub(super) fn few_samples(evidence: &Evidence) -> Option<Finding> {
    let worth = worth_in_equal_samples(evidence);
    if evidence.samples >= ENOUGH_SAMPLES && worth >= ENOUGH_SAMPLES as f64 - 0.5 {
        return None;
    }
    if matches!(evidence.origin, super::Origin::Files(sum) if sum.total.samples.keys().all(|histogram| histogram.bins == 0))
    {
        let message = "the file has no histogram, so there are counts but no times";
        return Some(Finding::note(
            Code::FewSamples,
            message,
            "for times, turn on the runtime's sampling timer",
        ));
    }
    let message = match evidence.samples {
        0 => "no samples were taken, so there are no times; call counts do not depend on samples"
            .to_owned(),
        samples @ ENOUGH_SAMPLES.. if 2.0 * worth < samples as f64 => format!(
            "most of the time is in a few coarse samples of the kernel's, so {} are worth only {worth:.0}, and the shares of time are noise",
            counted(samples, "sample")
        ),
        samples => format!(
            "with {}, the shares of time are noise; call counts do not depend on samples",
            counted(samples, "sample")
        ),
    };
    let is_dynamic = evidence.program().is_some_and(|program| !program.is_static);
    let is_blind = is_dynamic
        && evidence.is_from_gmon()
        && !evidence.has_linked_runtime()
        && !evidence.is_from_other_runtime();
    let help = match evidence.facts() {
        _ if unseen_seconds(evidence) > NOTABLE_SECONDS.max(evidence.seconds) => {
            format!("its time went where {} takes no samples: {}", evidence.gmon_runtime(), evidence.use_recorder())
        }
        None if is_blind => format!(
            "if the program ran for a second or more, its time is in shared libraries or the kernel, which this file cannot show: {}\n\
             if not, add up several runs: `GMON_OUT_PREFIX=gmon.out` keeps a file for each",
            evidence.use_recorder()
        ),
        None => "give the program more work, or add up several runs: `GMON_OUT_PREFIX=gmon.out` keeps a file for each".to_owned(),
        Some(facts) if facts.snapshot.is_some() => "put the program under load, and take a longer time range with `--for`".to_owned(),
        Some(facts) if facts.timed_out => "give the program more work, or a longer `--duration`".to_owned(),
        Some(facts) => {
            // The run's CPU time may be that of programs which are left out.
            let rate = f64::from(evidence.run.sampling.rate);
            let expected = (facts.cpu_seconds * rate / 2.0).min(TELLING_SAMPLES as f64);
            let is_telling = evidence.samples >= TELLING_SAMPLES;
            let samples = if is_telling { worth_in_equal_samples(evidence) } else { expected };
            let repeats = (AIMED_SAMPLES / samples * f64::from(facts.repeats.max(1))).min(MOST_REPEATS);
            let step = 10_f64.powf(repeats.log10().floor());
            let round = format!("{}", (repeats / step).ceil() * step);
            format!("give the program more work, or add up several runs with {}", evidence.again_with(&["--repeat", &round]))
        }
    };
    Some(Finding::warning(Code::FewSamples, message, help))
}

/// `few-samples` for a time range of a run, whose own findings are about all of it.
pub fn thin_time_range(profile: &Profile) -> Option<Finding> {
    let is_thin = profile.measure.is_clocked() && profile.samples < ENOUGH_SAMPLES;
    let samples = counted(profile.samples, "sample");
    let message = format!("with {samples} in this time range, the shares of time are noise");
    (is_thin && profile.time_range.is_some())
        .then(|| Finding::warning(Code::FewSamples, message, "move --from and --to further apart"))
}

/// How many samples of one weight would tell the shares as well as the run's do.
fn worth_in_equal_samples(evidence: &Evidence) -> f64 {
    if evidence.run.sampling.clock.is_none() {
        return evidence.samples as f64;
    }
    let times = evidence.run.sums_of(Measure::Cpu).map(|(_, time)| time);
    let variance: f64 = times.map(|time| time.amount.powi(2) / time.samples.max(1) as f64).sum();
    evidence.seconds.powi(2) / variance
}

/// The CPU time that a `gmon.out` is known to lack.
fn unseen_seconds(evidence: &Evidence) -> f64 {
    let seen = evidence.seconds + evidence.run.sampling.recorder_seconds;
    match (evidence.recording.linked, evidence.facts()) {
        (Some(linked), _) => linked.used.as_secs_f64() - seen,
        (None, Some(facts)) if evidence.is_from_gmon() && !facts.paused => {
            facts.cpu_seconds - seen - all_calls(evidence) * SECONDS_FOR_A_COUNT[1]
        }
        _ => 0.0,
    }
}

pub(super) fn unsampled_time(evidence: &Evidence) -> Option<Finding> {
    let libraries = evidence.program().filter(|_| evidence.is_from_gmon())?.libraries();
    let libraries: Vec<_> = libraries.iter().filter(|name| !is_runtime_soname(name)).collect();
    let help = format!("to see all of it, {}", evidence.use_recorder());
    if evidence.recording.linked.is_some() {
        let message = format!(
            "the time in {} is billed to the functions that called it, and the calls there are not counted",
            listed(&libraries)
        );
        let note =
            (!libraries.is_empty()).then(|| Finding::note(Code::UnsampledTime, message, help));
        return super::linked::stray_samples(evidence).or(note);
    }
    let Some(facts) = evidence.facts() else {
        let message = format!(
            "a gmon.out has none of the time or the calls in shared libraries: {}",
            listed(&libraries)
        );
        return (!libraries.is_empty()).then(|| Finding::note(Code::UnsampledTime, message, help));
    };
    let seen = evidence.seconds + evidence.run.sampling.recorder_seconds;
    (unseen_seconds(evidence) > NOTABLE_SECONDS.max(facts.cpu_seconds * LARGE_SHARE)).then(|| {
        let places = libraries.iter().map(|name| name.as_str()).chain(["the C library", "the kernel"]);
        let message = format!(
            "glibc's runtime saw {seen:.2} s of the {:.2} s of CPU that the program used\nit does not sample in {}",
            facts.cpu_seconds,
            listed(places)
        );
        Finding::warning(Code::UnsampledTime, message, help)
    })
}

pub(super) fn counting_overhead(evidence: &Evidence) -> Option<Finding> {
    let (calls, sampling) = (all_calls(evidence), &evidence.run.sampling);
    let is_measured = !evidence.is_from_gmon()
        || evidence.is_from_other_runtime()
        || evidence.has_linked_runtime()
        || sampling.recorder_seconds > 0.0;
    // The recorder also spends time on starting threads and on samples, which bends no share.
    let measured = sampling.recorder_seconds.min(calls * MOST_SECONDS_FOR_A_COUNT);
    let seconds = if is_measured { measured } else { calls * SECONDS_FOR_A_COUNT[0] };
    let share = seconds / (seconds + evidence.seconds);
    let has_times = sampling.unit == Unit::Seconds && evidence.samples > 0;
    if !has_times || calls == 0.0 || seconds < NOTABLE_SECONDS / 2.0 || share < LARGE_SHARE {
        return None;
    }
    let counts =
        evidence.calls.iter().enumerate().map(|(function, &calls)| (function, calls as f64));
    let most_called = largest_first(counts.filter(|&(_, of_function)| of_function >= calls / 20.0));
    let names: Vec<&str> =
        most_called.iter().map(|&(function, _)| evidence.name(function)).collect();
    let mut message = format!(
        "counting {} calls took {}{} of the time, so tiny functions look heavier than they are",
        grouped(calls as u64),
        if is_measured { "" } else { "an estimated " },
        percent(share)
    );
    if !names.is_empty() {
        message += &format!("\nmost called: {}", listed(&names));
    }
    let finding = match evidence.is_from_gmon() && !evidence.has_linked_runtime() {
        true => Finding::warning(
            Code::CountingOverhead,
            message,
            format!("our recorder counts far faster: {}", evidence.use_recorder()),
        ),
        false => Finding::note(
            Code::CountingOverhead,
            message,
            "the counts are exact, and the profiler's own time is left out; check a tiny function's share against a build without -pg",
        ),
    };
    Some(finding.about(names))
}

fn all_calls(evidence: &Evidence) -> f64 {
    evidence.calls.iter().map(|&calls| calls as f64).sum()
}
