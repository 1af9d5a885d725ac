//! `biased-samples`: only the kernel's tick was at hand, and the program's rhythm defeats it.
//!
//! A tick that is fair to a process finds it running about as often as its CPU time says. One that
//! the process is in step with, or that comes while others have the core, does not.

use super::Evidence;
use crate::events::Clock;
use crate::events::facts::Rhythm;
use crate::finding::{Code, Finding};
use crate::render::text::grouped;

/// A program that sleeps less often for each second of CPU time has bursts of many ticks.
const SLEEPS_IN_A_SECOND: f64 = 25.0;
/// Of a process's time, what must be miscounted; of the run's, what that process must have.
const MISCOUNTED_SHARE: f64 = 0.12;
const NOTABLE_SHARE: f64 = 0.2;

pub(super) fn biased_samples(evidence: &Evidence) -> Option<Finding> {
    let (facts, clock) = (evidence.facts()?, evidence.run.sampling.clock?);
    if matches!(clock, Clock::Precise | Clock::Timer) {
        return None;
    }
    let is_recorded = |rhythm: &&Rhythm| {
        evidence.run.threads.iter().any(|thread| thread.pid == rhythm.pid)
            || evidence.run.calls.iter().any(|calls| calls.pid == rhythm.pid)
    };
    let recorded = facts.rhythms.iter().filter(is_recorded);
    let used: f64 = recorded.clone().map(|rhythm| rhythm.used).sum();
    let defeated = recorded.filter(|rhythm| is_miscounted(rhythm));
    let worst = defeated.clone().max_by(|one, other| one.gaps.total_cmp(&other.gaps))?;
    let is_notable = defeated.map(|rhythm| rhythm.used).sum::<f64>() >= NOTABLE_SHARE * used;
    if !is_notable || (facts.sleeps as f64) < SLEEPS_IN_A_SECOND * used {
        return None;
    }

    let ticks = |seconds: f64| grouped((seconds / worst.tick).round() as u64);
    let (due, ticked) = (ticks(worst.used), ticks(worst.ticked));
    let seen = if (worst.ticked - worst.used).abs() > worst.gaps / 2.0 {
        format!("{ticked} ticks found it running where {due} were due")
    } else {
        format!(
            "of {due} ticks that were due, {} fell in the wrong part of the run",
            ticks(worst.gaps / 2.0)
        )
    };
    let message = format!(
        "the shares of time may be far off: they were sampled on the kernel's tick, \
         and the program is in step with it or runs between ticks\n{seen}; call counts are exact"
    );
    let help = match clock {
        Clock::Mixed => {
            "some threads had no precise clock: allow perf_event (`sysctl kernel.perf_event_paranoid=2`); if it is allowed, raise `ulimit -l` or profile with fewer threads"
        }
        _ => {
            "timers cannot serve a program that has writable code or its own seccomp filter, so allow a perf_event clock: `sysctl kernel.perf_event_paranoid=2`, and in Docker `--cap-add PERFMON`"
        }
    };
    Some(Finding::warning(Code::BiasedSamples, message, help))
}

/// Whether the gaps are both large and beyond chance.
fn is_miscounted(rhythm: &Rhythm) -> bool {
    // Ticks that come at random miss by this over a whole run, and by less in each window.
    let spread = (rhythm.used * rhythm.tick).sqrt();
    let by_chance = spread * (0.8 * f64::from(rhythm.windows).sqrt() + 2.0);
    let overall = (rhythm.ticked - rhythm.used).abs();
    let least = MISCOUNTED_SHARE * rhythm.used;
    rhythm.gaps > least.max(by_chance) || overall > least.max(3.5 * spread)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_counts_only_beyond_chance() {
        let rhythm = |used, ticked, gaps, windows| Rhythm {
            pid: 1,
            used,
            ticked,
            gaps,
            windows,
            tick: 0.004,
        };
        assert!(is_miscounted(&rhythm(2.24, 4.0, 1.76, 9)));
        assert!(is_miscounted(&rhythm(2.24, 2.24, 1.2, 9)));
        assert!(!is_miscounted(&rhythm(2.24, 2.1, 0.3, 9)));
        assert!(!is_miscounted(&rhythm(0.25, 0.19, 0.06, 1)));
    }
}
