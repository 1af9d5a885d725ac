//! Which functions a source file defines, and which of them its optimized code still uses.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use gimli::{AttributeValue, DebuggingInformationEntry, UnitRef};

use super::declaration::{Declarations, MOST_LINKS, Reader, file_path};

/// From the debug information of one unit. Names are as the source spells them.
#[derive(Debug, Default)]
pub struct Outline {
    /// Each function that is defined here, and those that its code calls or has inlined.
    pub uses: BTreeMap<String, BTreeSet<String>>,
    /// The functions that the compiler inlined, whether or not any of that code is left.
    pub inlined: BTreeSet<String>,
    /// Where each function is defined.
    pub files: BTreeMap<String, PathBuf>,
    /// The lines of the unit's own source file that have instructions.
    pub lines_with_code: BTreeSet<u64>,
    /// Compilers describe calls only when they optimize.
    pub describes_calls: bool,
}

type Entry<'a> = DebuggingInformationEntry<Reader<'a>>;

impl Outline {
    pub(super) fn of(unit: UnitRef<Reader>, source: &Path) -> gimli::Result<Self> {
        let mut outline =
            Self { lines_with_code: lines_with_code(unit, source)?, ..Self::default() };
        let mut declarations = Declarations::default();
        let mut function = String::new();
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            let used = match entry.tag() {
                gimli::DW_TAG_subprogram if !entry.has_attr(gimli::DW_AT_declaration) => {
                    function = name(unit, entry).unwrap_or_default();
                    outline.add_definition(&function, entry);
                    let declared = declarations.find(unit, entry.offset());
                    outline
                        .files
                        .extend(declared.map(|found| (function.clone(), found.position.path)));
                    continue;
                }
                gimli::DW_TAG_call_site | gimli::DW_TAG_GNU_call_site => name(unit, entry),
                gimli::DW_TAG_inlined_subroutine if has_code(unit, entry) => name(unit, entry),
                _ => continue,
            };
            outline.uses.entry(function.clone()).or_default().extend(used);
        }
        outline.uses.remove("");
        Ok(outline)
    }

    fn add_definition(&mut self, function: &str, entry: &Entry) {
        self.uses.entry(function.to_owned()).or_default();
        if let Some(AttributeValue::Inline(
            gimli::DW_INL_inlined | gimli::DW_INL_declared_inlined,
        )) = entry.attr_value(gimli::DW_AT_inline)
        {
            self.inlined.insert(function.to_owned());
        }
        self.describes_calls |= [gimli::DW_AT_call_all_calls, gimli::DW_AT_GNU_all_call_sites]
            .iter()
            .any(|&flag| entry.has_attr(flag));
    }

    /// `roots`, and every function here that they lead to.
    pub fn reached_from<'a>(&'a self, mut roots: Vec<&'a str>) -> BTreeSet<&'a str> {
        let mut reached = BTreeSet::new();
        while let Some(function) = roots.pop() {
            if let Some(used) = self.uses.get(function).filter(|_| reached.insert(function)) {
                roots.extend(used.iter().map(String::as_str));
            }
        }
        reached
    }
}

fn lines_with_code(unit: UnitRef<Reader>, source: &Path) -> gimli::Result<BTreeSet<u64>> {
    let mut lines = BTreeSet::new();
    let Some(mut rows) = unit.line_program.clone().map(|program| program.rows()) else {
        return Ok(lines);
    };
    let mut last: Option<gimli::LineRow> = None;
    while let Some((_, &row)) = rows.next_row()? {
        // gcc leaves a row of no length for a statement that it deleted.
        let has_length =
            |last: &gimli::LineRow| !last.end_sequence() && last.address() < row.address();
        let own = last
            .replace(row)
            .filter(has_length)
            .filter(|last| file_path(unit, last.file_index()).as_deref() == Some(source));
        lines.extend(own.and_then(|last| last.line()).map(u64::from));
    }
    Ok(lines)
}

fn has_code<'a>(unit: UnitRef<Reader<'a>>, entry: &Entry<'a>) -> bool {
    unit.die_ranges(entry)
        .is_ok_and(|ranges| ranges.flatten().take(64).any(|range| range.begin < range.end))
}

/// The name of the function that an entry is, is a copy of, or calls.
fn name<'a>(unit: UnitRef<Reader<'a>>, entry: &Entry<'a>) -> Option<String> {
    let origin = |entry: &Entry<'a>| {
        let links =
            [gimli::DW_AT_call_origin, gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
        match links.into_iter().find_map(|link| entry.attr_value(link))? {
            AttributeValue::UnitRef(offset) => unit.entry(offset).ok(),
            _ => None,
        }
    };
    let chain = std::iter::successors(Some(entry.clone()), origin).take(MOST_LINKS);
    let name = chain.filter_map(|entry| entry.attr_value(gimli::DW_AT_name)).next()?;
    Some(unit.attr_string(name).ok()?.to_string_lossy().into_owned())
}
