//! What is counted without moments. A part of a run gets the difference of two such readings.

use std::collections::BTreeMap;

use gprof_analysis::events::{Address, Event, Key};
use rustc_hash::FxHashMap;

use super::timed::TimedTotals;
use crate::code::files::THUNKS;

/// A process, a call instruction, and the callee's call of the hook or a thunk.
pub type ArcKey = (u32, Option<Address>, Address);

#[derive(Clone, Default)]
pub struct Totals {
    pub programs: BTreeMap<usize, ProgramTotals>,
    pub events: BTreeMap<Key, Event>,
}

#[derive(Clone, Default)]
pub struct ProgramTotals {
    pub arcs: FxHashMap<ArcKey, u64>,
    /// By the numbers of the timed functions.
    pub timed: BTreeMap<u32, TimedTotals>,
    /// All its CPU time, the recorder's included.
    pub seconds: f64,
    pub recorder_seconds: f64,
}

impl ProgramTotals {
    /// The calls along each arc into a function with a hook. Any program has library calls.
    pub fn own_arcs(&self) -> impl Iterator<Item = u64> {
        self.arcs
            .iter()
            .filter(|((.., callee), _)| callee.module != THUNKS)
            .map(|(_, &calls)| calls)
    }

    fn has_counts(&self) -> bool {
        self.own_arcs().next().is_some()
    }
}

impl Totals {
    pub fn add(&mut self, event: Event) {
        let add = |sum: &mut Event| {
            (sum.amount, sum.samples) = (sum.amount + event.amount, sum.samples + event.samples);
        };
        self.events.entry(event.key).and_modify(add).or_insert(event);
    }

    /// What has come since `earlier`. An arc without new calls stays, to show that its callee is
    /// counted, and what the heap holds is a level and stays as it is.
    pub fn since(mut self, earlier: &Self) -> Self {
        for (program, then) in &earlier.programs {
            let now = self.programs.entry(*program).or_default();
            now.seconds = (now.seconds - then.seconds).max(0.0);
            now.recorder_seconds = (now.recorder_seconds - then.recorder_seconds).max(0.0);
            for (function, calls) in &then.timed {
                now.timed.entry(*function).and_modify(|now| now.subtract(calls));
            }
            for (arc, &calls) in &then.arcs {
                now.arcs.entry(*arc).and_modify(|now| *now = now.saturating_sub(calls));
            }
        }
        self.events.retain(|key, event| {
            let is_level = key.measure.is_level();
            let then = earlier.events.get(key).filter(|_| !is_level);
            event.amount -= then.map_or(0.0, |then| then.amount);
            event.amount > 0.0
        });
        self
    }

    /// The CPU time that samples account for.
    pub fn seconds(&self) -> f64 {
        self.programs.values().map(|program| program.seconds).sum()
    }

    pub fn has_counts(&self) -> bool {
        self.programs.values().any(ProgramTotals::has_counts)
    }

    /// If any program counted calls, the others are not: the shell, `make`, the compiler.
    pub fn is_wanted(&self, program: usize) -> bool {
        self.programs.get(&program).is_some_and(ProgramTotals::has_counts) || !self.has_counts()
    }
}
