//! Stacks, each kept once.

use std::hash::Hash;

use serde::{Deserialize, Serialize};

use super::ordered::OrderedSet;

/// Stands for one stack of a [`StackTable`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StackId(u32);

/// A tree in which a stack is its innermost frame and the stack of that frame's caller.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StackTable<Frame: Hash + Eq>(OrderedSet<(Option<StackId>, Frame)>);

impl<Frame: Hash + Eq> Default for StackTable<Frame> {
    fn default() -> Self {
        Self(OrderedSet::default())
    }
}

impl<Frame: Copy + Hash + Eq> StackTable<Frame> {
    /// The id of `frames`, which come innermost first; `None` if there are none.
    pub fn intern(&mut self, frames: &[Frame]) -> Option<StackId> {
        frames.iter().rev().fold(None, |caller, &frame| Some(self.push(caller, frame)))
    }

    /// The id of the stack that has `frame` on top of `caller`.
    pub fn push(&mut self, caller: Option<StackId>, frame: Frame) -> StackId {
        StackId(self.0.insert_full((caller, frame)).0 as u32)
    }

    /// Innermost first; never empty.
    ///
    /// # Panics
    /// If `stack` is from another table.
    pub fn frames(&self, stack: StackId) -> impl Iterator<Item = Frame> + Clone {
        let node = |stack: StackId| self.0[stack.0 as usize];
        std::iter::successors(Some(node(stack)), move |(caller, _)| caller.map(node))
            .map(|(_, frame)| frame)
    }

    /// The frames of all stacks. One that they share comes once.
    pub fn all_frames(&self) -> impl ExactSizeIterator<Item = Frame> {
        self.0.iter().map(|&(_, frame)| frame)
    }

    /// For a table from a file: how many frames the `stacks` have in all, or `None` if one of them
    /// is unknown or the table is no tree.
    pub(crate) fn count_frames(&self, mut stacks: impl Iterator<Item = StackId>) -> Option<u64> {
        let mut depths: Vec<u64> = Vec::with_capacity(self.0.len());
        for (caller, _) in &self.0 {
            depths
                .push(1 + caller.map_or(Some(0), |caller| depths.get(caller.0 as usize).copied())?);
        }
        stacks.try_fold(0, |frames, stack| Some(frames + depths.get(stack.0 as usize)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stacks_share_their_callers_and_come_back_whole() {
        let mut table = StackTable::default();
        let ids = [['a', 'p', 'm'], ['b', 'p', 'm'], ['a', 'p', 'm']].map(|it| table.intern(&it));
        assert_eq!(ids[0], ids[2]);
        assert_eq!(table.all_frames().len(), 4);
        assert_eq!(String::from_iter(table.frames(ids[1].unwrap())), "bpm");
    }

    #[test]
    fn a_stack_that_is_its_own_caller_is_no_tree() {
        let table: StackTable<u8> = serde_json::from_str("[[null, 7], [1, 8]]").unwrap();
        assert_eq!(table.count_frames(std::iter::empty()), None);
    }
}
