//! Which function an address lies in, by the ELF symbols.

use std::ops::Range;

use object::{
    Architecture, Object, ObjectSection, ObjectSymbol, SectionFlags, SymbolKind, SymbolScope,
};
use rustc_hash::FxHashSet;

use super::UnwindEntry;
use super::names::without_clone_suffix;
use crate::file::layout::Layout;

/// Functions in the order of their addresses; none overlaps another.
#[derive(Debug, Default)]
pub struct SymbolTable {
    symbols: Vec<Symbol>,
    /// Further functions that start where one of those does, in the same order.
    others: Vec<Symbol>,
}

/// A function, or a piece of one.
#[derive(Clone, Debug)]
pub struct Symbol {
    /// As the linker has it. Empty for a function that only the unwind tables know.
    pub name: String,
    pub span: Range<u64>,
    /// For a static function, which object file it is from. It tells two of one name apart.
    pub object_file: Option<usize>,
}

impl Symbol {
    pub fn is_unnamed(&self) -> bool {
        self.name.is_empty()
    }
}

/// Among symbols at one address, the least is the name that a programmer would know.
type Rank = (bool, bool, usize, bool, usize);

impl SymbolTable {
    /// `elf` has the code; `names` is the same file, or its separate debug file.
    pub(super) fn read(elf: &object::File, names: &object::File, layout: Layout) -> Self {
        let mut ranked: Vec<(Symbol, Rank)> = Vec::new();
        let mut object_file = None;
        let code: Vec<_> = code_sections(elf).map(|section| span(&section)).collect();
        for symbol in names.symbols().chain(elf.dynamic_symbols()) {
            let name = String::from_utf8_lossy(symbol.name_bytes().unwrap_or_default());
            if symbol.kind() == SymbolKind::File {
                object_file = is_one_source_file(&name).then(|| symbol.index().0);
            }
            let is_typed = symbol.kind() == SymbolKind::Text;
            let is_label = matches!(symbol.kind(), SymbolKind::Unknown | SymbolKind::Label)
                && !name.starts_with(['$', '.']);
            if name.is_empty() || symbol.is_undefined() || !(is_typed || is_label) {
                continue;
            }
            let start = entry_point(elf, symbol.address(), layout);
            let Some(section) = code.iter().find(|section| section.contains(&start)) else {
                continue;
            };
            let no_size = symbol.size() == 0;
            let end = if no_size { section.end } else { start.saturating_add(symbol.size()) };
            let underscores = name.len() - name.trim_start_matches('_').len();
            let rank = (no_size, !is_typed, underscores, symbol.is_local(), name.len());
            let object_file = object_file
                .filter(|_| symbol.is_local() && symbol.scope() == SymbolScope::Compilation);
            ranked.push((Symbol { name: name.into_owned(), span: start..end, object_file }, rank));
        }
        for section in elf.sections().filter(|section| section.name().is_ok_and(is_plt)) {
            let stubs =
                Symbol { name: "[plt]".to_owned(), span: span(&section), object_file: None };
            ranked.push((stubs, Rank::default()));
        }
        let mut table = Self::without_overlaps(ranked);
        table.join_clones_to_global_functions();
        table
    }

    /// A clone is always a local symbol, even when its function is not.
    fn join_clones_to_global_functions(&mut self) {
        let is_clone = |symbol: &Symbol| without_clone_suffix(&symbol.name) != symbol.name;
        let (clones, originals): (Vec<_>, Vec<_>) =
            self.symbols.iter_mut().partition(|symbol| is_clone(symbol));
        let originals: FxHashSet<_> =
            originals.iter().map(|symbol| (symbol.name.as_str(), symbol.object_file)).collect();
        for clone in clones {
            let name = without_clone_suffix(&clone.name);
            if !originals.contains(&(name, clone.object_file)) && originals.contains(&(name, None))
            {
                clone.object_file = None;
            }
        }
    }

    fn without_overlaps(mut ranked: Vec<(Symbol, Rank)>) -> Self {
        ranked.sort_by_key(|(symbol, rank)| (symbol.span.start, *rank));
        let mut symbols: Vec<Symbol> = Vec::with_capacity(ranked.len());
        let (mut others, mut end_of_sized) = (Vec::new(), 0);
        for (symbol, (no_size, ..)) in ranked {
            let start = symbol.span.start;
            let is_alias = symbols.last().is_some_and(|last| last.span.start == start);
            if is_alias || (no_size && start < end_of_sized) {
                others.extend((is_alias && !no_size).then_some(symbol));
                continue;
            }
            if let Some(last) = symbols.last_mut() {
                last.span.end = last.span.end.min(start);
            }
            if !no_size {
                end_of_sized = symbol.span.end;
            }
            symbols.push(symbol);
        }
        Self { symbols, others }
    }

    /// Adds the functions that have lost their symbols. The unwind tables still bound them.
    pub(super) fn add_unnamed(&mut self, elf: &object::File) {
        let spans = UnwindEntry::all_in(elf).into_iter().map(|entry| entry.span);
        let unnamed = spans.filter(|span| self.at(span.start).is_none());
        let unnamed = unnamed.map(|span| Symbol { name: String::new(), span, object_file: None });
        let unnamed = Vec::from_iter(unnamed);
        let all = self.symbols.drain(..).chain(unnamed);
        self.symbols =
            Self::without_overlaps(all.map(|it| (it, Rank::default())).collect()).symbols;
    }

    pub fn at(&self, address: u64) -> Option<&Symbol> {
        self.ending_after(address).first().filter(|symbol| symbol.span.start <= address)
    }

    /// The other symbols at the start of `symbol`: aliases, or functions that were folded into it.
    pub fn other_names(&self, symbol: &Symbol) -> impl Iterator<Item = &str> {
        let start = symbol.span.start;
        let rest = &self.others[self.others.partition_point(|other| other.span.start < start)..];
        rest.iter().take_while(move |other| other.span.start == start).map(|other| &*other.name)
    }

    /// The functions that overlap `span`.
    pub fn within(&self, span: Range<u64>) -> &[Symbol] {
        let rest = self.ending_after(span.start);
        &rest[..rest.partition_point(|symbol| symbol.span.start < span.end)]
    }

    fn ending_after(&self, address: u64) -> &[Symbol] {
        &self.symbols[self.symbols.partition_point(|symbol| symbol.span.end <= address)..]
    }

    pub fn all(&self) -> &[Symbol] {
        &self.symbols
    }
}

/// Where instructions are. Firmware keeps some outside `.text`.
pub(super) fn code_sections<'a>(
    elf: &'a object::File,
) -> impl Iterator<Item = object::Section<'a, 'a>> {
    elf.sections().filter(|section| match section.flags() {
        SectionFlags::Elf { sh_flags, .. } => sh_flags.contains(object::elf::SHF_EXECINSTR),
        _ => false,
    })
}

pub(super) fn span(section: &object::Section) -> Range<u64> {
    section.address()..section.address().saturating_add(section.size())
}

/// Rust's codegen units and the partitions of link-time optimization each copy functions freely.
fn is_one_source_file(name: &str) -> bool {
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    ["c", "cc", "cpp", "cxx", "C", "i"].contains(&extension)
}

fn is_plt(section: &str) -> bool {
    section.starts_with(".plt") || section == ".iplt"
}

fn entry_point(elf: &object::File, value: u64, layout: Layout) -> u64 {
    match elf.architecture() {
        // The low bit marks Thumb or microMIPS code.
        Architecture::Arm | Architecture::Mips => value & !1,
        // The first ABI's symbols point to descriptors, which start with the address.
        Architecture::PowerPc64 => elf
            .section_by_name(".opd")
            .and_then(|descriptors| descriptors.data_range(value, 8).ok()?)
            .map_or(value, |descriptor| layout.decode(descriptor)),
        _ => value,
    }
}
