//! Keeps deep recursion from making every sample a new, huge stack.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

/// Stacks up to this deep are kept as they are.
const DEEPEST_KEPT_WHOLE: usize = 256;

/// Leaves out the turns of a recursion that only repeat earlier ones.
///
/// Both ends stay, and so does every pair of neighbours, with no new one made. So the time of
/// each function and each arc is what it would be with the whole stack.
pub fn shorten<Frame: Copy + Eq + Hash>(frames: Vec<Frame>) -> Vec<Frame> {
    if frames.len() <= DEEPEST_KEPT_WHOLE {
        return frames;
    }
    let mut kept = Vec::new();
    let mut pairs = FxHashSet::default();
    // Where each frame stands among those kept since the last new pair.
    let mut places = FxHashMap::default();
    for frame in frames.into_iter().rev() {
        if pairs.insert((kept.last().copied(), frame)) {
            places.clear();
        }
        match places.get(&frame) {
            Some(&place) if kept.get(place) == Some(&frame) => kept.truncate(place + 1),
            _ => {
                places.insert(frame, kept.len());
                kept.push(frame);
            }
        }
    }
    kept.reverse();
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(frames: &[char]) -> FxHashSet<&[char]> {
        frames.windows(2).collect()
    }

    #[test]
    fn a_deep_stack_keeps_its_ends_and_exactly_its_pairs() {
        let stack = format!("z{}{}c{}m", "ab".repeat(500), "r".repeat(900), "abd".repeat(300));
        let whole: Vec<_> = stack.chars().collect();
        let short = shorten(whole.clone());
        assert!(short.len() < 20, "{short:?}");
        assert_eq!((short.first(), short.last()), (Some(&'z'), Some(&'m')));
        assert_eq!(pairs(&short), pairs(&whole));
    }

    #[test]
    fn a_shallow_recursion_is_kept_whole() {
        assert_eq!(shorten(vec!['r'; 100]).len(), 100);
    }
}
