//! The functions that a file takes from other files, and how it calls them.
//!
//! Each has a slot in the global offset table. The recorder counts its calls by pointing that slot
//! at a thunk. A function must keep its one address, so code that reads the slot for anything but a
//! call is patched to read a copy of what it held.

mod aarch64;
mod dynamic;
pub mod library;
mod sieve;
mod step;
mod trace;
mod x86_64;

use gprof_analysis::symbols::Hook;
use object::read::elf::Sym;
use object::{LittleEndian as LE, elf};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::machine::Machine;
pub use dynamic::Dynamic;
use dynamic::{Kind, Relocation};

/// Where in a relocation its addend is. The loader is done with it, it is near the code, and each
/// slot has one. So the copy is kept there.
const ADDEND_OFFSET: u64 = 16;

/// The start files call these, and the program's source does not.
const START_UP: [&[u8]; 9] = [
    b"__libc_start_main",
    b"__cxa_atexit",
    b"__cxa_finalize",
    b"__gmon_start__",
    b"__monstartup",
    b"monstartup",
    b"_mcleanup",
    b"_ITM_registerTMCloneTable",
    b"_ITM_deregisterTMCloneTable",
];

/// All addresses are link-time ones.
#[derive(Debug, Default)]
pub struct Imports {
    pub slots: Vec<Slot>,
    /// The symbols whose address it takes. Calls through such a pointer pass no slot.
    pub taken: FxHashSet<Vec<u8>>,
}

/// An entry of the global offset table that calls go through.
#[derive(Debug)]
pub struct Slot {
    pub symbol: Vec<u8>,
    pub address: u64,
    /// The address of its relocation.
    pub relocation: u64,
    /// Whether that is in an executable segment.
    pub is_relocation_in_code: bool,
    /// Whether only the procedure linkage table reads it.
    pub is_plts: bool,
    pub patches: Vec<Patch>,
}

/// Four bytes of code, and what replaces them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Patch {
    pub address: u64,
    pub old: u32,
    pub new: u32,
}

/// What an instruction does with the slot that it reads.
enum Use {
    Call,
    /// With the patches that make it read the copy, if there are such.
    Address(Option<Vec<Patch>>),
}

/// From the address of a slot to that of its copy.
type Copies = FxHashMap<u64, u64>;

impl Imports {
    pub fn find(file: &Dynamic) -> Self {
        let is_import = |it: &&Relocation| {
            it.symbol.is_some_and(|symbol| {
                symbol.is_undefined(LE)
                    && matches!(
                        symbol.st_type(),
                        elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_NOTYPE
                    )
            }) && Hook::named(it.name).is_none()
                && !START_UP.contains(&it.name)
        };
        let relocations = Vec::from_iter(file.relocations());
        let imports = || relocations.iter().filter(is_import);
        let shared = imports().filter(|it| it.kind == Kind::GotSlot);
        let copies = Copies::from_iter(shared.map(|it| (it.place, it.address + ADDEND_OFFSET)));
        let mut uses = FxHashMap::<u64, Vec<Use>>::default();
        if !copies.is_empty() {
            let code = trace::Code::new(file, &relocations);
            let found = match file.machine {
                Machine::X86_64 => x86_64::uses(&code, &copies),
                Machine::Aarch64 => aarch64::uses(&code, &copies),
            };
            found.into_iter().for_each(|(slot, it)| uses.entry(slot).or_default().push(it));
        }

        let mut found = Self::default();
        for import in imports() {
            let uses = uses.remove(&import.place).unwrap_or_default();
            let is_plts = import.kind == Kind::PltSlot;
            let is_called = is_plts || uses.iter().any(|it| matches!(it, Use::Call));
            let takers = Vec::from_iter(uses.into_iter().filter_map(|it| match it {
                Use::Call => None,
                Use::Address(patches) => Some(patches),
            }));
            if !is_called || !takers.is_empty() {
                found.taken.insert(import.name.to_vec());
            }
            let patches = takers.into_iter().collect::<Option<Vec<_>>>().filter(|_| is_called);
            found.slots.extend(patches.map(|patches| Slot {
                symbol: import.name.to_vec(),
                address: import.place,
                relocation: import.address,
                is_relocation_in_code: file.is_executable(import.address),
                is_plts,
                patches: patches.concat(),
            }));
        }
        found
    }
}
