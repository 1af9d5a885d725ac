//! Gets gcc to leave nops before each function, where the recorder puts the stub of a hot caller.
//!
//! gcc also lists them in a table. Before version 13 that keeps dead functions from `--gc-sections`,
//! which can break a link, so each object has its table emptied.

use std::fs;
use std::path::Path;

use object::read::elf::{ElfFile64, FileHeader, SectionHeader};
use object::{
    LittleEndian as LE, Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionKind,
    SymbolKind, elf,
};
use rustc_hash::FxHashSet;

/// A stub takes twelve. These keep a function's usual alignment.
const NOPS: u64 = 16;
pub const GCC_FLAG: &str = "-fpatchable-function-entry=16,16";
/// With one of these the nops would undo the user's choice, or be made in a link.
pub const RIVAL_FLAGS: [&str; 4] =
    ["-fpatchable-function-entry", "-falign-functions", "-fmin-function-alignment", "-flto"];
const TABLE: &str = "__patchable_function_entries";

type Elf<'a> = ElfFile64<'a, LE>;

/// Finishes what was compiled with [`GCC_FLAG`]. `None` if it must be compiled without.
pub fn finish(output: &Path) -> Option<()> {
    // Such as /dev/null, or a precompiled header.
    let mut bytes = if output.is_file() { fs::read(output).ok()? } else { Vec::new() };
    let Ok(object) = Elf::parse(&bytes) else { return Some(()) };
    let tables = Vec::from_iter(object.sections().filter(|it| it.name() == Ok(TABLE)));
    if tables.is_empty() {
        return Some(());
    }
    (lists_only_ours(&object) && keeps_alignment(&object)).then_some(())?;

    let tables = FxHashSet::from_iter(tables.iter().map(|table| table.index().0));
    let start = usize::try_from(object.elf_header().e_shoff(LE)).ok()?;
    let count = object.elf_section_table().len();
    let (headers, _) =
        object::pod::slice_from_bytes_mut::<elf::SectionHeader64<LE>>(&mut bytes[start..], count)
            .ok()?;
    for (index, header) in headers.iter_mut().enumerate() {
        if tables.contains(&index) {
            header.sh_flags.set(LE, header.sh_flags(LE) & elf::SHF_GROUP | elf::SHF_EXCLUDE);
            // GNU ld knows it by its name, which so loses a letter.
            header.sh_name.set(LE, header.sh_name(LE) + 1);
            header.sh_link.set(LE, 0);
            header.sh_size.set(LE, 0);
        } else if header.sh_type(LE) == elf::SHT_RELA
            && tables.contains(&(header.sh_info(LE) as usize))
        {
            header.sh_size.set(LE, 0);
        }
    }
    // A new file, since the old one may be a link into a compiler's cache.
    fs::remove_file(output).and_then(|()| fs::write(output, bytes)).ok()
}

/// An attribute in the source can ask for other nops, which the program finds by the table.
fn lists_only_ours(object: &Elf) -> bool {
    let functions = object.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
    let functions = FxHashSet::from_iter(functions.map(|it| (it.section_index(), it.address())));
    let tables = object.sections().filter(|section| section.name() == Ok(TABLE));
    tables.flat_map(|table| table.relocations()).all(|(_, entry)| {
        let RelocationTarget::Symbol(symbol) = entry.target() else { return false };
        object.symbol_by_index(symbol).is_ok_and(|symbol| {
            let nops = symbol.address().wrapping_add_signed(entry.addend());
            functions.contains(&(symbol.section_index(), nops.wrapping_add(NOPS)))
        })
    })
}

/// gcc aligns the nops, not the function. A section may also be aligned for the sake of a loop, so
/// the debug information tells whether a function has asked.
fn keeps_alignment(object: &Elf) -> bool {
    let none_has_asked = || {
        let bytes = object.section_by_name(".debug_abbrev")?.uncompressed_data().ok()?;
        let kinds = gimli::DebugAbbrev::new(&bytes, gimli::LittleEndian);
        let kinds = kinds.abbreviations(gimli::DebugAbbrevOffset(0)).ok()?;
        let kinds = (1..).map_while(|code| kinds.get(code));
        let functions = Vec::from_iter(kinds.filter(|it| it.tag() == gimli::DW_TAG_subprogram));
        let mut attributes = functions.iter().flat_map(|function| function.attributes());
        Some(!functions.is_empty() && attributes.all(|it| it.name() != gimli::DW_AT_alignment))
    };
    object.sections().all(|it| it.kind() != SectionKind::Text || it.align() <= NOPS)
        || none_has_asked() == Some(true)
}
