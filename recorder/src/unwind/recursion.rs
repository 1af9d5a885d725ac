//! Keeps recursion from making every sample a new stack.
//!
//! A recursion through two call sites has as many stacks as a tree has leaves. Folding replaces its
//! turns by one fixed tour of the same calls. Both ends stay and no call is made up, so the time of
//! every function, arc and line is what it would be with the whole stack.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

/// A deeper stack is always folded.
const DEEPEST_KEPT_WHOLE: usize = 256;
/// How many different recursive stacks are kept whole: this many, and more for a larger program.
const KEPT_WHOLE: usize = 64;
const MORE_FOR_EACH_ADDRESS: usize = 2;

/// Decides how far to fold, by how varied the run's stacks have been so far.
pub struct Recursion<Frame> {
    addresses: FxHashSet<Frame>,
    /// Hashes of the recursive stacks, as they were given out.
    stacks: FxHashSet<u64>,
}

/// A call site, and the function that it led to. Functions stand as their first addresses.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Call<Frame> {
    from: Frame,
    to: Frame,
    site: Frame,
}

impl<Frame: Copy + Ord + Hash> Recursion<Frame> {
    pub fn new() -> Self {
        Self { addresses: FxHashSet::default(), stacks: FxHashSet::default() }
    }

    /// `frames` come innermost first, and `function_of` gives the first address of one's function.
    pub fn tame(&mut self, frames: Vec<Frame>, function_of: impl Fn(Frame) -> Frame) -> Vec<Frame> {
        self.addresses.extend(&frames);
        let path = Vec::from_iter(frames.iter().rev().map(|&site| (function_of(site), site)));
        let last_places: FxHashMap<Frame, usize> =
            path.iter().enumerate().map(|(place, &(function, _))| (function, place)).collect();
        if last_places.len() == path.len() {
            return frames;
        }
        let room = KEPT_WHOLE + MORE_FOR_EACH_ADDRESS * self.addresses.len();
        // A function that was inlined into itself calls itself from too many sites to keep them all.
        let is_crowded = self.stacks.len() >= 2 * room;
        let is_kept_whole = self.stacks.len() < room && frames.len() <= DEEPEST_KEPT_WHOLE;
        let frames = if is_kept_whole { frames } else { fold(&path, &last_places, is_crowded) };
        if !is_crowded {
            self.stacks.insert(FxBuildHasher.hash_one(&frames));
        }
        frames
    }
}

/// `path` has each frame's function and site, outermost first. The result is innermost first.
fn fold<Frame: Copy + Ord + Hash>(
    path: &[(Frame, Frame)],
    last_places: &FxHashMap<Frame, usize>,
    keeps_one_self_call: bool,
) -> Vec<Frame> {
    let (mut folded, mut start) = (Vec::new(), 0);
    while start < path.len() {
        // A knot ends where none of its functions comes again.
        let (mut place, mut end) = (start, start);
        while place <= end {
            end = end.max(last_places[&path[place].0]);
            place += 1;
        }
        let knot = &path[start..=end];
        let steps = knot.windows(2);
        let mut calls =
            Vec::from_iter(steps.map(|it| Call { from: it[0].0, to: it[1].0, site: it[0].1 }));
        calls.sort_by_key(|call| (call.from, call.to));
        calls.dedup_by(|next, kept| {
            keeps_one_self_call && [next.from, next.to, kept.to] == [kept.from; 3]
        });
        calls.sort_unstable();
        calls.dedup();
        folded.extend(tour(&calls, path[start].0, path[end].0).iter().map(|call| call.site));
        folded.push(path[end].1);
        start = end + 1;
    }
    folded.reverse();
    folded
}

/// A way from `entry` to `exit` that makes each of the sorted `calls`. All can reach each other.
fn tour<Frame: Copy + Ord>(calls: &[Call<Frame>], entry: Frame, exit: Frame) -> Vec<Call<Frame>> {
    let mut is_made = vec![false; calls.len()];
    let mut tour: Vec<Call<Frame>> = Vec::new();
    loop {
        let here = tour.last().map_or(entry, |call| call.to);
        let Some(way) = nearest(calls, here, |call| !is_made[call]) else {
            let way_out =
                nearest(calls, here, |call| calls[call].to == exit).filter(|_| here != exit);
            tour.extend(way_out.into_iter().flatten().map(|call| calls[call]));
            return tour;
        };
        for call in way {
            is_made[call] = true;
            tour.push(calls[call]);
        }
    }
}

/// The shortest way from `start` that ends with a wanted call, as indices into the sorted `calls`.
fn nearest<Frame: Copy + Ord>(
    calls: &[Call<Frame>],
    start: Frame,
    is_wanted: impl Fn(usize) -> bool,
) -> Option<Vec<usize>> {
    let mut reached_by = BTreeMap::from([(start, None)]);
    let mut waiting = VecDeque::from([start]);
    while let Some(function) = waiting.pop_front() {
        let first = calls.partition_point(|call| call.from < function);
        for call in (first..calls.len()).take_while(|&call| calls[call].from == function) {
            if is_wanted(call) {
                let backwards =
                    std::iter::successors(Some(call), |&it| reached_by[&calls[it].from]);
                return Some(Vec::from_iter(backwards).into_iter().rev().collect());
            }
            reached_by.entry(calls[call].to).or_insert_with(|| {
                waiting.push_back(calls[call].to);
                Some(call)
            });
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A frame's tens are its function, and its units its site there.
    fn function_of(frame: u32) -> u32 {
        frame / 10 * 10
    }

    fn calls(frames: &[u32]) -> FxHashSet<(u32, u32)> {
        frames.windows(2).map(|pair| (pair[1], function_of(pair[0]))).collect()
    }

    /// The bits of `choices` pick each turn of a recursion through functions 10, 20 and 30.
    fn stack(choices: u64, turns: usize) -> Vec<u32> {
        let ways: [&[u32]; 4] = [&[11], &[12], &[21, 13], &[31, 22, 13]];
        let turns =
            (0..turns).map(|turn| ways[(choices.rotate_right(2 * turn as u32) & 3) as usize]);
        [90, 14].into_iter().chain(turns.flatten().copied()).chain([1]).collect()
    }

    #[test]
    fn folding_keeps_both_ends_and_exactly_the_calls_and_bounds_the_variety() {
        let (mut recursion, mut different) = (Recursion::new(), FxHashSet::default());
        for seed in 1..2_000_u64 {
            let whole = stack(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15), 4 + seed as usize % 300);
            let tamed = recursion.tame(whole.clone(), function_of);
            assert_eq!((tamed.first(), tamed.last()), (Some(&90), Some(&1)));
            assert_eq!(calls(&tamed), calls(&whole));
            different.insert(tamed);
        }
        assert!(different.len() < 120, "{}", different.len());
    }

    #[test]
    fn a_shallow_recursion_is_kept_whole() {
        assert_eq!(Recursion::new().tame(vec![11; 100], function_of).len(), 100);
    }
}
