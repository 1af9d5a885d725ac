//! Finds where a program takes the address of a function, or calls it.
//!
//! This is no disassembler either: it tries every place, so other bytes may pass for a reference.

use object::{Architecture, Object, ObjectSection, SectionFlags};
use rustc_hash::FxHashSet;

use super::Binary;

/// These list every function, used or not.
const INDICES: [&str; 4] =
    [".eh_frame", ".eh_frame_hdr", "__mcount_loc", "__patchable_function_entries"];
/// How many instructions an `add` may come after its `adrp`.
const LONGEST_GAP: usize = 16;

/// A place that holds the address `to`, or computes it.
#[derive(Clone, Copy, Debug)]
pub struct Reference {
    pub from: u64,
    pub to: u64,
}

impl Binary {
    /// From code, data, relocations and the symbols that the program exports.
    pub(crate) fn references_to(&self, targets: &FxHashSet<u64>) -> Vec<Reference> {
        let mut found = Vec::new();
        let Ok(elf) = object::File::parse(&*self.bytes) else { return found };
        for section in elf.sections() {
            let SectionFlags::Elf { sh_flags, .. } = section.flags() else { continue };
            let is_index = section.name().is_ok_and(|name| INDICES.contains(&name));
            if is_index || !sh_flags.contains(object::elf::SHF_ALLOC) {
                continue;
            }
            let (start, bytes) = (section.address(), section.data().unwrap_or_default());
            let mut note = |offset: usize, to: u64| {
                if targets.contains(&to) {
                    found.push(Reference { from: start.wrapping_add(offset as u64), to });
                }
            };
            let is_code = sh_flags.contains(object::elf::SHF_EXECINSTR);
            match elf.architecture() {
                Architecture::X86_64 | Architecture::I386 if is_code => x86(start, bytes, note),
                Architecture::Aarch64 if is_code => aarch64(start, bytes, note),
                _ => {
                    let size = if elf.is_64() { 8 } else { 4 };
                    for (index, word) in bytes.chunks_exact(size).enumerate() {
                        note(index * size, self.plain_address(self.layout.decode(word)));
                    }
                }
            }
        }
        found
    }
}

/// An instruction ends in the address, or in the distance to it.
fn x86(start: u64, code: &[u8], mut note: impl FnMut(usize, u64)) {
    // The padding before a function ends in zeros.
    for (offset, &field) in code.array_windows().enumerate().filter(|(_, field)| **field != [0; 4])
    {
        let end = start.wrapping_add(offset as u64 + 4);
        note(offset, u32::from_le_bytes(field).into());
        note(offset, end.wrapping_add_signed(i32::from_le_bytes(field).into()));
    }
}

fn aarch64(start: u64, code: &[u8], mut note: impl FnMut(usize, u64)) {
    let words: Vec<u32> = code.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    for (index, &word) in words.iter().enumerate() {
        let here = start.wrapping_add(4 * index as u64);
        let distance = i64::from((word << 8) as i32 >> 13 << 2 | (word >> 29 & 3) as i32);
        match word {
            // `b` and `bl`
            _ if word >> 26 & 0x1f == 0b101 => {
                note(4 * index, here.wrapping_add_signed(((word << 6) as i32 >> 4).into()));
            }
            // `adr`
            _ if word & 0x9f00_0000 == 0x1000_0000 => {
                note(4 * index, here.wrapping_add_signed(distance));
            }
            // `adrp`, and an `add` to its register
            _ if word & 0x9f00_0000 == 0x9000_0000 => {
                let page = (here & !0xfff).wrapping_add_signed(distance << 12);
                let adds = |next: &&u32| *next >> 22 == 0x244 && *next >> 5 & 31 == word & 31;
                for add in words[index..].iter().take(LONGEST_GAP).filter(adds) {
                    note(4 * index, page | u64::from(add >> 10 & 0xfff));
                }
            }
            _ => {}
        }
    }
}
