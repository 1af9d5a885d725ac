//! Finds the functions that only pass a size on to the allocator, such as `xmalloc`, where they
//! hide who really allocates.

use rustc_hash::{FxHashMap, FxHashSet};

use super::selection;
use super::{Frame, FunctionId, Profile, Stack};
use crate::measure::Measure;
use crate::symbols::symbolized::Symbolized;

const NEARLY_ALL: f64 = 0.9;
/// A wrapper with less than this would only make the list longer.
const SLIGHT: f64 = 0.005;
/// In each layer. An allocator has about so many entries to wrap.
const MOST_WRAPPERS: usize = 6;
const MOST_LAYERS: usize = 6;

/// What one stack has allocated, in all threads.
#[derive(Clone, Copy, Default)]
struct Allocated {
    blocks: f64,
    bytes: f64,
}

/// Their names, innermost layer first. `profile` is of `run`.
pub(crate) fn find(run: &Symbolized, profile: &Profile) -> Vec<String> {
    let mut hidden = Vec::new();
    let is_billed = profile.measure.is_heap()
        && profile.view.bills_callers(profile.measure)
        && profile.view.by.is_none();
    let top: f64 = profile.functions.iter().take(MOST_WRAPPERS).map(|it| it.self_amount).sum();
    if !is_billed || profile.share(top) < NEARLY_ALL {
        return Vec::new();
    }
    let stacks = allocated_by_stack(run, profile);
    let calls =
        FxHashMap::from_iter(profile.functions.iter().map(|it| (it.id_in_run, it.all_calls())));
    for _ in 0..MOST_LAYERS {
        let is_wrapper = |&(function, _): &(FunctionId, f64)| {
            passes_sizes_on(function, calls[&function], &stacks, &hidden)
        };
        let layer = Vec::from_iter(heaviest(profile, &hidden).into_iter().filter(is_wrapper));
        if profile.share(layer.iter().map(|&(_, amount)| amount).sum()) < NEARLY_ALL {
            break;
        }
        let notable = layer.into_iter().filter(|&(_, amount)| profile.share(amount) >= SLIGHT);
        hidden.extend(notable.map(|(function, _)| function));
    }
    let mut listed = FxHashSet::default();
    let names = hidden.into_iter().map(|function| &run.functions[function].name);
    names.filter(|&name| listed.insert(name)).cloned().collect()
}

fn allocated_by_stack(run: &Symbolized, profile: &Profile) -> FxHashMap<Vec<Frame>, Allocated> {
    let mut stacks = FxHashMap::<Vec<Frame>, Allocated>::default();
    for Stack { frames, amount, .. } in
        selection::select(run, Measure::Allocations, &profile.view).stacks
    {
        stacks.entry(frames).or_default().blocks += amount;
    }
    for Stack { frames, amount, .. } in selection::select(run, Measure::Bytes, &profile.view).stacks
    {
        stacks.entry(frames).or_default().bytes += amount;
    }
    stacks
}

/// The functions that would have the most if `hidden` were, by their ids in the run.
fn heaviest(profile: &Profile, hidden: &[FunctionId]) -> Vec<(FunctionId, f64)> {
    let mut amounts = FxHashMap::<FunctionId, f64>::default();
    for stack in &profile.stacks {
        let mut functions = stack.frames.iter().map(|it| profile.functions[it.function].id_in_run);
        if let Some(billed) = functions.find(|function| !hidden.contains(function)) {
            *amounts.entry(billed).or_default() += stack.amount;
        }
    }
    let mut amounts = Vec::from_iter(amounts);
    amounts.sort_by(|one, other| other.1.total_cmp(&one.1).then(one.0.cmp(&other.0)));
    amounts.truncate(MOST_WRAPPERS);
    amounts
}

/// Whether it allocates at most once a call, and its callers decide how much.
fn passes_sizes_on(
    function: FunctionId,
    calls: Option<u64>,
    stacks: &FxHashMap<Vec<Frame>, Allocated>,
    hidden: &[FunctionId],
) -> bool {
    let (mut blocks, mut sizes_differ) = (0.0, false);
    let mut size_at = FxHashMap::<Frame, f64>::default();
    for (frames, allocated) in stacks.iter().filter(|(_, it)| it.blocks > 0.0) {
        if frames.iter().any(|frame| frame.function == function) {
            blocks += allocated.blocks;
        }
        let billed = frames.iter().find(|frame| !hidden.contains(&frame.function));
        if let Some(&frame) = billed.filter(|frame| frame.function == function) {
            let size = allocated.bytes / allocated.blocks;
            sizes_differ |= *size_at.entry(frame).or_insert(size) != size;
        }
    }
    sizes_differ && calls.is_none_or(|calls| blocks <= calls as f64)
}
