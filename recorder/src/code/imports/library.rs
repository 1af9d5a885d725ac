//! The other side of an import: the functions that a library exports, and who else calls them.

use object::read::elf::Sym;
use object::{LittleEndian as LE, elf};
use rustc_hash::{FxHashMap, FxHashSet};

use super::dynamic::{Dynamic, Kind};
use super::sieve::Sieve;
use crate::code::machine::Machine;

/// What a file's dynamic symbols say of a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Export {
    Function {
        address: u64,
        /// Whether it is an `ifunc`, which only chooses the code that runs.
        has_variants: bool,
    },
    /// A program without position-independent code gives its own PLT entry as the address.
    PltEntry,
}

impl<'a> Dynamic<'a> {
    /// Those of `names` that it has. Of several versions, the default one.
    pub fn exports(&self, names: &FxHashSet<&[u8]>) -> FxHashMap<&'a [u8], Export> {
        let versions = self.elf.elf_section_table().versions(LE, self.elf.data()).ok().flatten();
        let mut exports = FxHashMap::default();
        for (index, symbol, name) in self.symbols().filter(|(.., name)| names.contains(name)) {
            let (address, kind) = (symbol.st_value(LE), symbol.st_type());
            let export = match kind {
                _ if address == 0 => continue,
                _ if symbol.is_undefined(LE) => Export::PltEntry,
                elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_NOTYPE => {
                    Export::Function { address, has_variants: kind == elf::STT_GNU_IFUNC }
                }
                _ => continue,
            };
            let is_old =
                versions.as_ref().is_some_and(|it| it.version_index(LE, index).is_hidden());
            if !is_old || !exports.contains_key(name) {
                exports.insert(name, export);
            }
        }
        exports
    }

    /// The symbols that the loader looks up for it, its own among them.
    pub fn names_used(&self) -> impl Iterator<Item = &'a [u8]> {
        self.relocations().map(|it| it.name).filter(|name| !name.is_empty())
    }

    /// Those of its own `functions` that it calls or points to without the loader's lookup. Every
    /// place in its code is tried, so other bytes may pass for a call.
    pub fn used_within(&self, functions: &FxHashSet<u64>) -> FxHashSet<u64> {
        let pointers = self.relocations().filter(|it| it.kind == Kind::Relative);
        let mut used = FxHashSet::from_iter(pointers.map(|it| it.addend));
        used.retain(|address| functions.contains(address));
        let mut note = |from: u64, distance: i32| {
            used.extend(functions.get(&from.wrapping_add_signed(distance.into())));
        };
        let sieve = Sieve::of(functions.iter().copied());
        for (start, bytes) in self.code() {
            match self.machine {
                Machine::X86_64 => {
                    for (offset, window) in sieve.distances_in(start, bytes) {
                        // `call` and `jmp`; a conditional jump; `lea`
                        if let [_, 0xe8 | 0xe9, a, b, c, d]
                        | [0x0f, 0x80..=0x8f, a, b, c, d]
                        | [0x8d, _, a, b, c, d] = *window
                        {
                            note(start + offset as u64 + 6, i32::from_le_bytes([a, b, c, d]));
                        }
                    }
                }
                Machine::Aarch64 => {
                    let words = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes);
                    // `b` and `bl`
                    let branches =
                        (start..).step_by(4).zip(words).filter(|it| it.1 >> 26 & 0x1f == 0b101);
                    branches.for_each(|(address, word)| note(address, (word << 6) as i32 >> 4));
                }
            }
        }
        used
    }
}
