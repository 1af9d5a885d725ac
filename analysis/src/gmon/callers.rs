//! Finds the call instruction behind a caller's address.
//!
//! Most runtimes round that address down, by up to 16 bytes, so it can land in the function before the
//! real caller, or on an earlier line.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Gmon, Histogram, RawArc};
use crate::symbols::{Binary, Call, Symbol};

const FINEST_IN_GLIBC: u64 = 4;
const COARSEST_IN_GLIBC: u64 = 16;
const LONGEST_SEARCH: usize = 512;

/// What the arcs of one recording tell about the program.
pub(super) struct Callers<'a> {
    program: &'a Binary,
    /// The functions that were counted, by their start, and where their hook returns to.
    hooks: FxHashMap<u64, u64>,
    /// What the callers' addresses were rounded down to a multiple of.
    grain: u64,
    /// `gprof -s` moves each address back to the start of its line or function.
    pub is_summary: bool,
}

impl<'a> Callers<'a> {
    pub fn new(gmon: &Gmon, program: &'a Binary) -> Self {
        let callees = gmon.arcs.keys().map(|arc| program.plain_address(arc.callee));
        let hooks = callees.filter_map(|hook| Some((program.symbols.at(hook)?.span.start, hook)));
        let low = gmon.samples.keys().next().map_or(0, |histogram| histogram.low);
        let coarsest = 2 * program.layout.pointer_bytes as u64;
        let bits = gmon.arcs.keys().fold(coarsest, |bits, arc| bits | arc.caller.wrapping_sub(low));
        let grain = if gmon.linked.is_some() { 1 } else { 1 << bits.trailing_zeros() };
        let is_start = |address| {
            program.symbols.at(address).is_some_and(|function| function.span.start == address)
        };
        let is_summary = gmon.linked.is_none()
            && gmon.samples.keys().any(Histogram::is_glibcs)
            && (grain < FINEST_IN_GLIBC || gmon.arcs.keys().all(|arc| is_start(arc.callee)));
        Self { program, hooks: hooks.collect(), grain, is_summary }
    }

    /// Whether the function is known to have run. Nothing in the program calls `main`.
    pub fn ran(&self, function: &Symbol) -> bool {
        self.hooks.contains_key(&function.span.start) || function.name == "main"
    }

    /// The return addresses that round to the arc's.
    pub fn window(&self, arc: RawArc) -> Range<u64> {
        let start = self.program.plain_address(arc.caller);
        match self.program.symbols.at(start).filter(|_| self.is_summary) {
            None => start.max(1)..start.saturating_add(self.grain),
            Some(caller) if self.ran(caller) => start + 1..caller.span.end.saturating_add(1),
            // gprof took the rounded address at its word.
            Some(before) => before.span.end..before.span.end.saturating_add(COARSEST_IN_GLIBC),
        }
    }

    /// An address inside the likeliest call instruction.
    pub fn find(&self, arc: RawArc) -> Option<u64> {
        let entry = self.program.symbols.at(self.program.plain_address(arc.callee));
        let direct = entry.map(|callee| Call::Direct(callee.span.start));
        let likelihood = |return_address: u64| {
            let call = self.program.call_returning_to(return_address);
            let caller = self.program.symbols.at(return_address - 1);
            // Up to its hook, a function calls nothing else.
            let hook = caller.and_then(|caller| self.hooks.get(&caller.span.start));
            let is_past_hook = hook.is_none_or(|&hook| return_address > hook);
            let is_to_pointer = matches!(call, Some(Call::Indirect | Call::ThroughSlot(_)));
            let ran = caller.is_some_and(|caller| self.ran(caller));
            let is_certain = call.is_some() && call == direct;
            (is_certain, is_past_hook, call.is_some(), ran, is_to_pointer, caller.is_some())
        };
        let candidates = self
            .window(arc)
            .take(LONGEST_SEARCH)
            .filter(|&end| self.program.has_code_in(end - 1..end));
        candidates.max_by_key(|&end| (likelihood(end), Reverse(end))).map(|end| end - 1)
    }
}
