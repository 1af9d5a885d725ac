//! Finds the parked workers of pools that no name gives away.
//!
//! A worker waits for work at the top of its loop. What it waits for during a job lies deeper.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use super::kind::WaitKind;

/// The thread's function, and the one that takes a job from the queue.
const DEEPEST: usize = 2;
/// A lone thread that did anything else for more of its time may be waiting for its own results.
const MOST_WORK_OF_A_LONE_THREAD: f64 = 0.05;

/// What a thread other than a process's first spent with one stack.
pub(crate) struct Activity<Function> {
    pub thread: usize,
    /// `None` for CPU time.
    pub wait: Option<WaitKind>,
    /// The project's functions in the stack, without closures, outermost first.
    pub path: Vec<Function>,
    pub seconds: f64,
}

/// For each activity, whether it is a wait for work.
pub(crate) fn parked<Function: Eq + Hash>(activities: &[Activity<Function>]) -> Vec<bool> {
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
    let is_parked = |it| {
        is_at_top(it) && {
            let (work, all) = work_and_all[&it.thread];
            threads_at[&it.path[..]].len() > 1 || work <= MOST_WORK_OF_A_LONE_THREAD * all
        }
    };
    activities.iter().map(is_parked).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use WaitKind::{Condition, Lock};

    fn activity(thread: usize, wait: Option<WaitKind>, path: &str) -> Activity<char> {
        Activity { thread, wait, path: path.chars().collect(), seconds: 1.0 }
    }

    #[test]
    fn a_pool_is_parked_at_the_top_of_its_loop_and_nowhere_else() {
        let of = |thread| {
            [(Condition, "w"), (Condition, "wj"), (Lock, "w")]
                .map(|(kind, path)| activity(thread, Some(kind), path))
        };
        let activities = Vec::from_iter([of(0), of(1)].into_iter().flatten());
        assert_eq!(parked(&activities), [true, false, false, true, false, false]);
    }

    #[test]
    fn a_lone_thread_is_parked_only_if_it_hardly_works() {
        let waiting = || activity(0, Some(Condition), "cr");
        assert_eq!(parked(&[waiting()]), [true]);
        assert_eq!(parked(&[waiting(), activity(0, None, "c")]), [false, false]);
    }
}
