//! The machine code around return addresses, as files have it. In memory, calls may have been led to stubs.

use std::cell::{OnceCell, RefCell};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use gprof_analysis::events::Address;
use gprof_analysis::symbols::UnwindEntry;
use object::{Object, ObjectSection, ObjectSegment, ReadCache};
use rustc_hash::FxHashMap;

use super::prologue::{self, Call};
use crate::code::files::Files;
use crate::code::machine::Machine;

const LONGEST_FUNCTION: u64 = 1 << 20;
/// As long as the longest call, or the start of a trampoline.
const GLIMPSE_BYTES: u64 = 16;

#[derive(Default)]
pub struct MachineCode(RefCell<FxHashMap<usize, Option<Rc<Code>>>>);

/// That of one file.
pub struct Code {
    file: File,
    /// Addresses, and where in the file they start.
    segments: Vec<(Range<u64>, u64)>,
    got: Range<u64>,
    /// The spans of the entries in `.eh_frame`, in order.
    covered: OnceCell<Vec<Range<u64>>>,
}

impl MachineCode {
    pub fn of(&self, module: usize, files: &Files) -> Option<Rc<Code>> {
        let open = || Code::new(files.list[module].open()?).map(Rc::new);
        self.0.borrow_mut().entry(module).or_insert_with(open).clone()
    }
}

impl Code {
    fn new(file: File) -> Option<Self> {
        let cache = ReadCache::new(file);
        let elf = object::File::parse(&cache).ok()?;
        let segments = elf.segments().filter(|it| it.permissions().executable()).map(|it| {
            let (offset, bytes) = it.file_range();
            (it.address()..it.address().saturating_add(bytes), offset)
        });
        let got = elf.section_by_name(".got");
        let got = got.map_or(0..0, |it| it.address()..it.address().saturating_add(it.size()));
        let (segments, covered) = (segments.collect(), OnceCell::new());
        Some(Self { segments, got, covered, file: cache.into_inner() })
    }

    /// The code that has the same entry in `.eh_frame` as `address`.
    pub fn covered_with(&self, address: u64) -> Option<&Range<u64>> {
        let covered = self.covered.get_or_init(|| {
            let cache = ReadCache::new(&self.file);
            let entries = object::File::parse(&cache).map(|elf| UnwindEntry::all_in(&elf));
            let mut spans = Vec::from_iter(entries.into_iter().flatten().map(|entry| entry.span));
            spans.sort_unstable_by_key(|span| span.start);
            spans
        });
        let before = &covered[..covered.partition_point(|span| span.start <= address)];
        before.last().filter(|span| span.contains(&address))
    }

    /// The x86-64 call that ends at `to`.
    pub fn call_before(&self, to: u64) -> Option<Call> {
        prologue::final_call(&self.read(to.checked_sub(GLIMPSE_BYTES)?..to)?)
    }

    /// Whether a call ends at `to` that leads to no function of a compiler's, or not certainly.
    pub fn may_call_foreign_code(&self, to: u64) -> bool {
        let is_function = |start: u64| {
            let code = || self.read(start..start.saturating_add(GLIMPSE_BYTES));
            self.covered_with(start).is_some_and(|span| span.start == start)
                || code().is_none_or(|code| prologue::is_trampoline(&code))
        };
        self.call_before(to).is_some_and(|call| match call {
            Call::Direct(distance) => !is_function(to.wrapping_add_signed(distance)),
            Call::Through(distance) => !self.got.contains(&to.wrapping_add_signed(distance)),
            Call::Indirect => true,
        })
    }

    pub fn read(&self, span: Range<u64>) -> Option<Vec<u8>> {
        let (segment, offset) = self.segments.iter().find(|(it, _)| it.contains(&span.start))?;
        let length = span.end.checked_sub(span.start).filter(|&it| it <= LONGEST_FUNCTION)?;
        let mut bytes = vec![0; length as usize];
        self.file
            .read_exact_at(&mut bytes, offset.checked_add(span.start - segment.start)?)
            .ok()?;
        Some(bytes)
    }

    /// Whether the instruction before `to` is a call that can have led to the callee.
    pub fn calls_before(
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
