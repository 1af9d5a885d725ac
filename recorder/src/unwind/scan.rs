//! Stack scanning, for the callers of code that has neither unwind rules nor a frame pointer, such
//! as LuaJIT's traces or assembly.
//!
//! Such a frame may hold whole chains of stale return addresses. So a word is tried only if it follows
//! a call that can have entered such code, and the rules must lead from there to a root. Frames are
//! then believed from the root inwards, for as long as each call is known to lead to the next.

use gprof_analysis::events::Address;
use rustc_hash::FxHashSet;

use super::prologue::Call;
use super::tables::{Registers, UNKNOWN};
use super::{Space, Unwinder, Walk};
use crate::code::files::{Files, GENERATED, LEFT_OUT, place};
use crate::code::machine::Machine;

const MOST_SCANNED_BYTES: u64 = 16 << 10;
/// Each is a whole walk.
const MOST_TRIES: usize = 16;

/// What the walks that needed no scanning have shown.
#[derive(Default)]
pub struct Seen {
    /// Call sites, and the functions that they have led to.
    arcs: FxHashSet<(Address, Address)>,
    /// A zero that a walk comes upon looks like a root too.
    roots: FxHashSet<Address>,
}

impl Unwinder {
    pub(super) fn can_scan(&self) -> bool {
        self.machine == Machine::X86_64 && Machine::HOST == Some(self.machine)
    }

    /// If such code has ended the `walk`, adds a gap and the frames that are found beyond it.
    pub(super) fn recover_callers(&mut self, walk: &mut Walk, space: Space) {
        // The recorder has looked for the outermost frames of a deep stack.
        if !self.can_scan() || !space.stack.beyond().words.is_empty() {
            return;
        }
        let last_ruled = walk.frames.iter().rposition(|&it| self.has_rules(it, space.files));
        let foreign = last_ruled.map_or(0, |index| index + 1);
        let Some(&sp) = walk.stack_pointers.get(foreign) else { return self.learn_from(walk) };
        // The return address at the base of a coroutine is made up, and so is whatever follows from it.
        if foreign > 1 && self.call_at(walk.frames[foreign - 1], space.files).is_none() {
            return;
        }
        let Some(callers) = self.scan(sp, space) else { return };
        let in_doubt = callers.windows(2).rposition(|it| !self.leads_to(it[1], it[0], space.files));
        walk.frames.truncate(foreign + 1);
        walk.frames.push(Address { module: LEFT_OUT, in_module: 0 });
        walk.frames.extend(&callers[in_doubt.map_or(0, |index| index + 1)..]);
    }

    fn scan(&mut self, sp: u64, space: Space) -> Option<Vec<Address>> {
        let Space { stack, mappings, files, .. } = space;
        let mut tries = 0..MOST_TRIES;
        for slot in (sp..sp.saturating_add(MOST_SCANNED_BYTES)).step_by(8) {
            let pc = stack.read(slot)?;
            let to = place(mappings, pc);
            let code = self.code.of(to.module, files);
            if !code.is_some_and(|code| code.may_call_foreign_code(to.in_module)) {
                continue;
            }
            tries.next()?;
            let start = Registers { pc, sp: slot + 8, fp: UNKNOWN, lr: pc, was_interrupted: false };
            let walk = self.walk(start, space);
            let is_whole = walk.frames.last().is_some_and(|it| self.seen.roots.contains(it));
            if is_whole && walk.frames.iter().all(|&frame| self.has_rules(frame, files)) {
                return Some(walk.frames);
            }
        }
        None
    }

    fn learn_from(&mut self, walk: &Walk) {
        let arcs = walk.frames.windows(2).map(|it| (it[1], self.tables.function_of(it[0])));
        self.seen.arcs.extend(arcs);
        self.seen.roots.extend(walk.frames.last().filter(|_| walk.is_at_root));
    }

    fn leads_to(&self, caller: Address, frame: Address, files: &Files) -> bool {
        let callee = self.tables.function_of(frame);
        let distance = callee.in_module.wrapping_sub(caller.in_module + 1) as i64;
        self.seen.arcs.contains(&(caller, callee))
            || callee.module == caller.module
                && self.call_at(caller, files) == Some(Call::Direct(distance))
    }

    fn call_at(&self, frame: Address, files: &Files) -> Option<Call> {
        self.code.of(frame.module, files)?.call_before(frame.in_module + 1)
    }

    fn has_rules(&self, Address { module, in_module }: Address, files: &Files) -> bool {
        let code = || self.code.of(module, files);
        module != GENERATED
            && (self.tables.reads_epilogues_of(module)
                || code().is_none_or(|code| code.covered_with(in_module).is_some()))
    }
}
