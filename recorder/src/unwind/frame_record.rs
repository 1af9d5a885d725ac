//! Finds a frame pointer that is not known: that of a blocked thread, which the kernel does not tell,
//! or one that code without unwind rules has put away.
//!
//! A search of the stack alone would be misled by what earlier calls left in buffers that were
//! never filled. So the function's code says where its frame record is, and a search only covers
//! what the code leaves open.

use gprof_analysis::events::Address;
use rustc_hash::FxHashMap;

use super::Space;
use super::machine_code::MachineCode;
use super::prologue::{self, Depth};
use super::tables::{ADDRESS_MASK, Registers, UnwindTables};
use crate::code::files::place;
use crate::code::machine::Machine;

/// More than the stack that the counting hook takes.
const HOOK_BYTES: u64 = 1024;

#[derive(Default)]
pub struct FrameRecords {
    depths: FxHashMap<Address, Option<Depth>>,
}

/// A stack, and what is known of the code that its words point to.
pub(super) struct Searched<'a> {
    pub space: Space<'a>,
    pub tables: &'a UnwindTables,
    pub code: &'a MachineCode,
}

impl Searched<'_> {
    /// The start of the function whose instruction ends at `resumed`, or else an empty one.
    fn function_before(&self, resumed: Address) -> Address {
        self.tables
            .function_of(Address { in_module: resumed.in_module.saturating_sub(1), ..resumed })
    }
}

impl FrameRecords {
    /// The frame pointer of the function that `now` is in.
    pub(super) fn find(&mut self, now: Registers, searched: &Searched) -> Option<u64> {
        let Space { stack, signal_return, mappings, files } = searched.space;
        let resumed = place(mappings, now.pc);
        let depth = self.depth(resumed, searched);
        let Depth { least, slack } = depth.unwrap_or(Depth::UNKNOWN);
        let first = now.sp + least.min(ADDRESS_MASK);
        if slack == 0 {
            return Some(first);
        }
        // Code without a prologue is a part of some other function, which any call may have led to.
        let function = searched.function_before(resumed);
        let is_callee = depth.map(|_| |place| searched.tables.function_of(place) == function);
        let return_address = |frame: u64| Some(stack.read(frame + 8)? & ADDRESS_MASK);
        for frame in (first..=first + slack + 8).step_by(8) {
            let returns_to = return_address(frame)?;
            let to = place(mappings, returns_to);
            let is_return = searched
                .code
                .of(to.module, files)
                .and_then(|code| code.calls_before(to, is_callee));
            if is_return != Some(true) && (returns_to == 0 || returns_to != signal_return) {
                continue;
            }
            // The counting hook leaves copies of the true return address below the true record.
            let Some(callers) = self.depth(to, searched) else {
                let nearby = (frame..frame + least.min(slack) + HOOK_BYTES).step_by(8);
                let copies = nearby.filter(|&it| return_address(it) == Some(returns_to));
                return copies.last().filter(|_| depth.is_some()).or(Some(frame));
            };
            let above = stack.read(frame)?.wrapping_sub(frame + 16);
            if above.checked_sub(callers.least).is_some_and(|more| more <= callers.slack) {
                return Some(frame);
            }
        }
        None
    }

    fn depth(&mut self, resumed: Address, searched: &Searched) -> Option<Depth> {
        if let Some(&depth) = self.depths.get(&resumed) {
            return depth;
        }
        let code = searched
            .code
            .of(resumed.module, searched.space.files)
            .filter(|_| Machine::HOST == Some(Machine::X86_64));
        let start = searched.function_before(resumed).in_module;
        let bytes = code.and_then(|code| code.read(start..resumed.in_module));
        let depth = bytes.and_then(|bytes| prologue::depth_after(&bytes));
        // The functions of a file are known only once a stack has led there.
        if start + 1 < resumed.in_module {
            self.depths.insert(resumed, depth);
        }
        depth
    }
}
