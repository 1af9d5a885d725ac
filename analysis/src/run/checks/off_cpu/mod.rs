//! Off-CPU time: `mostly-waiting` and `waits-unseen`.

mod workers;

use rustc_hash::FxHashSet;

use super::Evidence;
use super::evidence::largest_first;
use crate::costs::Waits;
use crate::events::Key;
use crate::events::off_cpu::{Obstacle, WaitKind};
use crate::finding::{Code, Finding};
use crate::measure::Measure;
use crate::render::text::{counted, printable};
use crate::render::threads::label;
use crate::symbols::symbolized::FunctionId;

/// Less than this is the noise of starting a process.
const NOTABLE_SECONDS: f64 = 0.2;
/// Of a thread's own time, and then of the run's wall time for all such threads together.
const NOTABLE_IN_A_THREAD: f64 = 0.25;
const NOTABLE_IN_A_RUN: f64 = 0.1;
/// Of a thread's time, where the whole program waits.
const WORTH_NAMING: f64 = 0.02;
const MOST_NAMED: usize = 3;

/// A thread that waits for a notable part of its time.
struct Waiter {
    thread: usize,
    seconds: f64,
    longest: (FunctionId, WaitKind),
}

/// A warning if the whole program mostly waits, and a note if only some of its threads do.
pub(super) fn mostly_waiting(evidence: &Evidence) -> Option<Finding> {
    let facts = evidence.facts()?;
    let notable = NOTABLE_SECONDS * f64::from(facts.repeats.max(1));
    let has_waits = evidence.run.more_measures.contains(&Measure::Wait);
    let ready: f64 = evidence.run.sums_of(Measure::Ready).map(|(_, sum)| sum.amount).sum();
    let queued = if has_waits { ready.min(facts.queued_seconds) } else { facts.queued_seconds };
    let asleep = facts.wall_seconds - facts.cpu_seconds - queued;
    let is_whole_program = asleep > notable.max(facts.cpu_seconds);
    let least_share = if is_whole_program { WORTH_NAMING } else { NOTABLE_IN_A_THREAD };
    let mut waits = Waits::of(evidence.run);
    let idle = if has_waits {
        workers::likely_idle(evidence.run, &mut waits)
    } else {
        FxHashSet::default()
    };
    let holds_up = |key, kind: WaitKind| kind.holds_up() && !idle.contains(&key);
    let mut waiters = waiters(evidence, &mut waits, holds_up, least_share);
    let waited: f64 = waiters.iter().map(|waiter| waiter.seconds).sum();
    if !is_whole_program && waited < notable.max(NOTABLE_IN_A_RUN * facts.wall_seconds) {
        return None;
    }
    if waiters.is_empty() {
        waiters = self::waiters(evidence, &mut waits, |_, _| true, least_share);
    }

    let mut message = match is_whole_program {
        true => format!(
            "the program used {:.2} s of CPU in {:.2} s; for {:.2} s, all its threads were waiting at once",
            facts.cpu_seconds, facts.wall_seconds, asleep
        ),
        false => format!(
            "{} spent {waited:.2} s waiting, which CPU time does not show",
            counted(waiters.len() as u64, "thread")
        ),
    };
    let named = &waiters[..waiters.len().min(MOST_NAMED)];
    message.extend(named.iter().map(|waiter| format!("\n{}", waiter.describe(evidence))));
    if waiters.len() > named.len() {
        message +=
            &format!("\nand {}", counted((waiters.len() - named.len()) as u64, "more thread"));
    }
    let showing = |measure| match facts.snapshot {
        Some(_) => format!("`cargo gprof snapshot --measure {measure}`"),
        None => evidence.report_with(&["--measure", measure]),
    };
    let cure = match has_waits {
        true if evidence.run.more_measures.contains(&Measure::Await) => format!(
            "{} shows what its tasks await, and `--measure wait` what blocks its threads",
            showing("await")
        ),
        true => format!("{} shows where", showing("wait")),
        false if evidence.is_from_gmon() => {
            format!("to see where with `--measure wait`, {}", evidence.use_recorder())
        }
        false if facts.unseen_waits.is_empty() => {
            "to see where with `--measure wait`, run it without `--no-waits`".to_owned()
        }
        false => "`strace -f -w -c PROGRAM` shows what it waits for".to_owned(),
    };
    let finding = match is_whole_program {
        true => {
            let help = format!("{cure}; `--allow mostly-waiting` accepts it");
            Finding::warning(Code::MostlyWaiting, message, help)
        }
        false => Finding::note(Code::MostlyWaiting, message, cure),
    };
    let functions = largest_first(named.iter().map(|waiter| (waiter.longest.0, waiter.seconds)));
    Some(finding.about(functions.into_iter().map(|(function, _)| evidence.name(function))))
}

/// A note, since the rest of the profile is whole.
pub(super) fn waits_unseen(evidence: &Evidence) -> Option<Finding> {
    let obstacles = evidence.facts()?.unseen_waits.iter().take(MOST_NAMED);
    let (causes, cures): (Vec<_>, Vec<_>) = obstacles.map(cause_and_cure).unzip();
    let help = format!("to see them, {}", cures.first()?);
    Some(Finding::note(Code::WaitsUnseen, causes.join("\n"), help))
}

fn cause_and_cure(obstacle: &Obstacle) -> (String, &'static str) {
    match obstacle {
        Obstacle::Emulated => (
            "waits were not recorded, because the kernel sees only the emulator's".to_owned(),
            "run `cargo gprof exec -- PROGRAM` on the machine itself",
        ),
        Obstacle::NoSchedulerSums => (
            "waits were not recorded, because this kernel has no /proc/PID/schedstat".to_owned(),
            "run it outside the sandbox (gVisor is one), on a kernel with CONFIG_SCHED_INFO",
        ),
        Obstacle::Refused(program) => (
            format!(
                "the waits of {} have no stacks or kinds, because the kernel did not let us look at it",
                printable(program)
            ),
            "keep it dumpable (no PR_SET_DUMPABLE 0, no change of user) with kernel.yama.ptrace_scope at 0 or 1, or give the command CAP_SYS_PTRACE",
        ),
        Obstacle::Late(seconds) => (
            format!(
                "waits may be missing or too long, because we did not get to look for {seconds:.1} s"
            ),
            "run it for longer, or on a machine that is less busy",
        ),
        Obstacle::OtherNamespace(program) => (
            format!(
                "the waits of {} were not recorded, because it ran in a PID namespace of its own",
                printable(program)
            ),
            "start `cargo gprof` inside that namespace",
        ),
    }
}

/// The threads with much of the kinds of wait that count, the one with the most first.
fn waiters(
    evidence: &Evidence,
    waits: &mut Waits,
    counts: impl Fn(Key, WaitKind) -> bool,
    least_share: f64,
) -> Vec<Waiter> {
    let run = evidence.run;
    let mut threads = vec![(0.0, Vec::new()); run.threads.len()];
    for (key, sum) in run.sums_of(Measure::Wall).chain(run.sums_of(Measure::Ready)) {
        let (all_seconds, counted) = &mut threads[key.thread];
        *all_seconds += sum.amount;
        let kind = waits.kind(key).filter(|&kind| counts(key, kind));
        counted.extend(kind.map(|kind| ((waits.waiter(key.stack), kind), sum.amount)));
    }
    let waiters = threads.into_iter().enumerate().filter_map(|(thread, (all_seconds, waits))| {
        let waits = largest_first(waits);
        let seconds = waits.iter().map(|(_, seconds)| seconds).sum();
        let waiter = Waiter { thread, seconds, longest: waits.first()?.0 };
        (seconds > least_share * all_seconds).then_some(waiter)
    });
    let mut waiters = Vec::from_iter(waiters);
    waiters.sort_by(|one, other| other.seconds.total_cmp(&one.seconds));
    waiters
}

impl Waiter {
    fn describe(&self, evidence: &Evidence) -> String {
        let (function, kind) = self.longest;
        format!(
            "{} waited for {:.2} s, most in {} ({kind})",
            printable(&label(&evidence.run.threads[self.thread])),
            self.seconds,
            printable(evidence.title(function)),
        )
    }
}
