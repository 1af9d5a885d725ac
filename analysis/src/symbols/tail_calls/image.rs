//! One file's code, and what its linker left for calls between files.

use std::cell::OnceCell;
use std::ops::Range;

use object::{
    Architecture, Object, ObjectSection, ObjectSegment, ObjectSymbol, ObjectSymbolTable,
    RelocationFlags, RelocationTarget, SymbolKind, elf,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::exits::{self, Exits};
use crate::symbols::{Binary, Call, Symbol};

/// Linkers make entries of 8 to 32 bytes, each with one jump that comes first.
const LONGEST_PLT_ENTRY: u64 = 32;

pub(super) struct Image<'a> {
    pub binary: &'a Binary,
    elf: object::File<'a>,
    plt: Vec<Range<u64>>,
    got: Vec<Range<u64>>,
    relocated: OnceCell<FxHashMap<u64, Link<'a>>>,
    by_name: OnceCell<FxHashMap<(&'a str, Option<usize>), u64>>,
    pointed_to: OnceCell<FxHashSet<u64>>,
}

/// Where a call or a jump leads, past the PLT and the GOT.
#[derive(Clone, Copy)]
pub(super) enum Link<'a> {
    Address(u64),
    Symbol(&'a str),
    /// Chosen while the program runs.
    Pointer,
}

impl<'a> Image<'a> {
    pub fn of(binary: &'a Binary) -> Option<Self> {
        let elf = object::File::parse(&*binary.bytes).ok()?;
        let spans = |prefixes: &[&str]| {
            let is_wanted = |name: &str| prefixes.iter().any(|prefix| name.starts_with(prefix));
            let sections = elf.sections().filter(|section| section.name().is_ok_and(is_wanted));
            sections.map(|it| it.address()..it.address().saturating_add(it.size())).collect()
        };
        let (plt, got) = (spans(&[".plt", ".iplt"]), spans(&[".got"]));
        let (relocated, by_name, pointed_to) = Default::default();
        Some(Self { binary, elf, plt, got, relocated, by_name, pointed_to })
    }

    /// `None` for an instruction set whose jumps we do not read.
    pub fn exits(&self, span: Range<u64>) -> Option<Exits> {
        let code = self.bytes(span.start, span.end - span.start)?;
        match self.elf.architecture() {
            Architecture::X86_64 => Some(exits::x86_64(code, span.start, |at| self.word(at))),
            Architecture::Aarch64 => Some(exits::aarch64(code, span.start)),
            _ => None,
        }
    }

    pub fn is_in_plt(&self, address: u64) -> bool {
        self.plt.iter().any(|plt| plt.contains(&address))
    }

    pub fn link(&self, call: Call) -> Link<'a> {
        let link = match call {
            Call::Direct(address) => match self.plt.iter().find(|plt| plt.contains(&address)) {
                Some(plt) => self.through_plt(address..plt.end),
                None => Some(Link::Address(address)),
            },
            Call::ThroughSlot(slot) => self.through_got(slot),
            Call::Indirect => None,
        };
        link.unwrap_or(Link::Pointer)
    }

    fn through_plt(&self, rest: Range<u64>) -> Option<Link<'a>> {
        let end = rest.end.min(rest.start.saturating_add(LONGEST_PLT_ENTRY));
        match self.exits(rest.start..end)?.jumps.first()? {
            &(_, Call::ThroughSlot(slot)) => self.through_got(slot),
            _ => None,
        }
    }

    /// `None` for any other slot, which is a variable.
    fn through_got(&self, slot: u64) -> Option<Link<'a>> {
        self.got.iter().find(|got| got.contains(&slot))?;
        let relocated = self.relocated.get_or_init(|| self.relocations());
        relocated.get(&slot).copied().or_else(|| self.word(slot).map(Link::Address))
    }

    fn relocations(&self) -> FxHashMap<u64, Link<'a>> {
        let symbols = self.elf.dynamic_symbol_table();
        let link = |relocation: object::Relocation| match (relocation.target(), relocation.flags())
        {
            (RelocationTarget::Symbol(index), _) => {
                Some(Link::Symbol(symbols.as_ref()?.symbol_by_index(index).ok()?.name().ok()?))
            }
            (_, RelocationFlags::Elf { r_type }) => {
                let is_relative =
                    [elf::R_X86_64_RELATIVE, elf::R_AARCH64_RELATIVE].contains(&r_type);
                is_relative.then_some(Link::Address(relocation.addend() as u64))
            }
            _ => None,
        };
        (self.elf.dynamic_relocations().into_iter().flatten())
            .filter(|(slot, _)| self.got.iter().any(|got| got.contains(slot)))
            .map(|(slot, relocation)| (slot, link(relocation).unwrap_or(Link::Pointer)))
            .collect()
    }

    /// The functions that other files can call. One that a resolver chooses has no address.
    pub fn exports(&self) -> impl Iterator<Item = (&'a str, Option<u64>)> {
        let symbols = self.elf.dynamic_symbols();
        symbols
            .filter(|it| it.kind() == SymbolKind::Text && !it.is_undefined())
            .filter_map(|it| Some((it.name().ok()?, it.is_definition().then(|| it.address()))))
    }

    /// The start of the function that `piece` is, or that a compiler moved it out of.
    pub fn function_of(&self, piece: &'a Symbol) -> Option<u64> {
        let Some(name) = hot_name(piece) else { return Some(piece.span.start) };
        let by_name = self.by_name.get_or_init(|| {
            let symbols = self.binary.symbols.all().iter();
            symbols.map(|it| ((it.name.as_str(), it.object_file), it.span.start)).collect()
        });
        by_name.get(&(name, piece.object_file)).copied()
    }

    /// Whether anything but a direct call or jump may hold the address of `function`.
    pub fn is_pointed_to(&self, function: u64) -> bool {
        let pointed_to = self.pointed_to.get_or_init(|| {
            let starts = self.binary.symbols.all().iter().map(|it| it.span.start).collect();
            let references = self.binary.references_to(&starts).into_iter();
            references.filter(|it| !self.is_branch(it.from)).map(|it| it.to).collect()
        });
        let is_scanned =
            matches!(self.elf.architecture(), Architecture::X86_64 | Architecture::Aarch64);
        !is_scanned || pointed_to.contains(&function)
    }

    /// `reference` is an instruction on AArch64, and on x86-64 the field that ends one.
    fn is_branch(&self, reference: u64) -> bool {
        let is_code = self.binary.has_code_in(reference..reference.saturating_add(1));
        let bytes = self.bytes(reference.wrapping_sub(2), 6).filter(|_| is_code);
        match (self.elf.architecture(), bytes) {
            (Architecture::X86_64, Some([_, 0xe8 | 0xe9, ..] | [0x0f, 0x80..=0x8f, ..])) => true,
            (Architecture::Aarch64, Some([.., highest])) => highest & 0x7c == 0x14,
            _ => false,
        }
    }

    fn word(&self, address: u64) -> Option<u64> {
        Some(self.binary.layout.decode(self.bytes(address, 8)?))
    }

    fn bytes(&self, start: u64, length: u64) -> Option<&'a [u8]> {
        self.elf.segments().find_map(|segment| segment.data_range(start, length).ok()?)
    }
}

/// For the rarely run part that a compiler moved out of a function: that function's symbol.
pub(super) fn hot_name(piece: &Symbol) -> Option<&str> {
    let (name, rest) = piece.name.rsplit_once(".cold")?;
    rest.bytes().all(|byte| byte == b'.' || byte.is_ascii_digit()).then_some(name)
}
