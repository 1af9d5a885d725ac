//! What the dynamic loader reads of a file for x86-64 or AArch64.

use std::ops::Range;

use gprof_analysis::symbols::UnwindEntry;
use object::read::elf::{ElfFile64, ProgramHeader, Rela, SectionHeader, Sym};
use object::{Architecture, LittleEndian as LE, Object, SymbolIndex, elf};

use crate::code::machine::Machine;

pub struct Dynamic<'a> {
    pub machine: Machine,
    pub(super) elf: ElfFile64<'a, LE>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// A slot that only the procedure linkage table reads.
    PltSlot,
    /// A slot that any code may read.
    GotSlot,
    /// A pointer into the file itself, at the addend.
    Relative,
    Other,
}

pub(super) struct Relocation<'a> {
    pub kind: Kind,
    /// Where the relocation itself is, and what it fills in.
    pub address: u64,
    pub place: u64,
    pub addend: u64,
    pub symbol: Option<&'a elf::Sym64<LE>>,
    /// Empty without a symbol.
    pub name: &'a [u8],
}

impl<'a> Dynamic<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let elf = ElfFile64::parse(bytes).ok()?;
        let machine = match elf.architecture() {
            Architecture::X86_64 => Machine::X86_64,
            Architecture::Aarch64 => Machine::Aarch64,
            _ => return None,
        };
        Some(Self { machine, elf })
    }

    /// With their names.
    pub(super) fn symbols(
        &self,
    ) -> impl Iterator<Item = (SymbolIndex, &'a elf::Sym64<LE>, &'a [u8])> {
        let table = self.elf.elf_dynamic_symbol_table();
        table
            .enumerate()
            .filter_map(|(index, it)| Some((index, it, table.symbol_name(LE, it).ok()?)))
    }

    pub(super) fn relocations(&self) -> impl Iterator<Item = Relocation<'a>> {
        let symbols = self.elf.elf_dynamic_symbol_table();
        let sections = self.elf.elf_section_table().iter();
        let loaded = sections.filter(|section| section.sh_flags(LE).contains(elf::SHF_ALLOC));
        let lists = loaded.filter_map(|it| Some((it, it.rela(LE, self.elf.data()).ok()??.0)));
        let entries = lists.flat_map(|(section, list)| {
            (section.sh_addr(LE)..u64::MAX >> 1).step_by(size_of::<elf::Rela64<LE>>()).zip(list)
        });
        entries.map(move |(address, entry)| {
            let addend = entry.r_addend(LE) as u64;
            let kind = match entry.r_type(LE, false) {
                elf::R_X86_64_RELATIVE | elf::R_AARCH64_RELATIVE => Kind::Relative,
                elf::R_X86_64_IRELATIVE | elf::R_AARCH64_IRELATIVE => Kind::Relative,
                elf::R_X86_64_JUMP_SLOT | elf::R_AARCH64_JUMP_SLOT => Kind::PltSlot,
                elf::R_X86_64_GLOB_DAT | elf::R_AARCH64_GLOB_DAT if addend == 0 => Kind::GotSlot,
                _ => Kind::Other,
            };
            let symbol = symbols.symbol(SymbolIndex(entry.r_sym(LE, false) as usize)).ok();
            let name = symbol.and_then(|it| symbols.symbol_name(LE, it).ok()).unwrap_or_default();
            Relocation { kind, address, place: entry.r_offset(LE), addend, symbol, name }
        })
    }

    /// The sections of instructions, each with its address.
    pub(super) fn code(&self) -> Vec<(u64, &'a [u8])> {
        let sections = self.elf.elf_section_table().iter();
        let code = sections.filter(|section| section.sh_flags(LE).contains(elf::SHF_EXECINSTR));
        let read = code.filter_map(|it| Some((it.sh_addr(LE), it.data(LE, self.elf.data()).ok()?)));
        read.filter(|&(start, _)| start < u64::MAX >> 1).collect()
    }

    /// What the file has from `address` to the end of its segment.
    pub(super) fn bytes_from(&self, address: u64) -> &'a [u8] {
        let segments = self.elf.elf_program_headers().iter();
        let mut loaded = segments.filter(|segment| segment.p_type(LE) == elf::PT_LOAD);
        let rest = loaded.find_map(|segment| {
            let offset = usize::try_from(address.checked_sub(segment.p_vaddr(LE))?).ok()?;
            segment.data(LE, self.elf.data()).ok()?.get(offset..).filter(|rest| !rest.is_empty())
        });
        rest.unwrap_or_default()
    }

    pub(super) fn is_executable(&self, address: u64) -> bool {
        self.elf.elf_program_headers().iter().any(|segment| {
            segment.p_type(LE) == elf::PT_LOAD
                && segment.p_flags(LE).contains(elf::PF_X)
                && address.wrapping_sub(segment.p_vaddr(LE)) < segment.p_memsz(LE)
        })
    }

    /// In order: those that have unwind rules or a symbol.
    pub(super) fn functions(&self) -> Vec<Range<u64>> {
        let symbols = self.elf.elf_symbol_table().iter().filter(|it| it.st_type() == elf::STT_FUNC);
        let spans =
            symbols.map(|it| it.st_value(LE)..it.st_value(LE).saturating_add(it.st_size(LE)));
        let mut functions = Vec::from_iter(spans);
        functions.extend(UnwindEntry::all_in(&self.elf).into_iter().map(|entry| entry.span));
        functions.retain(|function| !function.is_empty());
        functions.sort_unstable_by_key(|function| (function.start, function.end));
        functions.dedup();
        functions
    }
}
