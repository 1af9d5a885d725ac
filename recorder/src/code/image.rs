//! What an x86-64 ELF file says of its code, and of the pointers that the code calls through.

use std::ops::Range;

use gprof_analysis::symbols::Hook;
use object::read::elf::{ElfFile64, ProgramHeader, Rela, SectionHeader, Sym};
use object::{Architecture, LittleEndian as LE, Object, ObjectSection, ReadRef, SymbolIndex, elf};
use rustc_hash::FxHashMap;

/// Has the pointer that Rust functions call the hook through.
pub const FENTRY_POINTER_SECTION: &str = "gprof_fentry";
/// Marks where an indirect branch may land. It comes before all else in a function.
const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];

pub struct Image<'a, File: ReadRef<'a>> {
    elf: ElfFile64<'a, LE, File>,
}

/// The executable segment.
pub struct Code<'a> {
    pub start: u64,
    pub file_offset: u64,
    pub bytes: &'a [u8],
}

/// What the loader puts in a pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pointer<'a> {
    /// An address in this file.
    Own(u64),
    /// Whichever function has this name.
    Named(&'a [u8]),
    Other,
}

impl<'a> Code<'a> {
    pub fn at(&self, span: Range<u64>) -> Option<&'a [u8]> {
        let index = |address: u64| usize::try_from(address.checked_sub(self.start)?).ok();
        self.bytes.get(index(span.start)?..index(span.end)?)
    }

    /// Where the work of the function at `start` begins.
    pub fn past_landing_mark(&self, start: u64) -> u64 {
        let past = start.saturating_add(ENDBR64.len() as u64);
        if self.at(start..past) == Some(&ENDBR64) { past } else { start }
    }
}

impl<'a, File: ReadRef<'a>> Image<'a, File> {
    /// `None` for anything but x86-64 ELF.
    pub fn parse(file: File) -> Option<Self> {
        let elf = ElfFile64::parse(file).ok()?;
        (elf.architecture() == Architecture::X86_64).then_some(Self { elf })
    }

    /// Each executable segment that can be read and not written.
    pub fn code(&self) -> impl Iterator<Item = Code<'a>> {
        let segments = self.elf.elf_program_headers().iter().filter(|segment| {
            segment.p_type(LE) == elf::PT_LOAD && segment.p_flags(LE) == elf::PF_R | elf::PF_X
        });
        segments.filter_map(|segment| {
            let bytes = segment.data(LE, self.elf.data()).ok()?;
            segment.p_vaddr(LE).checked_add(bytes.len() as u64)?;
            Some(Code { start: segment.p_vaddr(LE), file_offset: segment.p_offset(LE), bytes })
        })
    }

    pub fn section(&self, name: &str) -> Option<Range<u64>> {
        let section = self.elf.section_by_name(name)?;
        Some(section.address()..section.address().checked_add(section.size())?)
    }

    /// The functions that have a symbol, in order and each once.
    pub fn functions(&self) -> Vec<Range<u64>> {
        let tables = [self.elf.elf_symbol_table(), self.elf.elf_dynamic_symbol_table()];
        let mut functions: Vec<_> = (tables.into_iter().flat_map(|table| table.iter()))
            .filter(|symbol| symbol.st_type() == elf::STT_FUNC && symbol.st_size(LE) > 0)
            .filter(|symbol| !symbol.is_undefined(LE))
            .map(|symbol| (symbol.st_value(LE), symbol.st_size(LE)))
            .map(|(start, bytes)| start..start.saturating_add(bytes))
            .collect();
        functions.sort_unstable_by_key(|function| (function.start, function.end));
        functions.dedup_by_key(|function| function.start);
        functions
    }

    /// The hooks that it has itself, by address.
    pub fn own_hooks(&self) -> FxHashMap<u64, Hook> {
        let Some(section) = self.section(Hook::SECTION) else { return FxHashMap::default() };
        let table = self.elf.elf_symbol_table();
        let symbols = table.iter().filter(|symbol| section.contains(&symbol.st_value(LE)));
        let hook = |symbol| Hook::named(table.symbol_name(LE, symbol).ok()?);
        symbols.filter_map(|symbol| Some((symbol.st_value(LE), hook(symbol)?))).collect()
    }

    /// The names that it gives to other files, or takes from them.
    pub fn dynamic_names(&self) -> impl Iterator<Item = &'a [u8]> {
        let table = self.elf.elf_dynamic_symbol_table();
        table.iter().filter_map(|symbol| table.symbol_name(LE, symbol).ok())
    }

    /// By address: the pointers that the loader fills in, and all of the global offset table.
    pub fn pointers(&self) -> FxHashMap<u64, Pointer<'a>> {
        let mut pointers = FxHashMap::default();
        // Without a listed relocation, an entry holds its link-time value.
        if let Some(table) = self.elf.section_by_name(".got") {
            let (words, _) = table.data().unwrap_or_default().as_chunks();
            let values = words.iter().map(|&word| Pointer::Own(u64::from_le_bytes(word)));
            pointers.extend((table.address()..u64::MAX).step_by(8).zip(values));
        }
        let symbols = self.elf.elf_dynamic_symbol_table();
        let lists = (self.elf.elf_section_table().iter())
            .filter(|section| section.sh_flags(LE).contains(elf::SHF_ALLOC))
            .filter_map(|section| Some(section.rela(LE, self.elf.data()).ok()??.0));
        for relocation in lists.flatten() {
            let (address, addend) = (relocation.r_offset(LE), relocation.r_addend(LE));
            let name = || {
                let symbol = symbols.symbol(SymbolIndex(relocation.r_sym(LE, false) as usize));
                symbols.symbol_name(LE, symbol.ok()?).ok()
            };
            let pointer = match relocation.r_type(LE, false) {
                // Elsewhere it is a variable, which the program may change.
                elf::R_X86_64_RELATIVE if !pointers.contains_key(&address) => continue,
                elf::R_X86_64_RELATIVE => Pointer::Own(addend as u64),
                // The loader ignores its addend, where `-z mark-plt` notes the place of the entry.
                elf::R_X86_64_JUMP_SLOT => name().map_or(Pointer::Other, Pointer::Named),
                elf::R_X86_64_GLOB_DAT | elf::R_X86_64_64 => {
                    name().filter(|_| addend == 0).map_or(Pointer::Other, Pointer::Named)
                }
                _ => Pointer::Other,
            };
            pointers.insert(address, pointer);
        }
        pointers
    }
}
