//! What the runtime could not do: `no-profile`, `lossy-counts` and `basic-runtime`.

use super::{Evidence, Origin};
use super::{clauses, linked};
use crate::finding::{Code, Finding, Level};
use crate::render::text::printable;

const THREAD_STARTERS: [&str; 5] = [
    "pthread_create",
    "thrd_create",
    "GOMP_parallel",
    "__kmpc_fork_call",
    "_ZNSt6thread15_M_start_thread",
];

impl Evidence<'_> {
    /// Whether the runtime that writes the program's `gmon.out` is ours, and not glibc's.
    pub(super) fn has_linked_runtime(&self) -> bool {
        self.program().is_some_and(|program| program.linked_hooks.is_some())
    }

    pub(super) fn gmon_runtime(&self) -> &'static str {
        if self.has_linked_runtime() { "the linked runtime" } else { "glibc's runtime" }
    }
}

pub(super) fn no_profile(evidence: &Evidence) -> Option<Finding> {
    let why = &clauses::of_nothing_written(evidence.facts()?.nothing_written.as_ref()?);
    let help = match evidence.is_from_gmon() {
        true => format!("our recorder keeps the profile however a program ends: {}", evidence.use_recorder()),
        false => "check that the command starts a dynamically linked program, and does not drop LD_PRELOAD".to_owned(),
    };
    Some(Finding::warning(
        Code::NoProfile,
        format!("nothing was recorded: {}", printable(why)),
        help,
    ))
}

pub(super) fn basic_runtime(evidence: &Evidence) -> Option<Finding> {
    let why = &clauses::of_fallback(evidence.facts()?.fallback.as_ref()?);
    let message = format!(
        "{} was used, because {}; total times are estimated",
        evidence.gmon_runtime(),
        printable(why)
    );
    Some(Finding::note(
        Code::BasicRuntime,
        message,
        format!("for measured stacks, {}", evidence.use_recorder()),
    ))
}

pub(super) fn lossy_counts(evidence: &Evidence) -> Vec<Finding> {
    let exact = || format!("for exact counts, {}", evidence.use_recorder());
    let warning =
        |message: String, help: String| Finding::warning(Code::LossyCounts, message, help);
    let mut findings = Vec::from_iter(linked::lost_calls(evidence));
    match evidence.origin {
        Origin::Run(facts) => {
            if evidence.is_from_gmon() && !evidence.has_linked_runtime() && facts.most_threads > 1 {
                let message = format!(
                    "counts may be low: the program ran {} threads, and glibc's runtime drops calls that overlap",
                    facts.most_threads
                );
                findings.push(warning(message, exact()));
            }
            if !facts.losses.is_empty() {
                let losses = facts.losses.iter().map(clauses::of_loss);
                let losses: Vec<_> = losses.map(|loss| printable(&loss).into_owned()).collect();
                let help = if evidence.is_from_gmon() {
                    exact()
                } else {
                    "remove that cause and run again; if what was lost does not matter, `--allow lossy-counts` accepts it".to_owned()
                };
                findings.push(warning(format!("counts may be off: {}", losses.join("\n")), help));
            }
        }
        Origin::Files(_) if evidence.has_linked_runtime() => {}
        Origin::Files(_) if evidence.run.calls.is_empty() || evidence.is_from_other_runtime() => {}
        Origin::Files(sum) => {
            if sum.program.uses_any(&THREAD_STARTERS) {
                let (level, verb) = if has_second_root(evidence) {
                    (Level::Warning, "starts")
                } else {
                    (Level::Note, "can start")
                };
                let message = format!(
                    "counts may be low: {} {verb} threads, and glibc's runtime drops calls that overlap",
                    evidence.program_name()
                );
                findings.push(Finding { level, ..warning(message, exact()) });
            }
            if sum.files.len() > 1 && sum.program.can_fork() {
                let message = "counts may be high: the program can fork, and a child's file repeats what its parent did before";
                findings.push(Finding::note(Code::LossyCounts, message, exact()));
            }
        }
    }
    findings
}

/// A thread's first function is called from the C library, so it makes calls and has none.
fn has_second_root(evidence: &Evidence) -> bool {
    let mut callers =
        evidence.run.calls.iter().filter_map(|calls| Some(evidence.run.host(calls.site?)));
    callers.any(|caller| {
        let is_rust = evidence.build_info.functions[caller]
            .unit
            .as_ref()
            .is_some_and(|unit| !unit.is_c_family);
        evidence.calls[caller] == 0 && evidence.name(caller) != "main" && !is_rust
    })
}
