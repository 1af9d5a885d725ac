//! The library functions that thunks lead to, and whether their counts are whole.

use gprof_analysis::events::{Address, Import};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::files::{CodeFile, THUNKS};
use crate::code::imports::Dynamic;
use crate::shared_memory::layout::THUNK_BYTES;

/// Where one slot leads.
#[derive(Clone, PartialEq, Eq)]
pub struct Callee {
    pub importer: usize,
    pub symbol: Vec<u8>,
    pub library: usize,
    pub address: u64,
    pub has_variants: bool,
}

/// Every file is an index into the recorder's list of files.
#[derive(Clone, Default)]
pub struct Callees {
    pub(super) list: Vec<Callee>,
    /// The importers that did not come with the system.
    pub(super) own: FxHashSet<usize>,
    pub(super) programs: FxHashSet<usize>,
    /// For each file that was read, the symbols whose address it takes.
    pub(super) taken: FxHashMap<usize, FxHashSet<Vec<u8>>>,
}

impl Callees {
    /// Beside a program of the user's, the system's are not: the shell, `make`, an interpreter.
    pub(super) fn is_wanted(&self, importer: usize) -> bool {
        self.own.is_empty() || self.own.contains(&importer)
    }

    /// The index of the callee, and its symbol, for the `callee` of an arc that a thunk counted.
    pub fn behind(&self, thunk: Address) -> Option<(usize, Address)> {
        let index = usize::try_from(thunk.in_module / THUNK_BYTES).ok()?;
        let callee = self.list.get(index).filter(|callee| self.is_wanted(callee.importer))?;
        Some((index, Address { module: callee.library, in_module: callee.address }))
    }

    /// One for each of `indices`. `is_lossy` if some module's calls could not be counted.
    pub fn describe(&self, indices: &[usize], files: &[CodeFile], is_lossy: bool) -> Vec<Import> {
        let callees = Vec::from_iter(indices.iter().map(|&index| &self.list[index]));
        let importers = FxHashSet::from_iter(self.list.iter().map(|callee| callee.importer));
        let mut is_reached = vec![is_lossy; callees.len()];
        for (index, file) in files.iter().enumerate().skip(THUNKS + 1) {
            let is_counted = importers.contains(&index) && self.is_wanted(index);
            let provides = |callee: &&&Callee| callee.library == index;
            let provided =
                FxHashSet::from_iter(callees.iter().filter(provides).map(|it| it.address));
            let is_bystander = self.programs.contains(&index) && !is_counted && provided.is_empty();
            let bytes = file.map().filter(|_| !is_bystander && !callees.is_empty());
            let Some(elf) = bytes.as_deref().and_then(Dynamic::parse) else { continue };
            let names: FxHashSet<&[u8]> = match self.taken.get(&index).filter(|_| is_counted) {
                Some(taken) => taken.iter().map(Vec::as_slice).collect(),
                None => elf.names_used().collect(),
            };
            let used = if provided.is_empty() { provided } else { elf.used_within(&provided) };
            for (callee, is_reached) in callees.iter().zip(&mut is_reached) {
                *is_reached |= names.contains(&*callee.symbol)
                    || callee.library == index && used.contains(&callee.address);
            }
        }
        let import = |(callee, has_other_callers): (&&Callee, bool)| Import {
            symbol: String::from_utf8_lossy(&callee.symbol).into_owned(),
            has_variants: callee.has_variants,
            has_other_callers,
        };
        callees.iter().zip(is_reached).map(import).collect()
    }
}
