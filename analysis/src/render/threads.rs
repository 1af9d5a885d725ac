//! The time of each process and thread.

use std::collections::BTreeMap;

use super::text::printable;
use super::waiters::Waiters;
use crate::costs::{FunctionId, Profile};
use crate::events::Thread;

/// What one thread did.
pub(crate) struct ThreadTime<'a> {
    /// Into [`Profile::threads`].
    pub index: usize,
    pub thread: &'a Thread,
    pub samples: u64,
    pub amount: f64,
    /// Self time, or the waits that are known by each; the most first.
    pub functions: Vec<(FunctionId, f64)>,
}

/// The threads that were sampled, the busiest first.
pub(crate) fn times(profile: &Profile) -> Vec<ThreadTime<'_>> {
    let mut sampled: BTreeMap<usize, (u64, BTreeMap<FunctionId, f64>)> = BTreeMap::new();
    let waiters = Waiters::of(profile);
    for stack in &profile.stacks {
        let (samples, functions) = sampled.entry(stack.thread).or_default();
        *samples += stack.samples;
        *functions.entry(stack.frames[waiters.place(stack)].function).or_default() += stack.amount;
    }
    let time = |(thread, (samples, functions)): (usize, (u64, BTreeMap<FunctionId, f64>))| {
        let mut functions = Vec::from_iter(functions);
        functions.sort_by(|a, b| b.1.total_cmp(&a.1));
        let amount = functions.iter().map(|(_, amount)| amount).sum();
        ThreadTime { index: thread, thread: &profile.threads[thread], samples, amount, functions }
    };
    let mut times: Vec<ThreadTime> = sampled.into_iter().map(time).collect();
    times.sort_by(|a, b| b.amount.total_cmp(&a.amount));
    times
}

/// `worker (thread 12)`.
pub(crate) fn label(thread: &Thread) -> String {
    match (thread.tid, thread.name.as_str()) {
        (0, _) => "all threads".to_owned(),
        (Thread::LATER, _) => "later threads".to_owned(),
        (tid, "") => format!("thread {tid}"),
        (tid, name) => format!("{name} (thread {tid})"),
    }
}

/// `process 11`.
pub(crate) fn process_label(pid: u32) -> String {
    match pid {
        0 => "all processes".to_owned(),
        Thread::LATER => "later processes".to_owned(),
        _ => format!("process {pid}"),
    }
}

/// The two frames that stand above a thread's stacks.
pub(crate) fn frames(thread: &Thread) -> [String; 2] {
    [process_label(thread.pid), printable(&label(thread)).replace(';', ",")]
}
