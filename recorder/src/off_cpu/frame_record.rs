//! Finds the frame pointer of a blocked thread, which the kernel does not tell.
//!
//! A search of the stack alone would be misled by what earlier calls left in buffers that were
//! never filled. So the function's code says where its frame record is, and a search only covers
//! what the code leaves open.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use gprof_analysis::events::Address;
use object::{Object, ObjectSegment, ReadCache};
use rustc_hash::FxHashMap;

use super::prologue::{self, Call, Depth};
use crate::code::files::{Files, Mapping};
use crate::code::machine::Machine;
use crate::unwind::place;
use crate::unwind::tables::{ADDRESS_MASK, Registers, UnwindTables};

const LONGEST_FUNCTION: u64 = 1 << 20;
/// More than the stack that the counting hook takes.
const HOOK_BYTES: u64 = 1024;
/// As long as the longest call, or the start of a trampoline.
const GLIMPSE_BYTES: u64 = 16;

/// The code of one file. In memory, calls may have been led to stubs.
struct Code {
    file: File,
    /// Addresses, and where in the file they start.
    segments: Vec<(Range<u64>, u64)>,
}

#[derive(Default)]
pub struct FrameRecords {
    code: FxHashMap<usize, Option<Code>>,
    depths: FxHashMap<Address, Option<Depth>>,
}

/// A stack, and all that says what its words point to.
pub struct Searched<'a> {
    pub read: &'a dyn Fn(u64) -> Option<u64>,
    pub signal_return: u64,
    pub mappings: &'a [Mapping],
    pub tables: &'a UnwindTables,
    pub files: &'a Files,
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
    pub fn find(&mut self, now: Registers, stack: &Searched) -> Option<u64> {
        let resumed = place(stack.mappings, now.pc);
        let depth = self.depth(resumed, stack);
        let Depth { least, slack } = depth.unwrap_or(Depth::UNKNOWN);
        let first = now.sp + least.min(ADDRESS_MASK);
        if slack == 0 {
            return Some(first);
        }
        // Code without a prologue is a part of some other function, which any call may have led to.
        let function = stack.function_before(resumed);
        let is_callee = depth.map(|_| |place| stack.tables.function_of(place) == function);
        let return_address = |frame: u64| Some((stack.read)(frame + 8)? & ADDRESS_MASK);
        for frame in (first..=first + slack + 8).step_by(8) {
            let returns_to = return_address(frame)?;
            let to = place(stack.mappings, returns_to);
            let is_return =
                self.code(to.module, stack.files).and_then(|code| code.calls_before(to, is_callee));
            if is_return != Some(true) && (returns_to == 0 || returns_to != stack.signal_return) {
                continue;
            }
            // The counting hook leaves copies of the true return address below the true record.
            let Some(callers) = self.depth(to, stack) else {
                let nearby = (frame..frame + least.min(slack) + HOOK_BYTES).step_by(8);
                let copies = nearby.filter(|&it| return_address(it) == Some(returns_to));
                return copies.last().filter(|_| depth.is_some()).or(Some(frame));
            };
            let above = (stack.read)(frame)?.wrapping_sub(frame + 16);
            if above.checked_sub(callers.least).is_some_and(|more| more <= callers.slack) {
                return Some(frame);
            }
        }
        None
    }

    fn depth(&mut self, resumed: Address, stack: &Searched) -> Option<Depth> {
        if let Some(&depth) = self.depths.get(&resumed) {
            return depth;
        }
        let code = self
            .code(resumed.module, stack.files)
            .filter(|_| Machine::HOST == Some(Machine::X86_64));
        let start = stack.function_before(resumed).in_module;
        let bytes = code.and_then(|code| code.read(start..resumed.in_module));
        let depth = bytes.and_then(|bytes| prologue::depth_after(&bytes));
        // The functions of a file are known only once a stack has led there.
        if start + 1 < resumed.in_module {
            self.depths.insert(resumed, depth);
        }
        depth
    }

    fn code(&mut self, module: usize, files: &Files) -> Option<&Code> {
        self.code.entry(module).or_insert_with(|| Code::of(files.list[module].open()?)).as_ref()
    }
}

impl Code {
    fn of(file: File) -> Option<Self> {
        let cache = ReadCache::new(file);
        let elf = object::File::parse(&cache).ok()?;
        let segments = elf.segments().filter(|it| it.permissions().executable()).map(|it| {
            let (offset, bytes) = it.file_range();
            (it.address()..it.address().saturating_add(bytes), offset)
        });
        Some(Self { segments: segments.collect(), file: cache.into_inner() })
    }

    fn read(&self, span: Range<u64>) -> Option<Vec<u8>> {
        let (segment, offset) = self.segments.iter().find(|(it, _)| it.contains(&span.start))?;
        let length = span.end.checked_sub(span.start).filter(|&it| it <= LONGEST_FUNCTION)?;
        let mut bytes = vec![0; length as usize];
        self.file
            .read_exact_at(&mut bytes, offset.checked_add(span.start - segment.start)?)
            .ok()?;
        Some(bytes)
    }

    /// Whether the instruction before `to` is a call that can have led to the callee.
    fn calls_before(
        &self,
        to: Address,
        is_callee: Option<impl Fn(Address) -> bool>,
    ) -> Option<bool> {
        let before = self.read(to.in_module.checked_sub(GLIMPSE_BYTES)?..to.in_module)?;
        if Machine::HOST == Some(Machine::Aarch64) {
            let word = u32::from_le_bytes(*before.last_chunk()?);
            let (is_bl, is_blr) = (word >> 26 == 0b100101, word & 0xffff_fc1f == 0xd63f_0000);
            return Some(is_bl || is_blr);
        }
        let call = prologue::final_call(&before)?;
        let Some(is_callee) = is_callee else { return Some(true) };
        // Unless it calls itself, an address inside the callee is left over from its own calls.
        let Call::Direct(distance) = call else { return Some(!is_callee(to)) };
        let in_module = to.in_module.wrapping_add_signed(distance);
        let start = self.read(in_module..in_module.saturating_add(GLIMPSE_BYTES))?;
        Some(
            is_callee(Address { in_module, ..to })
                || !is_callee(to) && prologue::is_trampoline(&start),
        )
    }
}
