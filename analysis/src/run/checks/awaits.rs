//! Async programs: the polls that hold a worker, and the executors that cannot be followed.

use std::collections::BTreeMap;

use super::evidence::{Evidence, largest_first};
use crate::events::off_cpu::LONG_POLL_SECONDS;
use crate::finding::{Code, Finding};
use crate::measure::Measure;
use crate::render::figures::duration;
use crate::render::text::{counted, printable};
use crate::symbols::item_path::{bare, is_in};
use crate::symbols::source::Location;
use crate::symbols::symbolized::{Frame, FunctionId};

const MOST_NAMED: usize = 5;
/// It hands the worker's tasks to another thread first.
const BLOCK_IN_PLACE: &str = "tokio::runtime::scheduler::multi_thread::worker::block_in_place";
/// Where the executors that are not followed run their tasks, and what they are called.
const OTHER_EXECUTORS: [(&str, &str); 6] = [
    ("async_task::raw", "async-task, as smol and async-std have it"),
    ("async_io::driver::block_on", "async-io"),
    ("futures_executor", "futures"),
    ("futures_lite::future::block_on", "futures-lite"),
    ("monoio::task", "monoio"),
    ("glommio::task", "glommio"),
];

#[derive(Default)]
struct Culprit {
    polls: u64,
    seconds: f64,
    longest: f64,
    lines: Vec<(Option<Location>, f64)>,
}

/// A note, since the profile is right.
pub(super) fn long_poll(evidence: &Evidence) -> Option<Finding> {
    let run = evidence.run;
    let mut culprits = BTreeMap::<FunctionId, Culprit>::new();
    for (key, sum) in run.sums_of(Measure::LongPoll) {
        let frames =
            Vec::from_iter(run.stack_table.frames(key.stack).flat_map(|site| &run.sites[site]));
        let Some(frame) = holder(evidence, &frames) else { continue };
        let culprit = culprits.entry(frame.function).or_default();
        culprit.polls += sum.samples;
        culprit.seconds += sum.amount;
        culprit.longest = culprit.longest.max(sum.longest);
        culprit.lines.push((frame.location, sum.amount));
    }
    let ranked = largest_first(culprits.iter().map(|(&function, it)| (function, it.seconds)));
    let polls: u64 = culprits.values().map(|culprit| culprit.polls).sum();
    let mut message = format!(
        "{} held a worker for {} ms or more without yielding, while other tasks had to wait",
        counted(Some(polls).filter(|&polls| polls > 0)?, "poll"),
        LONG_POLL_SECONDS * 1e3
    );
    for (function, _) in ranked.iter().take(MOST_NAMED) {
        let Culprit { polls, longest, lines, .. } = &culprits[function];
        let line = largest_first(lines.iter().copied())[0].0;
        let place = line.map(|at| format!(" at {}:{}", run.sources[at.source].name, at.line));
        let place =
            printable(&format!("{}{}", evidence.name(*function), place.unwrap_or_default()))
                .into_owned();
        message +=
            &format!("\n{place}: {}, the longest {}", counted(*polls, "time"), duration(*longest));
    }
    if ranked.len() > MOST_NAMED {
        message +=
            &format!("\nand {}", counted((ranked.len() - MOST_NAMED) as u64, "more function"));
    }
    let help = "await there, or move the blocking or computing into `tokio::task::spawn_blocking`";
    let functions = ranked.iter().map(|&(function, _)| evidence.name(function));
    Some(Finding::note(Code::LongPoll, message, help).about(functions))
}

/// The innermost `async` body among those that are nearest to the user, or else the user's own `poll`.
fn holder(evidence: &Evidence, frames: &[&Frame]) -> Option<Frame> {
    let function = |frame: &Frame| &evidence.run.functions[frame.function];
    let has = |item| frames.iter().any(|frame| is_in(&bare(&function(frame).name), item));
    let is_polled = |frame: &&&Frame| {
        let function = function(frame);
        function.is_async()
            || (function.owning_crate.is_own() && function.name.ends_with("Future>::poll"))
    };
    let nearest =
        frames.iter().filter(is_polled).min_by_key(|frame| function(frame).owning_crate.owner);
    nearest.map(|&&frame| frame).filter(|_| !has(BLOCK_IN_PLACE))
}

/// Parked workers are all that threads show of an await, so their silence would mislead.
pub(super) fn awaits_unseen(evidence: &Evidence) -> Option<Finding> {
    let run = evidence.run;
    if !run.more_measures.contains(&Measure::Wait) {
        return None;
    }
    let has = |item: &str| {
        let krate = item.split("::").next().unwrap_or(item);
        run.functions.iter().any(|it| it.name.contains(krate) && is_in(&bare(&it.name), item))
    };
    let is_followed = run.more_measures.contains(&Measure::Await);
    let only_tokio =
        "`--measure await` follows tokio alone; `--measure wait` still shows what blocks a thread";
    let (cause, help) = match OTHER_EXECUTORS.iter().find(|(item, _)| has(item)) {
        Some((_, name)) => (format!("the executor of {name} is not followed"), only_tokio),
        None if is_followed => return None,
        None if has("tokio::runtime::scheduler") => (
            "this tokio could not be followed".to_owned(),
            "that takes a program that `cargo gprof` has built and started, with its default symbol mangling, \
             a system that lets its code be patched, and a version of tokio that this release knows",
        ),
        None if run.functions.iter().any(|it| it.is_async()) => {
            ("the executor is not known".to_owned(), only_tokio)
        }
        None => return None,
    };
    let which = if is_followed { "some awaits" } else { "awaits" };
    Some(Finding::note(Code::AwaitsUnseen, format!("{which} were not seen, because {cause}"), help))
}
