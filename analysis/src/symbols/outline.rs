//! Which functions a source file defines, and which of them its optimized code still uses.

use std::collections::{BTreeMap, BTreeSet};

use gimli::{AttributeValue, DebuggingInformationEntry, UnitRef};

use super::debug_info::Reader;

/// From the debug information of one unit. Names are as the source spells them.
#[derive(Debug, Default)]
pub struct Outline {
    /// Each function that is defined here, and those that its code calls or has inlined.
    pub uses: BTreeMap<String, BTreeSet<String>>,
    /// The functions that the compiler inlined, whether or not any of that code is left.
    pub inlined: BTreeSet<String>,
    /// Compilers describe calls only when they optimize.
    pub describes_calls: bool,
}

type Entry<'a> = DebuggingInformationEntry<Reader<'a>>;

impl Outline {
    pub(super) fn of(unit: UnitRef<Reader>) -> gimli::Result<Self> {
        let mut outline = Self::default();
        let mut function = String::new();
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            let used = match entry.tag() {
                gimli::DW_TAG_subprogram if !entry.has_attr(gimli::DW_AT_declaration) => {
                    function = name(unit, entry).unwrap_or_default();
                    outline.add_definition(&function, entry);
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
    let chain =
        std::iter::successors(Some(entry.clone()), origin).take(super::declaration::MOST_LINKS);
    let name = chain.filter_map(|entry| entry.attr_value(gimli::DW_AT_name)).next()?;
    Some(unit.attr_string(name).ok()?.to_string_lossy().into_owned())
}
