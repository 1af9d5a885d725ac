//! How far each count differed between the runs that `--repeat` added up.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::events::Thread;
use crate::symbols::symbolized::Symbolized;

/// For each function, the fewest and the most calls in one of `repeats` runs. `None` unless the
/// runs can be told apart: they follow each other, so each must have as many of the processes.
pub(super) fn calls_per_run(run: &Symbolized, repeats: u32) -> Option<Vec<[u64; 2]>> {
    let repeats = repeats as usize;
    let pids = BTreeSet::from_iter(run.calls.iter().map(|calls| calls.pid));
    let are_known = !pids.is_empty() && !pids.contains(&0) && !pids.contains(&Thread::LATER);
    if repeats < 2 || !are_known || pids.len() % repeats != 0 {
        return None;
    }
    let each = pids.len() / repeats;
    let run_of = FxHashMap::from_iter(pids.iter().enumerate().map(|(at, pid)| (pid, at / each)));
    let mut counts = vec![FxHashMap::<usize, u64>::default(); run.functions.len()];
    for calls in &run.calls {
        let count = counts[calls.callee].entry(run_of[&calls.pid]).or_default();
        *count = count.saturating_add(calls.count);
    }
    let range = |counts: &FxHashMap<usize, u64>| {
        let fewest = counts.values().min().filter(|_| counts.len() == repeats);
        [fewest, counts.values().max()].map(|count| count.copied().unwrap_or(0))
    };
    Some(counts.iter().map(range).collect())
}
