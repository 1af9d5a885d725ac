//! The frame by which a wait is known. Every wait ends in the same few functions of the C library,
//! so that is the last frame of the user's own.

use crate::costs::{Profile, Stack};
use crate::symbols::owner::Owner;

pub(crate) struct Waiters(Vec<Owner>);

impl Waiters {
    pub fn of(profile: &Profile) -> Self {
        Self(profile.functions.iter().map(|function| function.owning_crate.owner).collect())
    }

    /// Its place among the stack's frames. For what is no wait, that is the innermost.
    pub fn place(&self, stack: &Stack) -> usize {
        let owners = stack.frames.iter().map(|frame| self.0[frame.function]);
        stack.wait.map_or(0, |_| Owner::nearest(owners))
    }
}
