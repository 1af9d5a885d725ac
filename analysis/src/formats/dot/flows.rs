//! Where the time of each drawn function goes, by the stacks.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::prune::Detour;
use crate::costs::{FunctionId, Profile};
use crate::render::{Report, stacks};

#[derive(Default)]
pub(super) struct Flows {
    /// By their two ends. Each skips the functions of its heaviest stack.
    pub detours: BTreeMap<(FunctionId, FunctionId), Detour>,
    /// What is spent beneath a function, and reaches no other that is drawn.
    pub undrawn: FxHashMap<FunctionId, f64>,
}

impl Flows {
    pub fn of(profile: &Profile, drawn: &FxHashSet<FunctionId>) -> Self {
        let mut flows = Self::default();
        let mut heaviest = FxHashMap::<_, f64>::default();
        stacks::for_each(&Report::whole(profile, &[]), |stack| {
            let function = |place: usize| stack.frames[place].function;
            let places = (0..stack.frames.len()).filter(|&place| drawn.contains(&function(place)));
            let places = Vec::from_iter(places);
            if let Some(&innermost @ 1..) = places.first() {
                *flows.undrawn.entry(function(innermost)).or_default() += stack.amount;
            }
            // Recursion counts once.
            let mut seen = FxHashSet::default();
            for pair in places.windows(2).filter(|pair| pair[1] - pair[0] > 1) {
                let ends @ (from, to) = (function(pair[1]), function(pair[0]));
                if from == to || !seen.insert(ends) {
                    continue;
                }
                let unused = Detour { from, to, skipped: Vec::new(), amount: 0.0 };
                let detour = flows.detours.entry(ends).or_insert(unused);
                detour.amount += stack.amount;
                let most = heaviest.entry(ends).or_default();
                if stack.amount > *most {
                    *most = stack.amount;
                    detour.skipped = (pair[0] + 1..pair[1]).map(function).collect();
                }
            }
        });
        flows
    }
}
