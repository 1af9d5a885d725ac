//! Reads the tables that the recorder counts calls in, while it may be counting.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use gprof_analysis::events::Address;

use crate::code::files::{Files, GENERATED};
use crate::shared_memory::Memory;
use crate::shared_memory::layout::{ARC_FOLLOWS, ARC_RETIRED, Arc, ArcTable};

pub struct Table<'a> {
    pub head: &'a ArcTable,
    /// All that it takes of the shared memory.
    pub bytes: usize,
    /// Those that may have calls. Reading the others would make them take memory.
    arcs: &'a [Arc],
    /// One for each arc in a table of stubs, and none in one of the hooks.
    counters: &'a [AtomicU64],
}

impl<'a> Table<'a> {
    pub fn at(reference: u64, memory: &'a Memory) -> Option<Self> {
        let head = memory.block::<ArcTable>(reference)?;
        let length = head.length.load(Relaxed);
        let arcs: &[Arc] = memory.tail::<ArcTable, _>(reference, length);
        let (filled, counters): (_, &[AtomicU64]) = if head.stubbed_module.load(Relaxed) == 0 {
            (length, &[])
        } else {
            let past_arcs = reference + size_of_val(arcs) as u64;
            (head.used.load(Acquire), memory.tail::<ArcTable, _>(past_arcs, length))
        };
        let bytes = size_of::<ArcTable>() + size_of_val(arcs) + size_of_val(counters);
        Some(Self { head, bytes, arcs: arcs.get(..filled as usize)?, counters })
    }

    /// Caller, callee and calls of each arc that was taken.
    pub fn counted_arcs(&self, files: &Files) -> impl Iterator<Item = (Address, Address, u64)> {
        let place = |number, return_address: u64| match files.mapping(number) {
            Some(mapping) => mapping.address(return_address.wrapping_sub(1)),
            None => Address { module: GENERATED, in_module: 0 },
        };
        let mut of_followers = 0;
        self.arcs.iter().enumerate().rev().filter_map(move |(index, arc)| {
            // The recorder writes the callee last, and then counts.
            let callee = Some(arc.callee.load(Acquire)).filter(|&callee| callee != 0)?;
            let in_counter = self.counters.get(index).map_or(0, |it| it.load(Relaxed));
            let calls =
                arc.calls.load(Relaxed).saturating_add(in_counter).saturating_add(of_followers);
            of_followers = if callee & ARC_FOLLOWS == 0 { 0 } else { calls };
            (calls > 0).then(|| {
                let caller = arc.caller.load(Relaxed) & !ARC_RETIRED;
                let caller = place(arc.caller_module.load(Relaxed), caller);
                let callee = callee & !(ARC_RETIRED | ARC_FOLLOWS);
                let callee = place(arc.callee_module.load(Relaxed), callee);
                (files.return_sites.restored(caller), callee, calls)
            })
        })
    }
}
