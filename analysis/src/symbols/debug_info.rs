//! Source lines and inlined frames, from DWARF.

use std::borrow::Cow;
use std::cell::RefCell;
use std::hash::Hash;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use addr2line::{LookupContinuation, LookupResult, SplitDwarfLoad};
use gimli::{AttributeValue, Dwarf, DwarfPackage};
use memmap2::Mmap;
use object::{Object, ObjectSection};
use rustc_hash::{FxHashMap, FxHashSet};
use typed_arena::Arena;

use super::debug_file;
use super::declaration::{Coroutine, Declarations, Position, Reader};
use super::{Binary, Outline, function_name};
use crate::file::error::Fault;

/// Real sections shrink far less; a file that claims more would only exhaust memory.
const MOST_COMPRESSION: u64 = 100;
const ALWAYS_DECOMPRESSED_BYTES: u64 = 8 << 20;

/// Owns the bytes that a [`DebugInfo`] borrows.
#[derive(Default)]
pub struct Storage {
    files: Arena<Mmap>,
    sections: Arena<Vec<u8>>,
}

/// The bytes of one binary's DWARF, which threads can share.
pub struct Sections<'a> {
    binary: &'a Binary,
    dwarf: Arc<Dwarf<Reader<'a>>>,
    package: Option<Arc<DwarfPackage<Reader<'a>>>>,
}

/// A piece of one unit's code.
pub struct UnitSpan {
    pub code: Range<u64>,
    /// The unit's offset in `.debug_info`, and its size there.
    pub unit: usize,
    pub bytes: usize,
}

/// The DWARF of one binary. Each unit is parsed when it is first needed.
pub struct DebugInfo<'a> {
    binary: &'a Binary,
    storage: &'a Storage,
    context: addr2line::Context<Reader<'a>>,
    package: Option<Arc<DwarfPackage<Reader<'a>>>>,
    declarations: Declarations<'a>,
    /// Of the inlined functions so far, by their split unit and the offset of their entry.
    definitions: FxHashMap<(Option<gimli::DwoId>, usize), Option<Arc<Definition>>>,
    /// By their symbols: a few inlined functions are at most addresses.
    names: RefCell<FxHashMap<&'a [u8], String>>,
    /// The compiler's folder for each split unit, which LLVM records only in the program.
    split_folders: RefCell<FxHashMap<gimli::DwoId, Reader<'a>>>,
}

/// One function at an address.
#[derive(Clone, Debug, Default)]
pub struct DebugFrame {
    pub name: Option<String>,
    pub declared: Option<Position>,
    /// Only gcc tells.
    pub is_declared_inline: bool,
    pub coroutine: Option<Coroutine>,
    /// The offset of its entry, which tells the inlined copies in one function apart.
    pub entry: Option<usize>,
    pub reached: Option<Position>,
}

/// What a function and its inlined copies have in common.
#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    pub declared: Position,
    pub coroutine: Option<Coroutine>,
}

impl Definition {
    /// Without the file's folder, which each unit may spell in its own way.
    pub fn key(&self) -> impl Hash + Eq {
        (self.name.as_str(), self.declared.path.file_name(), self.declared.line)
    }
}

/// What the compiler says of one source file and its flags.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Unit {
    pub name: String,
    pub compiled_in: PathBuf,
    pub producer: String,
    pub is_c_family: bool,
}

impl<'a> Sections<'a> {
    /// `None` if the binary has none.
    pub fn load(binary: &'a Binary, storage: &'a Storage) -> Result<Option<Self>, Fault> {
        let elf = parse(binary.debug_file.as_ref().unwrap_or(&binary.bytes))?;
        if !elf.has_debug_symbols() {
            return Ok(None);
        }
        let mut dwarf = Dwarf::load(|id| storage.section(&elf, Some(id.name())))?;
        if let Some(supplement) = debug_file::supplement(&elf, &binary.path) {
            let supplement = parse(storage.files.alloc(supplement))?;
            dwarf.load_sup(|id| storage.section(&supplement, Some(id.name())))?;
        }
        dwarf.populate_abbreviations_cache(gimli::AbbreviationsCacheStrategy::Duplicates);
        let package = debug_file::package(&binary.path).and_then(|package| {
            let package = parse(storage.files.alloc(package)).ok()?;
            let empty = Reader::new(&[], super::endian(&package));
            DwarfPackage::load(|id| storage.section(&package, id.dwo_name()), empty).ok()
        });
        Ok(Some(Self { binary, dwarf: dwarf.into(), package: package.map(Arc::new) }))
    }

    /// Those that `.debug_aranges` lists, which need not be all.
    pub fn unit_spans(&self) -> Vec<UnitSpan> {
        let (mut spans, mut headers) = (Vec::new(), self.dwarf.debug_aranges.headers());
        while let Ok(Some(header)) = headers.next() {
            let (offset, mut entries) = (header.debug_info_offset(), header.entries());
            let bytes = self.dwarf.unit_header(offset).map_or(0, |unit| unit.unit_length());
            while let Ok(Some(entry)) = entries.next() {
                let gimli::Range { begin, end } = entry.range();
                // The linker leaves a function that it dropped at 0.
                spans.extend((begin > 0).then_some(UnitSpan {
                    code: begin..end,
                    unit: offset.0,
                    bytes,
                }));
            }
        }
        spans
    }
}

impl<'a> DebugInfo<'a> {
    /// `None` if the binary has none.
    pub fn load(binary: &'a Binary, storage: &'a Storage) -> Result<Option<Self>, Fault> {
        Sections::load(binary, storage)?.map(|sections| Self::new(&sections, storage)).transpose()
    }

    /// `storage` gets the split units that it opens.
    pub fn new(sections: &Sections<'a>, storage: &'a Storage) -> Result<Self, Fault> {
        let Sections { binary, dwarf, package } = sections;
        let (context, package) =
            (addr2line::Context::from_arc_dwarf(dwarf.clone())?, package.clone());
        let (declarations, definitions, names, split_folders) = Default::default();
        Ok(Self {
            binary,
            storage,
            context,
            package,
            declarations,
            definitions,
            names,
            split_folders,
        })
    }

    /// Innermost frame first. The last is the function that the code belongs to.
    pub fn frames(&mut self, address: u64) -> Result<Vec<DebugFrame>, Fault> {
        let unit = self.finish(self.context.find_dwarf_and_unit(address));
        let mut found = self.finish(self.context.find_frames(address))?;
        let mut frames = Vec::new();
        while let Some(frame) = found.next()? {
            let name = frame.function.map(|function| self.demangled(function.name.slice()));
            let entry = unit.zip(frame.dw_die_offset);
            let declaration = entry.and_then(|(unit, entry)| self.declarations.find(unit, entry));
            frames.push(DebugFrame {
                name,
                is_declared_inline: declaration.as_ref().is_some_and(|found| found.says_inline),
                coroutine: declaration.as_ref().and_then(|found| found.coroutine),
                entry: frame.dw_die_offset.map(|offset| offset.0),
                declared: declaration.map(|found| found.position),
                reached: frame.location.and_then(|location| {
                    Position::new(
                        location.file?.into(),
                        location.line?.into(),
                        location.column.map(u64::from),
                    )
                }),
            });
        }
        Ok(frames)
    }

    /// The functions that have a copy in the one at `address`, itself included if it is recursive.
    pub fn inlined_into(&mut self, address: u64) -> Option<Vec<Arc<Definition>>> {
        let unit = self.finish(self.context.find_dwarf_and_unit(address))?;
        let mut frames = self.finish(self.context.find_frames(address)).ok()?;
        let host = std::iter::from_fn(|| frames.next().ok()?).last()?.dw_die_offset?;
        let (mut copies, mut origins) = (Vec::new(), FxHashSet::default());
        for entry in inlined_beneath(unit, host).ok()? {
            let origin = match entry.attr_value(gimli::DW_AT_abstract_origin) {
                Some(AttributeValue::UnitRef(origin)) => unit.header.offset().0 + origin.0,
                Some(AttributeValue::DebugInfoRef(origin)) => origin.0,
                // In a supplementary file, whose offsets are no key.
                _ => unit.header.offset().0 + entry.offset().0,
            };
            let definition = self.definitions.entry((unit.dwo_id, origin)).or_insert_with(|| {
                let name = function_name(&self.declarations.name(unit, entry.offset())?);
                let found = self.declarations.find(unit, entry.offset())?;
                Some(Arc::new(Definition {
                    name,
                    declared: found.position,
                    coroutine: found.coroutine,
                }))
            });
            let Some(definition) = definition else { continue };
            // gcc shows a split body as a copy that is called from the function's own name.
            let number = |name| entry.attr(name).and_then(|it| it.udata_value()).unwrap_or(0);
            let call = (number(gimli::DW_AT_call_line), number(gimli::DW_AT_call_column));
            let Position { line, column, .. } = definition.declared;
            let is_own_body = (call.0 == 0 || call == (line.into(), column))
                && self.declarations.name(unit, host)
                    == self.declarations.name(unit, entry.offset());
            if !is_own_body && origins.insert(origin) {
                copies.push(definition.clone());
            }
        }
        Some(copies)
    }

    pub fn unit(&self, address: u64) -> Option<Unit> {
        let unit = self.finish(self.context.find_dwarf_and_unit(address))?;
        let root = unit.entry(unit.header.root_offset()).ok()?;
        let text = |text: Option<Reader>| text.unwrap_or_default().to_string_lossy().into_owned();
        let producer =
            root.attr_value(gimli::DW_AT_producer).and_then(|name| unit.attr_string(name).ok());
        let producer = text(producer);
        let is_assembly = root.attr_value(gimli::DW_AT_language)
            == Some(AttributeValue::Language(gimli::DW_LANG_Mips_Assembler));
        let is_c_family = !is_assembly && !producer.contains("rustc");
        let split_folder = || self.split_folders.borrow().get(&unit.dwo_id?).copied();
        Some(Unit {
            name: text(unit.name),
            compiled_in: text(unit.comp_dir.or_else(split_folder)).into(),
            producer,
            is_c_family,
        })
    }

    /// The functions of the source file that `address` is from.
    pub fn outline(&self, address: u64) -> Option<Outline> {
        let source = self.unit(address)?.source();
        Outline::of(self.finish(self.context.find_dwarf_and_unit(address))?, &source).ok()
    }

    fn demangled(&self, symbol: &'a [u8]) -> String {
        let demangle = || function_name(&String::from_utf8_lossy(symbol));
        self.names.borrow_mut().entry(symbol).or_insert_with(demangle).clone()
    }

    /// Completes a lookup, with the split units that it asks for.
    fn finish<L: LookupContinuation<Buf = Reader<'a>>>(
        &self,
        mut lookup: LookupResult<L>,
    ) -> L::Output {
        loop {
            lookup = match lookup {
                LookupResult::Output(output) => return output,
                LookupResult::Load { load, continuation } => {
                    continuation.resume(self.split_unit(&load).map(Arc::new))
                }
            };
        }
    }

    fn split_unit(&self, wanted: &SplitDwarfLoad<Reader<'a>>) -> Option<Dwarf<Reader<'a>>> {
        self.split_folders
            .borrow_mut()
            .extend(wanted.comp_dir.map(|folder| (wanted.dwo_id, folder)));
        let packaged = || self.package.as_ref()?.find_cu(wanted.dwo_id, &wanted.parent).ok()?;
        packaged().or_else(|| {
            let folder = wanted.comp_dir.unwrap_or_default();
            let file = debug_file::split_unit(&folder, &wanted.path?, &self.binary.path)?;
            let elf = parse(self.storage.files.alloc(file)).ok()?;
            let mut dwarf = Dwarf::load(|id| self.storage.section(&elf, id.dwo_name())).ok()?;
            dwarf.make_dwo(&wanted.parent);
            let unit = dwarf.unit(dwarf.units().next().ok()??).ok()?;
            (unit.dwo_id == Some(wanted.dwo_id)).then_some(dwarf)
        })
    }
}

impl Unit {
    pub fn source(&self) -> PathBuf {
        self.compiled_in.join(&self.name)
    }

    /// The last `-O` flag. Only gcc records its flags; without one, it does not optimize.
    pub fn optimization(&self) -> Option<&str> {
        let last = self.gcc_flags()?.filter(|flag| flag.starts_with("-O")).last();
        Some(last.unwrap_or("-O0"))
    }

    /// `None` if the flags were not recorded.
    pub fn has_flag(&self, wanted: &[&str]) -> Option<bool> {
        Some(self.gcc_flags()?.any(|flag| wanted.contains(&flag)))
    }

    fn gcc_flags(&self) -> Option<impl Iterator<Item = &str>> {
        let has_flags = self.producer.starts_with("GNU ") && self.producer.contains(" -");
        has_flags.then(|| self.producer.split(' '))
    }
}

impl Storage {
    /// Empty if the file lacks it.
    fn section<'a>(
        &'a self,
        elf: &object::File<'a>,
        name: Option<&str>,
    ) -> Result<Reader<'a>, Fault> {
        let Some(section) = name.and_then(|name| elf.section_by_name(name)) else {
            return Ok(Reader::new(&[], super::endian(elf)));
        };
        let stored = section.compressed_data().map_err(Fault::corrupt_program)?;
        let most_bytes = ALWAYS_DECOMPRESSED_BYTES.max(stored.data.len() as u64 * MOST_COMPRESSION);
        if stored.uncompressed_size > most_bytes {
            return Err(Fault::TooLarge("100 to 1 for compressed debug information"));
        }
        let bytes = match stored.decompress().map_err(Fault::corrupt_program)? {
            Cow::Borrowed(bytes) => bytes,
            Cow::Owned(bytes) => self.sections.alloc(bytes),
        };
        Ok(Reader::new(bytes, super::endian(elf)))
    }
}

/// Most other entries are variables, whose attributes are slow to read.
fn inlined_beneath<'a>(
    unit: gimli::UnitRef<Reader<'a>>,
    host: gimli::UnitOffset,
) -> gimli::Result<Vec<gimli::DebuggingInformationEntry<Reader<'a>>>> {
    let (mut entries, mut inlined) = (unit.entries_raw(Some(host))?, Vec::new());
    loop {
        let offset = entries.next_offset();
        if let Some(abbreviation) = entries.read_abbreviation()? {
            if abbreviation.tag() == gimli::DW_TAG_inlined_subroutine {
                inlined.push(unit.entry(offset)?);
            }
            entries.skip_attributes(abbreviation.attributes())?;
        }
        if entries.next_depth() <= 0 || entries.is_empty() {
            return Ok(inlined);
        }
    }
}

fn parse(bytes: &Mmap) -> Result<object::File<'_>, Fault> {
    object::File::parse(&**bytes).map_err(Fault::corrupt_program)
}

impl From<gimli::Error> for Fault {
    fn from(error: gimli::Error) -> Self {
        Self::corrupt_program(error)
    }
}
