//! Stack scanning, for the callers of code that has no frame pointer, and no unwind rules that a
//! sample's registers are enough for: LuaJIT's traces, or assembly.
//!
//! Such a frame may hold whole chains of stale return addresses. So a word is tried only if it follows
//! a call that can have entered such code, and the rules must lead from there to a root. Frames are
//! then believed from the root inwards, for as long as each call is known to lead to the next. A
//! stale chain may skip true frames, so the one that is believed furthest in wins.

use gprof_analysis::events::Address;
use rustc_hash::FxHashSet;

use super::machine_code::Code;
use super::prologue::Call;
use super::tables::{Registers, UNKNOWN};
use super::{Space, Unwinder, Walk};
use crate::code::files::{Files, GENERATED, LEFT_OUT, place};
use crate::code::machine::Machine;

const MOST_SCANNED_BYTES: u64 = 16 << 10;
/// Each is a whole walk.
const MOST_TRIES: usize = 64;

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

    /// If such code has ended the `walk`, adds the frames that are found beyond it.
    pub(super) fn recover_callers(&mut self, walk: &mut Walk, space: Space) {
        // The recorder has looked for the outermost frames of a deep stack.
        if !self.can_scan() || !space.stack.beyond().words.is_empty() {
            return;
        }
        let last_plain = walk.frames.iter().rposition(|&it| self.is_plain(it, space.files));
        let stuck = last_plain.map_or(0, |index| index + 1);
        let Some(&sp) = walk.stack_pointers.get(stuck) else { return self.learn_from(walk) };
        // The return address at the base of a coroutine is made up, and so is whatever follows from it.
        if stuck > 1 && self.call_at(walk.frames[stuck - 1], space.files).is_none() {
            return;
        }
        let frame = walk.frames[stuck];
        let Some(callers) = self.scan(frame, sp, space) else { return };
        walk.frames.truncate(stuck + 1);
        if !self.leads_to(callers[0], frame, space.files) {
            walk.frames.push(Address { module: LEFT_OUT, in_module: 0 });
        }
        walk.frames.extend(callers);
    }

    /// Gives the frames that can be believed above the `stuck` one, which is at `sp`.
    fn scan(&mut self, stuck: Address, sp: u64, space: Space) -> Option<Vec<Address>> {
        let Space { stack, mappings, files, .. } = space;
        let (mut callers, mut callers_sp) = (None, u64::MAX);
        let mut tries = 0..MOST_TRIES;
        for slot in (sp..sp.saturating_add(MOST_SCANNED_BYTES)).step_by(8) {
            let Some(pc) = stack.read(slot).filter(|_| slot + 8 < callers_sp) else { break };
            let to = place(mappings, pc);
            // An interpreter may jump into generated code, over the frames of its own last call.
            let fits = self.code.of(to.module, files).is_some_and(|code| match stuck.module {
                GENERATED => code.may_call_foreign_code(to.in_module),
                _ => code.call_before(to.in_module).is_some(),
            });
            if !fits {
                continue;
            }
            if tries.next().is_none() {
                break;
            }
            let start = Registers { pc, sp: slot + 8, fp: UNKNOWN, lr: pc, was_interrupted: false };
            let Walk { mut frames, stack_pointers, .. } = self.walk(start, space);
            if !frames.last().is_some_and(|root| self.seen.roots.contains(root)) {
                continue;
            }
            let in_doubt = frames.windows(2).rposition(|it| !self.leads_to(it[1], it[0], files));
            let believed = in_doubt.map_or(0, |index| index + 1);
            if stack_pointers[believed] < callers_sp {
                (callers, callers_sp) =
                    (Some(frames.split_off(believed)), stack_pointers[believed]);
            }
        }
        callers
    }

    fn learn_from(&mut self, walk: &Walk) {
        let arcs = walk.frames.windows(2).map(|it| (it[1], self.tables.function_of(it[0])));
        self.seen.arcs.extend(arcs);
        self.seen.roots.extend(walk.frames.last().filter(|_| walk.is_at_root));
    }

    fn leads_to(&self, caller: Address, frame: Address, files: &Files) -> bool {
        // Code without rules would pass for the function before it.
        if self.code.of(frame.module, files).is_some_and(|it| it.rule_at(frame.in_module).is_none())
        {
            return false;
        }
        let callee = self.tables.function_of(frame);
        let distance = callee.in_module.wrapping_sub(caller.in_module + 1) as i64;
        self.seen.arcs.contains(&(caller, callee))
            || callee.module == caller.module
                && self.call_at(caller, files) == Some(Call::Direct(distance))
    }

    fn call_at(&self, frame: Address, files: &Files) -> Option<Call> {
        self.code.of(frame.module, files)?.call_before(frame.in_module + 1)
    }

    /// Whether a step out of the frame can be relied on. Those in a file that cannot be read are.
    fn is_plain(&self, Address { module, in_module }: Address, files: &Files) -> bool {
        let is_plain = |code: &Code| code.rule_at(in_module).is_some_and(|rule| rule.is_plain);
        module != GENERATED
            && (self.tables.reads_epilogues_of(module)
                || self.code.of(module, files).as_deref().is_none_or(is_plain))
    }
}
