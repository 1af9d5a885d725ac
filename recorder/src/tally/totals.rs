//! What is counted without moments. A part of a run gets the difference of two such readings.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use gprof_analysis::events::{Address, Event, Key};
use rustc_hash::FxHashMap;

use super::timed::TimedTotals;
use crate::code::files::{Files, GENERATED, THUNKS};
use crate::shared_memory::layout::{ARC_FOLLOWS, ARC_RETIRED, Arc};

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

/// Caller, callee and calls of each arc in one of the recorder's tables, which may be counting.
pub fn counted_arcs(arcs: &[Arc], files: &Files) -> impl Iterator<Item = (Address, Address, u64)> {
    let place = |number, return_address: u64| match files.mapping(number) {
        Some(mapping) => mapping.address(return_address.wrapping_sub(1)),
        None => Address { module: GENERATED, in_module: 0 },
    };
    let mut of_followers = 0;
    arcs.iter().rev().filter_map(move |arc| {
        // The recorder writes the callee last, and then counts.
        let callee = Some(arc.callee.load(Acquire)).filter(|&callee| callee != 0)?;
        let calls = arc.calls.load(Relaxed).saturating_add(of_followers);
        of_followers = if callee & ARC_FOLLOWS == 0 { 0 } else { calls };
        (calls > 0).then(|| {
            let caller = arc.caller.load(Relaxed) & !ARC_RETIRED;
            let caller =
                files.return_sites.restored(place(arc.caller_module.load(Relaxed), caller));
            (
                caller,
                place(arc.callee_module.load(Relaxed), callee & !(ARC_RETIRED | ARC_FOLLOWS)),
                calls,
            )
        })
    })
}
