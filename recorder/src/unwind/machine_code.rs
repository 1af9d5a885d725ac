//! The machine code around return addresses, as files have it. In memory, calls may have been led to stubs.

use std::cell::{OnceCell, RefCell};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use gimli::{BaseAddresses, CfaRule, EhFrame, EhFrameHdr, LittleEndian, UnwindSection, X86_64};
use gprof_analysis::events::Address;
use object::{Object, ObjectSection, ObjectSegment, ReadCache};
use rustc_hash::FxHashMap;

use super::prologue::{self, Call};
use crate::code::files::Files;
use crate::code::machine::Machine;

const LONGEST_FUNCTION: u64 = 1 << 20;
/// As long as the longest call, or the start of a trampoline.
const GLIMPSE_BYTES: u64 = 16;
/// Each takes a descriptor, and a run may start thousands of programs.
const MOST_OPEN_FILES: usize = 64;

#[derive(Default)]
pub struct MachineCode(RefCell<FxHashMap<usize, Option<Rc<Code>>>>);

/// That of one file.
pub struct Code {
    file: File,
    /// Addresses, and where in the file they start.
    segments: Vec<(Range<u64>, u64)>,
    got: Range<u64>,
    tables: OnceCell<Option<Tables>>,
    rules: RefCell<FxHashMap<u64, Option<Rule>>>,
}

#[derive(Clone, Copy)]
pub struct Rule {
    pub function: u64,
    /// Whether the frame lies at a distance from a register that a sample has. That of OpenSSL's
    /// assembly may be found through any other.
    pub is_plain: bool,
}

struct Tables {
    bases: BaseAddresses,
    index: Vec<u8>,
    entries: Vec<u8>,
}

impl MachineCode {
    pub fn of(&self, module: usize, files: &Files) -> Option<Rc<Code>> {
        let open = || Code::new(files.list[module].open()?).map(Rc::new);
        let mut known = self.0.borrow_mut();
        if known.len() >= MOST_OPEN_FILES && !known.contains_key(&module) {
            known.clear();
        }
        known.entry(module).or_insert_with(open).clone()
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
        let (segments, (tables, rules)) = (segments.collect(), Default::default());
        Some(Self { segments, got, tables, rules, file: cache.into_inner() })
    }

    /// What `.eh_frame` says of x86-64 code. `None` if it has no entry for it.
    pub fn rule_at(&self, address: u64) -> Option<Rule> {
        let find = || self.tables.get_or_init(|| Tables::of(&self.file)).as_ref()?.rule_at(address);
        *self.rules.borrow_mut().entry(address).or_insert_with(find)
    }

    /// The x86-64 call that ends at `to`.
    pub fn call_before(&self, to: u64) -> Option<Call> {
        prologue::final_call(&self.read(to.checked_sub(GLIMPSE_BYTES)?..to)?)
    }

    /// Whether a call ends at `to` that leads to no function of a compiler's, or not certainly.
    pub fn may_call_foreign_code(&self, to: u64) -> bool {
        let is_function = |start: u64| {
            let code = || self.read(start..start.saturating_add(GLIMPSE_BYTES));
            self.rule_at(start).is_some_and(|rule| rule.function == start)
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
        if Machine::HOST == Some(Machine::Aarch64) {
            let before = self.read(to.in_module.checked_sub(4)?..to.in_module)?;
            let word = u32::from_le_bytes(*before.last_chunk()?);
            let (is_bl, is_blr) = (word >> 26 == 0b100101, word & 0xffff_fc1f == 0xd63f_0000);
            return Some(is_bl || is_blr);
        }
        let call = self.call_before(to.in_module)?;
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

impl Tables {
    fn of(file: &File) -> Option<Self> {
        let cache = ReadCache::new(file);
        let elf = object::File::parse(&cache).ok()?;
        let (index, entries) =
            (elf.section_by_name(".eh_frame_hdr")?, elf.section_by_name(".eh_frame")?);
        let bases = BaseAddresses::default().set_eh_frame_hdr(index.address());
        let bases = bases.set_eh_frame(entries.address());
        Some(Self { bases, index: index.data().ok()?.into(), entries: entries.data().ok()?.into() })
    }

    fn rule_at(&self, address: u64) -> Option<Rule> {
        let Self { bases, index, entries } = self;
        let index = EhFrameHdr::new(index, LittleEndian).parse(bases, 8).ok()?;
        let entries = EhFrame::new(entries, LittleEndian);
        let entry =
            index.table()?.fde_for_address(&entries, bases, address, EhFrame::cie_from_offset);
        let (entry, mut context) = (entry.ok()?, gimli::UnwindContext::new());
        let row = entry.unwind_info_for_address(&entries, bases, &mut context, address).ok()?;
        let is_plain = matches!(
            row.cfa(),
            CfaRule::RegisterAndOffset { register: X86_64::RSP | X86_64::RBP, .. }
        );
        Some(Rule { function: entry.initial_address(), is_plain })
    }
}
