//! The arcs of a profile, by function.

use std::collections::VecDeque;

use crate::costs::{CallArc, FunctionId, Profile};

/// The arcs into and out of each function, the most time first and then the most calls.
pub(crate) struct Links<'a> {
    pub callers: Vec<Vec<&'a CallArc>>,
    pub callees: Vec<Vec<&'a CallArc>>,
}

impl<'a> Links<'a> {
    pub fn of(profile: &'a Profile) -> Self {
        let mut arcs: Vec<&CallArc> = profile.arcs.iter().collect();
        arcs.sort_by(|a, b| b.amount.total_cmp(&a.amount).then(b.calls.cmp(&a.calls)));
        let none = vec![Vec::new(); profile.functions.len()];
        let mut links = Self { callers: none.clone(), callees: none };
        for arc in arcs {
            links.callers[arc.callee].push(arc);
            links.callees[arc.caller].push(arc);
        }
        links
    }

    /// For each function, whether it is among `waiting` or leads to one of them.
    pub fn with_callers(&self, waiting: Vec<FunctionId>) -> Vec<bool> {
        reached(&self.callers, |arc| arc.caller, waiting)
    }

    /// For each function, whether it is among `waiting` or one of them leads to it.
    pub fn with_callees(&self, waiting: Vec<FunctionId>) -> Vec<bool> {
        reached(&self.callees, |arc| arc.callee, waiting)
    }

    /// For each function, the fewest calls that lead to it from one that nothing calls.
    pub fn depths(&self) -> Vec<usize> {
        let count = self.callers.len();
        let is_root = |&id: &usize| self.callers[id].iter().all(|arc| arc.caller == id);
        let mut queue: VecDeque<(FunctionId, usize)> =
            (0..count).filter(is_root).map(|id| (id, 0)).collect();
        let mut depths = vec![usize::MAX; count];
        // A cycle that no root reaches is entered anywhere.
        let mut unreached = (0..count).rev().map(|id| (id, 0));
        while let Some((id, depth)) = queue.pop_front().or_else(|| unreached.next()) {
            if depths[id] == usize::MAX {
                depths[id] = depth;
                queue.extend(self.callees[id].iter().map(|arc| (arc.callee, depth + 1)));
            }
        }
        depths
    }
}

fn reached(
    arcs: &[Vec<&CallArc>],
    far_end: fn(&CallArc) -> FunctionId,
    mut waiting: Vec<FunctionId>,
) -> Vec<bool> {
    let mut is_reached = vec![false; arcs.len()];
    while let Some(id) = waiting.pop() {
        if !std::mem::replace(&mut is_reached[id], true) {
            waiting.extend(arcs[id].iter().map(|arc| far_end(arc)));
        }
    }
    is_reached
}
