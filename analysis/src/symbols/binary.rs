//! An executable or a shared library, opened for lookups.

use std::borrow::Cow;
use std::ops::Range;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use object::{Architecture, Object, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};
use rustc_hash::FxHashSet;

use super::calls::{self, Call};
use super::debug_file;
use super::inspection::{self, Inspection, Instrumentation};
use super::owner::{Owner, is_runtime_soname};
use super::table::{self, Symbol, SymbolTable};
use crate::file;
use crate::file::error::{Fault, Result};
use crate::file::layout::Layout;
use crate::system_folders::{is_system_file, is_system_library};

const LONGEST_PROLOGUE: u64 = 512;

/// An ELF file with its symbols.
#[derive(Debug)]
pub struct Binary {
    pub(crate) path: PathBuf,
    pub(crate) layout: Layout,
    pub(crate) symbols: SymbolTable,
    pub(crate) instrumentation: Instrumentation,
    pub(crate) is_stripped: bool,
    pub(crate) is_static: bool,
    /// From the first byte that is loaded to `etext`: what glibc's histogram covers.
    pub(crate) profiled_range: Option<Range<u64>>,
    /// The hooks of the linked runtime, if it has that.
    pub(crate) linked_hooks: Option<Range<u64>>,
    pub(crate) bytes: Mmap,
    pub(super) debug_file: Option<Mmap>,
    architecture: Architecture,
    /// Each with its offset in the file. A debug file has the sections, but not their bytes.
    code: Vec<(Range<u64>, Option<u64>)>,
}

impl Binary {
    /// Reads the file's headers and symbols, and finds its separate debug file.
    pub fn open(path: &Path) -> Result<Self> {
        file::map(path)
            .and_then(|bytes| Self::parse(path, bytes))
            .map_err(|fault| fault.in_file(path))
    }

    /// Whether the file starts as an ELF file does, whatever follows.
    pub fn is_at(path: &Path) -> bool {
        file::map(path).is_ok_and(|bytes| bytes.starts_with(&object::elf::ELFMAG))
    }

    /// Where it was opened.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it needs no loader.
    pub fn is_static(&self) -> bool {
        self.is_static
    }

    /// Which steps of its build had `-pg`.
    pub fn instrumentation(&self) -> Instrumentation {
        self.instrumentation
    }

    fn parse(path: &Path, bytes: Mmap) -> Result<Self, Fault> {
        let elf = inspection::parse(&bytes)?;
        let Inspection { layout, is_static, instrumentation, .. } = Inspection::of_elf(&elf, path)?;
        let debug_file = debug_file::separate(&elf, path);
        let debug_elf = debug_file.as_deref().and_then(|bytes| object::File::parse(bytes).ok());
        let names = debug_elf.as_ref().filter(|elf| elf.symbol_table().is_some()).unwrap_or(&elf);

        let is_etext = |symbol: &object::Symbol| {
            matches!(symbol.name(), Ok("etext" | "_etext")) && !symbol.is_undefined()
        };
        let etext = names.symbols().chain(elf.dynamic_symbols()).find(is_etext);
        let etext = etext.map(|symbol| symbol.address());
        let is_stripped = names.symbol_table().is_none();
        let mut symbols = SymbolTable::read(&elf, names, layout);
        // `strip -x` leaves a table with the global symbols alone.
        if !names.symbols().any(|it| it.is_local() && it.kind() == SymbolKind::Text) {
            symbols.add_unnamed(&elf);
        }
        let code = table::code_sections(&elf)
            .map(|section| (table::span(&section), section.file_range().map(|(start, _)| start)))
            .collect();
        let first_loaded = elf.segments().map(|segment| segment.address()).min();
        Ok(Self {
            path: path.to_owned(),
            layout,
            symbols,
            instrumentation,
            is_stripped,
            is_static,
            profiled_range: first_loaded.zip(etext).map(|(start, end)| start..end),
            linked_hooks: elf.section_by_name(super::Hook::SECTION).map(|it| table::span(&it)),
            architecture: elf.architecture(),
            code,
            debug_file,
            bytes,
        })
    }

    /// Whether it came with the operating system, so that the user does not build it.
    pub(crate) fn is_systems(&self) -> bool {
        is_system_library(&self.path) && !self.instrumentation.compiled
    }

    /// Whether it is a program or a library of the operating system's.
    pub(crate) fn is_installed(&self) -> bool {
        is_system_file(&self.path) && !self.instrumentation.compiled
    }

    /// Whose its code is, where no source says otherwise.
    pub(crate) fn owner(&self) -> Owner {
        let Ok(elf) = object::File::parse(&*self.bytes) else { return Owner::Project };
        let has = |section| elf.section_by_name(section).is_some();
        // Outside the system's folders, a runtime's library versions its symbols, or is Rust's.
        let is_runtime = is_runtime_soname(
            &soname(&elf)
                .unwrap_or_else(|| self.path.file_name().unwrap_or_default().to_string_lossy()),
        ) && (self.is_systems() || has(".gnu.version_d") || has(".rustc"));
        match self.instrumentation.compiled {
            false if is_runtime => Owner::Toolchain,
            false if self.is_library() && !self.is_static => Owner::Dependency,
            _ => Owner::Project,
        }
    }

    /// Whether it can call `fork`.
    pub fn can_fork(&self) -> bool {
        self.uses_any(&["fork", "daemon"])
    }

    /// Whether it can call a library function whose name starts with one of these.
    pub(crate) fn uses_any(&self, functions: &[&str]) -> bool {
        let is_wanted = |name: &str| functions.iter().any(|function| name.starts_with(function));
        let imports = |elf: object::File| {
            elf.dynamic_symbols()
                .any(|symbol| symbol.is_undefined() && symbol.name().is_ok_and(is_wanted))
        };
        let holds = || self.symbols.all().iter().any(|symbol| is_wanted(&symbol.name));
        object::File::parse(&*self.bytes).is_ok_and(imports) || (self.is_static && holds())
    }

    /// The symbols that it defines, as the linker spells them.
    pub(crate) fn defined_names(&self) -> FxHashSet<&str> {
        self.symbol_names(|symbol| !symbol.is_undefined())
    }

    fn symbol_names(&self, is_wanted: impl Fn(&object::Symbol) -> bool) -> FxHashSet<&str> {
        let files = [Some(&self.bytes), self.debug_file.as_ref()].into_iter().flatten();
        let mut names = FxHashSet::default();
        for elf in files.filter_map(|bytes| object::File::parse(&**bytes).ok()) {
            let symbols = elf.symbols().chain(elf.dynamic_symbols()).filter(&is_wanted);
            names.extend(symbols.filter_map(|symbol| symbol.name().ok()));
        }
        names
    }

    /// Whether it names no loader, and so is loaded by a program.
    pub(crate) fn is_library(&self) -> bool {
        object::File::parse(&*self.bytes).is_ok_and(|elf| elf.section_by_name(".interp").is_none())
    }

    /// The shared libraries that it was linked with.
    pub(crate) fn libraries(&self) -> Vec<String> {
        let Ok(elf) = object::File::parse(&*self.bytes) else { return Vec::new() };
        let libraries = elf.import_libraries().into_iter().flatten().flatten();
        libraries.map(|library| String::from_utf8_lossy(library.name()).into_owned()).collect()
    }

    /// `address` without the bit that marks Thumb code.
    pub(crate) fn plain_address(&self, address: u64) -> u64 {
        if self.architecture == Architecture::Arm { address & !1 } else { address }
    }

    pub(crate) fn has_code_in(&self, span: Range<u64>) -> bool {
        self.code.iter().any(|(code, _)| code.start < span.end && span.start < code.end)
    }

    /// Whether [`Self::call_returning_to`] can tell.
    pub(crate) fn can_read_calls(&self) -> bool {
        let has_bytes = self.code.iter().all(|(_, offset)| offset.is_some());
        has_bytes && calls::decoder(self.architecture, self.layout.big_endian).is_some()
    }

    /// The call instruction that ends at `address`, if the bytes there look like one.
    pub(crate) fn call_returning_to(&self, address: u64) -> Option<Call> {
        let decode = calls::decoder(self.architecture, self.layout.big_endian)?;
        let (code, offset) =
            self.code.iter().find(|(code, _)| code.start < address && address <= code.end)?;
        let end = usize::try_from(offset.as_ref()?.checked_add(address - code.start)?).ok()?;
        decode(self.bytes.get(..end)?.last_chunk()?, address)
    }

    /// Whether the first instructions of `function`, where a hook would be, make such a call.
    pub(crate) fn makes_early_call(
        &self,
        function: &Symbol,
        is_wanted: impl Fn(Call) -> bool,
    ) -> bool {
        let Range { start, end } = function.span;
        let ends = start..=end.min(start.saturating_add(LONGEST_PROLOGUE));
        ends.skip(1).filter_map(|end| self.call_returning_to(end)).any(is_wanted)
    }
}

/// A file that was deleted, or lies in a container, is opened under a path that is not its name.
fn soname<'a>(elf: &object::File<'a>) -> Option<Cow<'a, str>> {
    let object::File::Elf64(elf) = elf else { return None };
    let table = elf.elf_dynamic_table().ok()?;
    let entry = table.iter().find(|entry| entry.tag == object::elf::DT_SONAME)?;
    Some(String::from_utf8_lossy(table.string(entry).ok()?))
}
