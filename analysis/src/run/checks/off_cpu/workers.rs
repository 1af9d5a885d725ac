//! Guesses which waits are those of a hand-made pool's workers for work.
//!
//! A worker waits for work at the top of its loop, and during a job deeper down. But so may a client
//! that queues, so the guess only quiets a note, and hides no row.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::costs::Waits;
use crate::events::Key;
use crate::events::off_cpu::WaitKind;
use crate::measure::Measure;
use crate::symbols::symbolized::{FunctionId, Symbolized};

/// The thread's function, and the one that takes a job from the queue.
const DEEPEST: usize = 2;
/// A lone thread that did anything else for more of its time may be waiting for its own results.
const MOST_WORK_OF_A_LONE_THREAD: f64 = 0.05;

/// What a thread other than a process's first spent with one stack.
struct Activity<Function> {
    thread: usize,
    /// `None` for CPU time.
    wait: Option<WaitKind>,
    /// The project's functions in the stack, without closures.
    path: Vec<Function>,
    seconds: f64,
}

pub(super) fn likely_idle(run: &Symbolized, waits: &mut Waits) -> FxHashSet<Key> {
    let is_step = |&function: &FunctionId| {
        let function = &run.functions[function];
        function.owning_crate.is_own() && !function.name.contains("{closure")
    };
    let is_started = |key: &Key| run.threads[key.thread].tid != run.threads[key.thread].pid;
    let of_workers = run.sums_of(Measure::Wall).filter(|(key, _)| is_started(key));
    let activities = of_workers.map(|(key, sum)| {
        let path = run.functions_in(key.stack).filter(is_step).collect();
        (key, Activity { thread: key.thread, wait: waits.kind(key), path, seconds: sum.amount })
    });
    let (keys, activities): (Vec<_>, Vec<_>) = activities.unzip();
    keys.into_iter().zip(at_top(&activities)).filter_map(|(key, is)| is.then_some(key)).collect()
}

/// For each activity, whether it is a wait at the top of a worker's loop.
fn at_top<Function: Eq + Hash>(activities: &[Activity<Function>]) -> Vec<bool> {
    let may_be = |it: &&Activity<Function>| {
        it.path.len() <= DEEPEST
            && matches!(it.wait, Some(WaitKind::Condition | WaitKind::Events | WaitKind::Accept))
    };
    let mut threads_at = FxHashMap::<&[Function], FxHashSet<usize>>::default();
    let mut shallowest = FxHashMap::<usize, usize>::default();
    for it in activities.iter().filter(may_be) {
        threads_at.entry(&it.path).or_default().insert(it.thread);
        let depth = shallowest.entry(it.thread).or_insert(DEEPEST);
        *depth = it.path.len().min(*depth);
    }
    let is_at_top = |it| may_be(&it) && it.path.len() == shallowest[&it.thread];
    let mut work_and_all = FxHashMap::<usize, (f64, f64)>::default();
    for it in activities {
        let (work, all) = work_and_all.entry(it.thread).or_default();
        *work += if is_at_top(it) { 0.0 } else { it.seconds };
        *all += it.seconds;
    }
    let is_idle = |it| {
        is_at_top(it) && {
            let (work, all) = work_and_all[&it.thread];
            threads_at[&it.path[..]].len() > 1 || work <= MOST_WORK_OF_A_LONE_THREAD * all
        }
    };
    activities.iter().map(is_idle).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use WaitKind::{Condition, Lock};

    fn activity(thread: usize, wait: Option<WaitKind>, path: &str) -> Activity<char> {
        Activity { thread, wait, path: path.chars().collect(), seconds: 1.0 }
    }

    #[test]
    fn a_pool_is_idle_at_the_top_of_its_loop_and_nowhere_else() {
        let of = |thread| {
            [(Condition, "w"), (Condition, "wj"), (Lock, "w")]
                .map(|(kind, path)| activity(thread, Some(kind), path))
        };
        let activities = Vec::from_iter([of(0), of(1)].into_iter().flatten());
        assert_eq!(at_top(&activities), [true, false, false, true, false, false]);
    }

    #[test]
    fn a_lone_thread_is_idle_only_if_it_hardly_works() {
        let waiting = || activity(0, Some(Condition), "cr");
        assert_eq!(at_top(&[waiting()]), [true]);
        assert_eq!(at_top(&[waiting(), activity(0, None, "c")]), [false, false]);
    }
}
