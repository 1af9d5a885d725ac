//! The spans of code that `.eh_frame` has rules for. They bound functions that have no symbol.

use std::ops::Range;

use gimli::{BaseAddresses, CieOrFde, EhFrame, RunTimeEndian, UnwindSection};
use object::{Object, ObjectSection};

/// One frame description entry (FDE).
#[derive(Clone, Debug)]
pub struct UnwindEntry {
    /// Link-time addresses.
    pub span: Range<u64>,
    /// Whether it is marked as code that a signal handler returns to.
    pub is_signal_frame: bool,
}

impl UnwindEntry {
    /// In the order of the section, as far as that can be read.
    pub fn all_in<'a>(elf: &impl Object<'a>) -> Vec<Self> {
        let Some(section) = elf.section_by_name(".eh_frame") else { return Vec::new() };
        let endian =
            if elf.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
        let rules = EhFrame::new(section.data().unwrap_or_default(), endian);
        let bases = BaseAddresses::default().set_eh_frame(section.address());
        let mut entries = rules.entries(&bases);
        let functions = std::iter::from_fn(|| entries.next().ok()?).filter_map(|entry| {
            let CieOrFde::Fde(entry) = entry else { return None };
            let entry = entry.parse(EhFrame::cie_from_offset).ok()?;
            let start = entry.initial_address();
            let span = start..start.checked_add(entry.len())?;
            Some(Self { span, is_signal_frame: entry.is_signal_trampoline() })
        });
        functions.collect()
    }
}
