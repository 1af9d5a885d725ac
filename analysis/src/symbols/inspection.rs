//! What an ELF file's headers say about how it can be profiled.

use std::path::Path;

use object::read::elf::{ElfFile, FileHeader, ProgramHeader};
use object::{Object, ObjectKind, ObjectSymbol};

use super::{Hook, debug_file};
use crate::file;
use crate::file::error::{Fault, Result};
use crate::file::layout::Layout;

const STARTERS: [&str; 3] = ["monstartup", "_monstartup", "__monstartup"];

/// The one account of a file that both the choice of a runtime and the findings rest on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inspection {
    /// Its architecture, as ELF numbers them in `e_machine`.
    pub machine: u16,
    /// How it stores numbers.
    pub layout: Layout,
    /// Whether it neither names a loader nor takes anything from a shared library.
    pub is_static: bool,
    /// Whether its loader is musl's.
    pub is_for_musl: bool,
    /// Which steps of its build had `-pg`.
    pub instrumentation: Instrumentation,
}

/// Which steps of a build had `-pg`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Instrumentation {
    /// At least one file calls the counting hook. Taken for granted with the linked runtime.
    pub compiled: bool,
    /// It starts a runtime that writes `gmon.out`.
    pub linked: bool,
}

impl Inspection {
    /// Reads far less of the file than [`Binary::open`](super::Binary::open) does.
    pub fn of(path: &Path) -> Result<Self> {
        let inspect = |bytes: &[u8]| Self::of_elf(&parse(bytes)?, path);
        file::map(path).and_then(|bytes| inspect(&bytes)).map_err(|fault| fault.in_file(path))
    }

    pub(super) fn of_elf(elf: &object::File, path: &Path) -> Result<Self, Fault> {
        let (machine, loader) = match elf {
            object::File::Elf32(elf) => machine_and_loader(elf),
            object::File::Elf64(elf) => machine_and_loader(elf),
            _ => return Err(Fault::NotAProgram),
        };
        let names_a_loader = loader.is_some();
        let imports = || elf.dynamic_symbols().filter(ObjectSymbol::is_undefined);
        let imports_nothing = imports().all(|symbol| symbol.is_weak());
        // Only imports count where there are any: a library that defines these is the runtime.
        let instrumentation = if elf.section_by_name(Hook::SECTION).is_some() {
            Instrumentation { compiled: true, linked: names_a_loader || imports_nothing }
        } else if imports_nothing {
            let debug_file = debug_file::separate(elf, path);
            let debug_elf = debug_file.as_deref().and_then(|bytes| parse(bytes).ok());
            let names = debug_elf.as_ref().filter(|elf| elf.symbol_table().is_some());
            names.map_or_else(
                || Instrumentation::among(elf.symbols()),
                |it| Instrumentation::among(it.symbols()),
            )
        } else {
            Instrumentation::among(imports())
        };
        let pointer_bytes = if elf.is_64() { 8 } else { 4 };
        Ok(Self {
            machine,
            layout: Layout { pointer_bytes, big_endian: !elf.is_little_endian() },
            is_static: imports_nothing && !names_a_loader,
            is_for_musl: loader.is_some_and(is_musls),
            instrumentation,
        })
    }
}

impl Instrumentation {
    fn among<'a>(symbols: impl Iterator<Item = impl ObjectSymbol<'a>>) -> Self {
        let mut found = Self::default();
        for symbol in symbols {
            let name = symbol.name().unwrap_or_default().split('@').next().unwrap_or_default();
            found.compiled |= Hook::named(name.as_bytes()).is_some();
            found.linked |= STARTERS.contains(&name);
        }
        found
    }
}

/// An executable or a shared library.
pub(super) fn parse(bytes: &[u8]) -> Result<object::File<'_>, Fault> {
    if !bytes.starts_with(&object::elf::ELFMAG) {
        return Err(Fault::NotAProgram);
    }
    let elf = object::File::parse(bytes).map_err(Fault::corrupt_program)?;
    let is_program = matches!(elf.kind(), ObjectKind::Executable | ObjectKind::Dynamic);
    if is_program { Ok(elf) } else { Err(Fault::NotAProgram) }
}

fn machine_and_loader<'a>(elf: &ElfFile<'a, impl FileHeader>) -> (u16, Option<&'a [u8]>) {
    let mut segments = elf.elf_program_headers().iter();
    let segment = segments.find(|it| it.p_type(elf.endian()) == object::elf::PT_INTERP);
    let loader = segment.map(|it| it.data(elf.endian(), elf.data()).unwrap_or_default());
    (elf.elf_header().e_machine(elf.endian()).0, loader)
}

/// musl's ABI fixes the file's name.
fn is_musls(loader: &[u8]) -> bool {
    loader.rsplit(|&byte| byte == b'/').next().is_some_and(|name| name.starts_with(b"ld-musl-"))
}
