//! The findings of a recording that was made from outside, as by `attach`.

use super::advice::percent;
use super::sampling::ENOUGH_SAMPLES;
use super::{Evidence, awaits, instrumentation, off_cpu, symbols};
use crate::events::facts::{Outside, Sight};
use crate::events::off_cpu::Obstacle;
use crate::finding::{Code, Finding, Level};
use crate::render::text::{counted, printable, shell_command};

/// Of the CPU time, what is worth a note and what a warning if it has no stacks.
const NOTABLE_SHARE: f64 = 0.03;
const LARGE_SHARE: f64 = 0.1;

pub(super) fn all(evidence: &Evidence, outside: &Outside) -> Vec<Finding> {
    let mut findings = Vec::from_iter(unseen_stacks(evidence, outside));
    findings.extend(symbols::no_symbols(evidence));
    findings.extend(off_cpu::mostly_waiting(evidence));
    findings.extend(few_samples(evidence, outside));
    findings.extend(unseen_waits(evidence, outside));
    findings.extend(awaits::awaits_unseen(evidence));
    findings.extend(evidence.facts().filter(|facts| facts.wants_heap).map(|_| {
        let message =
            "no allocation was recorded, since the recorder cannot be loaded into this program";
        Finding::warning(Code::HeapUnseen, message, "link it dynamically, with glibc")
    }));
    findings.extend(match outside.pid {
        Some(_) => Some(Finding::note(
            Code::NotInstrumented,
            "attach counts no calls",
            "for counts, start it with `cargo gprof run`, or `cargo gprof build -- make` and `cargo gprof exec`",
        )),
        None => instrumentation::whole_program(evidence),
    });
    findings.sort_by_key(|finding| finding.level);
    findings
}

fn unseen_stacks(evidence: &Evidence, outside: &Outside) -> Option<Finding> {
    let share = Some(evidence.share(outside.unseen_seconds)).filter(|&it| it >= NOTABLE_SHARE)?;
    let (why, help) = match outside.sight {
        Sight::Nothing => ("the kernel does not let this user sample it".to_owned(), more_rights(outside)),
        _ if outside.lost_samples as f64 > evidence.samples as f64 * share / 2.0 => (
            format!("{} came while we had no core", counted(outside.lost_samples, "sample")),
            "give a lower `--rate`".to_owned(),
        ),
        Sight::UserCode => (
            "this user may not sample in the kernel, where it was spent unless threads were very short".to_owned(),
            more_rights(outside),
        ),
        Sight::Everything => (
            "it was spent in threads that were too short to sample, or with interrupts off".to_owned(),
            "give a higher `--rate`".to_owned(),
        ),
    };
    let message = format!("{} of the CPU time is in `[stack unseen]`: {why}", percent(share));
    let level = if share >= LARGE_SHARE { Level::Warning } else { Level::Note };
    Some(Finding { level, ..Finding::warning(Code::UnsampledTime, message, help) })
}

fn unseen_waits(evidence: &Evidence, outside: &Outside) -> Option<Finding> {
    let mut finding = off_cpu::waits_unseen(evidence)?;
    let was_refused =
        evidence.facts()?.unseen_waits.iter().any(|it| matches!(it, Obstacle::Refused(_)));
    if was_refused && outside.pid.is_some() {
        finding.help = more_rights(outside);
    }
    Some(finding)
}

fn few_samples(evidence: &Evidence, outside: &Outside) -> Option<Finding> {
    (outside.sight != Sight::Nothing && evidence.samples < ENOUGH_SAMPLES).then(|| {
        let message = format!(
            "with {}, the shares of CPU time are noise",
            counted(evidence.samples, "sample")
        );
        let help = match outside.pid {
            Some(_) => "put the process under load, or record for longer",
            None => "give the program more work, or add up several runs with `--repeat`",
        };
        Finding::warning(Code::FewSamples, message, help)
    })
}

/// The one command that gets the rest. `sudo` seldom has Cargo's folder on its `PATH`.
fn more_rights(outside: &Outside) -> String {
    match outside.pid {
        _ if outside.is_root => "in a container, add `--cap-add SYS_ADMIN --cap-add SYS_PTRACE` to `docker run`, or attach from the host".to_owned(),
        Some(pid) => {
            let us = shell_command([outside.command.to_string_lossy()]);
            format!("`sudo {} attach {pid}` gets the rest", printable(&us))
        }
        None => "build it with `cargo gprof build -- make` or the like, or run `sudo sysctl kernel.perf_event_paranoid=1`".to_owned(),
    }
}
