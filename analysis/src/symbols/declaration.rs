//! Where a function is defined. That is what its clones and its inlined copies have in common.

use std::path::PathBuf;
use std::rc::Rc;

use gimli::{AttributeValue, DebugInfoOffset, Dwarf, Unit, UnitHeader, UnitOffset, UnitRef};
use rustc_hash::FxHashMap;

pub(super) type Reader<'a> = gimli::EndianSlice<'a, gimli::RunTimeEndian>;

/// Real chains of references have three or four links; a corrupt one can be a loop.
pub(super) const MOST_LINKS: usize = 16;

/// A place in a source file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    pub path: PathBuf,
    pub line: u32,
    /// 0 if unknown.
    pub column: u64,
}

impl Position {
    /// Line 0 marks code that the compiler made up.
    pub(super) fn new(path: PathBuf, line: u64, column: Option<u64>) -> Option<Self> {
        let line = u32::try_from(line).ok().filter(|&line| line > 0)?;
        Some(Self { path, line, column: column.unwrap_or(0) })
    }
}

/// What rustc turns into a state machine, whose symbol is that of a closure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coroutine {
    /// The body of an `async fn`.
    Function,
    /// An `async` block.
    Block,
}

impl Coroutine {
    /// What follows the name of an `async fn`, wherever it is shown.
    pub(crate) const MARK: &str = " (async)";

    fn named(name: &[u8]) -> Option<Self> {
        let kinds = [("{async_fn#", Self::Function), ("{async_block#", Self::Block)];
        kinds.into_iter().find(|(start, _)| name.starts_with(start.as_bytes())).map(|it| it.1)
    }
}

pub(super) struct Declaration {
    pub position: Position,
    pub says_inline: bool,
    pub coroutine: Option<Coroutine>,
}

/// Follows references between entries, which link-time optimization lets cross units.
#[derive(Default)]
pub(super) struct Declarations<'a> {
    headers: Vec<UnitHeader<Reader<'a>>>,
    units: FxHashMap<usize, Rc<Unit<Reader<'a>>>>,
}

impl<'a> Declarations<'a> {
    pub fn find(&mut self, unit: UnitRef<Reader<'a>>, offset: UnitOffset) -> Option<Declaration> {
        let (mut line, mut column, mut says_inline) = (None, None, false);
        self.follow(unit, offset, |unit, entry| {
            let number = |name| entry.attr(name)?.udata_value();
            // A definition repeats only what differs from its declaration.
            line = line.or(number(gimli::DW_AT_decl_line));
            column = column.or(number(gimli::DW_AT_decl_column));
            says_inline |= entry.attr_value(gimli::DW_AT_inline)
                == Some(AttributeValue::Inline(gimli::DW_INL_declared_inlined));
            let (file, line) = number(gimli::DW_AT_decl_file).zip(line)?;
            let position = Position::new(file_path(unit, file)?, line, column)?;
            let name = entry.attr_value(gimli::DW_AT_name).and_then(|it| unit.attr_string(it).ok());
            let coroutine = name.and_then(|name| Coroutine::named(name.slice()));
            Some(Declaration { position, says_inline, coroutine })
        })
    }

    /// The function's symbol, or in C its plain name.
    pub fn name(&mut self, unit: UnitRef<Reader<'a>>, offset: UnitOffset) -> Option<String> {
        self.follow(unit, offset, |unit, entry| {
            let name = entry.attr_value(gimli::DW_AT_linkage_name);
            let name = unit.attr_string(name.or(entry.attr_value(gimli::DW_AT_name))?).ok()?;
            Some(name.to_string_lossy().into_owned())
        })
    }

    /// Shows `read` an entry and then those that it refers to, until it has an answer.
    fn follow<T>(
        &mut self,
        unit: UnitRef<Reader<'a>>,
        mut offset: UnitOffset,
        mut read: impl FnMut(
            UnitRef<Reader<'a>>,
            &gimli::DebuggingInformationEntry<Reader<'a>>,
        ) -> Option<T>,
    ) -> Option<T> {
        let mut other_unit: Option<Rc<Unit<Reader<'a>>>> = None;
        for _ in 0..MOST_LINKS {
            let unit = UnitRef::new(unit.dwarf, other_unit.as_deref().unwrap_or(unit.unit));
            let entry = unit.entry(offset).ok()?;
            if let Some(answer) = read(unit, &entry) {
                return Some(answer);
            }
            let origin = entry.attr_value(gimli::DW_AT_abstract_origin);
            match origin.or(entry.attr_value(gimli::DW_AT_specification))? {
                AttributeValue::UnitRef(next) => offset = next,
                AttributeValue::DebugInfoRef(next) => {
                    let holder = self.unit_holding(unit.dwarf, next)?;
                    offset = next.to_unit_offset(&holder.header)?;
                    other_unit = Some(holder);
                }
                _ => return None,
            }
        }
        None
    }

    fn unit_holding(
        &mut self,
        dwarf: &Dwarf<Reader<'a>>,
        entry: DebugInfoOffset,
    ) -> Option<Rc<Unit<Reader<'a>>>> {
        if dwarf.file_type == gimli::DwarfFileType::Dwo {
            return None;
        }
        if self.headers.is_empty() {
            self.headers = dwarf.units().map_while(Result::ok).collect();
        }
        let index =
            self.headers.partition_point(|header| header.offset().0 <= entry.0).checked_sub(1)?;
        if !self.units.contains_key(&index) {
            self.units.insert(index, Rc::new(dwarf.unit(self.headers[index]).ok()?));
        }
        self.units.get(&index).cloned()
    }
}

pub(super) fn file_path(unit: UnitRef<Reader>, index: u64) -> Option<PathBuf> {
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(index)?;
    // Folder 0 is the compiler's own, which comes first anyway.
    let folder = file.directory(header).filter(|_| file.directory_index() != 0);
    let parts =
        folder.into_iter().chain([file.path_name()]).filter_map(|part| unit.attr_string(part).ok());
    Some(
        unit.comp_dir
            .into_iter()
            .chain(parts)
            .map(|part| part.to_string_lossy().into_owned())
            .collect(),
    )
}
